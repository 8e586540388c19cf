"""A user's own methods, metrics, noise and splits in a study."""

import json
from dataclasses import replace

import numpy as np
import pytest
from clusters import local_cluster
from distributed import Client
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from study_parts import Fatal, LeastSquares, Slow, size_error

from fastml import PLS, NoiseAwareClassifier, datasets, metrics
from fastml.cli import main
from fastml.model_selection import Comparison, compare, load_results

DATA = replace(datasets.make_multilabel(300, n_features=6, random_state=0), n_train=200)
X, Y = DATA.X, DATA.Y


class OneLabel(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def decision_function(self, X):
        return self.model_.decision_function(X)


class Recorder(LeastSquares):
    seen = None

    def fit(self, X, Y):
        Recorder.seen = Y
        return super().fit(X, Y)


def test_a_class_without_tags_gets_all_labels_and_its_own_metric(tmp_path):
    methods, own = [LeastSquares(), PLS(n_components=2)], {"size_error": size_error}
    record = compare(methods, DATA, cv="given", metrics=own, results_dir=tmp_path).records[0]
    predicted = LeastSquares().fit(X[:200], Y[:200]).predict(X[200:])
    assert record["hamming_loss"] == metrics.hamming_loss(Y[200:], predicted)
    assert record["size_error"] == size_error(Y[200:], None, predicted)
    table = Comparison(load_results(tmp_path)).summary("size_error")
    assert table.best == {(0, 1 + np.argmin([float(cell) for cell in table.rows[0][1:]]))}


def test_a_class_that_takes_one_label_is_told_of():
    with pytest.warns(UserWarning, match="OneLabel is fitted once for each label"):
        records = compare([OneLabel(), LogisticRegression()], DATA, cv="given").records
    assert records[0]["average_precision"] == records[1]["average_precision"]


def test_a_failure_shows_its_traceback_and_is_marked():
    with pytest.warns(UserWarning, match=r'(?s)Traceback.*study_parts.py", line \d+, in fit'):
        comparison = compare([PLS(n_components=2), LeastSquares("much")], DATA, cv=2)
    assert {row[1] for row in comparison.win_tie_loss("PLS").rows} == {"failed"}


@pytest.mark.filterwarnings("ignore::fastml.UncertainRateWarning")
def test_recovery_is_of_the_training_candidates():
    model = NoiseAwareClassifier(random_state=0)
    comparison = compare([model], DATA, noise=[None, 4], cv="given", recovery=True)
    tags = datasets.add_label_noise(Y, mean_candidates=4, random_state=0)[:200]
    confidence = model.fit(X[:200], tags).label_confidence_
    expected = roc_auc_score(Y[:200][tags > 0], confidence[tags > 0])
    assert [row[1] for row in comparison.summary("recovery_auc").rows] == ["n/a", f"{expected:.3f}"]


@pytest.mark.parametrize("follows", ["frequency", "cooccurrence", "features"])
def test_structured_noise_ignores_the_test_rows_labels(follows):
    seen = []
    for tested in Y[200:], Y[200:, ::-1]:
        data = replace(DATA, Y=np.vstack([Y[:200], tested]))
        compare([Recorder()], data, noise=[4], noise_follows=follows, cv="given")
        seen.append(Recorder.seen)
    assert np.array_equal(*seen)
    assert seen[0].sum() == 800


@pytest.mark.slow
def test_a_cell_beside_one_that_kills_its_worker_is_not_blamed():
    with (
        local_cluster(1, threads_per_worker=2, scheduler_kwargs={"allowed_failures": 0}) as cluster,
        Client(cluster) as client,
        pytest.warns(UserWarning, match="1 of 2 cells failed"),
    ):
        records = compare([Slow(n_components=2), Fatal()], DATA, cv="given", client=client).records
    assert [bool(record["error"]) for record in records] == [False, True]


def test_the_command_line_takes_them_all(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, rows in ("toy-train.csv", np.s_[:200]), ("toy-test.csv", np.s_[200:]):
        datasets.save(datasets.Dataset(X[rows], Y[rows]), name)
    command = ["compare", "toy-train.csv+toy-test.csv", "--labels", "label_*", "--cv", "given"]
    command += ["--methods", "study_parts:LeastSquares,PLS", "-p", "PLS.n_components=2"]
    assert main([*command, "--metric", "study_parts:size_error", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)[0]
    assert (record["dataset"], record["n_test"], "size_error" in record) == ("toy", 100, True)
    assert main([*command, "--noise", "3,4", "--statistics", "--metric", "recovery_auc"]) == 0
    assert "Iman-Davenport" in capsys.readouterr().out
    assert main([*command, "-p", "LeastSquares.ridge=much"]) == 0
    assert "Traceback" in capsys.readouterr().err
