"""From 2 labels a class up to 10 in four rounds: the rows of `suggest` beside random ones.

DATA holds a folder for each set, with train.parquet and test.parquet. All fits have `--effort fast`
and the default encoders. A rerun skips what is in the results file.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from draws import SETS, draw
from results_file import FOLDER, measured

from fewlabel.data import inputs_from_python
from fewlabel.data.labels.answers import Answers
from fewlabel.workflow.options import FitOptions
from fewlabel.workflow.run import Run

START, ROUNDS, EACH_ROUND = 2, 4, 2
RANDOM_BUDGETS = (10, 20, 40)  # labels a class


def measure(args: argparse.Namespace, name: str, picks: str | int, seed: int) -> dict:
    task = draw(args.data / name, f"{START}-a-class", seed, args.tuning)
    classes = task.pool["label"].nunique()
    with tempfile.TemporaryDirectory() as folder:
        task.pool.to_parquet(data := Path(folder, "pool.parquet"))
        options = FitOptions(str(data), effort="fast", seed=seed)

        def answers(rows: np.ndarray) -> Answers:
            return Answers("picks", {row: str(task.truth[row]) for row in rows.tolist()})

        if picks == "suggest":
            run = Run.fit(options)
            for _ in range(ROUNDS):
                run.add_labels(answers(run.suggest(EACH_ROUND * classes, seed)))
                run.refit()
        else:
            blank = np.random.default_rng(seed).permutation(
                np.flatnonzero(task.pool["label"].isna())
            )
            run = Run.fit(options, answers=[answers(blank[: (int(picks) - START) * classes])])
    estimated = run.report["accuracy"]
    test = inputs_from_python(task.test.drop(columns="label"), run.model.schema)
    accuracy = np.mean(run.model.named(run.model.predict(test)) == task.test["label"].to_numpy(str))
    low, high = estimated["interval"]
    figures = {"accuracy": accuracy, "estimate": estimated["estimate"], "width": high - low}
    figures["interval holds"] = low <= accuracy <= high
    return {"set": name, "picks": str(picks)} | {k: 100 * float(v) for k, v in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    parser.add_argument("--random", nargs="+", type=int, default=RANDOM_BUDGETS, metavar="A_CLASS")
    parser.add_argument("--tuning", action="store_true", help="score on part of the training set")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    ways = ["suggest", *args.random]
    wanted = [(name, picks, seed) for seed in args.seeds for name in args.sets for picks in ways]
    results = FOLDER / f"suggest{'-tuning' * args.tuning}.jsonl"
    fits = measured(partial(measure, args), wanted, results, args.jobs)
    table = fits.pivot_table("accuracy", "set", "picks", sort=False)
    table.loc["mean"] = table.mean()
    rising = table.drop(columns="suggest").cummax(axis=1)
    table["random labels a class to match"] = [
        np.exp(np.interp(goal, curve, np.log(args.random), np.nan, np.nan))
        for goal, curve in zip(table["suggest"], rising.to_numpy(), strict=True)
    ]
    print(table.round(1).to_string())
    honesty = fits.groupby("picks", sort=False)[["accuracy", "estimate", "width", "interval holds"]]
    print(f"\n{honesty.mean().round(1).to_string()}")


if __name__ == "__main__":
    main()
