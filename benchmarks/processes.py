"""Test accuracy from one process and from two under `accelerate launch`, on the same draws."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from draws import draw

from fewlabel import FewLabelClassifier
from fewlabel.core import processes
from fewlabel.methods import Auto, FixMatch, TemporalEnsembling

FITS = [
    *(("pendigits", "5-a-class", method()) for method in (Auto, FixMatch, TemporalEnsembling)),
    *(("fashion_mnist", "10-a-class", m(steps=500)) for m in (FixMatch, TemporalEnsembling)),
]


def fit_all(data: Path, out: Path) -> None:
    rows = []
    for name, scheme, method in FITS:
        for seed in range(3):
            task = draw(data / name, scheme, seed)
            fitted = FewLabelClassifier(method, random_state=seed)
            fitted.fit(task.pool.drop(columns="label"), task.pool["label"])
            accuracy = 100 * fitted.score(task.test.drop(columns="label"), task.test["label"])
            rows.append((name, method.name, accuracy, "".join(fitted.transduction_)))
    if not processes.is_helper():
        pd.DataFrame(rows, columns=["set", "method", "accuracy", "labels"]).to_json(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--into", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.into:
        return fit_all(args.data, args.into)

    launcher, found = (
        ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"],
        [],
    )
    with tempfile.TemporaryDirectory() as folder:
        for start in ([], launcher):
            command = [sys.executable, *start, __file__, args.data, "--into", f"{folder}/fits"]
            subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
            found.append(pd.read_json(f"{folder}/fits"))
    one, two = found
    table = one.assign(two=two["accuracy"], same=one["labels"] == two["labels"])
    columns = {"accuracy": ["mean", "std"], "two": ["mean", "std"], "same": "all"}
    return print(table.groupby(["set", "method"]).agg(columns).round(1))


if __name__ == "__main__":
    main()
