"""From no labels to 10 a class in four rounds: the rows of `suggest` beside random ones.

DATA holds a folder for each set, with train.parquet and test.parquet. All fits have `--effort fast`
and the default encoders, and are not told the classes. `--picks small-text` runs that library's
strategies on the text sets, with logistic regression on the same vectors; install it first.
A rerun skips what is in the results file.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from draws import SETS, Draw, draw
from results_file import FOLDER, measured
from sklearn.linear_model import LogisticRegression

import fewlabel
from fewlabel.data import dataset_from_python, inputs_from_python
from fewlabel.encoders import choose_encoders, encode, fit_preprocessors

LABELS_A_CLASS, ROUNDS = 10, 4
STRATEGIES = ("BreakingTies", "LeastConfidence", "PredictionEntropy", "EmbeddingKMeans")


def measure(args: argparse.Namespace, name: str, picks: str, seed: int) -> dict:
    task = draw(args.data / name, "0-a-class", seed, args.tuning)
    budget, truth = LABELS_A_CLASS * len(set(task.truth)), pd.Series(task.truth)
    sizes = np.diff(np.linspace(0, budget, ROUNDS + 1).round().astype(int)).tolist()
    if picks == "small-text":
        return {"set": name} | small_text_accuracies(task, sizes, seed)
    if picks == "random":
        labels = truth.sample(budget, random_state=seed)
        run = fewlabel.fit(task.pool.assign(label=labels), effort="fast", seed=seed)
    else:
        run = fewlabel.fit(task.pool, effort="fast", seed=seed)
        for size in sizes:
            rows = run.suggest(size, seed=seed)
            run.add_labels(rows.assign(label=truth[rows["row"]].to_numpy()))
            run.refit()
    predicted = run.model.predict(task.test.drop(columns="label"))
    return {"set": name, picks: np.mean(predicted == task.test["label"].to_numpy(str))}


class Probe(LogisticRegression):
    """What small-text's strategies ask of a classifier."""

    def embed(self, vectors, return_proba=False, **_):
        return (vectors, self.predict_proba(vectors)) if return_proba else vectors


def small_text_accuracies(task: Draw, sizes: list[int], seed: int) -> dict[str, float]:
    from small_text import query_strategies

    pool = dataset_from_python(task.pool[["text"]], task.truth)
    encoders = choose_encoders(pool.inputs, pool.labeled, [])
    test = inputs_from_python(task.test[["text"]], pool.inputs.schema)
    blocks = [encode(encoders, inputs) for inputs in (pool.inputs, test)]
    vectors, test_vectors = map(fit_preprocessors(blocks[0], seed)[0].vectors, blocks)
    accuracies = {}
    for name in STRATEGIES:
        np.random.seed(seed)  # noqa: NPY002  small-text draws from the global generator.
        order = np.random.default_rng(seed).permutation(len(vectors))
        while len(set(task.truth[order[: sizes[0]]])) < 2:
            order = order[1:]
        rows, strategy = order[: sizes[0]], getattr(query_strategies, name)()
        probe = Probe(C=10, class_weight="balanced", max_iter=1000)
        for size in sizes[1:]:
            probe.fit(vectors[rows], task.truth[rows])
            rest = np.setdiff1d(np.arange(len(vectors)), rows)
            rows = np.r_[rows, strategy.query(probe, vectors, rest, rows, pool.labels[rows], size)]
        probe.fit(vectors[rows], task.truth[rows])
        accuracies[name] = probe.score(test_vectors, task.test["label"].to_numpy(str))
    return accuracies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    parser.add_argument("--picks", nargs="+", default=["suggest", "random"])
    parser.add_argument("--tuning", action="store_true", help="score on part of the training set")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    wanted = [
        (name, picks, seed)
        for seed in args.seeds
        for name in args.sets
        for picks in args.picks
        if picks != "small-text" or name in SETS[:4]
    ]
    results = FOLDER / f"suggest{'-tuning' * args.tuning}.jsonl"
    fits = measured(partial(measure, args), wanted, results, args.jobs)
    table = 100 * fits.drop(columns="key").groupby("set", sort=False).mean()
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
