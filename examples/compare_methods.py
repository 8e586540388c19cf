"""Compare methods for a paper: a table of results, significance tests, LaTeX and a figure.

It needs the plot extra. Put your own files in place of the generated sets, with datasets.load.
"""

from pathlib import Path

from fastml import FPML, PMLLD, MLkNN, NoiseAwareClassifier, datasets, model_selection, plot

study = model_selection.compare(
    [NoiseAwareClassifier(), PMLLD(), FPML(), MLkNN()],
    {f"{q} labels": datasets.make_multilabel(400, n_labels=q, random_state=q) for q in (6, 8)},
    noise=[3, 4],  # candidates in an average row
    cv=5,
    results_dir="cells",  # a second run resumes from here
)

table = study.summary("average_precision")
print(table, study.win_tie_loss("NoiseAwareClassifier"), sep="\n\n")
Path("results.tex").write_text(table.to_latex(), encoding="utf-8")
plot.critical_difference(study).figure.savefig("ranks.png")
