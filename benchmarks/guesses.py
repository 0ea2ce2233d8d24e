"""`auto` with a column of guesses, beside the guesses alone, the fit without them, and cleanlab.

It needs `pip install cleanlab vaderSentiment`. The test rows have no guesses: only "guesses alone"
asks the weak source about them. Where that abstains, the fit without guesses answers instead.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import weak_sources
from draws import draw
from results_file import FOLDER, measured
from sklearn.linear_model import LogisticRegression

import fewlabel
from fewlabel.data import inputs_from_python
from fewlabel.encoders import encode
from fewlabel.encoders.preprocessor import timeless_vectors

SETS = ("ag_news", "dbpedia14", "sst2", "banking77", "letter", "adult")
OLD_SYSTEMS = ("banking77", "letter")
VARIANTS = ("without", "with", "lopsided", "shuffled rows", "shuffled classes", "no labels")


def measure(args: argparse.Namespace, name: str, seed: int, variant: str) -> dict:
    folder = args.data / name
    task = draw(folder, "5-a-class", seed, args.tuning)
    pool, truth, classes = task.pool, task.test["label"].to_numpy(str), np.unique(task.truth)
    kept = pool["label"].notna() | (pool.index < args.pool)
    if name in OLD_SYSTEMS:
        inputs = pool.drop(columns="label")
        old = pd.MultiIndex.from_frame(weak_sources.old_rows(folder)[inputs.columns])
        kept &= pool["label"].notna() | ~pd.MultiIndex.from_frame(inputs).isin(old)
    pool = pool[kept].reset_index(drop=True)
    guesses, rng = weak_sources.guesses(folder, pool, classes), np.random.default_rng(seed)
    options: dict = {"effort": "fast", "seed": seed, "guesses": ["guess"]}
    rows = pool.assign(guess=guesses)
    if variant == "without":
        rows, options["guesses"] = pool, []
    elif variant == "lopsided":  # as rules do that fall back on one class
        falls_back = guesses.isna() | (rng.random(len(guesses)) < 0.3)
        rows["guess"] = guesses.mask(falls_back, rng.choice(classes))
    elif variant == "shuffled rows":
        rows["guess"] = rng.permutation(guesses.to_numpy())
    elif variant == "shuffled classes":
        order = rng.permutation(classes)
        rows["guess"] = guesses.map(dict(zip(order, np.roll(order, 1), strict=True)))
    elif variant == "no labels":
        rows["label"], options["classes"] = None, classes
    run = fewlabel.fit(rows, label="label", **options)
    predicted = run.model.predict(task.test.drop(columns="label"))
    accuracy, interval = np.mean(predicted == truth), run.report["accuracy"]["interval"]
    result = {"set": name, "seed": seed, variant: 100 * accuracy}
    if variant == "with":
        result["interval holds"] = 100.0 * (interval[0] <= accuracy <= interval[1])
    if variant == "without" and not args.tuning:
        alone = weak_sources.guesses(folder, task.test, classes)
        result["answered"] = 100 * alone.notna().mean()
        result["guesses alone"] = 100 * np.mean(np.where(alone.isna(), predicted, alone) == truth)
        result["cleanlab"] = 100 * np.mean(cleanlab(run, pool, guesses, task.test) == truth)
    return result


def cleanlab(run: fewlabel.Run, pool: pd.DataFrame, guesses: pd.Series, test: pd.DataFrame):
    """Confident learning with logistic regression, on our vectors, the guesses and the labels."""
    from cleanlab.classification import CleanLearning

    model, given = run.model.model_, pool["label"].fillna(guesses)
    rows = inputs_from_python(pd.concat([pool, test]).drop(columns="label"), model.schema)
    own, others = np.vsplit(timeless_vectors(encode(model.encoders, rows), 0), [len(pool)])
    classes, labels = np.unique(given.dropna().to_numpy(str), return_inverse=True)
    learner = LogisticRegression(C=10, max_iter=300)
    cleaner = CleanLearning(learner, seed=0, find_label_issues_kwargs={"n_jobs": 1})
    with warnings.catch_warnings(action="ignore"):
        return classes[cleaner.fit(own[given.notna()], labels).predict(others)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--results", type=Path, help="default: a file in benchmarks/results")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--variants", nargs="+", default=VARIANTS, choices=VARIANTS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    parser.add_argument("--pool", type=int, default=5000, help="most unlabeled rows")
    parser.add_argument("--tuning", action="store_true", help="score on part of the training set")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    wanted = [(n, seed, v) for seed in args.seeds for n in args.sets for v in args.variants]
    results = args.results or FOLDER / f"guesses{'-tuning' if args.tuning else ''}.jsonl"
    fits = measured(partial(measure, args), wanted, results, args.jobs)
    table = fits.drop(columns=["key", "seed"]).groupby("set", sort=False).mean()
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
