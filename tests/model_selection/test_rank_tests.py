"""The worked examples of Demšar (2006), on comparing classifiers over several data sets."""

from itertools import permutations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.multitest import multipletests

from fastml.model_selection import Comparison

# His Table 6. On the set "voting" he ranks C4.5+cf above C4.5+m+cf, which round to one value.
AUC = {
    "C4.5": [763, 599, 954, 628, 882, 936, 661, 583, 775, 1000, 940, 619, 972, 957],
    "C4.5+m": [768, 591, 971, 661, 888, 931, 668, 583, 838, 1000, 962, 666, 981, 978],
    "C4.5+cf": [771, 590, 968, 654, 886, 916, 609, 563, 866, 1000, 965, 614, 975.1, 946],
    "C4.5+m+cf": [798, 569, 967, 657, 898, 931, 685, 625, 875, 1000, 962, 669, 975, 970],
}


def study(columns):
    common = {"noise": None, "repeat": 0, "fold": 0, "error": None}
    return Comparison(
        common | {"dataset": str(i), "method": name, "average_precision": value / 1000}
        for name, values in columns.items()
        for i, value in enumerate(values)
    )


def test_friedman_iman_davenport_bonferroni_dunn_and_holm():
    test = study(AUC).friedman()
    assert_allclose([test.mean_ranks[name] for name in AUC], [3.143, 2, 2.893, 1.964], atol=1e-3)
    assert test.iman_davenport.statistic == pytest.approx(3.69, abs=0.01)
    assert test.critical_difference == pytest.approx(1.25, abs=0.01)
    assert test.bonferroni_dunn_difference() == pytest.approx(1.16, abs=0.01)
    results = test.against("C4.5")
    assert_allclose([-one["z"] for one in results], [2.416, 2.342, 0.512], atol=2e-3)
    assert [one["outcome"] for one in results] == ["loss", "loss", "tie"]
    for name, method in ("holm", "holm"), ("bonferroni_dunn", "bonferroni"):
        expected = multipletests([one["p_value"] for one in results], method=method)[1]
        assert_allclose([one[name] for one in results], expected)
    assert "C4.5+m+cf" in str(results).splitlines()[2]
    assert "Iman-Davenport: F 3.69" in str(test)


def test_wilcoxons_signed_ranks():
    (test,) = study({name: AUC[name] for name in ("C4.5", "C4.5+m")}).wilcoxon("C4.5+m")
    assert (test["r_plus"], test["r_minus"], test["outcome"]) == (93, 12, "win")


def test_equal_methods_give_no_nan():
    assert study({"a": [1, 2, 3], "b": [1, 2, 3]}).wilcoxon("a")[0]["p_value"] == 1


@pytest.mark.parametrize(("n_methods", "n_settings"), [(2, 2), (2, 3), (3, 2), (3, 4)])
def test_unanimous_ranks_have_the_chance_of_their_coincidence(n_methods, n_settings):
    outcomes = product(permutations(range(n_methods)), repeat=n_settings)
    chance = np.mean([len(set(rankings)) == 1 for rankings in outcomes])
    found = study({str(k): k + np.arange(n_settings) for k in range(n_methods)})
    assert found.friedman().iman_davenport == (np.inf, pytest.approx(chance))
