"""When Numba is started, and what becomes of a cache that it cannot use."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from scipy import sparse

from fastml import _core, metrics
from fastml._core.jit import kernel, subroutine


def run_python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr


def test_the_metrics_start_numba_only_from_the_stated_size():
    run_python("""
import sys
import numpy as np
from fastml import metrics

Y = np.tile([True, False], (250_000, 1))
metrics.evaluate(Y[1:], Y[1:], Y[1:])
assert "numba" not in sys.modules
metrics.ranking_loss(Y, Y)
assert "numba" in sys.modules, "an extension from an earlier build may shadow labels/_ranking.py"
""")


def test_large_metrics_reach_the_kernels_even_in_small_blocks(monkeypatch):
    monkeypatch.setattr(_core, "MIN_COMPILED_METRIC_CELLS", 16)
    monkeypatch.delattr("fastml._core.reference._ranking.ranking_counts")
    monkeypatch.delattr("fastml._core.reference._ranking.set_counts")
    Y = np.eye(4)
    assert metrics.ranking_loss(sparse.csr_array(Y), np.split(Y, 4)) == 0
    assert metrics.hamming_loss(Y, Y) == 0


@subroutine
def add(x, y):
    return x + y


def double(x):
    return add(x, x)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("content", [b"", b"not a pickle"])
def test_a_damaged_cache_is_filled_again(tmp_path, monkeypatch, suffix, content):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    assert kernel(double)(1) == 2
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(content)
    assert kernel(double)(2) == 4
    assert kernel(double)(3) == 6
    later = numba.njit(double, cache=True)
    assert later(4) == 8
    assert later.stats.cache_hits


def test_a_kernel_that_runs_out_of_memory_is_not_run_again(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    @kernel
    def count_and_allocate(n_runs):
        n_runs[0] += 1
        return np.empty(2**59)

    n_runs = np.zeros(1)
    with pytest.raises(MemoryError):
        count_and_allocate(n_runs)
    assert n_runs[0] == 1


def test_a_kernel_runs_where_nothing_is_writable(tmp_path):
    """Files stand where the cache folders would go, since permissions do not stop root."""
    (tmp_path / "installed.py").write_text("def double(x):\n    return 2 * x\n")
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    code = f"""
import sys
sys.path.append({str(tmp_path)!r})
from fastml._core.jit import kernel
from installed import double
assert kernel(double)(2) == 4
"""
    run_python(code, env=os.environ | homes)
    assert not list(tmp_path.rglob("*.nbi"))
