import json
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from samples import stripes, tickets

FIT = "fit tickets.csv --encoder tfidf --out run"
TRUTH = tickets(90)[1]
MARKUP = "<img src=x onerror=document.title=1>"


@contextmanager
def served(size=6):
    """Yields the port, and ends the server with SIGKILL."""
    command = [sys.executable, "-m", "fewlabel", "label", "run", "--no-browser", f"--size={size}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield int(re.search(r"127\.0\.0\.1:(\d+)", server.stdout.readline())[1])
        finally:
            server.kill()


@pytest.fixture
def page():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program).new_page()


def press(page, *keys):
    """Gives the row that is then shown."""
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    return int(page.locator("#row").get_attribute("data-row") or -1)


def stored():
    lines = Path("run/labels.jsonl").read_text().splitlines()
    return {each["row"]: each["label"] for each in map(json.loads, lines)}


def test_labeling_by_keyboard_survives_a_kill_and_refits(fewlabel, page):
    data = pd.read_csv("tickets.csv")
    data.assign(text=data["text"] + f" {MARKUP}").to_csv("tickets.csv", index=False)
    fewlabel(f"{FIT} --method linear")
    with served() as port:
        page.goto(f"http://127.0.0.1:{port}/")
        first = press(page)
        assert MARKUP in page.inner_text("#row")
        second = press(page, *"ship", "Enter")
        assert stored() == {first: "shipping"}
        assert press(page, "ArrowLeft") == first
        assert stored() == {}
        assert press(page, "2") == second
        third = press(page, "ArrowRight")
        page.fill("#search", MARKUP)
        fourth = press(page, "Enter")
        press(page, "0")
        assert page.inner_text("#count") == "3 of 6 labeled"
        assert MARKUP in page.inner_text("#classes")
        assert (page.title(), page.locator("img").count()) == ("fewlabel", 0)
    given = {first: "login", third: MARKUP, fourth: "none of these"}
    assert stored() == given
    press(page, "1")
    assert "not saved" in page.inner_text("#message")

    with served() as port:
        page.goto(f"http://localhost:{port}/")
        press(page)
        page.click("#refit")
        press(page)
    assert json.loads(Path("run/report.json").read_text())["input"]["labeled"] == 14
    pd.read_csv("tickets.csv")[::-1].to_csv("tickets.csv", index=False)
    assert "Added 3 labels" in fewlabel(FIT)
    assert pd.read_csv("run/predictions.csv")["prediction"][89 - third] == MARKUP
    pd.read_csv("tickets.csv").rename(columns={"label": "other"}).to_csv("tickets.csv", index=False)
    assert "Added" not in fewlabel(f"{FIT} --label other")
    assert stored() == given


def test_an_audit_on_the_page_rewrites_the_verdict(fewlabel, page):
    fewlabel(FIT)
    with served() as port:
        page.goto(f"http://127.0.0.1:{port}/")
        press(page)
        page.click("#audit")
        row = press(page)
        while row >= 0:
            row = press(page, *TRUTH[row], "Enter")
        press(page, "Enter")
        assert page.inner_text("#evidence") == "Based on an audit of 6 rows."
    assert json.loads(Path("run/report.json").read_text())["verdict"]["basis"] == "audit"


def test_a_picture_is_shown(fewlabel, page):
    for row, (pixels, kind) in enumerate(zip(*stripes(16), strict=True)):
        folder = Path("pictures", "ab"[kind] if row < 6 else "")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{row}.png")
    fewlabel("fit pictures --encoder pixels --out run")
    with served() as port:
        page.goto(f"http://127.0.0.1:{port}/")
        expect(page.locator("#row img")).to_have_js_property("naturalWidth", 32)


def test_only_the_page_itself_is_answered(fewlabel):
    def status(path="/api/status", method="POST", body="{}", **headers):
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request(method, path, body, {"Content-Type": "application/json"} | headers)
        return connection.getresponse().status

    fewlabel(FIT)
    with served() as port:
        assert status() == status(Origin=f"http://127.0.0.1:{port}") == 200
        assert status("/", "GET", Host=f"example.test:{port}") == 403
        for origin in ("http://example.test", "null", f"http://127.0.0.1:{port + 1}"):
            assert status(Origin=origin) == 403
        assert status(**{"Content-Type": "text/plain"}) == 415
        assert status("/api/label", body="[") == 400
        assert status("/api/label", body='{"row": 0, "mark": "1", "label": "a"}') == 409
        with pytest.raises(ConnectionRefusedError):  # It would connect if bound to all addresses.
            socket.create_connection(("127.0.0.2", port))
    assert not Path("run/labels.jsonl").exists()
