"""What a network on frozen features would add to `auto`, at 5 labels a class.

DATA holds a folder for each set, with train.parquet. No test set is opened, since this is why
`auto` has no trained member.
"""

import argparse
import time
from functools import partial
from pathlib import Path

from accuracy import NAMED_ENCODERS, calibration_error
from draws import SCHEMES, SETS, draw
from results_file import FOLDER, measured

from fewlabel import FewLabelClassifier
from fewlabel.methods import Auto

CANDIDATES = ("flexmatch", "mixmatch")
SHARE = 0.3  # of the blend


def measure(data: Path, name: str, seed: int) -> dict:
    task = draw(data / name, SCHEMES[0], seed, tuning=True)
    X, test = (part.drop(columns="label") for part in (task.pool, task.test))
    result, probabilities = {"set": name}, {}
    for method in ("auto", *CANDIDATES):
        network, start = None if method == "auto" else "mlp", time.perf_counter()
        encoder = NAMED_ENCODERS.get(task.kind)
        fitted = FewLabelClassifier(
            Auto(names=False) if method == "auto" else method,
            network=network,
            encoder=encoder,
            effort="fast",
            random_state=seed,
        )
        fitted.fit(X, task.pool["label"])
        result[f"{method} seconds"] = time.perf_counter() - start
        probabilities[method] = found = fitted.predict_proba(test)
        truth = fitted.classes_.searchsorted(task.test["label"].to_numpy(str))
        right = found.argmax(axis=1) == truth
        result[method] = 100 * right.mean()
        result[f"{method} calibration error"] = calibration_error(found.max(axis=1), right)
        if network:
            blend = (1 - SHARE) * probabilities["auto"] + SHARE * found
            result[f"auto with {method}"] = 100 * (blend.argmax(axis=1) == truth).mean()
            result[f"{method} confidence"] = 100 * found.max(axis=1).mean()
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--seeds", nargs="+", type=int, default=[10])
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    wanted = [(name, seed) for seed in args.seeds for name in SETS]
    fits = measured(partial(measure, args.data), wanted, FOLDER / "candidates.jsonl", args.jobs)
    table = fits.drop(columns="key").groupby("set", sort=False).mean()
    table.loc["mean"] = table.mean()
    print(table.T.round(2).to_string())


if __name__ == "__main__":
    main()
