"""`auto` on files that are labeled the way people label: is the model good, and the report true?

DATA holds a folder for each set, with train.parquet and test.parquet. Each draw has a pool of 2,000
rows and 1,000 test rows. All fits have `--effort fast` and the default encoders. A rerun skips
those in the results file. The habits:

  plain     100 random rows are labeled.
  dated     They are the oldest by a date that says nothing else, and test rows are the newest.
  leaking   A column names the class in labeled rows, and says "pending" in all others.
  repeated  The labeled rows are 25 rows, each in four nearly equal versions.
  once      Those 25 rows are labeled once each, for comparison.
  sorted    The first 100 rows are labeled, by the order of the text or the first numeric column.
  rare      One class makes up 4% and the others are merged. 250 random rows are labeled.
  hunt      As rare. Counts that class among 50 rows from `suggest --class`, and 50 random ones.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from results_file import FOLDER, measured
from sklearn.metrics import f1_score

from fewlabel import FewLabelClassifier, fit
from fewlabel.data import inputs_from_python

SETS = ("adult", "pendigits", "letter", "ag_news", "sst2")
LABELS = {"plain": 100, "dated": 100, "leaking": 100, "repeated": 100, "once": 25}
LABELS |= {"sorted": 100, "rare": 250, "hunt": 250}
COMPARED_WITH = {"dated": "plain", "leaking": "plain", "repeated": "once"}
POOL_ROWS, TEST_ROWS, VERSIONS, OTHERS_A_RARE_ROW = 2000, 1000, 4, 24
HUNTED_ROWS = 50


def draw(folder: Path, habit: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The pool and the test rows, with all their labels. The pool's first rows are to keep them."""
    pool, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
    pool = pool.sample(min(POOL_ROWS, len(pool)), random_state=seed)
    test = test.sample(min(TEST_ROWS, len(test)), random_state=0)
    if habit == "dated":
        dates = pd.date_range("2024-01-01", periods=len(pool) + len(test), freq="7h").astype(str)
        pool["created"], test["created"] = np.split(dates.to_numpy(), [len(pool)])
    elif habit == "leaking":
        codes = pd.factorize(pool["label"], sort=True)[0][: LABELS[habit]]
        pool["routed_to"] = [f"queue {c}" for c in codes] + ["pending"] * (len(pool) - len(codes))
        test["routed_to"] = "pending"
    elif habit == "repeated":
        pool = pd.concat([_versions(pool, LABELS["once"]), pool[LABELS["once"] :]])
    elif habit == "sorted":
        column = "text" if "text" in pool else pool.select_dtypes("number").columns[0]
        pool = pool.sort_values(column, kind="stable")
    elif habit in ("rare", "hunt"):
        pool, test = (_with_rare_class(rows, pool["label"].max()) for rows in (pool, test))
    return pool.reset_index(drop=True), test.reset_index(drop=True)


def _versions(pool: pd.DataFrame, count: int) -> pd.DataFrame:
    rows = pool.iloc[np.tile(np.arange(count), VERSIONS)].reset_index(drop=True)
    if "text" in rows:
        return rows.assign(text=[f"{t} (ref {4100 + n})" for n, t in enumerate(rows["text"])])
    spread = pool.select_dtypes("number").std()
    noise = np.random.default_rng(0).normal(0, 0.01, (len(rows), len(spread)))
    return rows.assign(**(rows[spread.index] + noise * spread.to_numpy()))


def _with_rare_class(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    is_rare = rows["label"] == name
    common = rows[~is_rare].assign(label="other")
    rare = rows[is_rare].head(len(common) // OTHERS_A_RARE_ROW)
    return pd.concat([common, rare]).sample(frac=1, random_state=0)


def measure(data: Path, habit: str, name: str, seed: int) -> dict:
    pool, test = draw(data / name, habit, seed)
    test_truth, truth = test.pop("label").to_numpy(str), pool.pop("label")
    y = truth.where(pool.index < LABELS[habit])
    result = {"habit": habit, "set": name, "seed": seed, "refused": y.nunique() < 2}
    if result["refused"]:  # Labels of one class train only if that class is named as positive.
        return result
    if habit == "hunt":
        rare = truth[truth != "other"].iloc[0]
        run = fit(pool.assign(label=y), effort="fast", seed=seed)
        picked = run.suggest(HUNTED_ROWS, of_class=rare, seed=seed).index
        by_chance = HUNTED_ROWS * np.mean(truth[y.isna()] == rare)
        return result | {"found": int(sum(truth[picked] == rare)), "by chance": by_chance}
    fitted = FewLabelClassifier(effort="fast", random_state=seed).fit(pool, y)
    predicted, report = fitted.predict(test), fitted.report_
    result["test accuracy"] = np.mean(predicted == test_truth)
    result["novel"] = np.mean(fitted.novelty(test) > 1)
    if habit == "rare":
        result["F1"] = f1_score(test_truth != "other", predicted != "other")
    if habit == "sorted":
        alone = FewLabelClassifier(method="labels-only", effort="fast", random_state=seed)
        result["labels-only"] = np.mean(alone.fit(pool, y).predict(test) == test_truth)

    blank = y.isna().to_numpy()
    truth = truth.to_numpy(str)[blank]
    accuracy = result["pool accuracy"] = np.mean(fitted.transduction_[blank] == truth)
    result["reported"] = report["accuracy"]["estimate"]
    if interval := report["accuracy"]["interval"]:
        result["held"] = bool(interval[0] <= accuracy <= interval[1])
        result["width"] = interval[1] - interval[0]
    sign = {"helped": 1, "hurt": -1}.get(report["verdict"]["outcome"], 0)
    result["decided"], result["wrong sign"] = sign != 0, False
    if sign:
        baseline = fitted.model_.baseline
        guesses = baseline.named(baseline.predict(inputs_from_python(pool[blank], baseline.schema)))
        result["wrong sign"] = bool(sign * (accuracy - np.mean(guesses == truth)) <= 0)
    return result


def print_hunts(hunts: pd.DataFrame) -> None:
    table = hunts.groupby("set", sort=False)[["found", "by chance"]].mean()
    table.loc["mean"] = table.mean()
    table["times"] = table["found"] / table["by chance"]
    print(f"Rows of the rare class among {HUNTED_ROWS}\n{table.round(1).to_string()}\n")


def print_figures(draws: pd.DataFrame) -> None:
    figures = ["test accuracy", "labels-only", "F1", "novel", "pool accuracy", "reported", "held"]
    figures += ["width", "decided", "wrong sign"]
    fits = draws[~draws["refused"]].set_index(["habit", "set", "seed"])
    fits = 100 * fits.reindex(columns=figures).astype(float)
    by_habit = fits.groupby("habit", sort=False)
    table = by_habit.mean().assign(fits=by_habit.size(), intervals=by_habit["held"].count())
    table["refused"] = draws.groupby("habit")["refused"].sum()
    print("Means in %. held: of the intervals given, those that hold the pool's true accuracy.")
    print(table.dropna(axis=1, how="all").round(1).to_string(na_rep=""))
    accuracy = fits["test accuracy"]
    by_set = accuracy.groupby(["habit", "set"], sort=False).mean().unstack()
    print(f"\nTest accuracy\n{by_set.round(1).to_string()}\n")
    for habit, other in COMPARED_WITH.items():
        if {habit, other} <= set(table.index):
            print(f"{habit} less {other}: {(accuracy[habit] - accuracy[other]).mean():+.1f} points")
    if "sorted" in table.index:
        gain = (accuracy - fits["labels-only"]).mean()
        print(f"sorted less labels-only: {gain:+.1f} points")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--habits", nargs="+", default=list(LABELS), choices=list(LABELS))
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--results", type=Path, default=FOLDER / "habits.jsonl")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    wanted = [(h, name, seed) for seed in args.seeds for name in args.sets for h in args.habits]
    draws = measured(partial(measure, args.data), wanted, args.results, args.jobs)
    if (is_hunt := draws["habit"] == "hunt").any():
        print_hunts(draws[is_hunt])
    if not is_hunt.all():
        print_figures(draws[~is_hunt])


if __name__ == "__main__":
    main()
