import copy
import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from file_edits import rewrite
from hypothesis import given
from hypothesis import strategies as st
from make_samples import INPUTS, X, Y, models, output
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fastml import (
    PMLLD,
    SWIM,
    InductiveSWIM,
    NoiseAwareClassifier,
    load_model,
    metrics,
    model_info,
    save_model,
)
from fastml._estimator.wrapping import final_step
from fastml.model_selection import MultilabelStratifiedKFold
from fastml.persistence._archive import FORMAT_VERSION

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning",
    "ignore::fastml.UncertainRateWarning",
    "ignore::fastml.TrainingRowsWarning",
)

SAMPLES = sorted(Path(__file__).parent.glob("format_*/*.fastml"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastml"


@pytest.mark.parametrize("name", dict(models()))
def test_scores_are_identical_after_a_round_trip_without_skops(path, name):
    model = dict(models())[name].fit(INPUTS[name.split(".")[1]], Y)
    save_model(model, path, for_prediction=False)
    assert_array_equal(output(load_model(path), name), output(model, name))
    assert b".skops" not in path.read_bytes()
    assert any(sample.match(f"format_{FORMAT_VERSION}/{name}.fastml") for sample in SAMPLES)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_files_of_every_released_format_still_open(sample):
    expected = np.load(sample.with_suffix(".npy"))
    assert_allclose(output(load_model(sample), sample.stem), expected, atol=1e-7)
    assert model_info(sample)["label_names"] == ["a", "b", "c"]


def test_names_parameters_and_the_audit_are_kept(path):
    frame, labels = pd.DataFrame(X, columns=list("wxyz")), pd.DataFrame(Y, columns=list("abc"))
    model = NoiseAwareClassifier(false_candidate_rate=0.2, random_state=3).fit(frame, labels)
    save_model(model, path, metadata={"by": "me"}, for_prediction=False)
    loaded, info = load_model(path), model_info(path)
    assert loaded.get_params() == model.get_params()
    assert loaded.suspect_labels() == model.suspect_labels() != []
    assert (info["feature_names"], info["label_names"]) == (list("wxyz"), list("abc"))
    assert info["metadata"] == {"by": "me"}
    assert_array_equal(loaded.predict(frame), model.predict(frame))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), PMLLD(random_state=0)),
        NoiseAwareClassifier(estimator=LogisticRegression()),
    ],
)
def test_other_libraries_go_through_skops(path, model):
    save_model(model.fit(X, Y), path)
    assert_array_equal(load_model(path).decision_function(X), model.decision_function(X))


def test_a_strange_type_loads_once_it_is_trusted(path):
    model = make_pipeline(FunctionTransformer(copy.copy), SWIM()).fit(X, Y)
    save_model(model, path)
    with pytest.raises(ValueError, match=r"could run code or crash: \['copy.copy'\]"):
        load_model(path)
    assert_array_equal(load_model(path, trusted=["copy.copy"]).predict(X), model.predict(X))


@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_forest_needs_no_trust(path, is_fitted):
    forest = RandomForestClassifier(3, random_state=0)
    model = NoiseAwareClassifier(estimator=forest.fit(X, Y) if is_fitted else forest).fit(X, Y)
    save_model(model, path, for_prediction=not is_fitted)
    assert_array_equal(load_model(path).decision_function(X), model.decision_function(X))


@pytest.mark.parametrize(
    ("links", "value"),
    [("children_left", 0), ("children_right", 10**6), ("feature", -5), ("feature", X.shape[1])],
)
def test_a_tree_whose_links_lead_astray_is_refused(path, links, value):
    model = make_pipeline(RandomForestClassifier(2, random_state=0)).fit(X, Y)
    tree = model[0].estimators_[1]
    tree.n_features_in_ = 10**6
    getattr(tree.tree_, links)[0] = value
    save_model(model, path)
    with pytest.raises(ValueError, match="could run code or crash"):
        load_model(path)


def test_boosted_trees_need_trust(path):
    model = NoiseAwareClassifier(estimator=GradientBoostingClassifier(n_estimators=2)).fit(X, Y)
    save_model(model, path)
    with pytest.raises(ValueError, match="could run code or crash"):
        load_model(path)
    loaded = load_model(path, trusted=["sklearn.tree._tree.Tree"])
    assert_array_equal(loaded.predict(X), model.predict(X))


def search_of(model):
    splitter, scorer = MultilabelStratifiedKFold(2, random_state=0), metrics.get_scorer("micro_f1")
    return GridSearchCV(model, {"min_examples": [5]}, cv=splitter, scoring=scorer)


def test_routed_requests_and_a_search_with_our_parts_need_no_trust(path):
    weights = np.arange(len(X)) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        model = NoiseAwareClassifier(random_state=0).set_fit_request(
            groups=True, sample_weight=True
        )
        for whole in model, search_of(model):
            save_model(whole.fit(X, Y, sample_weight=weights), path)
            loaded = load_model(path)
            assert_array_equal(loaded.predict_proba(X), whole.predict_proba(X))
            routing = getattr(loaded, "estimator", None) or loaded
            assert routing.get_metadata_routing().fit.requests["groups"] is True


def test_our_classes_inside_another_librarys_object_may_move(path):
    save_model(search := search_of(NoiseAwareClassifier(random_state=0)).fit(X, Y), path)

    def move(_, members):
        (name,) = (name for name in members if name.endswith(".skops"))
        with zipfile.ZipFile(io.BytesIO(members[name])) as inner:
            parts = {part: inner.read(part) for part in inner.namelist()}
        assert b"fastml.partial._noise_aware" in parts["schema.json"]
        parts["schema.json"] = parts["schema.json"].replace(b"partial._noise_aware", b"gone")
        with zipfile.ZipFile(moved := io.BytesIO(), "w") as inner:
            for part, content in parts.items():
                inner.writestr(part, content)
        members[name] = moved.getvalue()

    rewrite(path, move)
    assert_array_equal(load_model(path).predict_proba(X), search.predict_proba(X))


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline, search_of])
def test_a_file_for_prediction_predicts_the_same_without_the_audit(path, wrap):
    labels = pd.DataFrame(Y, [f"secret {i}" for i in range(len(Y))])
    model = wrap(NoiseAwareClassifier(random_state=0)).fit(X, labels)
    save_model(model, path, for_prediction=True)
    assert b"secret" not in path.read_bytes()
    loaded = load_model(path)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="saved for prediction"):
        final_step(getattr(loaded, "best_estimator_", loaded)).suspect_labels()
    save_model(model, path, for_prediction=False)
    assert b"secret" in path.read_bytes()


@pytest.mark.parametrize(
    "name", [n for n in dict(models()) if n.endswith("dense") and "Enh" not in n]
)
def test_every_classifier_predicts_the_same_from_a_file_for_prediction(path, name):
    save_model(model := dict(models())[name].fit(X, Y), path, for_prediction=True)
    assert_array_equal(output(load_model(path), name), output(model, name))


def test_nothing_of_an_earlier_fit_is_saved(path):
    model = NoiseAwareClassifier(random_state=0).fit(X, Y)
    earlier = model.predictor_.model.kernel.points[3].tobytes()
    model.set_params(estimator=LogisticRegression()).fit(X[:30] + 1, Y[:30])
    save_model(model, path, for_prediction=False)
    assert earlier not in path.read_bytes()


def test_another_version_of_another_library_is_refused(path):
    save_model(make_pipeline(StandardScaler(), InductiveSWIM()).fit(X, Y), path)
    rewrite(
        path,
        lambda manifest, _: manifest["model"]["steps"][0][1]["versions"].update(sklearn="0.24.1"),
    )
    with pytest.raises(ValueError, match=r"from sklearn 0\.24\.1"):
        load_model(path)
    assert load_model(path, check_versions=False).predict(X).shape == Y.shape


def test_no_code_from_the_file_runs(path, tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    def plant_pickle(_, members):
        np.lib.format.write_array(stream := io.BytesIO(), np.array([Payload()]), (2, 0))
        members["0.npy"] = stream.getvalue()

    for edit in (plant_pickle, lambda manifest, _: manifest["model"].update(name="os.system")):
        save_model(SWIM().fit(X, Y), path)
        rewrite(path, edit)
        with pytest.raises(ValueError, match="damaged"):
            load_model(path)
    path.write_bytes(pickle.dumps(Payload()))
    with pytest.raises(ValueError, match="not a fastml model"):
        load_model(path)
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_is_refused(path):
    save_model(SWIM().fit(X, Y), path)
    rewrite(path, lambda manifest, _: manifest.update(format_version=FORMAT_VERSION + 1))
    with pytest.raises(ValueError, match="Upgrade fastml"):
        load_model(path)


@given(st.integers(0, 10**6), st.booleans())
def test_damage_never_changes_a_prediction_silently(tmp_path_factory, position, truncate):
    sample = Path(__file__).parent / "format_1/InductiveSWIM.sparse.fastml"
    content = bytearray(sample.read_bytes())
    position = position * 7919 % len(content)
    content[position] ^= 0x10
    path = tmp_path_factory.getbasetemp() / "damaged.fastml"
    path.write_bytes(content[:position] if truncate else content)
    try:
        outcome = output(load_model(path), sample.stem)
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert outcome.startswith(str(path))
    else:
        assert_allclose(outcome, np.load(sample.with_suffix(".npy")), atol=1e-7)


def test_a_failed_save_leaves_the_old_file(path):
    path.write_text("old")
    with pytest.raises(NotFittedError):
        save_model(SWIM(), path)
    with pytest.raises(ValueError, match="lambda"):
        save_model(make_pipeline(FunctionTransformer(lambda X: X), SWIM()).fit(X, Y), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
