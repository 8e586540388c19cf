"""Work that cannot fit is refused at once, and work that is done leaves nothing behind."""

import gc
import sys
import tracemalloc

import numpy as np
import pytest
from catalogue import X, Y, name_of, output
from scipy import sparse

import fastml
from fastml._runtime import memory

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::fastml.UncertainRateWarning"
)

REFUSAL = r"needs [\d,.]+ GB of memory, but only 0.1 GB is available\. \w+"


@pytest.fixture
def small_container(monkeypatch):
    monkeypatch.setattr(memory, "_container_headroom", lambda root: [10**8])


@pytest.mark.usefixtures("small_container")
@pytest.mark.parametrize("n_labels", [500, 10**7])
def test_too_many_labels_are_refused(estimator, n_labels):
    if n_labels == 500 and name_of(estimator).endswith(("LinearOneVsRest", "Tree", "-tree")):
        pytest.skip("they hold no rows x labels matrix, so these few fit")
    labels = sparse.eye_array(20_000, n_labels, dtype=bool, format="csr")
    with pytest.raises(MemoryError, match=REFUSAL):
        estimator.fit(np.ones((20_000, 1)), labels)


@pytest.mark.usefixtures("small_container")
def test_too_many_queries_are_refused(classifier):
    with pytest.raises(MemoryError, match=REFUSAL):
        classifier.fit(X, Y).predict(sparse.csr_array((3 * 10**6, X.shape[1])))


@pytest.mark.usefixtures("small_container")
@pytest.mark.parametrize(
    "name",
    [
        *("PLS", "SparsePLS", "PPLSMD", "CCA", "SparseCCA", "PMLLC", "PMLFP", "PMLLRS", "FPML"),
        *("BinaryRelevance", "ClassifierChain", "MLStacking", "HOMER", "Thresholded", "BPMLL"),
        *("PrunedProblemTransformation", "AdaBoostMH", "ParticleVLS", "ParticleMAP"),
        *("PMLNI", "PMLLENFN", "Schirn"),
    ],
)
def test_too_many_weights_are_refused(name):
    wide = sparse.eye_array(100, 300_000, format="csr")
    with pytest.raises(MemoryError, match=REFUSAL):
        getattr(fastml, name)().fit(wide, np.eye(100))


@pytest.mark.usefixtures("small_container")
def test_too_many_components_are_refused():
    wide = sparse.hstack([sparse.eye_array(100)] * 3000, format="csr")  # no column is empty
    for model in fastml.SWIM(n_components=50), fastml.InductiveSWIM():
        with pytest.raises(MemoryError, match=REFUSAL):
            model.fit(wide, Y[:100]).predict(wide)


def growth(work, n_runs):
    """The bytes of Python objects and arrays that later runs leave, beyond what the first left."""
    work()
    tracemalloc.start()
    try:
        sizes = []
        for count in 2, n_runs:
            for _ in range(count):
                work()
            gc.collect()
            (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    return sizes[1] - sizes[0]


def test_the_leak_check_sees_a_leak():
    kept = []
    assert growth(lambda: kept.append(X.copy()), 5) > 4 * X.nbytes


@pytest.mark.slow
def test_fits_leave_no_array_behind(estimator):
    shortened = {"max_iter": 2, "n_epochs": 2, "n_estimators": 2, "n_components": 2, "cv": 2}
    estimator.set_params(**{k: v for k, v in shortened.items() if k in estimator.get_params()})
    rows = np.tile(X[:40], 100)
    assert growth(lambda: output(estimator, rows, Y[:40], rows), 4) < rows.nbytes / 4, name_of(
        estimator
    )


@pytest.mark.slow
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_thousand_fits_of_the_cython_kernels_leak_nothing(layout):
    models = fastml.SWIM(n_components=1), fastml.InductiveSWIM(n_components=1), fastml.MLkNN()
    rows = layout(X[:20])
    assert growth(lambda: [m.fit(rows, Y[:20]).predict(rows) for m in models], 334) < 50_000
