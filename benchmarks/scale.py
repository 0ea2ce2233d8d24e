"""Large pools, from the command line and with an empty cache, at 5 labels a class.

    python benchmarks/scale.py vectors        # 10,000 to 1,000,000 rows of overlapping clusters
    python benchmarks/scale.py narrow         # 1 and 10 million rows of 32 columns
    python benchmarks/scale.py labels         # 500 and 5,000 classes, and 50,000 labels
    python benchmarks/scale.py limits         # how well --time-limit holds on them
    python benchmarks/scale.py texts DATA     # 100,000 texts, each joined from ag_news's sentences
    python benchmarks/scale.py images DATA    # all of cifar10
    python benchmarks/scale.py graphs         # beside scikit-learn and GraphLearning
    python benchmarks/scale.py neighbors      # the size from which the approximate search pays

`vectors --beside CHECKOUT` also runs the version in that folder.
`graphs` needs `pip install graphlearning annoy`.
"""

import argparse
import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from commands import run

CLASSES, PARTS, LATENT, WIDTH = 10, 3, 24, 384
LABELS_PER_CLASS, TEST_ROWS, ROWS_AT_ONCE = 5, 5000, 10_000


def clusters(rows: int, stream: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Unit vectors and their classes. A longer pool starts with the rows of a shorter one."""
    shape, noise = np.random.default_rng(0), np.random.default_rng([1, stream])
    centers = shape.normal(size=(CLASSES, 1, LATENT)) + 0.6 * shape.normal(
        size=(CLASSES, PARTS, LATENT)
    )
    mixing = shape.normal(size=(LATENT, WIDTH)).astype(np.float32)
    for start in range(0, rows, ROWS_AT_ONCE):
        count = min(ROWS_AT_ONCE, rows - start)
        truth, part = noise.integers(CLASSES, size=count), noise.integers(PARTS, size=count)
        latent = centers[truth, part] + 1.5 * noise.normal(size=(count, LATENT))
        vectors = latent.astype(np.float32) @ mixing
        vectors += 8 * noise.standard_normal((count, WIDTH), np.float32)
        yield vectors / np.linalg.norm(vectors, axis=1, keepdims=True), truth


def first_of_each_class(truth: np.ndarray) -> np.ndarray:
    return pd.Series(truth).groupby(truth).cumcount().to_numpy() < LABELS_PER_CLASS


def write_vectors(path: Path, rows: int, is_test: bool) -> None:
    schema = pa.schema({"vector": pa.list_(pa.float32(), WIDTH), "label": pa.int64()})
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for number, (vectors, truth) in enumerate(clusters(rows, is_test)):
            given = is_test | (first_of_each_class(truth) & (number == 0))
            lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), WIDTH)
            writer.write_table(pa.table([lists, pa.array(truth, mask=~given)], schema=schema))


def write_table(
    path: Path, rows: int, columns: int, classes: int, labels: int, stream: int = 0
) -> None:
    """Columns of numbers, in which each class has two clusters. The first rows have `labels`."""
    shape, noise = np.random.default_rng(2), np.random.default_rng([3, stream])
    spread = 0.25 * np.log(classes) * (20 / columns) ** 0.5  # so that many classes stay apart
    centers = spread * (
        shape.normal(size=(classes, 1, columns)) + 0.4 * shape.normal(size=(classes, 2, columns))
    )
    schema = pa.schema({f"x{i}": pa.float32() for i in range(columns)} | {"label": pa.string()})
    names = pa.array([f"c{i}" for i in range(classes)])
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, rows, 10 * ROWS_AT_ONCE):
            row = np.arange(start, min(rows, start + 10 * ROWS_AT_ONCE))
            truth = np.where(row < labels, row % classes, noise.integers(classes, size=len(row)))
            values = centers[truth, noise.integers(2, size=len(row))].astype(np.float32)
            values += noise.standard_normal(values.shape, np.float32)
            given = names.take(pa.array(truth, mask=row >= labels))
            writer.write_table(pa.table([*values.T, given], schema=schema))


def fit(folder: Path, title: str, *options: str, source: Path | None = None) -> None:
    """The time includes labeling every row and the test rows."""
    shutil.rmtree(folder / "run", ignore_errors=True)
    command = ["-m", "fewlabel", "fit", "pool.parquet", "--test", "test.parquet", "--out", "run"]
    seconds, memory = run([*command, *options], folder, source=source)
    report = json.loads((folder / "run" / "report.json").read_text())
    own, alone = (report[key]["estimate"] for key in ("accuracy", "baseline_accuracy"))
    accuracy = f"{own:.1%}" + (f" to {alone:.1%} alone" if alone else "")
    print(f"{title}: {seconds:.1f} s, {memory:.2f} GB, {accuracy}", flush=True)


def vectors(folder: Path, args: argparse.Namespace) -> None:
    write_vectors(folder / "test.parquet", TEST_ROWS, True)
    command = ["-m", "fewlabel", "predict", "run", "pool.parquet", "--out", "out.parquet"]
    for rows in args.rows or (10_000, 100_000, 1_000_000):
        write_vectors(folder / "pool.parquet", rows, False)
        for source in [None, args.beside] if args.beside else [None]:
            fit(folder, f"fit by {source or 'this'}, {rows:,} rows", *args.options, source=source)
            if args.predict:
                figures = run(command, folder, source=source)
                print("predict: {:.1f} s, {:.2f} GB".format(*figures), flush=True)
                (folder / "out.parquet").unlink()


def narrow(folder: Path, args: argparse.Namespace) -> None:
    write_table(folder / "test.parquet", TEST_ROWS, 32, CLASSES, TEST_ROWS, stream=1)
    for rows in args.rows or (1_000_000, 10_000_000):
        write_table(folder / "pool.parquet", rows, 32, CLASSES, CLASSES * LABELS_PER_CLASS)
        fit(folder, f"{rows:,} rows", *args.options)


def labels(folder: Path, args: argparse.Namespace) -> None:
    for classes, given, rows in ((500, 1000, 4000), (5000, 10_000, 20_000), (10, 50_000, 70_000)):
        write_table(folder / "test.parquet", TEST_ROWS, 20, classes, TEST_ROWS, stream=1)
        write_table(folder / "pool.parquet", rows, 20, classes, given)
        fit(folder, f"{classes:,} classes, {given:,} labels, {rows:,} rows", *args.options)


def limits(folder: Path, args: argparse.Namespace) -> None:
    write_vectors(folder / "test.parquet", TEST_ROWS, True)
    write_vectors(folder / "pool.parquet", (args.rows or [100_000])[0], False)
    for limit in (3, 10, 15, 20, 30):
        fit(folder, f"a limit of {limit} s", "--time-limit", str(limit))


def texts(folder: Path, args: argparse.Namespace) -> None:
    train, rows = (
        pd.read_parquet(args.data / "ag_news" / "train.parquet"),
        (args.rows or [100_000])[0],
    )
    sentences = train.assign(text=train["text"].str.split(r"(?<=[.!?])\s+")).explode("text")
    drawn = sentences.sample(2 * rows, replace=True, random_state=0, ignore_index=True)
    partners = drawn.groupby("label")["text"].shift(fill_value="")
    pool = drawn.assign(text=drawn["text"] + " " + partners).drop_duplicates("text")[:rows]
    _write_pool(pool, args.data / "ag_news", folder)
    fit(folder, f"{len(pool):,} texts", "--effort", "fast", *args.options)


def images(folder: Path, args: argparse.Namespace) -> None:
    pool = pd.read_parquet(args.data / "cifar10" / "train.parquet")[: (args.rows or [None])[0]]
    _write_pool(pool, args.data / "cifar10", folder)
    fit(folder, f"{len(pool):,} images", *args.options)


def _write_pool(pool: pd.DataFrame, source: Path, folder: Path) -> None:
    given = first_of_each_class(pool["label"].to_numpy())
    pool.assign(label=pool["label"].where(given)).to_parquet(folder / "pool.parquet", index=False)
    pd.read_parquet(source / "test.parquet")[:1000].to_parquet(folder / "test.parquet")


def timed(work: Callable) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def graphs(folder: Path, args: argparse.Namespace) -> None:
    """Ours is the whole command. The peers only build a graph of the rows, in memory, and solve."""
    rows = (args.rows or [100_000])[0]
    write_vectors(folder / "pool.parquet", rows, False)
    truth = np.concatenate([classes for _, classes in clusters(rows, 0)])
    given = first_of_each_class(truth)
    for method in ("label-spreading", "poisson"):
        command = ["-m", "fewlabel", "fit", "pool.parquet", "--method", method, "--out", method]
        seconds, _ = run([*command, *args.options], folder)
        found = pd.read_parquet(folder / method / "predictions.parquet", columns=["prediction"])
        right = found["prediction"].to_numpy() == truth
        print(f"{method}: {seconds:.1f} s, {right[~given].mean():.1%}", flush=True)
    if args.no_peers:
        return

    import graphlearning
    from sklearn.semi_supervised import LabelSpreading

    X = np.concatenate([part for part, _ in clusters(rows, 0)])

    def peer_poisson() -> np.ndarray:
        weights = graphlearning.weightmatrix.knn(X, 15)
        return graphlearning.ssl.poisson(weights).fit_predict(np.flatnonzero(given), truth[given])

    spreading = LabelSpreading(kernel="knn", n_neighbors=15, alpha=0.97, max_iter=1000)
    works = {
        "scikit-learn": lambda: spreading.fit(X, np.where(given, truth, -1)).transduction_,
        "GraphLearning": peer_poisson,
    }
    for name, work in works.items():
        seconds, found = timed(work)
        print(f"{name}: {seconds:.1f} s, {(found == truth)[~given].mean():.1%}", flush=True)


def neighbors(folder: Path, args: argparse.Namespace) -> None:
    from sklearn.decomposition import PCA

    from fewlabel.model.scorers import neighbors as search

    search.INDEXED_FROM = 0
    for rows in args.rows or (10_000, 30_000, 60_000):
        points = PCA(128).fit_transform(np.vstack([part for part, _ in clusters(rows, 0)]))
        points = np.ascontiguousarray(points)
        plain, (_, exact) = timed(lambda points=points: search.nearest(points, points, 16))
        indexed, (_, found) = timed(lambda points=points: search.nearest_among(points, 16))
        share = (exact[:, :, None] == found[:, None]).any(axis=2).mean()
        print(f"{rows:,} rows: exact {plain:.1f} s, approximate {indexed:.1f} s, finds {share:.1%}")


def main() -> None:
    every = vectors, narrow, labels, limits, texts, images, graphs, neighbors
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=parts)
    parser.add_argument("data", type=Path, nargs="?", metavar="DATA")
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--predict", action="store_true", help="vectors: time predict too")
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="vectors: another version")
    parser.add_argument("--no-peers", action="store_true", help="graphs: only ours")
    parser.add_argument("--options", nargs=argparse.REMAINDER, default=[], help="for fit")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[args.what](Path(folder), args)


if __name__ == "__main__":
    main()
