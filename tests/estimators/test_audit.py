"""The audit under noise that follows the features, with and without a person's verdicts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_validate

from fastml import (
    GiveawayWarning,
    NoiseAwareClassifier,
    UncertainRateWarning,
    datasets,
    load_model,
    metrics,
    save_model,
)

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(2400, 6))
# A label is true above one threshold, and tagged above a lower one that differs by label.
STRENGTH = ROWS[:, :5] + 0.4 * RANDOM.normal(size=(2400, 5))
LABELS = STRENGTH > 0.8
OVER = STRENGTH + 0.3 * RANDOM.normal(size=(2400, 5)) > [0.6, 0.2, -0.2, -0.4, 0]
X, Y, TRUE, QUERIES, TRUTH = (
    ROWS[:900],
    (OVER | LABELS)[:900],
    LABELS[:900],
    ROWS[900:],
    LABELS[900:],
)
UNDER = TRUE & (RANDOM.random(TRUE.shape) < 0.4)
FALSE_SHARE = 1 - TRUE[Y].mean()
FRAME = pd.DataFrame(Y, [f"r{i}" for i in range(900)], list("abcde"))


def fit(X=X, Y=Y, estimator=None, true_labels_per_row=None, **extras):
    settings = {"estimator": estimator, "true_labels_per_row": true_labels_per_row}
    return NoiseAwareClassifier(random_state=0, **settings).fit(X, Y, **extras)


def checked(rows, truth=TRUE):
    verdicts = np.full(truth.shape, np.nan)
    verdicts[rows] = truth[rows]
    return verdicts


def loss(model):
    return metrics.hamming_loss(TRUTH, model.predict(QUERIES))


@pytest.fixture(scope="module")
def alone():
    return fit()


@pytest.fixture(scope="module")
def taught():
    return fit(verified=checked(range(100)))


def test_without_verdicts_it_ranks_and_claims_only_a_lower_bound(alone):
    noise = alone.noise_model_
    assert (noise.basis, noise.false_share_interval) == ("lower bound", None)
    assert noise.false_share < FALSE_SHARE
    assert "at least" in str(noise)
    assert "cannot be known" in str(noise)
    worst = alone.suspect_labels(max_confidence=1, limit=100)
    assert np.mean([TRUE[s.row, s.label] for s in worst]) < 0.2
    assert worst[0].confidence < 0.9
    assert alone.missing_labels() == []


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_a_hundred_checked_rows_correct_the_rest_and_the_classifier(estimator):
    model = fit(estimator=estimator, verified=checked(range(100)))
    assert (model.cleaned_labels() != TRUE)[100:].sum() < 0.5 * (Y != TRUE)[100:].sum()
    assert loss(model) < 1.15 * loss(fit(Y=TRUE, estimator=estimator))
    noise = model.noise_model_
    assert noise.false_share == pytest.approx(FALSE_SHARE, abs=0.06)
    assert_allclose(noise.false_share_by_label, 1 - TRUE.sum(0) / Y.sum(0), atol=0.12)
    assert model.false_candidate_rate_ == pytest.approx(Y[~TRUE].mean(), abs=0.03)
    assert_array_equal(model.label_confidence_, model.label_proba_ * Y)


@pytest.mark.parametrize("tags", [Y, UNDER], ids=["false", "missing"])
def test_the_intervals_hold_the_truth_and_are_not_idle(tags):
    noise, held, widths = fit(Y=tags).noise_model_, [], []
    kind = "false" if tags is Y else "missing"
    wrong, whole = (tags != TRUE).sum(axis=0), (tags | TRUE).sum(axis=0)
    for seed in range(60):
        found = noise.update(checked(np.random.default_rng(seed).choice(900, 80, replace=False)))
        pooled, own = (getattr(found, f"{kind}_share_interval{s}") for s in ("", "s"))
        shares = np.append(wrong.sum() / whole.sum(), wrong / whole)
        low, high = np.vstack([pooled, own]).T
        held.append((low <= shares) & (shares <= high))
        widths.append(high[0] - low[0])
    assert np.mean(held, axis=0).min() >= 0.9
    assert np.mean(widths) < 0.2


def test_missing_tags_are_found_and_can_be_added():
    model = fit(Y=UNDER, verified=checked(range(100)))
    missing = model.missing_labels()
    assert len(missing) > 0.5 * (TRUE != UNDER)[100:].sum()
    assert np.mean([TRUE[s.row, s.label] for s in missing]) > 0.7
    assert [s.confidence for s in missing] == sorted((s.confidence for s in missing), reverse=True)
    added = model.cleaned_labels(add_missing=True) != model.cleaned_labels()
    assert np.argwhere(added).tolist() == sorted([s.row, s.label] for s in missing)
    assert loss(model) < 0.6 * loss(fit(Y=UNDER))


@pytest.mark.parametrize("kept", [[True], [False], [True, False]])
def test_verdicts_on_the_worst_suspects_alone_do_not_mislead(alone, kept):
    worst = alone.suspect_labels(max_confidence=1, limit=300)
    verdicts = {s[:2]: TRUE[s[:2]] for s in worst if TRUE[s[:2]] in kept}
    model = fit(verified=verdicts)
    assert model.noise_model_.basis == "lower bound"
    assert model.noise_model_.false_share < FALSE_SHARE
    assert (model.cleaned_labels() != TRUE).sum() <= (alone.cleaned_labels() != TRUE).sum()
    assert loss(model) <= loss(alone) + 0.005


def test_only_rows_that_may_be_random_give_an_interval(alone):
    worst = np.argsort(np.where(Y, alone.label_confidence_, 1).min(axis=1))[:50]
    noise = alone.noise_model_
    assert noise.update(checked(worst)).false_share_interval is None
    assert noise.update(checked(range(50)), random_rows=[]).false_share_interval is None
    assert noise.update(checked([*worst, *range(50)]), random_rows=range(50)).n_random_rows == 50
    with pytest.raises(ValueError, match="Row 50 is in random_rows"):
        noise.update(checked(range(50)), random_rows=[50])


def test_checking_every_row_leaves_no_doubt():
    noise = fit(verified=TRUE).noise_model_
    assert noise.false_share_interval == pytest.approx((FALSE_SHARE, FALSE_SHARE))
    assert_array_equal(noise.proba, TRUE)


def true_names(row):
    return list(FRAME.columns[TRUE[row]])


@pytest.mark.parametrize(
    "verdicts",
    [
        {f"r{i}": true_names(i) for i in range(100)},
        {i: np.flatnonzero(TRUE[i]) for i in range(100)},
        {(f"r{i}", "abcde"[j]): TRUE[i, j] for i in range(100) for j in range(5)},
        pd.DataFrame(TRUE, FRAME.index, FRAME.columns).iloc[99::-1, ::-1],
        pd.Series({f"r{i}": true_names(i) for i in range(100)}),
        [true_names(i) if i < 100 else None for i in range(900)],
    ],
    ids=["rows", "positions", "cells", "frame", "series", "lists"],
)
def test_every_form_of_verdicts_gives_the_same_model(taught, verdicts):
    assert_allclose(fit(Y=FRAME, verified=verdicts).label_proba_, taught.label_proba_, atol=1e-8)


def test_in_cross_validation_verdicts_reach_their_own_rows_or_are_refused():
    def run(verdicts):
        options = {"return_estimator": True, "return_indices": True, "error_score": "raise"}
        folds, model = KFold(2, shuffle=True, random_state=0), NoiseAwareClassifier()
        return cross_validate(model, X, FRAME, cv=folds, params={"verified": verdicts}, **options)

    for verdicts in checked(range(100)), {f"r{i}": true_names(i) for i in range(100)}:
        results = run(verdicts)
        for model, rows in zip(results["estimator"], results["indices"]["train"], strict=True):
            assert_array_equal(model.label_proba_[rows < 100], TRUE[rows[rows < 100]])
    with pytest.raises(ValueError, match="another row in each fold"):
        run({(3, 0): True})


@pytest.mark.filterwarnings("ignore::fastml.TrainingRowsWarning")
def test_a_saved_model_keeps_its_noise_model_and_can_learn_on(taught, tmp_path):
    save_model(taught, tmp_path / "model", for_prediction=False)
    loaded, more = load_model(tmp_path / "model"), checked(range(150))
    assert str(loaded.noise_model_) == str(taught.noise_model_)
    assert_array_equal(
        loaded.noise_model_.update(more).proba, taught.noise_model_.update(more).proba
    )


def test_a_known_number_of_true_labels_pins_the_share():
    model = fit(true_labels_per_row=TRUE.sum(axis=1).mean())
    assert model.noise_model_.basis == "true labels per row"
    assert model.noise_model_.false_share == pytest.approx(FALSE_SHARE, abs=0.03)
    assert loss(model) < 0.6 * loss(fit())


def test_with_exactly_one_true_label_the_candidates_compete():
    classes = np.eye(5, dtype=bool)[STRENGTH[:900].argmax(axis=1)]
    candidates = classes | (
        np.roll(classes, 1, axis=1) & (np.random.default_rng(1).random((900, 1)) < 0.8)
    )
    model = fit(Y=candidates, true_labels_per_row=1)
    assert_allclose(model.label_proba_.sum(axis=1), 1)
    told, untold = (
        classes[range(900), m.label_confidence_.argmax(1)] for m in (model, fit(Y=candidates))
    )
    assert told.mean() > max(0.85, untold.mean())


def test_rows_without_weight_or_tags_are_audited_from_outside():
    model = fit(sample_weight=np.arange(900) < 600, verified=checked(range(100)))
    assert roc_auc_score(TRUE[600:][Y[600:]], model.label_confidence_[600:][Y[600:]]) > 0.8
    half = TRUE & (np.arange(900) < 600)[:, None]
    model = NoiseAwareClassifier(untagged="ignore").fit(X, half)
    assert_allclose(model.label_proba_[600:], model.predict_proba(X[600:]))


@pytest.mark.parametrize(("n_categories", "n_rows"), [(2, 60), (3, 45), (40, 200), (100, 2000)])
def test_a_few_categories_are_learnt_and_not_accused(n_categories, n_rows):
    categories = np.arange(n_rows) % n_categories
    rows, tags = np.eye(n_categories)[categories], (categories[:, None] >> np.arange(3) & 1) ^ 1
    model = fit(rows, tags)
    assert_array_equal(model.predict(rows), tags)
    assert model.suspect_labels() == []


def test_blank_rows_are_not_accused():
    rows = np.where(np.arange(900)[:, None] % 10 < 3, 0, X)
    assert len(fit(rows, TRUE).suspect_labels()) <= 0.005 * TRUE.sum()


@pytest.mark.parametrize("n_rows", [10, 40])
def test_one_rare_clean_label_does_not_hide_the_others_noise(n_rows):
    noisy = datasets.add_label_noise(TRUE, false_candidate_rate=0.3, random_state=0)
    expected, model = fit(Y=noisy), fit(Y=np.column_stack([noisy, np.arange(900) < n_rows]))
    assert model.false_candidate_rate_ == pytest.approx(expected.false_candidate_rate_, abs=0.02)
    assert np.abs(model.label_confidence_[:, :5] - expected.label_confidence_).mean() < 0.02
    assert all(s.label < 5 for s in model.suspect_labels())


def test_light_noise_on_many_rare_labels_is_seen():
    data = datasets.make_multilabel(1200, n_labels=60, false_candidate_rate=0.04, random_state=0)
    assert fit(data.X, data.Y).false_candidate_rate_ == pytest.approx(0.04, abs=0.01)


@pytest.mark.filterwarnings("ignore::fastml.GiveawayWarning")
def test_a_rare_exception_to_a_category_is_not_condemned():
    categories = np.arange(900) % 4
    tags = np.eye(4, dtype=bool)[categories]
    tags[[1, 2, 3], 0] = True
    model = fit(np.column_stack([np.eye(4)[categories], 0.1 * X]), tags)
    assert {s.row for s in model.suspect_labels(max_confidence=1, limit=3)} == {1, 2, 3}
    assert_array_equal(model.cleaned_labels(), tags)


def test_a_rate_that_a_label_is_too_rare_for_is_named():
    with pytest.warns(UncertainRateWarning, match="'a', 'b' .2 in all"):
        NoiseAwareClassifier(false_candidate_rate=0.55).fit(X, FRAME.iloc[:, :4])


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.arange(900) ** 1.1, "column 6 looks like a row number"),
        (np.random.default_rng(0).permutation(900) / 7, "column 6 looks like a row number"),
        (3 * Y[:, 2], "column 6 is a copy of the label 'c'"),
    ],
)
def test_a_column_that_gives_the_tags_away_is_named(layout, column, message):
    with pytest.warns(GiveawayWarning, match=message):
        fit(layout(np.column_stack([X, column])), FRAME)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rank", ["full", 200])
def test_explain_gives_similar_rows_and_the_effect_of_each_feature(layout, rank):
    model = NoiseAwareClassifier(rank=rank, random_state=0).fit(layout(X), FRAME)
    query = np.array([[0.1, 0.2, 2.0, 0.1, -0.3, 0.2]])
    (found,) = model.explain(layout(query), "c", X_train=layout(X))
    column, effect = found.features[0]
    blanked = np.where(np.arange(6) == 2, model.predictor_.model.kernel.scaler.centre, query)
    assert column == 2
    assert effect == pytest.approx(
        np.ptp(model.decision_function(np.vstack([query, blanked]))[:, 2])
    )
    distances = np.linalg.norm(X - query, axis=1)
    for similar, has_tag in (found.similar_with, True), (found.similar_without, False):
        rows = [row for row, _ in similar]
        assert (Y[rows, 2] == has_tag).all()
        assert distances[rows[0]] < np.quantile(distances[Y[:, 2] == has_tag], 0.05)
    assert all(Y[row, 2] for row, _ in model.explain(layout(query))[0].similar_with)
