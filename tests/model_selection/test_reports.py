import shutil
import subprocess

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats

from fastml import PLS, plot
from fastml.model_selection import Comparison, ResultTable, sweep

matplotlib.use("Agg")

NAMES = ["good_one & 100%", "[mid] $x^$", "_bad|<~\\"]
# By setting, method and fold.
VALUES = np.array([0.8, 0.79, 0.6])[:, None] + np.random.default_rng(0).normal(0, 0.02, (6, 3, 5))


def study(names=NAMES):
    return Comparison(
        {
            "dataset": f"set_{s // 3}",
            "noise": 3 + s % 3,
            "noise_kind": "mean_candidates",
            "method": names[m],
            "repeat": 0,
            "fold": fold,
            "n_train": 80,
            "n_test": 20,
            "average_precision": value,
            "hamming_loss": 1 - value,
            "error": None,
        }
        for (s, m, fold), value in np.ndenumerate(VALUES)
    )


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("metric", ["average_precision", "hamming_loss"])
def test_the_best_is_marked_whichever_way_is_better(metric):
    assert study().summary(metric).best == {
        (s, 1 + m) for s, m in enumerate(VALUES.mean(axis=2).argmax(axis=1))
    }


def test_t_tests_equal_scipy_and_the_correction_shrinks_t():
    plain, corrected = (study().t_tests(NAMES[0], corrected=flag)[0] for flag in (False, True))
    peer = stats.ttest_rel(VALUES[0, 0], VALUES[0, 1])
    assert plain["p_value"] == pytest.approx(peer.pvalue)
    assert corrected["p_value"] == pytest.approx(2 * stats.t.sf(abs(peer.statistic) / 1.5, 4))
    table = study().win_tie_loss(NAMES[2], ["average_precision", "hamming_loss"])
    assert [row[1] for row in table.rows] == ["0/0/6", "0/0/6", "0/0/12"]


def test_friedman_equals_scipy_and_nemenyi_the_published_table():
    test, peer = study().friedman(), stats.friedmanchisquare(*VALUES.mean(axis=2).T)
    assert (test.statistic, test.p_value) == pytest.approx((peer.statistic, peer.pvalue))
    assert test.mean_ranks[NAMES[2]] == 3
    # Demsar (2006), Table 5: q is 2.343 for three methods.
    assert test.critical_difference == pytest.approx(2.343 * np.sqrt(3 * 4 / (6 * 6)), abs=1e-3)
    for (first, second), p_value in test.pairwise_p_values.items():
        assert (p_value < 0.05) == (
            abs(test.mean_ranks[first] - test.mean_ranks[second]) > test.critical_difference
        )


def test_tables_in_every_form(tmp_path):
    table = study().summary()
    assert table.rows[0][3] == f"{VALUES[0, 2].mean():.3f} ± {VALUES[0, 2].std(ddof=1):.3f}"
    assert (
        str(table).count("*")
        == table.to_markdown().count("**") / 2
        == table.to_latex().count("textbf")
        == 6
    )
    assert r"\_bad\|\<\~\\" in table.to_markdown()
    assert r"good\_one \& 100\%" in table.to_latex()
    table.to_csv(tmp_path / "table.csv")
    assert pd.read_csv(tmp_path / "table.csv").equals(table.to_frame())
    study().to_csv(tmp_path / "records.csv")
    for frame in (pd.read_csv(tmp_path / "records.csv"), study().to_frame()):
        assert_allclose(frame["average_precision"], VALUES.ravel())


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    tables = (
        study().summary().to_latex() + study().win_tie_loss(NAMES[1], "hamming_loss").to_latex()
    )
    tables += ResultTable(["λ≤0.1 Ω", "é"], [["β±1", "≠"]]).to_latex()
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{tables}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"],
        cwd=tmp_path,
        capture_output=True,
        stdin=subprocess.DEVNULL,
    )
    assert done.returncode == 0, done.stdout


def drawn(ax):
    ax.figure.canvas.draw()
    return [container.lines[0].get_xydata() for container in ax.containers]


def test_study_plots_show_the_means():
    means, own = VALUES.mean(axis=2), pyplot.subplots()[1]
    assert plot.methods_by_dataset(study(), ax=own) is own
    assert_allclose([points[:, 1] for points in drawn(own)], means.T)
    assert len(own.get_legend().texts) == 3
    assert_allclose(
        drawn(plot.metric_by_noise(study(), dataset="set_1"))[2].T, [[3, 4, 5], means[3:, 2]]
    )
    swept = study(list(sweep(PLS(), "n_components", [9, 1, 4])))
    assert_allclose(
        drawn(plot.sensitivity(swept, "n_components"))[0].T, [[1, 4, 9], means[0, [1, 2, 0]]]
    )
    with pytest.raises(ValueError, match="set_0"):
        plot.metric_by_noise(study())


def test_a_bar_joins_only_methods_within_the_critical_difference():
    ax, test = plot.critical_difference(study()), study().friedman()
    ax.figure.canvas.draw()
    ranks = list(test.mean_ranks.values())
    bars = [line.get_xdata().tolist() for line in ax.lines if line.get_linewidth() == 4]
    assert ranks[:2] in bars
    assert all(end - start < test.critical_difference for start, end in bars)


def test_label_plots():
    bars = plot.label_distribution([0.5, 0.1, 0.4], candidates=[1, 0, 1], threshold=0.3).containers
    assert [container.datavalues.tolist() for container in bars] == [[0.5, 0.4], [0.1]]
    shares = plot.label_cooccurrence([[1, 1], [1, 0]], label_names="ab").images[0].get_array()
    assert (shares[0, 1], shares[1, 0]) == (0.5, 1)
    curve = plot.calibration([[1, 0], [0, 0]], [[0.9, 0.1], [0.7, 0.1]], n_bins=2).lines[1]
    assert_allclose(curve.get_xydata(), [[0.1, 0], [0.8, 0.5]])


def test_marks_ranks_and_several_metrics_share_one_table(tmp_path):
    comparison, names = study(), ["average_precision", "hamming_loss"]
    table = comparison.summary(names, against=NAMES[1], mean_ranks=True)
    assert [row[:2] for row in table.rows[6::7]] == [[name, "mean rank"] for name in names]
    ranks = comparison.friedman().mean_ranks
    assert table.rows[-1][2:] == [f"{ranks[name]:.2f}" for name in NAMES]
    n_wins = sum(test["outcome"] == "win" for test in comparison.t_tests(NAMES[1]))
    assert str(table).count("•") == 2 * n_wins > 0
    if shutil.which("pdflatex"):
        parts = (one.to_latex() for one in (table, comparison.wilcoxon(NAMES[0]).table()))
        source = rf"\documentclass{{article}}\begin{{document}}{''.join(parts)}\end{{document}}"
        (tmp_path / "table.tex").write_text(source)
        subprocess.run(["pdflatex", "-halt-on-error", "table.tex"], cwd=tmp_path, check=True)


def test_the_bonferroni_dunn_bar_surrounds_the_control():
    test, ax = study().friedman(), plot.critical_difference(study(), control=NAMES[2])
    assert_allclose(ax.lines[0].get_xdata(), [3 - test.bonferroni_dunn_difference(), 3])
    pyplot.close(ax.figure)


def test_only_the_commonest_of_many_labels_are_drawn():
    ax = plot.label_cooccurrence(np.tri(600, 577, dtype=int)[:, ::-1])
    assert [tick.get_text() for tick in ax.get_xticklabels()] == list(map(str, range(537, 577)))
    pyplot.close(ax.figure)
