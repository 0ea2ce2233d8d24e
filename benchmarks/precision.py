"""Simulated precision audits: how often the promise is broken, and how many rows are accepted.

DATA holds a folder for each set, with train.parquet and test.parquet. All fits have 5 labels a
class, `--effort fast` and the default encoders. A rerun skips what is in the results file.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from draws import SETS, draw
from results_file import FOLDER, measured

from fewlabel.data import inputs_from_python
from fewlabel.data.labels.answers import Answers
from fewlabel.workflow.options import FitOptions
from fewlabel.workflow.run import Run

AUDITS, LEAST_IN_HINDSIGHT = 20, 0.3


def measure(args: argparse.Namespace, name: str, seed: int, precision: float, size: int) -> dict:
    task = draw(args.data / name, "5-a-class", seed, args.tuning)
    with tempfile.TemporaryDirectory() as folder:
        task.pool.to_parquet(data := Path(folder, "pool.parquet"))
        run = Run.fit(FitOptions(str(data), effort="fast", seed=seed))
    model, report, pool = run.model, run.report, run.untrained()
    test = model.predict(inputs_from_python(task.test.drop(columns="label"), model.schema))
    scored = {
        "pool": (run.predictions.take(pool), task.truth[pool]),
        "test": (test, task.test["label"].to_numpy(str)),
    }
    right = {key: model.named(found) == truth for key, (found, truth) in scored.items()}
    hindsight = share_in_hindsight(scored["pool"][0].confidence, right["pool"], precision)

    audits = []
    for number in range(AUDITS):
        run.model, run.report, run.audit_state = model, report, None
        rows = run.audit(size, AUDITS * seed + number, precision=precision)
        run.add_answers(Answers("audit", {row: str(task.truth[row]) for row in rows.tolist()}))
        low, high = run.report["accuracy"]["interval"]
        audit = {"accuracy holds": bool(low <= right["pool"].mean() <= high), "accepted": 0.0}
        audit |= {"has threshold": False, "broken on pool": False, "broken on test": False}
        if threshold := run.model.threshold:
            audit |= {"has threshold": True, "accepted": run.report["threshold"]["coverage"]}
            for key, (found, _) in scored.items():
                accepted = right[key][threshold.accepts(found.indices, found.confidence)]
                audit[f"broken on {key}"] = bool(accepted.sum() < precision * len(accepted))
        audits.append(audit)
    figures = pd.DataFrame(audits).mean().to_dict() | {"in hindsight": hindsight}
    if hindsight >= LEAST_IN_HINDSIGHT:
        figures["of hindsight"] = np.mean([min(1, each["accepted"] / hindsight) for each in audits])
    return {"set": name} | figures


def share_in_hindsight(confidence: np.ndarray, right: np.ndarray, precision: float) -> float:
    """The largest share of rows that a threshold accepts at this precision, given all labels."""
    rows = np.arange(1, len(right) + 1)
    is_precise = np.cumsum(right[np.argsort(-confidence, kind="stable")]) >= precision * rows
    return float(rows[is_precise].max(initial=0) / len(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    parser.add_argument("--precision", type=float, default=0.95)
    parser.add_argument("--size", type=int, default=200)
    parser.add_argument("--tuning", action="store_true", help="score on part of the training set")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    wanted = [(name, seed, args.precision, args.size) for seed in args.seeds for name in args.sets]
    results = FOLDER / f"precision{'-tuning' * args.tuning}.jsonl"
    fits = measured(partial(measure, args), wanted, results, args.jobs).drop(columns="key")
    table = fits.groupby("set", sort=False).mean()
    table.loc["all fits"] = fits.drop(columns="set").mean()
    print(f"{len(fits)} fits, {AUDITS} audits each\n{(100 * table).round(1).to_string()}")


if __name__ == "__main__":
    main()
