"""The public sets load with their published sizes."""

import pytest
from scipy import sparse

from fastml import datasets


@pytest.mark.parametrize(
    ("pattern", "shape", "n_ones", "is_sparse"),
    [
        ("mulan/emotions.arff", (593, 72, 6), 1108, False),
        ("mulan/scene-*.arff", (2407, 294, 6), 2585, False),
        ("mulan/yeast.arff", (2417, 103, 14), 10241, False),
        ("mulan/enron.arff", (1702, 1001, 53), 5750, True),
        ("mulan/medical.arff", (978, 1449, 45), 1218, True),
        ("mulan/flags.arff", (194, 15 + 6 + 4 + 10 + 8, 7), 658, False),
        ("mulan/birds-*.arff", (645, 259 + 12, 19), None, False),
        ("mulan/bibtex-*.arff", (7395, 1836, 159), None, True),
        ("yahoo/arts.mat", (5000, 462, 26), None, False),
        ("yahoo/arts_full.mat", (7484, 23146, 26), None, True),
        ("partial/YeastCC.mat", (6139, 6139, 50), None, False),
        ("partial/emotions_3.mat", (593, 72, 6), 3 * 593, False),
    ],
)
def test_sizes(data_dir, pattern, shape, n_ones, is_sparse):
    data = datasets.load(sorted(data_dir.glob(pattern)))
    assert (*data.X.shape, data.Y.shape[1]) == shape
    assert sparse.issparse(data.X) == is_sparse
    assert n_ones in (None, data.Y.sum())


def test_real_candidates_hold_the_truth(data_dir):
    data = datasets.load(data_dir / "partial/mirflickr_5000.mat")
    assert data.Y.sum(axis=1).mean() == pytest.approx(3.35, abs=0.01)
    assert data.Y_true.sum(axis=1).mean() == pytest.approx(1.77, abs=0.01)
    assert (data.Y >= data.Y_true).all()
