"""`auto` where few labels mislead most easily.

DATA holds a folder for each set, with train.parquet and test.parquet. All fits have `--effort fast`
and the default encoders. A rerun skips those in the results file. The cases:

  consecutive  scikit-learn's digits, with 50 labels in a row from each of four places.
  merged       Two-class tables whose classes have several parts, with 5 labels a class.
  off-topic    A model of half of banking77's classes meets the other half, and news.
  names        Class names, and then 10, 20 and 30 labels for the rows that `suggest` picks.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import habits
import numpy as np
import pandas as pd
from accuracy import calibration_error
from draws import draw
from results_file import FOLDER, measured
from sklearn.datasets import load_digits

from fewlabel import FewLabelClassifier

CONSECUTIVE, PER_CLASS, ROUNDS, EACH_ROUND, SURE = 50, 5, 3, 10, 0.9


def consecutive(data: Path, start: str, seed: int) -> list[dict]:
    X, truth = load_digits(return_X_y=True)
    given = np.isin(np.arange(len(X)), int(start) + np.arange(CONSECUTIVE))
    y = np.where(given, truth, -1)
    return [_beside_labels_only(X, y, X[~given], truth[~given], seed)]


def merged(data: Path, name: str, seed: int) -> list[dict]:
    """The first half of the classes, in alphabetical order, against the second."""
    task = draw(data / name, f"{PER_CLASS}-a-class", seed)
    classes, rng = np.unique(task.truth), np.random.default_rng(seed)
    truth, test_truth = (
        np.where(np.isin(labels, classes[: len(classes) // 2]), "a", "b")
        for labels in (task.truth, task.test["label"])
    )
    given = np.ravel([rng.permutation(np.flatnonzero(truth == c))[:PER_CLASS] for c in "ab"])
    X, test = (rows.drop(columns="label") for rows in (task.pool, task.test))
    return [
        _beside_labels_only(X, pd.Series(truth).where(X.index.isin(given)), test, test_truth, seed)
    ]


def off_topic(data: Path, name: str, seed: int) -> list[dict]:
    task = draw(data / name, f"{PER_CLASS}-a-class", seed)
    known = np.unique(task.truth)[::2]
    pool, is_known = task.pool[np.isin(task.truth, known)], task.test["label"].isin(known)
    fitted = FewLabelClassifier(effort="fast", random_state=seed).fit(pool[["text"]], pool["label"])
    news = habits.draw(data / "ag_news", "plain", seed)[1]
    parts = {"known": task.test[is_known], "other half": task.test[~is_known], "ag_news": news}
    return [
        {
            "part": part,
            f"{SURE} or more": np.mean(fitted.predict_proba(rows[["text"]]).max(axis=1) >= SURE),
            "novel": np.mean(fitted.novelty(rows[["text"]]) > 1),
        }
        for part, rows in parts.items()
    ]


def names(data: Path, name: str, seed: int) -> list[dict]:
    """All figures are of the pool's unlabeled rows."""
    pool, results = habits.draw(data / name, "plain", seed)[0], []
    for labeled, report, predictions in _suggestion_rounds(pool, seed):
        right = (predictions["prediction"] == pool["label"]).drop(labeled).to_numpy()
        confidence = predictions["confidence"].drop(labeled).to_numpy()
        interval = report["accuracy"]["interval"]
        results.append(
            {
                "part": f"{len(labeled)} labels",
                "accuracy": right.mean(),
                "reported": report["accuracy"]["estimate"],
                "has interval": interval is not None,
                "held": interval and bool(interval[0] <= right.mean() <= interval[1]),
                "calibration error": float(calibration_error(confidence, right)),
            }
        )
    return results


def _suggestion_rounds(pool: pd.DataFrame, seed: int) -> Iterator[tuple[list, dict, pd.DataFrame]]:
    """The labeled rows, report and predictions of each fit, through the commands."""
    with tempfile.TemporaryDirectory() as name:
        folder, labeled, options = Path(name), [], ["--effort", "fast"]

        def run(*arguments: str) -> None:
            command = [sys.executable, "-m", "fewlabel", *arguments, "--seed", str(seed)]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(done.stderr)

        pool[["text"]].to_parquet(folder / "pool.parquet")
        pd.DataFrame({"class": np.unique(pool["label"])}).to_csv(folder / "names.csv", index=False)
        for number in range(ROUNDS + 1):
            if number:
                file = f"round-{number}.csv"
                run("suggest", "run", "--size", str(EACH_ROUND), "--out", file)
                rows = pd.read_csv(folder / file)
                rows["label"] = pool["label"].to_numpy()[rows["row"]]
                rows.to_csv(folder / file, index=False)
                labeled, options = [*labeled, *rows["row"]], [*options, "--add-labels", file]
            run("fit", "pool.parquet", "--classes", "names.csv", "--out", "run", *options)
            report = json.loads((folder / "run" / "report.json").read_text())
            yield labeled, report, pd.read_parquet(folder / "run" / "predictions.parquet")


def _beside_labels_only(X: object, y: object, test: object, truth: np.ndarray, seed: int) -> dict:
    result = {"part": "accuracy"}
    for method in ("auto", "labels-only"):
        fitted = FewLabelClassifier(method=method, effort="fast", random_state=seed).fit(X, y)
        result[method] = np.mean(fitted.predict(test) == truth)
    return result | {"gain": result["auto"] - result["labels-only"]}


# Each case's function, its sets (for digits, the first labeled rows) and its number of seeds.
CASES = {
    "consecutive": (consecutive, ("0", "130", "520", "1040"), 1),
    "merged": (merged, ("letter", "pendigits", "adult"), 10),
    "off-topic": (off_topic, ("banking77",), 3),
    "names": (names, ("ag_news", "dbpedia14", "sst2", "banking77"), 3),
}


def measure(data: Path, case: str, name: str, seed: int) -> dict:
    return {"parts": [{"set": name} | part for part in CASES[case][0](data, name, seed)]}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int)
    parser.add_argument("--results", type=Path, default=FOLDER / "hard-cases.jsonl")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    for case in args.cases:
        _, sets, seeds = CASES[case]
        sets = [name for name in sets if name in (args.sets or sets)]
        if wanted := [(case, name, seed) for seed in args.seeds or range(seeds) for name in sets]:
            fits = measured(partial(measure, args.data), wanted, args.results, args.jobs)
            parts = pd.DataFrame(fits["parts"].sum())
            parts = pd.concat([parts, parts.assign(set="all")]) if len(sets) > 1 else parts
            table = 100 * parts.set_index(["set", "part"]).astype(float)
            table = table.groupby(["set", "part"], sort=False).mean()
            print(f"\n{case}: means of {len(fits)} draws, in %\n{table.round(1).to_string()}")


if __name__ == "__main__":
    main()
