import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fastml import _memory
from fastml._core import threads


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
                "sys/fs/cgroup/job/memory.stat": "anon 2500\ninactive_file 500\n",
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
    assert _memory.available_memory(tmp_path) == expected
