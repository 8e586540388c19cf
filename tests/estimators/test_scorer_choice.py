"""The choice of a scorer, and the audit on a shortlist of each row's labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline
from texts import make_texts

import fastml
from fastml import NoiseAwareClassifier, auditing, datasets, metrics
from fastml._solvers.layout import Grid, Shortlist
from fastml.audit import results
from fastml.preprocessing import TablePreprocessor
from fastml.scoring import choice

pytestmark = pytest.mark.filterwarnings("ignore::fastml.UncertainRateWarning")

X, TRUTH = make_texts(4000, 250)
RANDOM = np.random.default_rng(1)
TAGS = TRUTH.toarray() & (RANDOM.random(TRUTH.shape) < 0.85)
TAGS[np.arange(0, 4000, 2), (250 * RANDOM.random(2000) ** 2).astype(int)] = True
VERIFIED = {row: TRUTH[[row]].indices.tolist() for row in range(200)}


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(choice, "_MAX_DENSE_CELLS", 1000)
    monkeypatch.setattr(results, "_MAX_DENSE_RESULT", 1000)


def test_text_gets_linear_models_and_sparse_interactions_a_kernel():
    assert NoiseAwareClassifier(random_state=0).fit(X, TRUTH[:, :20]).scorer_ == "linear"
    levels = np.random.default_rng(2).integers(6, size=(3100, 3))
    one_hot, parity = np.eye(6)[levels].reshape(3100, -1), (levels[:, :2] + levels[:, 1:]) % 2
    assert NoiseAwareClassifier(random_state=0).fit(one_hot, parity).scorer_ == "kernel"


@pytest.mark.usefixtures("low_limits")
def test_very_many_labels_get_trees(monkeypatch):
    monkeypatch.setattr(choice, "_MAX_LINEAR_LABELS", 220)
    model = NoiseAwareClassifier(random_state=0).fit(X[:1000], TRUTH[:1000])
    assert model.scorer_ == "tree"
    assert not hasattr(model, "kernel_")


def test_linear_models_find_uniform_noise_and_give_calibrated_probabilities():
    truth = TRUTH[:, :15].toarray()
    tags = datasets.add_label_noise(truth, false_candidate_rate=0.1, random_state=0)
    model = NoiseAwareClassifier(scorer="linear", random_state=0).fit(X[:3000], tags[:3000])
    assert model.false_candidate_rate_ == pytest.approx(0.1, abs=0.01)
    assert model.predict_proba(X[3000:]).sum() == pytest.approx(truth[3000:].sum(), rel=0.15)


@pytest.mark.usefixtures("low_limits")
@pytest.mark.parametrize("scorer", ["linear", "tree"])
def test_a_sparse_audit_learns_from_verdicts(scorer, tmp_path):
    model = NoiseAwareClassifier(scorer=scorer, random_state=0)
    model.fit(X, sparse.csr_array(TAGS), verified=VERIFIED)
    noise, truth = model.noise_model_, TRUTH.toarray()
    assert sparse.issparse(model.label_proba_)
    assert model.label_proba_.nnz < 24 * len(TAGS)
    proba = model.label_proba_.toarray()
    assert_array_equal(proba[:200], truth[:200])
    assert roc_auc_score(truth[200:][TAGS[200:]], proba[200:][TAGS[200:]]) > 0.9
    false, missing = (TAGS > truth).sum() / TAGS.sum(), (truth > TAGS).sum() / truth.sum()
    assert noise.false_share_interval[0] < false < noise.false_share_interval[1]
    assert noise.missing_share_interval[0] < missing < noise.missing_share_interval[1]
    assert np.mean([truth[s.row, s.label] for s in model.suspect_labels(limit=100)]) < 0.1
    assert np.mean([truth[s.row, s.label] for s in model.missing_labels(limit=100)]) > 0.8
    cleaned = model.cleaned_labels(add_missing=True)
    assert metrics.hamming_loss(TRUTH, cleaned) < 0.5 * metrics.hamming_loss(TRUTH, TAGS)
    fastml.save_model(model, tmp_path / "model", for_prediction=False)
    loaded = fastml.load_model(tmp_path / "model")
    assert loaded.missing_labels() == model.missing_labels()
    assert_array_equal(loaded.predict_top_k(X[:50], 3), model.predict_top_k(X[:50], 3))


@pytest.mark.usefixtures("low_limits")
def test_dense_labels_keep_dense_results_and_untagged_rows_get_probabilities():
    tags = TAGS * (np.arange(len(TAGS)) >= 300)[:, None]
    model = NoiseAwareClassifier(untagged="ignore", random_state=0).fit(X, tags)
    assert_array_equal(model.label_confidence_ > 0, tags)
    best = model.label_proba_[:300].argmax(axis=1)
    assert TRUTH[np.arange(300), best].mean() > 0.8
    assert model.label_proba_[:300].max(axis=1).mean() > 0.5
    assert (
        model.noise_model_.update({400: [0]}).proba[:300] != model.noise_model_.proba[:300]
    ).nnz == 0


@pytest.mark.usefixtures("low_limits")
@pytest.mark.parametrize("scorer", ["linear", "tree"])
def test_the_report_and_the_review_work_on_a_shortlist(scorer, tmp_path):
    data = datasets.Dataset(X, sparse.csr_array(TAGS, dtype=np.int32))
    classifier = NoiseAwareClassifier(scorer=scorer, random_state=0)
    model = Pipeline([("preprocessor", TablePreprocessor()), ("classifier", classifier)])
    review = auditing.Review(auditing.audit(data, model=model), tmp_path / "verdicts.csv")
    for _ in range(45):
        row = review.next_row()
        review.record(
            row["row"], [f"label_{j}" for j in TRUTH[[row["row"]]].indices], row["is_random"]
        )
    report = review.wait()
    assert report.noise_model.basis == "random sample"
    wrong = [(Y != TRUTH).sum() for Y in (report.cleaned(add_missing=True).Y, data.Y)]
    assert wrong[0] < 0.7 * wrong[1]
    (finding,) = report.missing_tags(1)
    label = int(finding.label.removeprefix("label_"))
    assert TAGS[finding.similar_with, label].all()
    assert finding.features[0][1] > 0
    report.save_html(tmp_path / "report.html")
    assert finding.label in (tmp_path / "report.html").read_text()


def test_a_shortlist_of_every_cell_is_a_grid():
    random = np.random.default_rng(3)
    values = random.normal(size=(7, 5))
    left = random.normal(size=(7, 3))
    weights = random.random(7)
    grid, listed = Grid((7, 5)), Shortlist.of(sparse.csr_array(values))
    for use in (
        lambda layout, v: layout.row_sums(v) + layout.row_max(v),
        lambda layout, v: layout.label_sums(v, weights),
        lambda layout, v: v * layout.of_rows(weights) * layout.of_labels(weights[:5]),
        lambda layout, v: layout.products(left, layout.moments(left, v)),
        lambda layout, v: layout.columns(v, np.array([3, 0])),
        lambda layout, v: v[layout.find(np.array([6, 1]), np.array([0, 4]))],
        lambda layout, v: v[layout.take(np.array([5, 2]))[1]],
    ):
        assert_allclose(use(listed, values.ravel()).ravel(), use(grid, values).ravel())
