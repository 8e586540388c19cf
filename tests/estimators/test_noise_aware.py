import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, LinearSVC

from fastml import (
    PMLLD,
    NoiseAwareClassifier,
    UncertainRateWarning,
    datasets,
    load_model,
    metrics,
    save_model,
)
from fastml._solvers.kernel_ridge import nystroem
from fastml.partial import _label_enhancer

DATA = datasets.make_multilabel(
    4000, n_features=8, n_labels=6, false_candidate_rate=0.3, random_state=0
)
X, Y, TRUE = DATA.X[:700], DATA.Y[:700], DATA.Y_true[:700]
QUERIES, TRUTH = DATA.X[700:], DATA.Y_true[700:]


def fit(X=X, Y=Y, groups=None, verified=None, **settings):
    return NoiseAwareClassifier(random_state=0, **settings).fit(
        X, Y, groups=groups, verified=verified
    )


def audit_area(model, Y=Y, truth=TRUE):
    return roc_auc_score(truth[Y == 1], model.label_confidence_[: len(Y)][Y == 1])


@pytest.fixture(scope="module")
def model():
    return fit()


def test_probabilities_are_calibrated_for_the_true_labels(model):
    p = model.predict_proba(QUERIES)
    assert model.false_candidate_rate_ == pytest.approx(0.3, abs=0.04)
    assert_array_equal(p > 0.5, model.predict(QUERIES))
    bins = (4 * p).astype(int).ravel()
    assert_allclose(np.bincount(bins, TRUTH.ravel() - p.ravel()) / np.bincount(bins), 0, atol=0.06)
    assert log_loss(TRUTH.ravel(), p.ravel()) < 0.3


def test_clean_labels_are_left_alone():
    clean = fit(Y=TRUE)
    assert clean.false_candidate_rate_ < 0.01
    assert len(clean.suspect_labels()) < 0.01 * TRUE.sum()
    assert len(clean.suspect_labels(max_confidence=1)) > 0.9 * TRUE.sum()


def test_raw_features_need_no_scaling(model):
    units = 10.0 ** np.arange(-4, 4)
    raw = fit(X * units + 1000 * units).decision_function(QUERIES * units + 1000 * units)
    expected = metrics.average_precision(TRUTH, model.decision_function(QUERIES))
    assert metrics.average_precision(TRUTH, raw) > expected - 0.01


def test_word_counts_get_tfidf():
    rng = np.random.default_rng(0)
    topics = rng.gamma(0.05, size=(6, 300))
    counts = rng.poisson((TRUE @ topics + 0.02) * rng.lognormal(0, 1, (700, 1)) / 3)
    assert fit(sparse.csr_array(counts)).scaling_ == "tfidf"


def test_given_rates_are_used():
    rates = np.array([0.6, 0.6, 0.6, 0, 0, 0])
    noisy = datasets.add_label_noise(TRUE, false_candidate_rate=rates, random_state=0)
    told, untold = fit(Y=noisy, false_candidate_rate=rates), fit(Y=noisy)
    assert_array_equal(told.false_candidate_rate_, rates)
    assert_array_equal(told.label_confidence_[:, 3:], noisy[:, 3:])
    told_loss, untold_loss = (
        metrics.hamming_loss(TRUTH, m.predict(QUERIES)) for m in (told, untold)
    )
    assert told_loss < 0.7 * untold_loss


def test_features_that_say_nothing_leave_the_rate_open():
    with pytest.warns(UncertainRateWarning, match="Give false_candidate_rate"):
        fit(QUERIES[:700], np.random.default_rng(0).random((700, 6)) < 0.6)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        RandomForestClassifier(30, min_samples_leaf=5, random_state=0),
        LinearSVC(),
        Ridge(),
        SVR(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_estimator_goes_under_the_noise_model(estimator):
    wrapped = fit(estimator=estimator)
    assert wrapped.false_candidate_rate_ == pytest.approx(0.3, abs=0.08)
    assert metrics.hamming_loss(TRUTH, wrapped.predict(QUERIES)) < 0.2
    assert audit_area(wrapped) > 0.85
    assert fit(Y=Y[:, 0], estimator=estimator).predict_proba(QUERIES).shape == (len(QUERIES), 2)


def test_the_audit_ranks_false_candidates_first(model):
    suspects = model.suspect_labels()
    assert audit_area(model) > 0.9
    assert not model.label_confidence_[Y == 0].any()
    assert [s.confidence for s in suspects] == sorted(model.label_confidence_[Y == 1])[
        : len(suspects)
    ]
    assert np.mean([TRUE[s.row, s.label] for s in suspects]) < 0.15
    assert model.suspect_labels(limit=3) == suspects[:3]
    removed = np.argwhere(model.cleaned_labels(max_confidence=0.5) != Y).tolist()
    assert removed == sorted([suspect.row, suspect.label] for suspect in suspects)


def test_suspects_carry_names(model):
    frame = pd.DataFrame(Y, columns=list("abcdef"), index=[f"song {i}" for i in range(700)])
    worst = fit(Y=frame).suspect_labels()[0]
    assert (worst.row_name, worst.label_name) == (f"song {worst.row}", "abcdef"[worst.label])
    assert model.suspect_labels(label_names=list("abcdef"))[0].label_name == worst.label_name


@pytest.mark.parametrize(
    "settings", [{}, {"rank": 150}, {"estimator": RandomForestClassifier(20, random_state=0)}]
)
@pytest.mark.parametrize("jitter", [0, 1e-6], ids=["duplicates", "groups"])
def test_copies_do_not_vouch_for_each_other(settings, jitter):
    rows = np.tile(X[:300], (3, 1)) + jitter * QUERIES[:900]
    groups = [f"photo {i % 300}" for i in range(900)] if jitter else None
    copied = fit(rows, np.tile(Y[:300], (3, 1)), groups, **settings)
    assert copied.false_candidate_rate_ == pytest.approx(0.3, abs=0.1)
    assert audit_area(copied, Y[:300], TRUE[:300]) > 0.8


def test_ungrouped_near_copies_do_vouch():
    rows = np.tile(X[:300], (3, 1)) + 1e-6 * QUERIES[:900]
    assert fit(rows, np.tile(Y[:300], (3, 1))).false_candidate_rate_ < 0.05


def test_a_rare_label_is_unjudged_and_does_not_hide_the_noise():
    rare = fit(Y=np.column_stack([Y, np.arange(700) < 4]))
    assert rare.unjudged_labels_.tolist() == [6]
    assert rare.label_confidence_[:4, 6].tolist() == [1] * 4
    assert all(s.label != 6 for s in rare.suspect_labels(max_confidence=1))
    assert rare.false_candidate_rate_ == pytest.approx(0.3, abs=0.04)


def test_untagged_rows_can_be_ignored():
    labels = Y * (np.arange(700) % 2)[:, None]
    tagged = labels.any(axis=1)
    ignoring, without = fit(Y=labels, untagged="ignore"), fit(X[tagged], labels[tagged])
    assert_array_equal(ignoring.decision_function(QUERIES), without.decision_function(QUERIES))
    assert_array_equal(ignoring.label_confidence_[tagged], without.label_confidence_)
    assert not ignoring.label_confidence_[~tagged].any()


def test_verdicts_are_final_and_improve_the_model(model):
    verdicts = np.where(np.arange(700)[:, None] < 400, TRUE, np.nan)
    corrected = fit(verified=verdicts)
    assert_array_equal(corrected.label_confidence_[:400], TRUE[:400])
    assert min(s.row for s in corrected.suspect_labels(max_confidence=1)) >= 400
    assert corrected.false_candidate_rate_ == pytest.approx(0.3, abs=0.02)
    losses = [log_loss(TRUTH.ravel(), m.predict_proba(QUERIES).ravel()) for m in (corrected, model)]
    assert losses[0] < losses[1]


def test_verdicts_by_name_may_add_a_missed_tag():
    missed, wrong = np.flatnonzero(Y[:, 1] == 0)[0], np.flatnonzero(Y[:, 2])[0]
    frame = pd.DataFrame(Y, columns=list("abcdef"))
    confidence = fit(Y=frame, verified={(missed, "b"): True, (wrong, 2): False}).label_confidence_
    assert (confidence[missed, 1], confidence[wrong, 2]) == (1, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": [1, 2]}, "one value for each of the 700 rows"),
        ({"groups": np.ones(700)}, "one group"),
        ({"verified": Y[:5]}, "shape of y"),
        ({"verified": 2 * Y}, "NaN for unchecked"),
        ({"verified": {(700, 0): True}}, "below 700"),
        ({"verified": {(0, "z"): True}}, "column name"),
        ({"false_candidate_rate": [0.1, 0.2]}, "each of the 6 labels"),
        ({"false_candidate_rate": np.ones(6)}, "below 1"),
        ({"Y": 0 * Y, "untagged": "ignore"}, "only those that have a tag"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(**arguments)


@pytest.mark.filterwarnings("ignore::fastml.UncertainRateWarning")
def test_five_thousand_labels():
    labels = np.random.default_rng(0).random((60, 5000)) < 0.15
    assert fit(X[:60], labels).predict_proba(QUERIES[:3]).shape == (3, 5000)


@pytest.mark.parametrize("cls", [NoiseAwareClassifier, PMLLD])
def test_large_memory_mapped_data_goes_low_rank_by_itself(cls, tmp_path, monkeypatch):
    monkeypatch.setattr(nystroem, "DEFAULT_RANK", 100)
    monkeypatch.setattr(_label_enhancer, "MAX_EXACT_GRAPH_ROWS", 10_000)
    data = datasets.make_multilabel(22_000, n_features=8, false_candidate_rate=0.3, random_state=0)
    np.save(tmp_path / "X.npy", data.X[1000:])
    tracemalloc.start()
    large = cls(random_state=0).fit(np.load(tmp_path / "X.npy", mmap_mode="r"), data.Y[1000:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert large.rank_ == 100
    assert peak < 150e6
    assert metrics.hamming_loss(data.Y_true[:1000], large.predict(data.X[:1000])) < 0.15


@pytest.mark.filterwarnings("ignore::fastml.TrainingRowsWarning")
def test_pandas_inputs_are_matched_by_name(tmp_path):
    frame = pd.DataFrame(Y, columns=list("abcdef"))
    backwards = frame[frame.columns[::-1]]
    rates = pd.Series([0.1, 0.1, 0.1, 0.1, 0.1, 0.4], index=backwards.columns)
    named = fit(Y=frame, false_candidate_rate=rates, verified=(backwards * np.nan).assign(b=0))
    assert named.false_candidate_rate_[0] == 0.4
    assert not named.label_confidence_[:, 1].any()
    assert named.score(X, backwards) == named.score(X, frame)
    save_model(named, tmp_path / "model")
    assert load_model(tmp_path / "model").fit(X, frame).false_candidate_rate_[0] == 0.4


@pytest.mark.parametrize("container", [list, lambda names: pd.Series(names, dtype="string")])
def test_a_row_with_a_missing_group_stands_alone(container):
    expected = fit(groups=[0, 0, *range(1, 699)]).label_confidence_
    assert_allclose(fit(groups=container(["a", "a", *[np.nan] * 698])).label_confidence_, expected)
