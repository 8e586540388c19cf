"""The examples, the docstrings' examples and every code block of the manual run."""

import doctest
import os
import re
import runpy
import sys
import tomllib
from decimal import Decimal
from difflib import SequenceMatcher
from pathlib import Path

import manual_pages
import matplotlib
import numpy as np
import pandas as pd
import pytest
from clusters import local_cluster

import fastml
from fastml import auditing, datasets

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIALS = sorted((ROOT / "docs/tutorials").glob("*.md"))
ESTIMATORS = [
    *(getattr(fastml, name) for name in fastml.__all__ if hasattr(getattr(fastml, name), "fit")),
    fastml.preprocessing.TablePreprocessor,
]

pytestmark = pytest.mark.filterwarnings(
    "ignore::fastml.UncertainRateWarning", "ignore::fastml.TrainingRowsWarning"
)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with a small file under each name that the manual uses."""
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    monkeypatch.setattr(
        "waitress.server.BaseWSGIServer.run", lambda s: s.task_dispatcher.shutdown()
    )
    auditing.Log("review.db", create=True).close()
    monkeypatch.syspath_prepend(ROOT / "examples")
    runpy.run_path(str(ROOT / "examples/notes.py"), run_name="__main__")
    data = datasets.make_multilabel(120, n_features=4, n_labels=8, random_state=0)
    for name in "songs", "new", "checked", "papers":
        datasets.save(data, f"{name}.csv", tag_column="tags")
    Path("topics.csv").write_text("parent,child\nscience,label_0\nlabel_0,label_1\n")
    columns = [f"{name} {{0,1}}" for name in data.label_names]
    columns += [f"{name} numeric" for name in data.feature_names]
    header = "\n@attribute ".join(["@relation 'sample: -C 8'", *columns]) + "\n@data"
    for name in "emotions", "yeast", "scene-train", "scene-test":
        rows = np.hstack([data.Y, data.X])
        np.savetxt(f"{name}.arff", rows, "%g", ",", header=header, comments="")
    songs = pd.read_csv("songs.csv").assign(id=range(120))
    songs.drop(columns="tags").to_csv("untagged.csv", index=False)
    others = songs.assign(tags=songs["tags"].where(songs["id"] % 3 > 0), rater="model")
    pd.concat([songs.assign(rater="editor"), others]).to_csv("ratings.csv", index=False)
    Path("rows").mkdir()
    pd.read_csv("songs.csv").to_parquet("rows/0.parquet")
    return tmp_path


@pytest.fixture
def scheduler(page):
    if "tcp://" not in page.read_text("utf-8"):
        yield None
        return
    with local_cluster(1) as cluster:
        yield cluster.scheduler_address


NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?(?:e-\d+)?")
DATE = re.compile(r"\d{4}-\d\d-\d\d")
# Near ties decide what these lines list: suspects, and the rows or labels that stand out.
RANKED = re.compile(r"\d+  |These (ids|labels) ")


def words(text):
    return re.findall(r"[^\W\d]+", text)


def assert_same_output(shown, printed):
    """Last digits depend on the processor, so figures must agree to 5%, or to one in the last."""
    shown_lines, printed_lines = (DATE.sub("", text).splitlines() for text in (shown, printed))
    assert len(shown_lines) == len(printed_lines), printed
    assert SequenceMatcher(None, words(shown), words(printed), False).ratio() > 0.8, printed
    for ours, theirs in zip(shown_lines, printed_lines, strict=True):
        if words(ours) != words(theirs):
            assert RANKED.match(ours), printed
            assert RANKED.match(theirs), printed
            continue
        for number, found in zip(NUMBER.findall(ours), NUMBER.findall(theirs), strict=True):
            expected = Decimal(number.replace(",", ""))
            last_digit = 1.01 * 10.0 ** expected.as_tuple().exponent
            within = pytest.approx(float(expected), rel=0.05, abs=last_digit)
            assert float(found.replace(",", "")) == within, printed


def assert_prints_what_it_shows(page, scheduler=None):
    for shown, printed in manual_pages.run(page, scheduler):
        assert_same_output(shown, printed)


def test_stale_output_is_noticed():
    printed = "Since 2031-01-02, cleaning removes 1,616 of the tags, and precision is 0.692."
    assert_same_output(printed.replace("1,616", "1,614").replace("01-02", "11-30"), printed)
    for old, new in ("1,616", "1,814"), ("removes", "adds"):
        with pytest.raises(AssertionError):
            assert_same_output(printed.replace(old, new), printed)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("page", [*filter(manual_pages.blocks, PAGES)], ids=lambda page: page.name)
@pytest.mark.slow
def test_code_blocks_run(page, scheduler):
    assert_prints_what_it_shows(page, scheduler)


@pytest.mark.filterwarnings("default:test.csv. unknown labels")  # as the text tagger's page says
@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.name)
@pytest.mark.slow
def test_tutorials_print_what_they_show(page, data_dir, monkeypatch):
    if "--image-column" in page.read_text("utf-8") and not os.environ.get("CI"):
        pytest.importorskip("transformers")

    def fetch(name):
        return datasets.load(sorted(data_dir.glob(f"mulan/{name}*.arff"), reverse=True))

    monkeypatch.setenv("FASTML_DATA", str(data_dir))
    monkeypatch.setattr(datasets, "fetch", fetch)
    assert_prints_what_it_shows(page)


@pytest.mark.parametrize("owner", [*ESTIMATORS, datasets.add_label_noise], ids=lambda o: o.__name__)
def test_docstring_examples_run(owner):
    example = doctest.DocTestParser().get_doctest(owner.__doc__, {}, owner.__name__, None, None)
    example.globs[owner.__name__] = owner
    failed, attempted = doctest.DocTestRunner().run(example)
    assert failed == 0 < attempted


def test_the_readmes_links_lead_somewhere():
    """MkDocs checks those of the other pages."""
    links = re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text("utf-8"))
    assert links
    assert [link for link in links if not (ROOT / link).exists()] == []


def test_the_layout_is_the_one_that_is_enforced():
    layout = (ROOT / "docs/contributing.md").read_text("utf-8").partition("## Layout")[2]
    packages, _, steps = layout.partition("### ")
    cells = re.findall(r"^\| (`.*?) \|", packages, re.M)
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    assert [cell.replace("`", "").replace(",", " |") for cell in cells] == layers
    places = re.findall(r"`([\w/]+\.py)`(?: `(\w+)`)?", steps.partition("\n## ")[0])
    assert places
    for file, function in places:
        assert f"def {function}" in (ROOT / "fastml" / file).read_text("utf-8")


@pytest.fixture
def run_example(folder, monkeypatch, capsys):
    def run(name):
        monkeypatch.setattr(sys, "argv", [name])
        capsys.readouterr()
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


@pytest.mark.slow
def test_the_comparison_writes_its_table_and_figure(run_example, folder):
    assert "failed" not in run_example("compare_methods.py")
    assert "NoiseAwareClassifier" in (folder / "results.tex").read_text("utf-8")
    assert (folder / "ranks.png").stat().st_size > 5000
