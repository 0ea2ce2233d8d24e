"""The five studies on frozen features and on a trained network, and transfer on cifar10.

Each goes to a folder in benchmarks/results, and is resumed from there.
"""

import argparse
import time
from pathlib import Path

import pandas as pd
from results_file import FOLDER

from fewlabel import study

FROZEN = {"data": "ag_news", "methods": ["linear", "self-training", "label-spreading", "cluster"]}
TRAINED = {"data": "pendigits", "methods": ["vat", "pi-model", "pseudo-label"], "network": "mlp"}
STUDIES = {
    "frozen-labels": FROZEN | {"labels": [8, 20, 80, 400]},
    "frozen-compare": FROZEN | {"labels": 40, "pool": 4000, "trials": 6},
    "frozen-unlabeled": FROZEN | {"labels": 20, "pool": [100, 400, 2000, 10_000]},
    "frozen-mismatch": FROZEN | {"data": "dbpedia14", "labels": 40},
    "frozen-validation": FROZEN | {"labels": 40, "validation": [4, 20, 100, 400, 1000]},
    "trained-labels": TRAINED | {"labels": [20, 50, 200, 1000]},
    "trained-compare": TRAINED | {"labels": 100, "trials": 6},
    "trained-unlabeled": TRAINED | {"labels": 50, "pool": [100, 400, 2000, 7000]},
    "trained-mismatch": TRAINED | {"labels": 30},
    "trained-validation": TRAINED | {"labels": 100, "validation": [10, 50, 100, 300, 700]},
    "transfer-compare": {
        "data": "cifar10",
        "methods": ["fixmatch", "linear", "cluster"],
        "labels": 250,
        "trials": 1,
        "network": "convnet-small",
        "transfer_network": "facebook/dinov2-small:112",
        "encoder": "facebook/dinov2-small:112",
        "settings": ["flip=true"],
    },
}
CIFAR_ROWS = {"train": 10_000, "test": 1000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--studies", nargs="+", default=list(STUDIES), choices=STUDIES)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    for name in args.studies:
        options = STUDIES[name] | {"data": args.data / STUDIES[name]["data"]}
        if options["data"].name == "cifar10":
            (part := FOLDER / "cifar10").mkdir(parents=True, exist_ok=True)
            for split, rows in CIFAR_ROWS.items():
                whole = pd.read_parquet(options["data"] / f"{split}.parquet")
                whole[:rows].to_parquet(part / f"{split}.parquet")
            options["data"] = part
        start = time.perf_counter()
        found = study(name.partition("-")[2], out=FOLDER / name, jobs=args.jobs, **options)
        print(f"\n# {name}, {time.perf_counter() - start:.0f} s\n\n{found}", flush=True)


if __name__ == "__main__":
    main()
