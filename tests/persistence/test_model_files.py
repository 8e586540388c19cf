import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from make_samples import INPUTS, X, Y, models, output
from numpy.testing import assert_allclose, assert_array_equal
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
    model_info,
    save_model,
)
from fastml.persistence._archive import FORMAT_VERSION

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::fastml.UncertainRateWarning"
)

SAMPLES = sorted(Path(__file__).parent.glob("format_*/*.fastml"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastml"


def rewrite(path, edit):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["model.json"])
    edit(manifest, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("name", dict(models()))
def test_scores_are_identical_after_a_round_trip_without_skops(path, name):
    model = dict(models())[name].fit(INPUTS[name.split(".")[1]], Y)
    save_model(model, path)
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
    save_model(model, path, metadata={"by": "me"})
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


def test_a_search_loads_once_its_types_are_trusted(path):
    search = GridSearchCV(SWIM(), {"n_components": [1, 2]}, cv=2).fit(X, Y)
    save_model(search, path)
    with pytest.raises(ValueError, match="could run code") as refusal:
        load_model(path)
    trusted = str(refusal.value).split("'")[1::2]
    assert_array_equal(load_model(path, trusted=trusted).predict(X), search.predict(X))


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
