"""Do the papers' methods reach their published figures, or an independent program's?"""

from bench import data, leaderboard, published
from bench.protocol import HAMMING, means, study, synthetic_study
from bench.report import Report, run
from fastml import SWIM, MLkNN


def swim(report: Report) -> None:
    """The paper's iteration, with every tenth row as a query."""
    sets = {name: data.as_given(data.every_tenth(data.load(name))) for name in data.YAHOO}
    found = study([SWIM(momentum=False)], sets, cv="given")
    gap = max(abs(means(found, name)[0] - own) for name, own in published.SWIM_PRECISION.items())
    social = study([SWIM(lambda_w=0.05, lambda_c=0.05)], {"social": data.load("social")}, cv=10)
    (loss,) = means(social, "social", HAMMING)
    report.text(
        f"On the eight Yahoo sets, `SWIM(momentum=False)` is within {gap:.4f} of an independent "
        f"NumPy program's average precision. SWIM's ten-fold Hamming loss on Social at λ = 0.05 is "
        f"{loss:.4f}, and the paper has {published.SWIM_SOCIAL_HAMMING}."
    )
    report.target("average precision within 0.01 on all eight", gap <= 0.01)
    report.target("Hamming loss within 0.001", abs(loss - published.SWIM_SOCIAL_HAMMING) <= 0.001)


def mlknn(report: Report) -> None:
    found = study([MLkNN()], {name: data.load(name) for name in data.YAHOO}, cv="given")
    gap = max(abs(means(found, name)[0] - own) for name, own in published.MLKNN_PRECISION.items())
    report.text(
        f"On each Yahoo file's own split, `MLkNN` is within {gap:.4f} of an independent program's "
        "average precision."
    )
    report.target("within 0.002 on all eight", gap <= 0.002)


def rivals(report: Report) -> None:
    """The leaderboard's cells, beside each method's own column of the PML-LD paper's Table 3."""
    methods = leaderboard.methods(standardise=True)
    worst = []
    report.table("average precision, less the paper's", "mean", "least", "most")
    for name, printed in published.RIVAL_PRECISION.items():
        found = synthetic_study({name: methods[name]})
        pairs = zip(published.PMLLD_PRECISION, printed, strict=True)
        gains = [means(found, row)[0] - figure for row, figure in pairs]
        summary = sum(gains) / len(gains), min(gains), max(gains)
        report.row(name, *(f"{gain:+.3f}" for gain in summary))
        worst.append(min(gains))
    report.target("nowhere more than 0.03 below the paper", min(worst) >= -0.03)


if __name__ == "__main__":
    run(__doc__, swim, mlknn, rivals)
