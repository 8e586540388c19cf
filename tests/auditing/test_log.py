"""The review log, its links, and its conversion to and from tables."""

import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastml.auditing import (
    Log,
    Review,
    TagChange,
    Verdict,
    convert_verdicts,
    make_app,
    read_verdicts,
)
from fastml.auditing.entries import PURPOSES
from fastml.cli import main

VERDICT = {"row": 3, "tags": ["rock"], "is_random": True, "skipped": []}


@pytest.fixture
def team(report, tmp_path):
    review = Review(report, tmp_path / "review.db")
    yield review
    review.wait()
    review.log.close()


def entries_of(path):
    with closing(Log(path)) as log:
        return log.all_entries()


def test_it_says_who_and_when_and_undo_is_an_entry(team):
    team.record(1, ["rock"], True, "ann")
    team.record(2, ["jazz"], False, "bo")
    with pytest.raises(ValueError, match="no such verdict"):
        team.undo(1, reviewer="bo")
    team.undo(1, reviewer="ann")
    assert [(one.id, one.reviewer) for one in read_verdicts(team.path)] == [("002", "bo")]
    with closing(sqlite3.connect(team.path)) as raw:
        lines = raw.execute("SELECT kind, reviewer, drawn, date(time) > '2000' FROM entries")
        assert lines.fetchall()[1:] == [
            ("verdict", "ann", "random", 1),
            ("verdict", "bo", "chosen", 1),
            ("undo", "ann", None, 1),
        ]
        assert raw.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        with pytest.raises(sqlite3.IntegrityError, match="only ever added"):
            raw.execute("DELETE FROM entries")


NAMES = st.text("ab =;,'\"é[", min_size=1, max_size=4).map(str.strip).filter(bool)
SIGNED = {
    "reviewer": st.sampled_from(["", "ann", "=bo"]),
    "time": st.sampled_from(["", "2026-03-01T09:30:00Z"]),
    "undone_at": st.sampled_from(["", "2026-03-02T10:00:00Z"]),
}
VERDICTS = st.builds(
    Verdict,
    NAMES,
    st.lists(NAMES, max_size=2),
    checked=st.sampled_from(["all", "some", None]),
    was_tagged=st.none() | st.lists(NAMES, max_size=2),
    purpose=st.sampled_from(["", *PURPOSES]),
    **SIGNED,
)
CHANGES = st.builds(TagChange, st.sampled_from(["rename", "merge"]), NAMES, NAMES, **SIGNED)


@given(st.lists(VERDICTS | CHANGES, min_size=1, max_size=4))
def test_a_log_survives_a_table(tmp_path_factory, entries):
    folder = tmp_path_factory.mktemp("logs")
    with closing(Log(folder / "a.db", create=True)) as log:
        log.append(entries)
    convert_verdicts(folder / "a.db", folder / "b.csv")
    convert_verdicts(folder / "b.csv", folder / "c.db")
    assert entries_of(folder / "c.db") == entries


def test_tables_survive_a_log(report, tmp_path):
    report.save_batch(tmp_path / "batch.csv", 30)
    shutil.copy(Path(__file__).with_name("verdicts_format_1.csv"), tmp_path / "old.csv")
    for name in "batch", "old":
        assert main(["log", f"{tmp_path / name}.csv", "-o", f"{tmp_path / name}.db"]) == 0
        assert main(["log", f"{tmp_path / name}.db", "-o", f"{tmp_path / name}.again.csv"]) == 0
        original = read_verdicts(tmp_path / f"{name}.csv")
        assert original == read_verdicts(tmp_path / f"{name}.db")
        assert original == read_verdicts(tmp_path / f"{name}.again.csv")
    assert (tmp_path / "batch.csv").read_bytes() == (tmp_path / "batch.again.csv").read_bytes()
    with pytest.raises(ValueError, match="exists"):
        convert_verdicts(tmp_path / "old.csv", tmp_path / "batch.db")


def test_the_first_schema_still_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as raw:
        raw.executescript(Path(__file__).with_name("log_version_1.sql").read_text())
    entries = entries_of(tmp_path / "old.db")
    verdicts = [(one.id, one.true_tags, one.reviewer) for one in read_verdicts(tmp_path / "old.db")]
    assert verdicts == [("1", ["a"], "ann")]
    assert entries[1].population.members
    assert (entries[2].undone_by, str(entries[3])) == ("bo", "rename b to c")


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def scribble(path):
    path.write_bytes(path.read_bytes()[:4096] + b"x" * (path.stat().st_size - 4096))


def with_setting(setting):
    def change(path):
        with closing(sqlite3.connect(path)) as raw:
            raw.execute(f"PRAGMA {setting}")

    return change


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (truncate, "is damaged"),
        (scribble, "is damaged"),
        (
            lambda path: path.write_text("id,true_tags,checked\n" * 20),
            "damaged or is no review log",
        ),
        (with_setting("user_version = 2"), "version 2.*Upgrade fastml"),
        (with_setting("application_id = 0"), "another program's"),
    ],
)
def test_a_log_that_cannot_be_read_is_named_and_left_alone(report, tmp_path, harm, message):
    path = tmp_path / "review.db"
    with closing(Log(path, create=True)) as log:
        log.append([Verdict("001", ["rock"])] * 200)
    harm(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        Review(report, path)
    assert path.read_bytes() == before


def test_a_locked_log_and_a_full_disk_lose_nothing(team):
    client = make_app(team, "token").test_client()
    assert client.post("/token/verdict", json=VERDICT).status_code == 200
    connection = team.log._connection
    connection.execute("PRAGMA busy_timeout = 10")
    with closing(sqlite3.connect(team.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        locked = client.post("/token/verdict", json=VERDICT | {"row": 4})
    assert "Another program has locked" in locked.json["error"]
    connection.execute("PRAGMA max_page_count = 1")  # SQLite then reports a full disk
    many = {"tag": "rock", "confirmed": list(range(400)), "rejected": []}
    full = client.post("/token/cells", json=many)
    assert (full.status_code, "is full" in full.json["error"]) == (507, True)
    assert [one.id for one in read_verdicts(team.path)] == ["003"]
    connection.execute("PRAGMA max_page_count = 100000")
    assert client.post("/token/verdict", json=VERDICT | {"row": 4}).json["status"]["n_checked"] == 2


def test_nothing_is_served_without_a_valid_link(team, capsys):
    app = make_app(team, "token", public_url="https://tags.example.org")
    client = app.test_client()
    link = team.log.invite("ann")
    proxied = {"Host": "tags.example.org", "Origin": "https://tags.example.org"}
    assert client.post(f"/{link}/verdict", json=VERDICT, headers=proxied).status_code == 200
    stranger = proxied | {"Origin": "https://example.com"}
    assert client.post(f"/{link}/verdict", json=VERDICT, headers=stranger).status_code == 403
    assert main(["log", str(team.path), "--revoke", "ann"]) == 0
    assert "ann" in capsys.readouterr().out
    for rule in app.url_map.iter_rules():
        path = rule.rule.replace("<int:row>", "0").replace("<path:filename>", "review.js")
        method = "POST" if "POST" in rule.methods else "GET"
        for token, reason in (link, "revoked"), ("guess", "not valid"):
            answer = client.open(path.replace("<token>", token), method=method)
            assert (answer.status_code, reason in answer.text) == (403, True)
    assert [one.reviewer for one in read_verdicts(team.path)] == ["ann"]
    assert link.encode() not in b"".join(map(Path.read_bytes, team.path.parent.iterdir()))


def test_no_output_replaces_a_log(songs, tmp_path, capsys):
    table = tmp_path / "songs.csv"
    songs.to_csv(table, index=False)
    with closing(Log(tmp_path / "review.db", create=True)) as log:
        log.append([replace(Verdict("001"), reviewer="ann")])
    assert main(["fit", str(table), "--labels", "tags", "-o", str(tmp_path / "review.db")]) == 1
    assert "holds verdicts" in capsys.readouterr().err
