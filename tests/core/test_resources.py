import signal
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fastml._core import threads
from fastml._runtime import memory


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_overlapping_blas_limits_are_restored_by_the_last_out():
    threads._blas_libraries()
    with threadpool_limits(2, "blas"):
        first, second = threads.limit_blas(1), threads.limit_blas(1)
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}


def test_n_jobs_holds_kernels_and_blas():
    with threads.limit(1), threads.limit(None):
        assert threads.count() == 1
        assert blas_threads() == {1}


def test_row_blocks_cover_every_row_in_order():
    blocks = threads.map_row_blocks(lambda rows: range(rows.start, rows.stop), 1001, 1e6)
    assert len(blocks) > 2
    assert [row for block in blocks for row in block] == list(range(1001))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 1_024_000),
        ({"sys/fs/cgroup/memory.max": "max"}, 1_024_000),
        (
            {
                "proc/self/cgroup": "0::/job/task\n",
                "sys/fs/cgroup/job/memory.max": "5000",
                "sys/fs/cgroup/job/memory.current": "3000",
                "sys/fs/cgroup/job/memory.stat": "anon 2500\ninactive_file 200\nactive_file 300\n",
            },
            2500,
        ),
        (
            {
                "sys/fs/cgroup/memory/memory.limit_in_bytes": "700",
                "sys/fs/cgroup/memory/memory.usage_in_bytes": "100",
                "sys/fs/cgroup/memory/memory.stat": "total_inactive_file 0\n",
            },
            600,
        ),
    ],
)
def test_a_container_limit_counts(tmp_path, files, expected):
    for name, text in {"proc/meminfo": "MemAvailable: 1000 kB\n", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.available_memory(tmp_path) == expected


def run_python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_address_space_limit_counts(tmp_path, monkeypatch):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/status").write_text("VmSize: 3 kB\nVmData: 1 kB\n")
    monkeypatch.setattr("resource.getrlimit", lambda _: (5000, 5000))
    assert memory.available_memory(tmp_path) == 5000 - 3 * 1024


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_sigterm_in_the_middle_of_a_write_leaves_the_old_file_alone(tmp_path):
    (path := tmp_path / "model").write_text("old")
    code = """
import signal, sys
from fastml._runtime.atomic import atomic_write
with atomic_write(sys.argv[1]) as file:
    file.write(b"new")
    signal.raise_signal(signal.SIGTERM)
"""
    assert run_python(code, path).returncode == -signal.SIGTERM
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_the_command_line_is_quiet_with_standard_output_closed(tmp_path):
    (path := tmp_path / "a.csv").write_text("x,tags\n1,a\n2,b\n")
    command = [
        "sh",
        "-c",
        '"$0" -m fastml describe "$1" --labels tags -q >&-',
        sys.executable,
        path,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
