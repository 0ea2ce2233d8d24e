"""A whole `fewlabel fit` with an empty cache, beside a plain script, each as its own process.

DATA holds ag_news and banking77. All models are downloaded beforehand. Linux or macOS.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from commands import run
from draws import SCHEMES, draw

PLAIN_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
PLAIN_SCRIPT = f"""
import pandas as pd
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression

rows = pd.read_parquet("pool.parquet")
encoder = SentenceTransformer("{PLAIN_MODEL}")
encoder.max_seq_length = 128
vectors = encoder.encode(rows["text"].tolist())
given = rows["label"].notna().to_numpy()
model = LogisticRegression().fit(vectors[given], rows["label"][given])
rows.assign(prediction=model.predict(vectors)).to_parquet("plain.parquet")
"""
FIT = ["-m", "fewlabel", "fit", "pool.parquet", "--out", "run"]
FAST = [*FIT, "--effort", "fast"]
COMMANDS = {
    "plain": ["-c", PLAIN_SCRIPT],
    "same-encoder": [*FAST, "--encoder", f"{PLAIN_MODEL}:128"],
    "fast": FAST,
    "full": FIT,
}


def many_classes(folder: Path, count: int = 150) -> pd.DataFrame:
    """banking77 with 5 labels a class, once its largest classes are halved by their length."""
    task = draw(folder, SCHEMES[0], seed=0)
    truth, lengths = pd.Series(task.truth), task.pool["text"].str.len()
    halved = truth.isin(truth.value_counts().index[: count - truth.nunique()])
    is_long = lengths > lengths.groupby(truth).transform("median")
    truth = truth + np.where(halved & is_long, "_in_detail", "")
    return task.pool.assign(label=truth.groupby(truth).sample(5, random_state=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--commands", nargs="+", default=list(COMMANDS), choices=list(COMMANDS))
    parser.add_argument("--many-classes", action="store_true", help="150 classes instead of news")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--downloaded", action="store_true", help="skip the round that downloads")
    args = parser.parse_args()

    pool = draw(args.data / "ag_news", SCHEMES[0], seed=0).pool
    if args.many_classes:
        pool = many_classes(args.data / "banking77")
    with tempfile.TemporaryDirectory() as folder:
        if not args.downloaded:
            pool.dropna().to_parquet(f"{folder}/pool.parquet")
            for name in args.commands:
                run(COMMANDS[name], folder)
        pool.to_parquet(f"{folder}/pool.parquet")
        rounds = [
            {name: run(COMMANDS[name], folder) for name in args.commands}
            for _ in range(args.repeats)
        ]
    print(f"{len(pool):,} texts, median of {args.repeats} rounds")
    first = args.commands[0]
    for name in args.commands:
        seconds = statistics.median(times[name][0] for times in rounds)
        ratio = statistics.median(times[name][0] / times[first][0] for times in rounds)
        memory = max(times[name][1] for times in rounds)
        print(f"{name:<14}{seconds:6.1f} s  {ratio:.2f} of {first}  {memory:.2f} GB")


if __name__ == "__main__":
    main()
