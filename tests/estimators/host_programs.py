"""Checks that need a process of their own. Each fails by its exit status."""

import gc
import logging
import multiprocessing
import os
import pickle
import random
import signal
import sys
import threading
import warnings
from importlib import import_module

import numpy as np
import sklearn
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info


def results(models):
    from catalogue import output

    from fastml import datasets, metrics, neighbors

    warnings.simplefilter("ignore")
    # Large enough for the kernels to ask for threads.
    data = datasets.make_multilabel(700, n_features=100, n_labels=4, random_state=0)
    many = np.tile(data.Y, (200, 1))
    return [
        *(output(model, data.X, data.Y, data.X) for model in models),
        neighbors.knn_graph(data.X).data,
        metrics.ranking_loss(many, many[::-1]),
    ]


def workers():
    from catalogue import ESTIMATORS

    expected = results(ESTIMATORS)
    for start in {"fork", "spawn"} & set(multiprocessing.get_all_start_methods()):
        with multiprocessing.get_context(start).Pool(1) as pool:
            found = pool.apply_async(results, [ESTIMATORS]).get(timeout=120)
        for theirs, ours in zip(found, expected, strict=True):
            assert_allclose(theirs, ours, atol=1e-6, err_msg=start)


def global_state():
    def state():
        gc.collect()
        return {
            "environment": dict(os.environ),
            "errors": np.geterr(),
            "printing": np.get_printoptions(),
            "random": random.getstate(),
            "numpy random": pickle.dumps(np.random.get_state()),  # noqa: NPY002
            "warnings": list(warnings.filters),
            "logging": (logging.root.level, list(logging.root.handlers)),
            "interrupt": signal.getsignal(signal.SIGINT),
            "scikit-learn": sklearn.get_config(),
            "blas": [pool for pool in threadpool_info() if pool["user_api"] == "blas"],
            "start method": multiprocessing.get_start_method(allow_none=True),
            "threads": threading.active_count(),
        }

    # What our dependencies do is theirs: an old LogisticRegression fixes the start method.
    for name in "numba", "sklearn.linear_model", "sklearn.feature_extraction.text":
        import_module(name)
    sklearn.linear_model.LogisticRegression().fit([[0], [1]], [0, 1])
    warnings.simplefilter("ignore")
    before = state()
    from catalogue import ESTIMATORS, output

    import fastml

    for name in fastml.__all__:
        getattr(fastml, name)
    for model in ESTIMATORS:
        for n_jobs in 1, None:
            output(model.set_params(n_jobs=n_jobs))
    after = state()
    changed = {key: (before[key], after[key]) for key in before if before[key] != after[key]}
    assert not changed, changed


def multiprocessing_backend():
    from catalogue import X, Y, output
    from joblib import parallel_config

    from fastml import PLS, BinaryRelevance, datasets, model_selection

    def study():
        data = {"toy": datasets.Dataset(X, Y)}
        return str(model_selection.compare({"PLS": PLS()}, data, cv=2, n_jobs=2).summary())

    scores, table = output(BinaryRelevance()), study()
    with parallel_config("multiprocessing"):
        assert_allclose(output(BinaryRelevance(n_jobs=2)), scores)
        assert study() == table


if __name__ == "__main__":
    globals()[sys.argv[1]]()
