import io
import os

import pandas as pd
import pytest
from PIL import Image

from fastml.auditing import Review, make_app, read_verdicts
from fastml.auditing.gallery import Gallery


def check(review, songs, n_rows):
    shown = []
    for _ in range(n_rows):
        shown.append(row := review.next_row())
        review.record(row["row"], songs["truth"][row["row"]], row["is_random"])
    return shown


def test_a_blind_random_sample_comes_first_and_then_mostly_suspects(review, songs):
    first = check(review, songs, 40)
    assert all(row["is_random"] and not row["opinion"] for row in first)
    review.wait()
    later = check(review, songs, 40)
    assert sum(row["is_random"] for row in later) == 10
    assert all(row["opinion"] for row in later if not row["is_random"])
    assert len({row["row"] for row in first + later}) == 80
    is_wrong = songs["tags"].map(set) != songs["truth"].map(set)
    assert (
        is_wrong[[row["row"] for row in later if not row["is_random"]]].mean()
        > 1.3 * is_wrong.mean()
    )
    assert review.wait().noise_model.n_verdicts == 4 * 80
    assert {label for label, _ in review.status()["remaining"]} == set(
        review.report.data.label_names
    )


def test_two_reviews_of_one_file_keep_each_others_verdicts_and_a_persons_notes(review, report):
    review.path.write_text("id,true_tags,checked,why\ngone,rock,all,kept\n")
    other = Review(report, review.path)
    for row in range(6):
        [review, other][row % 2].record(row, ["rock"], False)
    assert review.undo(5)["row"] == 5
    verdicts = read_verdicts(review.path)
    assert [one.id for one in verdicts] == ["gone", "000", "001", "002", "003", "004"]
    assert verdicts[0].notes == {"why": "kept"}
    assert other.wait().problems == ["Row gone: it is no longer in the table."]


@pytest.fixture
def client(review, tmp_path):
    (folder := tmp_path / "images").mkdir()
    for path in folder / "a.png", tmp_path / "secret.png":
        Image.new("RGB", (4, 4)).save(path)
    (folder / "a.svg").write_text("<svg xmlns='http://www.w3.org/2000/svg'/>")
    (folder / "link.png").symlink_to(tmp_path / "secret.png")
    names = ["a.png", "a.svg", "../secret.png", str(tmp_path / "secret.png"), "link.png", "\0", 1.0]
    review.report._gallery = Gallery(names * 100, folder)
    return make_app(review, "token").test_client()


VERDICT = {"row": 3, "tags": ["rock"], "is_random": True, "skipped": []}


def test_a_full_disk_is_reported_and_loses_nothing(client, review, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    assert client.post("/token/verdict", json=VERDICT).json["status"]["n_checked"] == 1
    before = review.path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    answer = client.post("/token/verdict", json=VERDICT | {"row": 4})
    assert (answer.status_code, "No space" in answer.json["error"]) == (507, True)
    assert (review.path.read_bytes(), review.status()["n_checked"]) == (before, 1)


@pytest.mark.parametrize(
    ("path", "options", "status"),
    [
        ("/verdict", {}, 403),
        ("/tökén/verdict", {}, 403),
        ("/token/verdict", {"headers": {"Host": "example.org"}}, 403),
        ("/token/verdict", {"headers": {"Origin": "http://localhost:9"}}, 403),
        ("/token/verdict", {"json": VERDICT | {"tags": ["rock"] * 10**5}}, 413),
        ("/token/verdict", {"json": VERDICT | {"tags": ["polka"]}}, 400),
        ("/token/verdict", {"json": VERDICT | {"tags": [[]]}}, 400),
        ("/token/verdict", {"json": VERDICT | {"row": -1}}, 400),
        ("/token/verdict", {"json": []}, 400),
    ],
)
def test_a_strangers_or_a_malformed_request_changes_nothing(client, review, path, options, status):
    assert client.post(path, **{"json": VERDICT} | options).status_code == status
    assert not review.path.exists()


def test_only_images_inside_the_folder_are_served(client):
    def status(path):
        with client.get(path) as answer:
            return answer.status_code

    assert [status(f"/token/image/{row}") for row in (*range(7), 700)] == [200, *[404] * 7]
    assert (status("/token/page/review.js"), status("/token/page/../_server.py")) == (200, 404)


def test_the_download_keeps_a_name_outside_ascii(review):
    client = make_app(review, "token", cleaned_name="歌.csv").test_client()
    header = client.get("/token/cleaned").headers["Content-Disposition"]
    assert header.isascii()
    assert "filename*=UTF-8''%E6%AD%8C.csv" in header


def test_the_cleaned_table_has_the_latest_verdict(client):
    client.post("/token/verdict", json=VERDICT)
    assert pd.read_csv(io.BytesIO(client.get("/token/cleaned").data))["tags"][3] == '["rock"]'
