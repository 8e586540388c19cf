"""No command writes over what it reads, nor over verdicts."""

from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from clusters import local_cluster

from fastml import NoiseAwareClassifier, datasets
from fastml.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fastml.UncertainRateWarning")

ARFF = "@relation r\n@attribute x numeric\n@attribute a {0,1}\n@data\n1,0\n2,1\n"
XML = '<labels><label name="a"/></labels>'
VERDICTS = "id,true_tags,checked\n1,label_0,all\n"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = datasets.make_multilabel(120, n_features=3, n_labels=3, random_state=0)
    datasets.save(data, "rows.csv", tag_column="tags")
    Path("parts").mkdir()
    table = pd.read_csv("rows.csv")
    table[:60].to_parquet("parts/a.parquet", index=False)
    table[60:].to_parquet("parts/b.parquet", index=False)
    Path("set-train.arff").write_text(ARFF)
    Path("set.xml").write_text(XML)
    Path("names.xml").write_text(XML)
    Path("to_part.csv").symlink_to("parts/a.parquet")
    Path("to_xml.csv").symlink_to("set.xml")
    Path("twin.csv").hardlink_to("rows.csv")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(command, message, capsys):
    before = contents()
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "fit parts --labels tags -o parts/a.parquet",
        "audit parts --labels tags --report parts/b.parquet",
        "fit set-train.arff -o set.xml",
        "fit set-train.arff --labels names.xml -o names.xml",
        "audit set-train.arff --labels names.xml --report names.xml",
        "audit rows.csv --labels tags --cleaned twin.csv",
        "predict model parts -o to_part.csv",
        "predict model set-train.arff -o to_xml.csv",
        "compare parts+rows.csv --labels tags --methods PLS -o to_part.csv",
        "review set-train.arff --verdicts to_xml.csv",
    ],
)
def test_an_input_is_not_replaced(command, capsys):
    assert_refused(command, "also an input", capsys)


@pytest.mark.parametrize(
    "command",
    [
        "audit rows.csv --labels tags --cleaned",
        "audit rows.csv --labels tags --report",
        "fit rows.csv --labels tags -o",
        "predict model rows.csv -o",
        "compare rows.csv --labels tags --methods PLS -o",
    ],
)
@pytest.mark.parametrize(
    "content",
    [VERDICTS.encode(), 'Title\r"ID";"True_Tags";"Checked"\r1;"a\r'.encode("utf-16")],
    ids=["plain", "damaged"],
)
def test_verdicts_that_were_not_given_are_not_replaced(command, content, capsys):
    Path("rows.verdicts.csv").write_bytes(content)
    assert_refused(f"{command} rows.verdicts.csv", "holds verdicts", capsys)


def test_a_batch_in_a_workbook_is_not_replaced(capsys):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    book.create_sheet().append(["id", "true_tags", "checked"])
    book.save("batch.xlsx")
    assert_refused("fit rows.csv --labels tags -o batch.xlsx", "holds verdicts", capsys)


def test_earlier_results_are_replaced():
    Path("clean.csv").write_text("id,true_tags\n1,a\n")
    Path("report.html").write_text(VERDICTS)
    command = "audit rows.csv --labels tags --cleaned clean.csv --report report.html"
    assert main(command.split()) == 0
    assert len(pd.read_csv("clean.csv")) == 120


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_table_that_is_sorted_during_the_audit_gets_no_copy(monkeypatch, capsys, on_cluster):
    fit = NoiseAwareClassifier.fit

    def fit_and_sort(*arguments, **options):
        model = fit(*arguments, **options)
        pd.read_parquet("parts/a.parquet")[::-1].to_parquet("parts/a.parquet", index=False)
        return model

    monkeypatch.setattr(NoiseAwareClassifier, "fit", fit_and_sort)
    command = ["audit", "parts/a.parquet", "--labels", "tags", "--cleaned"]
    if on_cluster:
        with local_cluster(1, processes=False, protocol="tcp", silence_logs=50) as cluster:
            status = main([*command, "clean", "--scheduler", cluster.scheduler_address])
    else:
        Path("clean").mkdir()
        status = main([*command, "clean/a.parquet"])
    assert status == 1
    assert "changed since it was loaded" in capsys.readouterr().err
    assert not Path("clean/a.parquet").exists()
