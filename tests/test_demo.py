import subprocess
import sys


def test_the_demo_shows_each_method_beating_the_baseline(tmp_path):
    command = [sys.executable, "-m", "fastml", "demo"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    rows = [
        line.replace("label frequency", "baseline").split() for line in done.stdout.splitlines()
    ]
    precision = {row[0]: float(row[1]) for row in rows[-6:-2]}
    assert (
        min(precision["SWIM"], precision["PMLLD"], precision["NoiseAwareClassifier"])
        > precision["baseline"] + 0.2
    )
