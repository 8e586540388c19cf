"""Rewrites every table of the manual, by running the section that each file is named after."""

import subprocess
import sys

from bench.report import RESULTS

if __name__ == "__main__":
    sections = [path.stem.split(".") for path in sorted(RESULTS.glob("*.md"))]
    commands = (
        [sys.executable, "-m", f"bench.{module}", name, "--write"] for module, name in sections
    )
    sys.exit(max(subprocess.run(command, check=False).returncode for command in commands))
