"""An edited model file is refused on loading, or else it works."""

import random
import shutil
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from file_edits import edit_at_random, places, rewrite
from make_samples import INPUTS, output
from scipy import sparse
from sklearn.pipeline import Pipeline

from fastml import AdaBoostMH, load_model

HERE = Path(__file__).parent
SAMPLES = sorted(HERE.glob("format_*/*.fastml"))


def edited(sample, folder, edit):
    rewrite(path := Path(shutil.copy(sample, folder)), edit)
    return path


@pytest.mark.parametrize("batch", range(10))
@pytest.mark.slow
def test_seeded_edits_end_in_a_refusal_or_a_working_model(tmp_path, batch):
    n_loaded = 0
    for seed in range(batch * 200, (batch + 1) * 200):
        sample = SAMPLES[seed % len(SAMPLES)]
        path = edited(sample, tmp_path, partial(edit_at_random, random.Random(seed)))
        try:
            model = load_model(path)
        except ValueError:
            continue
        n_loaded += 1
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            rows = INPUTS[sample.stem.split(".")[1]]
            if isinstance(model, Pipeline) and len(model) == 1:  # the edit took a step away
                model = model[0]
                scores = model.transform(INPUTS["table"])
            elif isinstance(model, AdaBoostMH) and model.n_features_in_ != rows.shape[1]:
                # Stumps fit any width that has their columns.
                rows = sparse.eye_array(3, model.n_features_in_)
                scores = model.decision_function(rows)
            else:
                scores = output(model, sample.stem)
            assert np.isfinite(scores.sum()), (seed, sample)
            if hasattr(model, "predict"):
                assert model.predict(rows).shape == scores.shape
    assert 0 < n_loaded < 200


def test_an_edited_width_is_refused(tmp_path):
    def widen(manifest, _):
        shape = next(node[key] for node, key in places(manifest["model"]) if key == "shape")
        shape[1] = 10**6

    with pytest.raises(ValueError, match="damaged"):
        load_model(edited(HERE / "format_1/InductiveSWIM.sparse.fastml", tmp_path, widen))


def test_one_array_named_many_times_is_refused_in_little_memory(tmp_path):
    def repeat(manifest, members):
        with (tmp_path / "big").open("wb") as file:
            np.lib.format.write_array(file, np.zeros(16_000), (2, 0))
        members["big.npy"] = (tmp_path / "big").read_bytes()
        manifest["model"]["state"]["extra"] = [{"type": "array", "file": "big.npy"}] * 20_000

    path = edited(HERE / "format_1/PLS.dense.fastml", tmp_path, repeat)
    tracemalloc.start()
    with pytest.raises(ValueError, match="more data than it holds"):
        load_model(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
