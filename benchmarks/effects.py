"""Four published effects, each as a whole `fit` beside the supervised baseline that it trains.

DATA holds a folder for each set, with train.parquet and test.parquet. All seeds have the same pool
and so share its generated texts, through the cache. A rerun skips the fits in the results file.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from draws import draw
from results_file import FOLDER, measured

from fewlabel import FewLabelClassifier
from fewlabel.data import inputs_from_python
from fewlabel.methods.catalog import method_from_text


class Effect(NamedTuple):
    set: str
    per_class: int  # labels
    rows: tuple[int, int]  # of the pool, and of the test
    network: str
    method: str  # its name, and any settings as KEY=VALUE


SMALL_BERT = "sentence-transformers/all-MiniLM-L6-v2:128"
# It is cut short for a CPU. Its generator only writes, and labels nothing.
STRATA = "strata steps=40 rounds=1 sources=200"
NOISY = Effect("fashion_mnist", 100, (17_000, 10_000), "convnet-small", "noisy-student")
EFFECTS = {
    "uda": Effect("ag_news", 5, (500, 600), SMALL_BERT, "uda back_translate=true"),
    "strata": Effect("sick", 8, (1000, 600), SMALL_BERT, STRATA),
    "noisy-student": NOISY,
    "student-without-noise": NOISY._replace(
        method="noisy-student augment=false student_dropout=0 student_stochastic_depth=0"
    ),
    "vat": Effect("dbpedia14", 10, (8000, 2000), "lstm", "vat"),
}


def measure(args: argparse.Namespace, name: str, command: str, seed: int) -> dict:
    effect = EFFECTS[name]
    scheme = f"{effect.per_class}-a-class"
    task = draw(args.data / effect.set, scheme, seed, args.tuning, rows=effect.rows)
    method_name, *settings = command.split()
    method = method_from_text(method_name, ["holdout=false", *settings])
    start = time.process_time()
    fitted = FewLabelClassifier(method, network=effect.network, random_state=seed)
    model = fitted.fit(task.pool.drop(columns="label"), task.pool["label"]).model_
    found = {"effect": name, "seconds": time.process_time() - start}

    test = inputs_from_python(task.test.drop(columns="label"), model.schema)
    for title, tested in {"baseline": model.baseline, "method": model}.items():
        is_right = tested.named(tested.predict(test)) == task.test["label"].to_numpy(str)
        found[title] = 100 * np.mean(is_right)
    return found | {"gain": found["method"] - found["baseline"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--effects", nargs="+", default=list(EFFECTS), choices=list(EFFECTS))
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", dest="settings")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    parser.add_argument("--tuning", action="store_true", help="score on part of the training set")
    parser.add_argument("--jobs", type=int, default=1, help="more would repeat the shared stages")
    args = parser.parse_args()

    wanted = [
        (name, " ".join([EFFECTS[name].method, *args.settings]), seed)
        for seed in args.seeds
        for name in args.effects
    ]
    results = FOLDER / f"effects{'-tuning' * args.tuning}.jsonl"
    groups = measured(partial(measure, args), wanted, results, args.jobs).groupby(
        "effect", sort=False
    )
    table = groups[["baseline", "method", "gain", "seconds"]].mean()
    table["gain by seed"] = groups["gain"].agg(lambda each: " ".join(f"{g:+.1f}" for g in each))
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
