"""What earlier releases stored gives every output and attribute that it gave then."""

import json
import pickle
from pathlib import Path

import pytest
import sklearn
from make_records import COMMANDS, observe, observe_commands, write_tables

from fastml import load_model

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning",
    "ignore::sklearn.exceptions.ConvergenceWarning",
    "ignore::fastml.UncertainRateWarning",
)

HERE = Path(__file__).parent
FILES = sorted([*HERE.glob("records_*/*.fastml"), *HERE.glob("records_*/*.pickle")])


def assert_holds(found, recorded, place=""):
    """`found` may have keys that were added since."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert key in found, f"{place}/{key}"
            assert_holds(found[key], value, f"{place}/{key}")
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), place
        for ours, theirs in zip(found, recorded, strict=True):
            assert_holds(ours, theirs, place)
    else:
        is_float = isinstance(recorded, float)
        assert found == (pytest.approx(recorded, 1e-6, 1e-7) if is_float else recorded), place


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_an_old_file_gives_its_old_outputs(path, tmp_path, monkeypatch):
    record = json.loads(path.with_suffix(".json").read_text())
    has_moved_on = sklearn.__version__.split(".")[:2] != record["scikit-learn"].split(".")[:2]
    if has_moved_on and path.suffix == ".fastml" and b".skops" in path.read_bytes():
        with pytest.raises(ValueError, match="check_versions=False"):
            load_model(path)
    if path.stem in COMMANDS:
        monkeypatch.chdir(tmp_path)
        write_tables()
        seen = observe_commands(path)
    else:
        model = (
            pickle.loads(path.read_bytes())
            if path.suffix == ".pickle"
            else load_model(path, check_versions=False)
        )
        seen = observe(model, path.stem)
    assert_holds(seen, record["seen"])


def test_an_old_audit_that_a_few_verdicts_moved_changes_only_their_cells():
    model = load_model(HERE / "records_2/verified.dense.fastml")
    assert model.cleaning(max_confidence=0.5).n_removed > 3
    assert model.cleaning().expected_true_lost == 0
    assert "too little evidence" in str(model.cleaning())
