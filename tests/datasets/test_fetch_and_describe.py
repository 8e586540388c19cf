import shutil
import sys
import threading
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from fastml import datasets
from fastml.datasets import _fetch


@pytest.fixture
def mirror(tmp_path, data_dir):
    for name in ("flags", "birds"):
        (tmp_path / "site" / name).mkdir(parents=True)
        for file in data_dir.glob(f"mulan/{name}*"):
            shutil.copyfile(file, tmp_path / "site" / name / file.name)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield {"mirror": f"http://127.0.0.1:{server.server_port}", "data_home": tmp_path / "cache"}
        server.shutdown()


def test_a_set_is_downloaded_once(mirror, tmp_path):
    assert datasets.fetch("birds", **mirror).n_train == 322
    shutil.rmtree(tmp_path / "site/birds")
    assert datasets.fetch("birds", **mirror).Y.shape == (645, 19)


def test_a_wrong_or_absent_download_is_refused(mirror, tmp_path):
    (tmp_path / "site/flags/flags.xml").write_text("changed")
    with pytest.raises(ValueError, match="SHA256"):
        datasets.fetch("flags", **mirror)
    assert not list((tmp_path / "cache/flags").iterdir())
    with pytest.raises(OSError, match="Could not download yeast"):
        datasets.fetch("yeast", **mirror)
    with pytest.raises(ValueError, match="Choose from bibtex, birds"):
        datasets.fetch("iris", **mirror)


def test_the_checksums_are_those_of_the_public_files(data_dir):
    files = (data_dir / "mulan").iterdir()
    assert {file.name: sha256(file.read_bytes()).hexdigest() for file in files} == _fetch._SHA256


def test_a_missing_extra_gives_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match=r'needs openpyxl.*pip install "\.\[files\]"'):
        datasets.load(tmp_path / "set.xlsx")


def test_describe_by_hand():
    Y = np.array([[1, 1, 0], [1, 0, 0], [1, 0, 0], [0, 0, 0]])
    X = np.array([[1, "a"], [np.nan, "b"], [2, np.nan], [3, "a"]], dtype=object)
    summary = datasets.describe(
        datasets.Dataset(X, Y, Y_true=Y * [1, 0, 0], label_names=list("abc"))
    )
    assert summary == {
        "n_samples": 4,
        "n_features": 2,
        "n_missing": 2,
        "n_labels": 3,
        "cardinality": 1,
        "density": 1 / 3,
        "n_label_sets": 3,
        "n_untagged": 1,
        "mean_imbalance": 2,
        "max_imbalance": 3,
        "true_cardinality": 0.75,
        "false_candidate_rate": 1 / 9,
        "label_counts": {"a": 3, "b": 1, "c": 0},
    }


def test_case_variants_merge_under_the_commonest_spelling():
    Y = np.array([[1, 0, 0], [0, 1, 1], [0, 0, 1]])
    data = datasets.Dataset(np.eye(3), Y, label_names=["Rock", "pop", "rock"])
    merged = datasets.merge_case_variants(data)
    assert datasets.find_case_variants(data) == [["rock", "Rock"]]
    assert (merged.label_names, merged.Y.tolist()) == (["rock", "pop"], [[1, 0], [1, 1], [1, 0]])
