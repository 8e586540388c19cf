"""Every estimator inside someone else's program: threads, workers, memory maps, global state."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sklearn
from catalogue import QUERIES, X, Y, output
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info, threadpool_limits

from fastml import (
    BinaryRelevance,
    MLkNN,
    NoiseAwareClassifier,
    config_context,
    datasets,
    get_config,
)
from fastml._core import threads
from fastml._core.jit import kernel

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::fastml.UncertainRateWarning"
)


@pytest.fixture(autouse=True)
def blas_threads(monkeypatch):
    """The other tests hold BLAS to one thread."""
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")
    with threadpool_limits(2, "blas"):
        yield


def run_program(name):
    command = [sys.executable, Path(__file__).with_name("host_programs.py"), name]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_threads_may_share_a_model(classifier):
    pools = threadpool_info()
    batches = [np.tile(QUERIES[start:], (8, 1)) for start in range(4)] * 2
    expected = list(map(classifier.fit(X, Y).decision_function, batches))
    with ThreadPoolExecutor(4) as pool:
        for scores, own in zip(
            pool.map(classifier.decision_function, batches), expected, strict=True
        ):
            assert_allclose(scores, own, atol=1e-10)
    assert threadpool_info()[: len(pools)] == pools


@pytest.mark.slow
def test_workers_forked_or_spawned_after_a_fit_give_the_same_results():
    run_program("workers")


@pytest.mark.slow
def test_neither_import_nor_fit_changes_global_state():
    run_program("global_state")


@pytest.mark.slow
def test_a_parallel_search_takes_read_only_memory_maps(classifier):
    def scores(n_jobs):
        search = GridSearchCV(classifier, {"verbose": [False]}, cv=2, n_jobs=n_jobs, refit=False)
        return search.set_params(error_score="raise").fit(X, Y).cv_results_["mean_test_score"]

    with parallel_config(max_nbytes=0):
        assert_allclose(scores(2), scores(1))


def test_it_fits_and_predicts_straight_from_a_memory_map(estimator, tmp_path):
    def mapped(name, array):
        np.save(tmp_path / name, array)
        return np.load(tmp_path / name, mmap_mode="r")

    arrays = map(mapped, ("X.npy", "Y.npy", "queries.npy"), (X, Y.astype(bool), QUERIES))
    assert_array_equal(output(estimator, *arrays), output(estimator))


@pytest.mark.slow
def test_joblib_workers_share_the_cores_out():
    def n_threads(*_):
        return threads.count()

    search = GridSearchCV(MLkNN(), {"verbose": [False]}, scoring=n_threads, cv=2, n_jobs=2)
    assert search.fit(X, Y).best_score_ <= max(1, os.cpu_count() // 2)


def test_nested_estimators_inherit_the_settings_and_share_the_threads():
    seen = []

    class Spy(MLkNN):
        def _fit(self, data):
            seen.append(
                (get_config()["backend"], sklearn.get_config()["working_memory"], threads.count())
            )
            super()._fit(data)

    with config_context(backend="reference"), sklearn.config_context(working_memory=7):
        BinaryRelevance(estimator=Spy(), n_jobs=2).fit(X, Y)
    assert seen == [("reference", 7, 1)] * 4


@pytest.mark.slow
def test_one_seed_gives_one_result_on_any_number_of_threads(estimator):
    # Large enough for the kernels to share the work out.
    data = datasets.make_multilabel(700, n_features=100, false_candidate_rate=0.1, random_state=0)
    one, two, again = (
        output(clone(estimator).set_params(n_jobs=n), data.X, data.Y, data.X) for n in (1, 2, 2)
    )
    assert_array_equal(two, again)
    assert_allclose(one, two, atol=1e-6)


def test_in_single_precision_threads_change_only_the_last_digits():
    data = datasets.make_multilabel(1200, false_candidate_rate=0.1, random_state=0)
    models = (NoiseAwareClassifier(random_state=0, n_jobs=n) for n in (1, 2))
    assert_allclose(*(output(model, data.X, data.Y, data.X) for model in models), atol=1e-3)


@pytest.mark.slow
def test_joblibs_multiprocessing_backend_works():
    run_program("multiprocessing_backend")


@pytest.mark.parametrize("damage", ["empty index", "unwritable"])
def test_a_broken_numba_cache_only_costs_a_compilation(tmp_path, monkeypatch, damage):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def double(x):
        return 2 * x

    assert kernel(double)(1) == 2
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    if damage == "unwritable":
        index.unlink()
        index.mkdir()
    assert kernel(double)(2) == 4
