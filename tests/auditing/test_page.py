"""`fastml review` in a real browser."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from fastml.auditing import read_verdicts


@contextmanager
def served(folder, *arguments):
    command = [sys.executable, "-m", "fastml", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\S+", server.stdout.readline())[0], server
        finally:
            server.kill()


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, errors = browser.new_page(viewport={"width": 380, "height": 700}), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: errors.append(dialog) or dialog.dismiss())
        yield page
        assert not errors
        browser.close()


@pytest.mark.slow
def test_a_review_from_the_keyboard(page, songs, tmp_path):
    Image.new("RGB", (40, 10), "teal").save(tmp_path / "cover.png")
    rare = [[*tags, f"rare {i}"] for i, tags in enumerate(songs["tags"])]
    table = songs.assign(tags=list(map(";".join, rare)), cover="cover.png").drop(columns="truth")
    table.to_csv(tmp_path / "songs.csv", index=False)
    flags = "--labels", "tags", "--images", ".", "--image-column", "cover", "-q"
    with served(tmp_path, "review", "songs.csv", *flags) as (address, server):
        page.goto(address)
        expect(page.locator("#content")).to_contain_text("<img src=x")
        expect(page.locator("#image")).to_have_js_property("naturalWidth", 40)
        expect(page.locator("#tags small")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        skipped = page.inner_text("#id")
        page.keyboard.press("s")
        expect(page.locator("#id")).not_to_have_text(skipped)
        name, first = page.inner_text("#id").removeprefix("Row "), page.inner_text(".tag span")
        page.keyboard.type("1/rare 399\n\n")
        expect(page.locator("#count")).to_have_text("1 of 400 rows checked")
        (verdict,) = read_verdicts(tmp_path / "songs.verdicts.csv")
        assert (verdict.id, verdict.false_tags, verdict.is_random) == (name, [first], True)
        assert set(verdict.true_tags) == {*rare[int(name)], "rare 399"} - {first}

        page.reload()
        expect(page.locator("#undo")).to_be_enabled()
        page.keyboard.press("u")
        expect(page.locator("#count")).to_have_text("0 of 400 rows checked")
        expect(page.locator(".removed span")).to_have_text(first)
        page.click("#save")
        expect(page.locator("#count")).to_have_text("1 of 400 rows checked")
        with page.expect_download() as download:
            page.click("#download")
        cleaned = pd.read_csv(download.value.path(), dtype=str)
        assert set(cleaned["tags"][int(name)].split(";")) == set(verdict.true_tags)

        server.kill()
        server.wait()
        page.keyboard.press("Enter")
        expect(page.locator("#error")).to_contain_text("Not saved.")
    assert read_verdicts(tmp_path / "songs.verdicts.csv") == [verdict]


@pytest.mark.slow
def test_the_demo_leads_to_a_review_without_files(page, tmp_path):
    with served(tmp_path, "demo", "--review") as (address, _):
        page.goto(address)
        expect(page.locator("#image")).to_have_js_property("naturalWidth", 480)
        expect(page.locator(".tag")).to_have_count(10)
