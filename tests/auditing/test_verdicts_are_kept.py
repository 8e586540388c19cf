"""What a person has said survives other servers, other tabs, signals and spreadsheets."""

import io
import json
import re
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from urllib.request import Request, urlopen

import pandas as pd
import pytest
from tables import load, woods

from fastml.auditing import Review, Verdict, audit, make_app, read_verdicts
from fastml.auditing._verdict_file import write_verdicts

pytestmark = pytest.mark.filterwarnings("ignore::fastml.UncertainRateWarning")

TYPED = "id,true_tags,checked\n000,rock;live,all\n001,jazz,all\n"


@pytest.mark.parametrize(
    "text",
    [
        TYPED.replace("\n", "\r"),
        TYPED.replace("\n", "\r\n"),
        TYPED.upper(),
        TYPED.replace("rock;live", '"rock, live"'),
    ],
    ids=["CR", "CRLF", "capitals", "commas"],
)
def test_a_typed_file_is_applied_and_outlives_the_next_verdict(report, tmp_path, text):
    (path := tmp_path / "verdicts.csv").write_bytes(text.encode())
    review = Review(report, path)
    review.record(5, [], False)
    assert [one.id for one in read_verdicts(path)] == ["000", "001", "005"]
    names = report.data.label_names
    found = review.wait().cleaned().Y[:2]
    assert [{names[j] for j in row.nonzero()[0]} for row in found] == [{"rock", "live"}, {"jazz"}]


def test_a_label_with_a_comma_is_not_split():
    frame = woods(60).assign(tags=[["ash", "oak"], ["ash, oak"]] * 30, truth=[["ash"]] * 60)
    report = audit(load(frame), [Verdict("0-0", ["ash, oak"])])
    assert report.data.label_names[report.cleaned().Y[0].argmax()] == "ash, oak"
    assert report.cleaned().Y[0].sum() == 1


def test_two_reviews_at_once_lose_nothing(report, tmp_path):
    def record(rows):
        review = Review(report, tmp_path / "verdicts.csv")
        for row in rows:
            review.record(row, ["rock"], False)
        review.wait()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(record, [range(25), range(25, 50)]))
    assert sorted(int(one.id) for one in read_verdicts(tmp_path / "verdicts.csv")) == [*range(50)]


def test_two_tabs_get_other_rows_and_each_takes_back_its_own_verdict(review):
    client = make_app(review, "token").test_client()
    rows = [client.post("/token/next", json={"skipped": []}).json["row"]["row"] for _ in range(2)]
    assert rows[0] != rows[1]
    for tags in ["rock"], ["jazz"]:
        verdict = {"row": rows[0], "tags": tags, "is_random": True, "skipped": []}
        assert client.post("/token/verdict", json=verdict).json["row"]["row"] not in rows
    assert [one.true_tags for one in read_verdicts(review.path)] == [["rock"], ["jazz"]]
    client.post("/token/undo", json={"row": rows[0], "tags": ["rock"]})
    assert [one.true_tags for one in read_verdicts(review.path)] == [["jazz"]]


def test_the_download_follows_an_edit_by_hand(review):
    client = make_app(review, "token").test_client()
    review.record(3, ["rock"], False)
    review.wait()
    review.path.write_bytes(review.path.read_bytes().replace(b"003,rock", b"003,live"))
    assert pd.read_csv(io.BytesIO(client.get("/token/cleaned").data))["tags"][3] == '["live"]'


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_carriage_return_or_a_stray_code_in_a_cell_stays_text(tmp_path, name):
    write_verdicts([Verdict("1", ["a"], notes={"text": "one\r=1+1\uffff"})], tmp_path / name)
    (verdict,) = read_verdicts(tmp_path / name)
    assert verdict.notes["text"].removesuffix("\uffff") == "one\n=1+1"


def test_a_workbook_that_cannot_be_written_gives_one_line(tmp_path):
    woods(100).drop(columns="truth").to_csv(tmp_path / "woods.csv", index=False)
    command = [sys.executable, "-B", "-m", "fastml", "audit", "woods.csv", "--labels", "tags", "-q"]
    done = subprocess.run(
        [*command, "-o", "batch.xlsx"],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert (done.returncode, b"Traceback" in done.stderr) == (1, False)
    assert b"Cannot write batch.xlsx" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["woods.csv"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_a_signal_in_the_middle_of_a_write_loses_nothing_and_leaves_nothing(tmp_path, number):
    woods(100).drop(columns="truth").to_csv(tmp_path / "woods.csv", index=False)
    program = (
        "import itertools, os, time; from fastml.cli import main\n"
        "calls = itertools.count()\n"
        "def fsync(_):\n"
        f"    if next(calls) == 4: os.kill(os.getpid(), {int(number)}); time.sleep(1.5)\n"
        "os.fsync = fsync\n"
        "main('review woods.csv --labels tags --verdicts woods.verdicts.csv -q'.split())"
    )
    command = [sys.executable, "-c", program]
    acknowledged = []
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        address = re.search(r"http://\S+", server.stdout.readline())[0]
        with suppress(OSError, HTTPException):
            for row in range(3):
                body = json.dumps({"row": row, "tags": [], "is_random": False, "skipped": []})
                headers = {"Content-Type": "application/json"}
                urlopen(Request(f"{address}verdict", body.encode(), headers), timeout=60).close()
                acknowledged.append(f"0-{row}")
    path = tmp_path / "woods.verdicts.csv"
    assert {"0-0", "0-1"} <= set(acknowledged) <= {one.id for one in read_verdicts(path)}
    if number == signal.SIGKILL:  # the next review clears up
        assert list(tmp_path.glob(".*.partial"))
        Review(audit(load(woods(100))), path).wait()
    assert not list(tmp_path.glob(".*.partial"))
