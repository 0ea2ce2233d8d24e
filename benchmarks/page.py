"""Times the labeling page in Chromium, from no labels on: each next row, and each background refit.

    python benchmarks/page.py DATA_FOLDER [--sets dbpedia14 ag_news adult]

A simulated user types the true labels of 10,000 rows, and does not pause for refits. A row's time
runs from the Enter key to the first frame with the next row. A refit's runs from its start until
its picks are ready. The first picks encode the rows, and are timed apart.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

ROWS = 10_000
_TIMER = """() => {
  let pressed;
  window.times = [];
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    pressed = [event.timeStamp, $("row").dataset.row, state.is_refitting];
  }, true);
  new MutationObserver(() => {
    if (!pressed || ["", pressed[1]].includes($("row").dataset.row)) return;
    const [start, , isRefitting] = pressed;
    pressed = null;
    requestAnimationFrame(() => times.push([performance.now() - start, isRefitting]));
  }).observe($("row"), { attributeFilter: ["data-row"] });
}"""


def measure(page: Page, folder: Path, labels: int, pause: float) -> dict[str, float]:
    frame = pd.concat(pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
    frame = frame[:ROWS].reset_index(drop=True)
    truth = frame.pop("label").astype(str)
    command = [sys.executable, "-m", "fewlabel", "label", "rows.parquet", "--out=run"]
    with tempfile.TemporaryDirectory() as work:
        frame.to_parquet(Path(work, "rows.parquet"))
        started = time.perf_counter()
        with subprocess.Popen(
            [*command, "--no-browser"], cwd=work, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                page.goto(re.search(r"http://\S+", server.stdout.readline())[0])
                next_row(page)
                first = time.perf_counter() - started
                page.evaluate(_TIMER)
                refits = label(page, truth, labels, pause)
            finally:
                server.terminate()
    times, while_refitting = np.array(page.evaluate("times")).T
    return {
        "classes": truth.nunique(),
        "first row, s": first,
        "next row, median ms": np.median(times),
        "slowest ms": times.max(),
        "slowest in a refit": times[while_refitting == 1].max(initial=0),
        "rows in a refit": while_refitting.sum(),
        "refits": len(refits),
        "median s": np.median(refits),
        "slowest s": max(refits),
    }


def next_row(page: Page) -> int:
    shown = page.locator("body[aria-busy=false] #row[data-row]:not([data-row=''])")
    return int(shown.get_attribute("data-row"))


def label(page: Page, truth: pd.Series, labels: int, pause: float) -> list[float]:
    """Label rows, and return the seconds of each refit."""
    refits = {}
    while labels or page.evaluate("state.is_refitting"):
        if labels:
            page.fill("#search", truth[next_row(page)])
            page.keyboard.press("Enter")
            labels -= 1
        time.sleep(pause)
        if (news := page.evaluate("state.news")) and news["kind"] == "done":
            refits[news["text"]] = news["seconds"]
    news = page.evaluate("state.news")
    return list((refits | {news["text"]: news["seconds"]}).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with one folder for each set")
    parser.add_argument("--sets", nargs="+", default=["dbpedia14", "ag_news", "adult"])
    parser.add_argument("--labels", type=int, default=60)
    parser.add_argument("--pause", type=float, default=1.0, help="seconds for each label")
    given = parser.parse_args()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(1_800_000)
        results = {
            name: measure(page, given.data / name, given.labels, given.pause) for name in given.sets
        }
    print(pd.DataFrame(results).round(1).to_string())


if __name__ == "__main__":
    main()
