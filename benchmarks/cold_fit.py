"""A whole `fewlabel fit` with an empty cache, beside a plain script, each as its own process.

DATA holds ag_news/train.parquet. Both sides' models are downloaded beforehand. Linux or macOS.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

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
FIT = ["-m", "fewlabel", "fit", "pool.parquet", "--effort", "fast", "--out", "run"]
COMMANDS = {
    "plain script": ["-c", PLAIN_SCRIPT],
    "fit, same encoder": [*FIT, "--encoder", f"{PLAIN_MODEL}:128"],
    "fit, default encoder": FIT,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    pool = draw(args.data / "ag_news", SCHEMES[0], seed=0).pool
    with tempfile.TemporaryDirectory() as folder:
        pool.dropna().to_parquet(f"{folder}/pool.parquet")
        for arguments in COMMANDS.values():
            run(arguments, folder)  # on a few rows, to download the models
        pool.to_parquet(f"{folder}/pool.parquet")
        rounds = [
            {name: run(arguments, folder) for name, arguments in COMMANDS.items()}
            for _ in range(args.repeats)
        ]
    print(f"{len(pool):,} texts, median of {args.repeats} rounds")
    for name in COMMANDS:
        seconds = statistics.median(times[name][0] for times in rounds)
        ratio = statistics.median(times[name][0] / times["plain script"][0] for times in rounds)
        memory = max(times[name][1] for times in rounds)
        print(f"{name:<22}{seconds:6.1f} s  {ratio:.2f} of the plain script  {memory:.2f} GB")


if __name__ == "__main__":
    main()
