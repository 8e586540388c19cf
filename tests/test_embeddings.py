"""Text encoders. The real one needs the `embeddings` extra, which CI installs."""

import json
import os
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastml.cli import main
from fastml.preprocessing import TablePreprocessor

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TABLE = pd.DataFrame({"n": [1.0, 2, 3], "text": ["a b c d e f", None, "a b c d e f g"]})


class Counter:
    def __init__(self, letters="ag"):
        self.letters = letters

    def encode(self, texts):
        return [[1 + text.count(letter) for letter in self.letters] for text in texts]


@pytest.mark.parametrize("words", [True, False])
def test_vectors_have_unit_length_beside_the_words_or_alone(words):
    preprocessor = TablePreprocessor(encoder=Counter(), words=words).fit(TABLE)
    names, features = list(preprocessor.get_feature_names_out()), preprocessor.transform(TABLE)
    assert names[-2:] == ["text#0", "text#1"]
    assert ("text:a" in names, len(names)) == (words, features.shape[1])
    assert_allclose(features[:, -2:] ** 2, [[0.8, 0.2], [0, 0], [0.5, 0.5]])
    with pytest.raises(ValueError, match="gave 2 in fitting"):
        preprocessor.set_params(encoder=Counter("abc")).transform(TABLE)


def test_mistakes_are_named(monkeypatch):
    with pytest.raises(ValueError, match="no column of free text"):
        TablePreprocessor(encoder=Counter()).fit(np.eye(3))
    with pytest.raises(ValueError, match="Give an encoder"):
        TablePreprocessor(words=False).fit(TABLE)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match=r"pip install \".\[embeddings\]"):
        TablePreprocessor(encoder="not loaded").fit(TABLE)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_a_pretrained_model_tags_words_that_it_never_saw(tmp_path, monkeypatch, capsys):
    if not os.environ.get("CI"):
        pytest.importorskip("sentence_transformers")
    monkeypatch.chdir(tmp_path)
    things = {
        "animal": "dog cat horse cow sheep goat rabbit mouse lion bear fox deer wolf",
        "vehicle": "car bus train van tram taxi tractor jeep scooter ferry sedan lorry truck",
    }
    rows = [(f"we all looked at the {w}", tag) for tag in things for w in things[tag].split()]
    frame = pd.DataFrame(rows, columns=["text", "tags"])
    frame.drop([12, 25]).to_csv("old.csv", index=False)
    frame.loc[[12, 25], ["text"]].to_csv("new.csv", index=False)
    assert not main(["fit", "old.csv", "--labels", "tags", "--encoder", NAME, "-o", "m", "-q"])
    assert os.path.getsize("m") < 500_000
    capsys.readouterr()
    assert not main(["predict", "m", "new.csv", "--json", "--top-k", "1"])
    assert [row["tags"] for row in json.loads(capsys.readouterr().out)] == [["animal"], ["vehicle"]]
