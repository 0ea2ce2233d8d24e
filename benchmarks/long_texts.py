"""Accuracy of `auto` on long texts, read whole.

SET is a folder with train.parquet and test.parquet, such as the movie reviews of Pang and Lee.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from draws import draw

from fewlabel import FewLabelClassifier
from fewlabel.methods import Auto


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--scheme", default="5-a-class")
    parser.add_argument("--encoder")
    parser.add_argument("--no-names", action="store_true", help="do not use the classes' names")
    parser.add_argument("--tuning", action="store_true", help="test on held-out training rows")
    args = parser.parse_args()

    scores = []
    for seed in args.seeds:
        task, start = draw(args.set, args.scheme, seed, args.tuning), time.perf_counter()
        method = Auto(names=not args.no_names)
        model = FewLabelClassifier(method, encoder=args.encoder, effort="fast", random_state=seed)
        model.fit(task.pool[["text"]], task.pool["label"])
        predicted = model.predict(task.test[["text"]])
        scores.append(100 * np.mean(predicted == task.test["label"].to_numpy(str)))
        print(f"seed {seed}: {scores[-1]:.1f}% in {time.perf_counter() - start:.0f} s", flush=True)
    print(f"mean: {np.mean(scores):.1f}%")


if __name__ == "__main__":
    main()
