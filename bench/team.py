"""A team's review, with reviewers simulated from the true tags of the photos."""

import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench import data
from bench.report import Report, run
from fastml import auditing, datasets
from fastml.auditing.entries import now

# A simulated reviewer takes this long for a row, on average: several times a person's speed.
THINKING_SECONDS = 0.5


def photos(n_rows: int) -> Any:
    """Past the 20,015 that there are, they repeat with another id and one more word."""
    table = pd.read_csv(data.FOLDER / "checked/photos.csv.gz", keep_default_na=False)
    copies = np.arange(n_rows) // len(table)
    table = table.iloc[np.arange(n_rows) % len(table)].reset_index(drop=True)
    table["text"] += [f" copy{copy}" if copy else "" for copy in copies]
    return table.assign(id=[f"p{row}" for row in range(n_rows)])


def true_tags(table: Any, row: int) -> list[str]:
    return list(filter(None, table["true_tags"][row].split(";")))


class Server:
    """`fastml review`, in a process of its own."""

    def __init__(self, folder: str, table: Any, n_reviewers: int) -> None:
        table.drop(columns="true_tags").to_csv(Path(folder, "photos.csv"), index=False)
        self.log = Path(folder, "review.db")
        with closing(auditing.Log(self.log, create=True)) as log:
            self.tokens = [log.invite(f"reviewer {k + 1}") for k in range(n_reviewers)]
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.start()

    def start(self) -> None:
        flags = f"photos.csv --labels tags --verdicts review.db --port {self.port} -q".split()
        command = [sys.executable, "-m", "fastml", "review", *flags]
        self.process = subprocess.Popen(command, cwd=self.log.parent, stdout=subprocess.PIPE)
        assert re.match(b"Open ", self.process.stdout.readline())

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def timed_request(connection: HTTPConnection, path: str, body: Any = None) -> tuple[float, Any]:
    start = time.perf_counter()
    headers = {"Content-Type": "application/json"}
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    answer = json.load(connection.getresponse())
    return 1000 * (time.perf_counter() - start), answer


def latency(report: Report) -> None:
    """Verdicts keep coming, so relearning never stops."""
    table = photos(100_000)

    def review(server: Server, number: int) -> list[tuple[float, bool]]:
        random = np.random.default_rng(number)
        token = server.tokens[number]
        connection = HTTPConnection("127.0.0.1", server.port)
        row = timed_request(connection, f"/{token}/next", {"skipped": []})[1]["row"]
        times = []
        for turn in range(80):
            time.sleep(random.exponential(THINKING_SECONDS))
            said = {name: row[name] for name in ("row", "is_random", "purpose")}
            body = said | {"tags": true_tags(table, row["row"]), "skipped": []}
            milliseconds, answer = timed_request(connection, f"/{token}/verdict", body)
            times.append((milliseconds, answer["status"]["is_learning"]))
            row = answer["row"]
            if turn % 3 == 0:  # as the page asks
                timed_request(connection, f"/{token}/status")
        return times

    def search(server: Server) -> list[float]:
        connection = HTTPConnection("127.0.0.1", server.port)
        queries = [
            {"text": "beach"},
            {"text": "e a"},
            {"tag": "clouds", "suspicion": "false"},
            {"tag": "people", "suspicion": "missing", "text": "street"},
            {"suspicion": "false", "batch": 1},
            {"reviewer": "reviewer 1"},
        ]
        times = []
        for query in queries * 5:
            time.sleep(1)
            milliseconds, answer = timed_request(connection, f"/{server.tokens[0]}/search", query)
            assert answer["rows"], query
            times.append(milliseconds)
        return times

    with tempfile.TemporaryDirectory() as folder:
        with closing(Server(folder, table, 20)) as server, ThreadPoolExecutor(21) as pool:
            searching = pool.submit(search, server)
            found = [one for own in pool.map(review, [server] * 20, range(20)) for one in own]
            searches = searching.result()
        verdicts = auditing.read_verdicts(server.log)
        audit = auditing.audit(datasets.load(Path(folder, "photos.csv"), labels="tags"))
        signed = {"checked": "all", "reviewer": "reviewer 1", "time": now()}
        more = [replace(audit._blank_verdict(row, False), **signed) for row in range(len(table))]
        with closing(auditing.Log(server.log)) as log:
            log.append(more[len(verdicts) :])
        start = time.perf_counter()
        n_entries = len(auditing.read_verdicts(server.log))
        reading = time.perf_counter() - start
        start = time.perf_counter()
        learnt = auditing.audit(audit.data, server.log)
        learning = time.perf_counter() - start
        start = time.perf_counter()
        opened = auditing.Review(learnt, server.log)
        opened.next_row()
        opening = time.perf_counter() - start
        opened.close()
    times, is_learning = np.array(found).T
    slow = np.quantile(times, 0.95)
    report.text(
        f"With 20 simulated reviewers on {len(table):,} rows, each saving a row every "
        f"{THINKING_SECONDS} s, the next row arrives in {np.median(times):.0f} ms (median) and "
        f"{slow:.0f} ms (95th percentile). The model was relearning during "
        f"{is_learning.mean():.0%} of those requests. A search beside them takes "
        f"{np.median(searches):.0f} ms (median) and {max(searches):.0f} ms at worst. A log of "
        f"{n_entries:,} verdicts is read in {reading:.1f} s, and a review opens it and hands out a "
        f"row in {opening:.1f} s. The audit with all of them, which comes before, takes "
        f"{learning:.1f} s."
    )
    report.target("the next row within 100 ms", slow < 100)
    report.target("a search within 300 ms", max(searches) < 300)
    report.target("the log opens in 2 s", opening < 2)


def kills(report: Report) -> None:
    """Three browsers, which go on pressing Enter while the server is killed and restarted."""
    from playwright.sync_api import Error, sync_playwright

    table = photos(2000)
    is_over = threading.Event()

    def review(server: Server, number: int) -> tuple[list[str], list[str]]:
        """The rows that were shown as a first opinion, and those that the page called saved."""
        shown = []
        acknowledged = []
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(f"http://127.0.0.1:{server.port}/{server.tokens[number]}/")
            page.wait_for_selector("#card")
            ready.wait()
            while not is_over.is_set():
                name = page.inner_text("#id").removeprefix("Row ")
                if name not in shown[-1:] and "second" not in page.inner_text("#kind"):
                    shown.append(name)
                truth = true_tags(table, int(name[1:]))
                for button in page.locator("#tags button").all():
                    is_on = button.get_attribute("aria-pressed") == "true"
                    if is_on != (button.get_attribute("value") in truth):
                        button.dispatch_event("click")
                page.keyboard.press("Enter")
                with suppress(Error):
                    page.wait_for_selector("body[aria-busy=false]")
                if page.inner_text("#id") != f"Row {name}":
                    acknowledged.append(name)
                time.sleep(0.1)
        return shown, acknowledged

    ready = threading.Barrier(4)
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        with closing(Server(folder, table, 3)) as server, ThreadPoolExecutor(3) as pool:
            reviews = [pool.submit(review, server, number) for number in range(3)]
            ready.wait(60)
            try:
                for _ in range(20):
                    time.sleep(random.uniform(0.5, 3))
                    server.close()
                    server.start()
            finally:
                is_over.set()
            results = [one.result() for one in reviews]
        verdicts = auditing.read_verdicts(server.log)
    kept = {(verdict.reviewer, verdict.id) for verdict in verdicts}
    saved = {(f"reviewer {k + 1}", name) for k, one in enumerate(results) for name in one[1]}
    n_twice = sum(n > 1 for n in Counter(name for one in results for name in set(one[0])).values())
    n_seconds = len({one.id for one in verdicts if one.purpose == "second opinion"})
    report.text(
        f"Three simulated reviewers in Chromium had {len(saved):,} verdicts acknowledged while the "
        f"server was killed 20 times. {len(saved - kept)} of them were lost. {n_seconds} rows went "
        f"to a second reviewer on purpose, and {n_twice} otherwise."
    )
    report.target("no verdict is lost", saved <= kept and len(saved) > 0)
    report.target("no row is given twice unless meant", n_twice == 0)


def one_year(seed: int, usual_share: float) -> list[tuple[bool, str | None]]:
    """For each month: whether its interval holds its false share, and the trend that it reports.

    A month is 500 photos. They have their true tags, and as many of their annotators' false ones
    as make up the share, which doubles in the seventh.
    """
    random = np.random.default_rng(seed)
    table = photos(20_015).sample(6000, random_state=seed, ignore_index=True)
    whole = datasets.load(table, labels="tags", true_labels="true_tags")
    truth = whole.Y_true > 0
    false = (whole.Y > 0) & ~truth
    shares = np.where(np.arange(len(table)) < 6 * 500, usual_share, 2 * usual_share)
    kept = shares / (1 - shares) * truth.sum() / false.sum()
    Y = truth | (false & (random.random(false.shape) < kept[:, None]))
    rows = {name: row for row, name in enumerate(whole.ids)}
    verdicts: list[auditing.Verdict] = []
    months = []
    for end in range(500, 6001, 500):
        grown = replace(whole, X=whole.X[:end], Y=Y[:end].astype(np.int32), ids=whole.ids[:end])
        audit = auditing.audit(replace(grown, Y_true=None), verdicts)
        for blank in audit.next_batch(50):
            tags = [whole.label_names[j] for j in np.flatnonzero(truth[rows[blank.id]])]
            verdicts.append(replace(blank, true_tags=tags, checked="all"))
        batch = audit.with_verdicts(verdicts).by_batch()[-1]
        low, high = batch.false_share_interval
        real = 1 - truth[end - 500 : end][Y[end - 500 : end]].mean()
        months.append((low <= real <= high, batch.trend))
    return months


def months(report: Report) -> None:
    from joblib import Parallel, delayed

    n_years = 20
    report.table(
        "false share",
        "intervals that hold it",
        "flagged in month 7",
        "false alarms in months 2 to 6",
    )
    for share in 0.1, 0.2:
        years = Parallel(-1)(delayed(one_year)(seed, share) for seed in range(n_years))
        held = np.mean([holds for year in years for holds, _ in year])
        n_flagged = sum(year[6][1] == "up" for year in years)
        alarms = np.mean([trend is not None for year in years for _, trend in year[1:6]])
        title = f"{share:.0%}, then {2 * share:.0%}"
        report.row(title, f"{held:.0%}", f"{n_flagged} of {n_years} years", f"{alarms:.0%}")
        report.target("the intervals hold at least 90% of the time", held >= 0.9)
        report.target("the change is flagged in most years", n_flagged > n_years / 2)


if __name__ == "__main__":
    run(__doc__, latency, kills, months)
