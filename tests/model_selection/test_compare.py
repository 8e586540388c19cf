import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn
from clusters import local_cluster
from distributed import Client
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from study_parts import Fatal, Probe, Tracer, logs

from fastml import BPMLL, PLS, MLkNN, config_context, datasets, metrics
from fastml.cli import main
from fastml.model_selection import Comparison, MultilabelStratifiedKFold, compare, load_results
from fastml.preprocessing import TablePreprocessor

DATA = datasets.make_multilabel(120, n_features=6, random_state=0)
STUDY = {"data": {"toy": DATA}, "noise": [None, 3], "cv": 3}
HERE = str(Path(__file__).parent)


def results(comparison, **only):
    return [
        (r["noise"], r["fold"], round(r["average_precision"], 10), round(r["hamming_loss"], 10))
        for r in comparison.records
        if only.items() <= r.items()
    ]


@pytest.fixture(scope="module")
def expected():
    return results(compare([PLS(n_components=3)], **STUDY))


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log").mkdir()
    return str(tmp_path / "log")


def test_a_cell_equals_the_protocol_by_hand():
    model = make_pipeline(StandardScaler(), MLkNN())
    record = compare([model], DATA, noise=[3], cv=KFold(3), random_state=4).records[0]
    candidates = datasets.add_label_noise(DATA.Y, mean_candidates=3, random_state=4)
    scores = model.fit(DATA.X[40:], candidates[40:]).decision_function(DATA.X[:40])
    assert metrics.evaluate(DATA.Y[:40], scores, scores > 0).items() <= record.items()
    assert (record["method"], record["scored_against"], record["seed"]) == ("MLkNN", "truth", 4)


def test_methods_share_folds_and_noise_and_never_see_the_truth():
    seen = []

    class Spy(Ridge):
        def fit(self, X, y):
            seen.append((X[:, 0].astype(int), y))
            return super().fit(X, y)

    noisy = datasets.add_label_noise(DATA.Y, mean_candidates=3, random_state=0)
    data = datasets.Dataset(np.column_stack([np.arange(120), DATA.X]), noisy, Y_true=DATA.Y)
    comparison = compare({"a": Spy(), "b": Spy()}, data, cv=2, n_repeats=2)
    assert results(comparison, method="a") == results(comparison, method="b")
    assert len({tuple(rows) for rows, _ in seen}) == 4
    for rows, y in seen:
        assert_array_equal(y, noisy[rows])


def test_any_estimator_takes_part_and_unset_seeds_are_set():
    search = GridSearchCV(
        PLS(), {"n_components": [1, 5]}, scoring=metrics.get_scorer("candidate_score")
    )
    methods = [LogisticRegression(), Ridge(), search, BPMLL(n_epochs=30)]
    comparison = compare(methods, DATA, cv=2)
    assert results(comparison) == results(compare(methods, DATA, cv=2))
    assert min(record["average_precision"] for record in comparison.records) > 0.8
    assert comparison.records[2]["best_params"].startswith("{'n_components'")


def search_over(model, **grid):
    scorer = metrics.get_scorer("candidate_score")
    return GridSearchCV(model, grid, scoring=scorer, cv=MultilabelStratifiedKFold(2))


def test_searches_over_other_libraries_models_tune_repeatably():
    methods = {
        "ridge": search_over(Ridge(), alpha=[1e9, 1]),
        "each": search_over(OneVsRestClassifier(RidgeClassifier()), estimator__alpha=[1e9, 1]),
        "close": search_over(MLkNN(), n_neighbors=range(3, 16)),
    }
    first, second = ([r["best_params"] for r in compare(methods, DATA, cv=2).records] for _ in "ab")
    assert first == second
    assert first[:2] == ["{'alpha': 1}", "{'estimator__alpha': 1}"]


@pytest.mark.filterwarnings("ignore")
def test_a_search_that_cannot_score_fails():
    search = search_over(LogisticRegression(), tol=[1, 1e-4])
    assert "tuned nothing" in compare([search], DATA, cv=2).records[0]["error"]


def test_scikit_learns_multi_label_wrappers_take_part():
    base = LogisticRegression()
    comparison = compare([base, MultiOutputClassifier(base), ClassifierChain(base)], DATA, cv=2)
    assert results(comparison, method="MultiOutputClassifier") == results(
        comparison, method="LogisticRegression"
    )


def test_column_names_and_scikit_learns_settings_reach_the_workers():
    by_name = make_column_transformer(("passthrough", ["a", "b"]))
    frame = datasets.Dataset(pd.DataFrame(DATA.X, np.arange(120)[::-1], list("abcdef")), DATA.Y)
    with sklearn.config_context(transform_output="pandas"):
        named = compare([make_pipeline(SimpleImputer(), by_name, Ridge())], frame, n_jobs=2)
    assert results(named) == results(compare([Ridge()], datasets.Dataset(DATA.X[:, :2], DATA.Y)))
    table = make_pipeline(TablePreprocessor(categorical=["feature_0"]), Ridge())
    assert compare([table], DATA, cv=2).records[0]["error"] is None


def test_groups_stay_in_one_fold():
    records = compare([PLS()], DATA, cv=2, groups=np.arange(120) < 20).records
    assert sorted(record["n_test"] for record in records) == [20, 100]


@pytest.mark.slow
def test_a_method_that_kills_its_worker_fails_alone(expected):
    with pytest.warns(UserWarning, match="3 of 6 cells failed"):
        comparison = compare([Fatal(), PLS(n_components=3)], DATA, cv=3, n_jobs=2)
    assert results(comparison, method="PLS") == expected[:3]


def test_a_reopened_folder_keeps_equal_methods_apart_and_refuses_unpaired_ones(tmp_path):
    compare({"a": Ridge(), "b": Ridge()}, DATA, cv=2, results_dir=tmp_path)
    assert Comparison(load_results(tmp_path)).methods == ["a", "b"]
    compare({"c": Ridge()}, DATA, cv=KFold(2), results_dir=tmp_path)
    with pytest.raises(ValueError, match="differ in their data, folds or noise"):
        Comparison(load_results(tmp_path))


def test_a_failure_stays_in_its_cell_and_is_not_stored(expected, tmp_path):
    with pytest.warns(UserWarning, match="6 of 12 cells failed"):
        comparison = compare(
            {"bad": PLS(tol=-1), "good": PLS(n_components=3)}, **STUDY, results_dir=tmp_path
        )
    assert results(comparison, method="good") == expected
    assert "'tol' parameter" in comparison.records[0]["error"]
    assert [row[1] for row in comparison.summary().rows] == ["failed"] * 2
    assert len(list(tmp_path.iterdir())) == 6


def test_only_unchanged_cells_are_reused(tmp_path, log, monkeypatch):
    def n_fits(**changes):
        before = len(logs(log))
        compare(
            **{
                "methods": [Probe(folder=log)],
                **STUDY,
                "results_dir": tmp_path / "cells",
                **changes,
            }
        )
        return len(logs(log)) - before

    assert [n_fits(), n_fits(), n_fits(noise=[3, 4])] == [6, 0, 3]
    next(
        path for path in (tmp_path / "cells").iterdir() if '"noise": 3' in path.read_text()
    ).write_text("{")
    assert n_fits() == 1
    assert n_fits(methods=[Probe(folder=log, fatal=-1)]) == n_fits(random_state=1) == 6
    assert n_fits(data={"toy": datasets.Dataset(DATA.X + 1, DATA.Y)}) == 6
    with config_context(backend="reference"):
        assert n_fits() == 6
    monkeypatch.setattr("fastml.model_selection._store.__version__", "99")
    assert n_fits() == 6


def test_stored_cells_carry_a_version(tmp_path):
    compare([PLS()], DATA, cv=2, results_dir=tmp_path)
    path = next(tmp_path.iterdir())
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    with pytest.raises(ValueError, match="newer fastml"):
        compare([PLS()], DATA, cv=2, results_dir=tmp_path)


def test_a_results_folder_reopens(tmp_path):
    with pytest.raises(FileNotFoundError, match="holds no results"):
        load_results(tmp_path)
    comparison = compare([MLkNN(), PLS()], **STUDY, results_dir=tmp_path)
    (tmp_path / "notes.json").write_text("{}")
    records = load_results(tmp_path)
    assert str(Comparison(records)) == str(comparison)
    assert Comparison(records[1:]).summary().rows[0][1] == "failed"
    compare([PLS(n_components=2)], **STUDY, results_dir=tmp_path)
    with pytest.raises(ValueError, match="different studies"):
        Comparison(load_results(tmp_path))
    min(tmp_path.iterdir()).write_text("{")
    with pytest.raises(ValueError, match="is damaged"):
        load_results(tmp_path)


def test_results_in_format_1_still_open():
    folder = Path(HERE, "format_1")
    stored = [json.loads(path.read_text())["record"] for path in folder.iterdir()]
    comparison = Comparison(load_results(folder))
    assert len(comparison.records) == len(stored) == 4
    assert all(record in comparison.records for record in stored)
    assert comparison.win_tie_loss("PLS").header == ["PLS against", "MLkNN"]


def test_a_killed_run_resumes(expected, tmp_path, log):
    script = (
        "from study_parts import Probe; from fastml import datasets, model_selection\n"
        "data = {'toy': datasets.make_multilabel(120, n_features=6, random_state=0)}\n"
        f"model_selection.compare([Probe(folder={log!r}, fatal=4)], data, noise=[None, 3], cv=3, "
        f"results_dir={str(tmp_path / 'cells')!r})"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=HERE).returncode == -signal.SIGKILL
    resumed = compare([Probe(folder=log, fatal=4)], **STUDY, results_dir=tmp_path / "cells")
    assert results(resumed) == expected
    assert len(logs(log)) == 5 + 2


def assert_ran_elsewhere_on_one_thread(log):
    assert {(backend, count) for _, backend, count in logs(log)} == {("reference", "1")}
    assert str(os.getpid()) not in {pid for pid, *_ in logs(log)}


def test_joblib_gives_the_same(expected, log):
    with config_context(backend="reference"):
        assert (
            results(compare([Probe(folder=log)], **STUDY, n_jobs=max(2, os.cpu_count())))
            == expected
        )
    assert_ran_elsewhere_on_one_thread(log)


@pytest.fixture(scope="module")
def client():
    with local_cluster(2, silence_logs=50) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.slow
def test_dask_gives_the_same_though_a_worker_is_killed(client, expected, log):
    with config_context(backend="reference"):
        assert results(compare([Probe(folder=log, fatal=2)], **STUDY, client=client)) == expected
    assert len(logs(log)) > 6
    assert_ran_elsewhere_on_one_thread(log)


@pytest.mark.slow
def test_dask_sends_the_data_to_each_worker_once(client, log):
    client.wait_for_workers(2)
    names = [Tracer(log), *DATA.feature_names[1:]]
    compare([PLS()], datasets.Dataset(DATA.X, DATA.Y, feature_names=names), cv=10, client=client)
    assert sorted(int(pid) for (pid,) in logs(log)) == sorted(client.run(os.getpid).values())
    kept = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "fastml" not in str(kept)


def test_a_fitted_model_predicts_over_a_dask_array(client):
    model = MLkNN().fit(DATA.X, DATA.Y)
    rows = da.from_array(DATA.X, chunks=(50, -1))
    predicted = rows.map_blocks(model.predict, chunks=(rows.chunks[0], 5), meta=DATA.Y[:0])
    assert_array_equal(predicted.compute(), model.predict(DATA.X))


def test_the_command_line_locally_and_on_a_scheduler(client, tmp_path, capsys):
    datasets.save(DATA, tmp_path / "toy.csv")
    command = f"compare {tmp_path}/toy.csv --labels -5 --methods PLS,mlknn --noise none,3 --cv 3"
    command += " -p MLkNN.n_neighbors=3"
    assert main([*command.split(), "-o", str(tmp_path / "folds.csv")]) == 0
    local = capsys.readouterr().out
    assert main([*command.split(), "--scheduler", client.scheduler.address]) == 0
    assert capsys.readouterr().out == local
    assert "toy/3" in local
    assert "PLS against" in local
    assert len((tmp_path / "folds.csv").read_text().splitlines()) == 1 + 12


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": [PLS(), PLS()]}, "Name them"),
        ({"methods": []}, "at least one"),
        ({"data": DATA.X}, "labelled Dataset"),
        ({"noise": {"other": [3]}}, "not in data"),
        ({"noise": [9]}, "toy: .*mean_candidates"),
        ({"cv": KFold(3), "n_repeats": 2}, "feign significance"),
        ({"noise_kind": "flip"}, "noise_kind"),
        ({"cv": "five"}, "cv must be"),
        ({"n_jobs": 2, "client": object()}, "not both"),
    ],
)
def test_bad_studies_fail_before_any_fit(changes, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"methods": [PLS()], **STUDY, **changes})
