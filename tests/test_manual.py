"""The examples and every snippet in the manual run, and its links and API page are current."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest

from fastml import datasets
from fastml.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

pytestmark = pytest.mark.filterwarnings("ignore::fastml.UncertainRateWarning")


def snippets(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with a small file under each name that the manual uses."""
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    monkeypatch.setattr("werkzeug.serving.BaseWSGIServer.serve_forever", lambda s: s.server_close())
    Path("verdicts.csv").write_text("id,true_tags,checked\n")
    data = datasets.make_multilabel(120, n_features=4, n_labels=8, random_state=0)
    for name in "songs", "new", "checked":
        datasets.save(data, f"{name}.csv", tag_column="tags")
    columns = [f"{name} {{0,1}}" for name in data.label_names]
    columns += [f"{name} numeric" for name in data.feature_names]
    header = "\n@attribute ".join(["@relation 'sample: -C 8'", *columns]) + "\n@data"
    for name in "emotions", "yeast", "scene-train", "scene-test":
        rows = np.hstack([data.Y, data.X])
        np.savetxt(f"{name}.arff", rows, "%g", ",", header=header, comments="")
    return tmp_path


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("page", list(filter(snippets, PAGES)), ids=lambda page: page.name)
def test_snippets_run(page):
    names = {}
    for language, code in snippets(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif "pip install" not in code:  # installing is what .ci/run does
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert (program, main(arguments)) == ("fastml", 0)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_api_page_is_current():
    generated = runpy.run_path(str(ROOT / "docs/make_api.py"))["page"]()
    assert generated == (ROOT / "docs/api.md").read_text("utf-8"), "run python docs/make_api.py"


@pytest.fixture
def run_example(folder, monkeypatch, capsys):
    def run(name):
        monkeypatch.setattr(sys, "argv", [name])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_cleaning_a_spreadsheet_halves_its_errors(run_example):
    run_example("clean_spreadsheet.py")
    data = datasets.make_multilabel(800, false_candidate_rate=0.2, random_state=0)
    cleaned = datasets.load("cleaned.csv", labels="tags", label_names=data.label_names)
    assert np.sum(cleaned.Y != data.Y_true) < np.sum(data.Y != data.Y_true) / 2


def test_the_text_tagger_is_better_than_its_tags(run_example):
    tags, predictions, query = run_example("tag_text.py").splitlines()
    assert float(predictions.split()[-1]) > float(tags.split()[-1]) + 0.1
    assert query.endswith(": money travel")


def test_the_comparison_writes_its_table_and_figure(run_example, folder):
    assert "failed" not in run_example("compare_methods.py")
    assert "NoiseAwareClassifier" in (folder / "results.tex").read_text("utf-8")
    assert (folder / "ranks.png").stat().st_size > 5000
