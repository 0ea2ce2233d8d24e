"""The labeling page in Chromium. Most tests share one server, and each makes its own labels."""

import json
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from samples import stripes, tagged_tickets, tickets

from fewlabel.server.labeling.session import LabelingSession
from fewlabel.workflow.folder import RunFolder
from fewlabel.workflow.label_store import GivenLabels, LabelStore
from fewlabel.workflow.on_files import start_run
from fewlabel.workflow.options import FitOptions

MARKUP = "<img src=x onerror=document.title=1>"


@contextmanager
def served(folder, arguments):
    """Yields the page's address, and ends the server with SIGKILL."""
    command = [sys.executable, "-m", "fewlabel", "label", *arguments.split(), "--no-browser"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.kill()


class Tab:
    def __init__(self, browser, url, folder):
        self.page, self.url, self.run = browser.new_page(), url, folder / "run"
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.goto(url)
        self.settle()

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def settle(self):
        expect(self["body"]).to_have_attribute("aria-busy", "false")
        assert not self.errors

    def row(self):
        self.settle()
        expect(self["#row"]).to_have_attribute("data-row", re.compile(r"\d"))
        return int(self["#row"].get_attribute("data-row"))

    def press(self, key):
        self.page.keyboard.press(key)
        self.settle()

    def click(self, selector):
        self[selector].click()
        self.settle()

    def label(self, text):
        """Types a label, and gives the row that got it."""
        row = self.row()
        self.page.keyboard.type(text(row) if callable(text) else text)
        self.press("Enter")
        return row

    def audit(self, truth):
        """Labels rows until the audit ends, and gives their number."""
        self.click("#start")
        count = 0
        self.row()
        while True:
            expect(self["#audit:visible, #row:not([data-row=''])"]).to_have_count(1)
            if not (row := self["#row"].get_attribute("data-row")):
                return count
            self["#search"].evaluate("(_, text) => search(text)", truth[int(row)])
            self.press("Enter")
            count += 1

    def news(self):
        """Waits for the background jobs, and gives what the page says of the last refit."""
        expect(self["#job"]).to_have_attribute("data-state", re.compile("done|failed"))
        return self["#job"].inner_text()

    def reload(self):
        self.page.reload()
        self.settle()

    def stored(self):
        return {entry["row"]: entry["label"] for entry in LabelStore(self.run).entries()}

    def report(self):
        return json.loads((self.run / "report.json").read_text())

    def numbers(self):
        pairs = (text.split("\n") for text in self["#classes li"].all_inner_texts())
        return {name: int(number) for name, number in pairs}


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A server on texts with markup, and two listed classes."""
    folder, frame = tmp_path_factory.mktemp("page"), tickets(90)[0]
    ids = [f"T-{row:03}" for row in range(90)]
    rows = pd.DataFrame({"id": ids, "text": frame["text"] + f" {MARKUP}"})
    rows.to_csv(folder / "tickets.csv", index=False)
    (folder / "classes.txt").write_text("shipping\nlogin\n")
    with served(folder, "tickets.csv --out run --classes classes.txt --encoder tfidf") as url:
        yield url, folder


@pytest.fixture
def tab(browser, shared):
    tab = Tab(browser, *shared)
    tab["#automatic"].uncheck()
    tab.row()
    tab["#search"].focus()
    yield tab
    for context in browser.contexts:
        context.close()


def test_texts_and_classes_stay_text_and_the_id_is_shown(tab):
    assert MARKUP in tab["#row"].inner_text()
    assert f"id: T-{tab.row():03}" in tab["#row"].inner_text()
    row = tab.label(MARKUP)
    assert MARKUP in tab["#classes"].inner_text()
    tab.click("#saved")
    assert tab[f"#labels [data-row='{row}']"].inner_text().count(MARKUP) == 2
    assert (tab.page.title(), tab["main img"].count()) == ("fewlabel", 0)
    tab.click(f"#labels [data-row='{row}'] >> text=Remove")
    assert row not in tab.stored()


def test_a_double_click_labels_one_row(tab):
    before, row = tab.stored(), tab.row()
    tab["#classes li"].first.hover()
    for count in (1, 2):  # with the next row in place before the second click
        tab.page.mouse.down(click_count=count)
        tab.page.mouse.up(click_count=count)
        tab.settle()
    assert tab.stored() == before | {row: "shipping"}


def test_a_class_may_start_with_a_digit(tab):
    before, row = tab.stored(), tab.label("2fa problem")
    by_number = tab.label("2")
    assert tab.stored() == before | {row: "2fa problem", by_number: "login"}
    tab.press("ArrowLeft")
    tab.press("ArrowLeft")
    assert (tab.row(), tab.stored()) == (row, before)


def test_number_keys_can_label_at_once(tab):
    row = tab.row()
    tab["#instant"].check()
    tab.press("0")
    assert tab.stored()[row] == "none of these"


def test_a_skipped_row_comes_back_with_undo(tab):
    row = tab.row()
    tab.press("ArrowRight")
    assert tab.row() != row
    tab.press("ArrowLeft")
    assert tab.row() == row


def test_no_tab_erases_the_label_of_another(tab, browser, shared):
    other = Tab(browser, *shared)
    row = other.row()
    assert tab.label("login") == row
    other.label("shipping")
    assert "Another tab" in other["#message"].inner_text()
    assert (other.row(), tab.stored()[row]) == (row, "login")
    other.label("shipping")  # now in full knowledge
    tab.press("ArrowLeft")
    assert "Another tab" in tab["#message"].inner_text()
    assert tab.stored()[row] == "shipping"


def test_saved_labels_are_corrected_renamed_and_merged_after_a_reload(tab):
    wrong, mistyped, twin = (tab.label(text) for text in ("login", "biling", "invoices"))
    number = tab.numbers()["biling"]
    tab.reload()
    tab.click("#saved")
    tab.click(f"#labels [data-row='{wrong}'] >> text=Change")
    assert tab.label("ship") == wrong
    for old, new in [("biling", "billing"), ("invoices", "Billing"), ("shipping", "post")]:
        tab.click(f"#review-classes >> text={old}")
        tab["#new-name"].fill(new)
        tab.click("#rename")
    assert "comes from your files" in tab["#message"].inner_text()
    assert [tab.stored()[row] for row in (wrong, mistyped, twin)] == ["shipping", *["billing"] * 2]
    tab.click("#suggest")
    assert tab.numbers()["billing"] == number
    assert "invoices" not in tab.numbers()


@pytest.mark.parametrize("mode", ["suggest", "verdict", "precision", "saved"])
def test_a_reload_keeps_the_mode(tab, mode):
    tab.click(f"#{mode}")
    tab.reload()
    assert tab["nav [aria-pressed=true]"].get_attribute("id") == mode


def test_a_refit_keeps_numbers_and_row_and_says_that_it_is_done(tab):
    for text in ("shipping", "login", "aardvark", "aardvark"):
        tab.label(text)
    numbers = tab.numbers()
    tab.click("#refit")
    expect(tab["#job"]).to_contain_text("Refitting")
    tab["#search"].focus()
    meanwhile, row = tab.label("login"), tab.row()
    assert "Quick refit done" in tab.news()
    assert (tab.numbers(), tab.row(), tab.stored()[meanwhile]) == (numbers, row, "login")
    assert "aardvark" in tab["#note-list"].inner_text()
    tab.reload()
    assert tab.numbers() == numbers


def test_every_route_needs_the_token(shared):
    address = urlsplit(shared[0])

    def status(path="/api/state", method="POST", body="{}", query=address.query, **headers):
        connection = HTTPConnection("127.0.0.1", address.port, timeout=60)
        headers = {"Content-Type": "application/json"} | headers
        connection.request(method, f"{path}?{query}", body if method == "POST" else None, headers)
        return connection.getresponse().status

    assert status() == status("/", "GET") == status("/static/page.js", "GET") == 200
    for query in ("", "token=", "token=%C3%A9", address.query[:-1]):
        assert status(query=query) == 403
        for path in ("/", "/static/page.js", "/report", "/predictions", "/picture/0/x0"):
            assert status(path, "GET", query=query) == 403
    assert status("/", "GET", Host=f"example.test:{address.port}") == 403
    assert status(Origin="http://example.test") == status(Origin="null") == 403
    assert status(**{"Content-Type": "text/plain"}) == 415
    assert status("/api/label", body="[") == 400
    stale = {"row": 0, "mark": "x1", "label": "a", "previous": None}
    assert status("/api/label", body=json.dumps(stale)) == 409
    with pytest.raises(ConnectionRefusedError):  # It would connect if bound to all addresses.
        socket.create_connection(("127.0.0.2", address.port))


def test_from_an_unlabeled_file_to_accepted_rows(browser, tmp_path):
    frame, truth = tickets(240)
    frame[["text"]].to_csv(tmp_path / "tickets.csv", index=False)
    begin = "tickets.csv --out run --encoder tfidf --size 7"
    with served(tmp_path, begin) as url:
        tab = Tab(browser, url, tmp_path)
        first = [tab.label(truth.item) for _ in range(6)]
    assert tab.stored() == {row: truth[row] for row in first}
    tab.label("login")
    assert "not saved" in tab["#message"].inner_text()

    with served(tmp_path, begin) as url:
        tab = Tab(browser, url, tmp_path)
        assert "Quick refit done: 6 labels" in tab.news()
        tab.reload()  # The row on show was picked before there was a model.
        picked = [tab.label(truth.item) for _ in range(7)]
        assert "Quick refit done: 13 labels" in tab.news()
        expect(tab["#curve"]).to_contain_text(re.compile(r"lately \d of 7"))
        tab.click("#full-refit")
        assert "Full refit done: 13 labels" in tab.news()
        run = RunFolder(tab.run).open()
        assert (sorted(run.record.picked), run.settings["effort"]) == (sorted(picked), "full")

        tab.click("#precision")
        tab["#target"].fill("80")
        tab.audit(truth)
        with tab.page.expect_download() as download:
            tab.click("#predictions")
        predictions = pd.read_csv(download.value.path()).drop(first + picked)
        accepted = predictions[predictions["accepted"]]
        assert tab["#audit-title"].inner_text() == f"{len(accepted)} rows accepted"
        assert len(accepted) > 100
        assert (accepted["prediction"] == truth[accepted.index]).mean() >= 0.8
        assert not tab["#automatic"].is_checked()
        with tab.page.expect_popup() as report:
            tab.click("#report")
        expect(report.value.locator("body")).to_contain_text("tickets.csv")


def test_a_wide_table_is_whole_and_an_audit_ends(fewlabel, browser, tmp_path):
    truth = np.array(["left", "right"] * 100)
    cells = np.random.default_rng(0).normal(size=(200, 90)) + 3 * (truth == "left")[:, None]
    table = pd.DataFrame(cells.round(2)).add_prefix("measure_")
    table.assign(label=np.where(np.arange(200) < 8, truth, "")).to_csv("wide.csv", index=False)
    fewlabel("fit wide.csv --out run --set candidates=linear,poisson")
    with served(tmp_path, "run --size 100") as url:
        tab = Tab(browser, url, tmp_path)
        tab.row()
        assert tab["#row dt"].all_inner_texts() == list(table)
        assert tab["#row"].evaluate("box => box.scrollHeight <= box.clientHeight")
        tab.click("#verdict")
        assert tab.audit(truth) < 100  # The two models never disagree.
        assert "no more labels could change its result" in tab["#audit-text"].inner_text()
        assert "verdict is settled" in tab["#audit-text"].inner_text()
    assert tab.report()["verdict"]["basis"] == "audit"


def test_a_picture_enlarges_and_has_its_name_and_other_inputs(browser, tmp_path):
    for row, pixels in enumerate(stripes(16)[0]):
        Image.fromarray(pixels).save(tmp_path / f"shot{row}.png")
    rows = {"photo": [f"shot{row}.png" for row in range(16)], "shop": ["north", "south"] * 8}
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    with served(tmp_path, "rows.csv --out run --encoder pixels --input photo --input shop") as url:
        tab = Tab(browser, url, tmp_path)
        row = tab.row()
        expect(tab["#row img"]).to_have_js_property("naturalWidth", 32)
        assert f"shot{row}.png" in tab["#row"].inner_text()
        assert tab["#row dd"].all_inner_texts() == [rows["shop"][row]]
        tab.click("#row img")
        assert tab["#zoom img"].bounding_box()["height"] > tab["#row img"].bounding_box()["height"]


def test_labels_follow_their_rows_and_outlast_other_fits(fewlabel):
    fit = "fit tickets.csv --encoder tfidf --method linear --out run"
    fewlabel(fit)
    folder = RunFolder(run := Path("run"))
    row = int(folder.open().untrained()[0])
    GivenLabels(folder.labels, "label", folder.open().record.fingerprints).put(row, "new", None)
    pd.read_csv("tickets.csv")[::-1].to_csv("tickets.csv", index=False)
    assert "Added 1 label" in fewlabel(fit)
    moved = GivenLabels(folder.labels, "label", RunFolder(run).open().record.fingerprints)
    assert moved.put(89 - row, "corrected", previous="new")
    pd.read_csv("tickets.csv").rename(columns={"label": "other"}).to_csv("tickets.csv", index=False)
    assert "Added" not in fewlabel(f"{fit} --label other")
    assert [entry["label"] for entry in folder.labels.entries()] == ["corrected"]


def test_no_label_is_lost_while_the_folder_is_swapped(fewlabel, tmp_path):
    run = start_run(FitOptions("tickets.csv"), (folder := RunFolder(tmp_path / "run")).path)
    given = GivenLabels(LabelStore(folder.path), "label", run.record.fingerprints)
    labeling = threading.Thread(target=lambda: [given.put(row, "a", None) for row in range(90)])
    labeling.start()
    while labeling.is_alive():
        folder.save(run)
    assert len(folder.labels.entries()) == 90


def test_the_labels_of_format_1_open_and_take_more(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "stored/format-1", tmp_path, dirs_exist_ok=True)
    session = LabelingSession(tmp_path / "run", 5)
    (entry,) = session.saved(None, 5)["entries"]
    assert (entry["row"], entry["label"]) == (8, "0")
    GivenLabels(session.folder.labels, "label", session.views.fingerprints).put(9, "1", None, True)
    answers = session.folder.labels.read(session.folder.open())
    assert (answers.labels, answers.picked) == ({8: "0", 9: "1"}, {9})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tickets.csv", "add --out RUN"),
        ("run --encoder tfidf", "has its options"),
        ("test.csv --out run", "other data or with other options"),
        ("tickets.csv --out run --label other", "other data or with other options"),
        ("missing.csv --out new", "missing.csv"),
    ],
)
def test_a_wrong_start_is_explained(fewlabel, arguments, message):
    start_run(FitOptions("tickets.csv"), Path("run"))
    assert message in fewlabel(f"label {arguments}", fails=True)


def test_several_labels_are_toggled_by_keyboard_and_refitted(browser, tmp_path):
    frame, truth = tagged_tickets(60, 0)
    frame[["text"]].to_csv(tmp_path / "rows.csv", index=False)
    with served(tmp_path, "rows.csv --out run --task multilabel --encoder tfidf") as url:
        tab = Tab(browser, url, tmp_path)
        row = tab.label("login")
        assert (tab.label("billing"), tab.label("spam"), tab.label("spam")) == (row, row, row)
        assert tab["#confirm"].inner_text() == "Save: login; billing"
        tab.press("Enter")
        assert tab.stored() == {row: '["billing", "login"]'}

        tab.press("ArrowLeft")  # undoes it
        tab.press("Enter")
        assert tab.stored() == {row: "[]"}
        for _ in range(9):
            for name in truth[tab.row()]:
                tab.label(name)
            tab.press("Enter")
        assert "refit done: 10 labels" in tab.news()
        assert tab.report()["task"] == "multilabel"

        tab.press("ArrowDown")
        tab.press(" ")
        assert tab["#classes [aria-checked=true]"].count() == 1
        tab.click("#saved")
        tab.page.get_by_role("button", name="login").click()
        tab["#new-name"].fill("access")
        tab.click("#rename")
        names = {name for text in tab.stored().values() for name in json.loads(text)}
        assert names == {"access", "billing", "shipping"}
        tab.page.context.close()
