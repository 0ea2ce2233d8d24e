"""Accuracy and honesty of `auto` on nine public sets, beside its baseline and scikit-learn.

DATA holds a folder for each set, with train.parquet and test.parquet. Each fit is appended to the
results file as it ends, and a rerun skips those that are there.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from draws import SCHEMES, SETS, draw
from results_file import FOLDER, measured
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

from fewlabel import FewLabelClassifier
from fewlabel.data import inputs_from_python
from fewlabel.encoders import encode
from fewlabel.evaluation.intervals import wilson
from fewlabel.methods import Auto

NAMED_ENCODERS = {
    "text": "sentence-transformers/all-MiniLM-L6-v2:128",
    "image": "facebook/dinov2-small:112",
}
HEADLINE_SEEDS = (0, 1, 2)
# Each peer is reported at whichever of its settings has the best mean on the test sets.
PEERS = {
    "SelfTraining": [
        SelfTrainingClassifier(LogisticRegression(C=c), threshold=threshold, max_iter=5)
        for c, threshold in ((10, 0.75), (10, 0.9), (100, 0.9), (100, 0.99))
    ],
    "LabelSpreading": [
        LabelSpreading(kernel="knn", n_neighbors=neighbors, alpha=alpha)
        for neighbors, alpha in ((7, 0.2), (10, 0.9), (20, 0.9))
    ],
}


def measure(args: argparse.Namespace, name: str, scheme: str, seed: int) -> dict:
    task = draw(args.data / name, scheme, seed, args.tuning)
    X, y = task.pool.drop(columns="label"), task.pool["label"]
    encoder = None if args.default_encoders else NAMED_ENCODERS.get(task.kind)
    start = time.perf_counter()
    method = Auto(names=args.default_encoders)  # The peers cannot read names.
    fitted = FewLabelClassifier(method, encoder=encoder, effort=args.effort, random_state=seed).fit(
        X, y
    )
    seconds = time.perf_counter() - start

    model, report, truth = fitted.model_, fitted.report_, task.test["label"].to_numpy(str)
    test = inputs_from_python(task.test.drop(columns="label"), model.schema)
    predictions = model.predict(test)
    right = model.named(predictions) == truth
    result = {
        "set": name,
        "scheme": scheme,
        "seed": seed,
        "seconds": seconds,
        "labels": int(y.notna().sum()),
        "auto": right.mean(),
        "labels-only": (model.named(model.baseline.predict(test)) == truth).mean(),
        "calibration_error": calibration_error(predictions.probabilities.max(axis=1), right),
        "accuracy": report["accuracy"],
        "verdict": report["verdict"],
    }
    if scheme == SCHEMES[0] and seed in HEADLINE_SEEDS:
        result["peers"] = peer_accuracies_beside(model, X, y, test, truth)
    return result


def peer_accuracies_beside(model, X, y, test, truth) -> dict[str, list[float]]:
    view = model.baseline.predictor.novelty.view  # the very vectors that auto's graphs got
    pool, test = (
        view.vectors(encode(model.encoders, inputs)).astype(np.float32)
        for inputs in (inputs_from_python(X, model.schema), test)
    )
    labels, truth = (pd.Index(model.classes).get_indexer(names) for names in (y, truth))
    with warnings.catch_warnings(action="ignore"):  # of slow convergence and unreached rows
        return {
            name: [peer.fit(pool, labels).score(test, truth) for peer in settings]
            for name, settings in PEERS.items()
        }


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Expected calibration error over 15 bins of equal width."""
    bins = np.minimum((confidence * 15).astype(int), 14)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def print_accuracy(fits: pd.DataFrame, title: str, columns: list[str]) -> None:
    table = 100 * fits.groupby("set")[columns].mean().reindex(SETS).dropna()
    table["gain"] = table["auto"] - table["labels-only"]
    table.loc["mean"] = table.mean()
    print(f"\n{title}, {len(fits)} fits\n{table.round(1).to_string()}")


def print_headline(fits: pd.DataFrame) -> None:
    best = {}
    for name in PEERS:
        accuracies = np.array([peers[name] for peers in fits["peers"]])
        best[name] = accuracies[:, accuracies.mean(axis=0).argmax()]
    print_accuracy(fits.assign(**best), "5-a-class, seeds 0 to 2", ["labels-only", *best, "auto"])


def print_honesty(fits: pd.DataFrame) -> None:
    gap = fits["auto"] - fits["labels-only"]
    outcome = fits["verdict"].map(lambda verdict: verdict["outcome"])
    sign = outcome.map({"helped": 1, "hurt": -1, "inconclusive": 0})
    low, high = np.array([accuracy["interval"] for accuracy in fits["accuracy"]]).T
    least, most = np.array([verdict["interval"] for verdict in fits["verdict"]]).T
    estimates = [accuracy["estimate"] for accuracy in fits["accuracy"]]
    plain = np.diff([wilson(*pair) for pair in zip(estimates, fits["labels"], strict=True)])[:, 0]
    figures = {
        "accuracy interval holds the test figure": ((low <= fits["auto"]) & (fits["auto"] <= high)),
        "gain interval holds the test figure": (least <= gap) & (gap <= most),
        "accuracy interval's width over Wilson's": (high - low) / plain,
        "helped or hurt with the wrong sign": (sign != 0) & (sign * gap <= 0),
        "gaps of 3 points or more decided rightly": (sign * gap > 0)[gap.abs() >= 0.03],
        "calibration error": fits["calibration_error"],
    }
    print(f"\nVerdicts, {len(fits)} fits")
    for title, values in figures.items():
        print(f"{title:<45}{values.mean():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--results", type=Path, help="default: a file in benchmarks/results")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--schemes", nargs="+", default=SCHEMES, choices=SCHEMES)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(10))
    parser.add_argument("--default-encoders", action="store_true", help="and class names")
    parser.add_argument("--effort", default="full", choices=("fast", "full"))
    parser.add_argument("--tuning", action="store_true", help="score on part of the training set")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    variant = f"{'default' if args.default_encoders else 'named'}-{args.effort}"
    variant += "-tuning" if args.tuning else ""
    results = args.results or FOLDER / f"accuracy-{variant}.jsonl"
    wanted = [
        (n, scheme, seed) for seed in args.seeds for scheme in args.schemes for n in args.sets
    ]
    fits = measured(partial(measure, args), wanted, results, args.jobs)
    if "peers" in fits:
        print_headline(fits.dropna(subset="peers"))
    for scheme, part in fits.groupby("scheme"):
        print_accuracy(part, scheme, ["labels-only", "auto"])
    print_honesty(fits)


if __name__ == "__main__":
    main()
