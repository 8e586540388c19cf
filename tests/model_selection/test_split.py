import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV

from fastml import PLS, config_context, datasets
from fastml.model_selection import MultilabelStratifiedKFold, multilabel_train_test_split

DATA = datasets.make_multilabel(200, random_state=0)


def held_out(Y, n_splits, groups=None, **settings):
    splitter = MultilabelStratifiedKFold(n_splits, **{"random_state": 0, **settings})
    return [test.tolist() for _, test in splitter.split(Y, Y, groups)]


@given(
    arrays(bool, (23, 4)),
    st.integers(2, 6),
    st.none() | arrays(int, 23, elements=st.integers(0, 9)),
)
def test_folds_partition_the_rows_and_equal_the_twins(Y, n_splits, groups):
    if groups is not None:
        groups[:6] = range(6)
    folds = held_out(Y, n_splits, groups)
    assert sorted(row for fold in folds for row in fold) == list(range(23))
    assert all(folds)
    if groups is None:
        assert np.ptp([len(fold) for fold in folds]) <= 1
    else:
        assert sum(len(set(groups[fold])) for fold in folds) == len(set(groups))
    with config_context(backend="reference"):
        assert held_out(Y, n_splits, groups) == folds


def test_a_seed_gives_the_same_well_stratified_folds(data_dir):
    Y = datasets.load(data_dir / "mulan/emotions.arff").Y
    assert held_out(Y, 5) == held_out(sparse.csr_array(Y), 5) != held_out(Y, 5, random_state=1)
    for settings in [{"shuffle": False}, *({"random_state": seed} for seed in range(5))]:
        shares = np.array([Y[fold].mean(axis=0) for fold in held_out(Y, 5, **settings)])
        assert np.abs(shares - Y.mean(axis=0)).mean() <= 0.009


def test_five_positives_go_one_to_each_fold():
    Y = np.column_stack([DATA.Y, np.arange(200) < 5])
    assert [Y[fold, -1].sum() for fold in held_out(Y, 5)] == [1] * 5


def test_no_group_is_split():
    assert sorted(held_out(np.eye(4), 2, [0, 0, 1, 1])) == [[0, 1], [2, 3]]
    with pytest.raises(ValueError, match="2 groups cannot fill 3"):
        held_out(np.eye(4), 3, [0, 0, 1, 1])


def test_it_drives_a_search_and_takes_a_vector_of_classes():
    search = GridSearchCV(
        PLS(), {"n_components": [1, 9]}, cv=MultilabelStratifiedKFold(3, random_state=0)
    )
    assert search.fit(DATA.X, DATA.Y, groups=np.arange(200) // 4).best_params_ == {
        "n_components": 9
    }
    classes = np.array(list("aabbcc"))
    assert [sorted(classes[fold]) for fold in held_out(classes, 2)] == [list("abc")] * 2


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"train_size": 100, "test_size": 50}, (100, 50)),
        ({}, (150, 50)),
        ({"train_size": 0.7}, (140, 60)),
        ({"test_size": 0.07}, (186, 14)),
    ],
)
def test_sizes_are_exact_and_frames_come_back_in_order(sizes, expected):
    X, Y = pd.DataFrame(DATA.X), pd.DataFrame(DATA.Y)
    X_train, X_test, Y_train, Y_test = multilabel_train_test_split(X, Y, **sizes, random_state=0)
    assert (len(X_train), len(X_test)) == expected
    assert not set(X_train.index) & set(X_test.index)
    assert_array_equal(Y_test, Y.loc[X_test.index])
    assert np.abs(Y_train.mean() - Y.mean()).max() < 0.03


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"train_size": 150, "test_size": 51}, "cannot give"),
        ({"test_size": 1.5}, "test_size"),
        ({"test_size": 200}, "0 training"),
    ],
)
def test_bad_sizes(sizes, message):
    with pytest.raises(ValueError, match=message):
        multilabel_train_test_split(DATA.X, DATA.Y, **sizes)
