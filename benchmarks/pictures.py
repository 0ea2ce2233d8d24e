"""Pictures by their classes' names: `auto` with all defaults, beside the teacher's own accuracy.

DATA holds a folder for each set, with train.parquet and test.parquet. "zero-shot" is the
picture-and-text model alone: each test picture gets the class of the most similar caption.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from commands import run
from draws import SCHEMES, draw
from results_file import FOLDER, measured

from fewlabel import FewLabelClassifier
from fewlabel.data.labels.classes import wordings_of
from fewlabel.encoders.image import ImageEncoder
from fewlabel.encoders.pretrained import image_model
from fewlabel.encoders.pretrained.defaults import PICTURE_AND_TEXT_MODEL

SETS = ("cifar10", "fashion_mnist", "flowers")
VARIANTS = ("zero-shot", "no labels", "5 a class")
OTHER_VARIANTS = ("fast", "teacher, no labels", "teacher, 5 a class", "codes", "shuffled names")


def measure(args: argparse.Namespace, name: str, seed: int, variant: str) -> dict:
    task = draw(args.data / name, SCHEMES[0], seed, args.tuning)
    classes, labels, truth = np.unique(task.truth), task.pool["label"], task.test["label"]
    result = {"set": name, "seed": seed}
    if variant == "zero-shot":
        encoder = ImageEncoder(image_model(PICTURE_AND_TEXT_MODEL))
        names = encoder.encode_names(wordings_of(classes, {})).values
        vectors = encoder.model.encode([picture["bytes"] for picture in task.test["image"]])
        return result | {variant: 100 * np.mean(classes[(vectors @ names.T).argmax(1)] == truth)}

    model = FewLabelClassifier(effort="fast" if variant == "fast" else "full", random_state=seed)
    if variant.startswith("teacher"):
        model.set_params(teacher=PICTURE_AND_TEXT_MODEL)
    if variant.endswith("no labels"):
        model.set_params(classes=classes)
        labels = None
    elif variant in ("codes", "shuffled names"):
        order = np.random.default_rng(seed).permutation(classes)
        others = [f"c{n}" for n in range(len(order))] if variant == "codes" else np.roll(order, 1)
        renamed = dict(zip(order, others, strict=True))
        labels, truth = labels.map(renamed), truth.map(renamed)
    model.fit(task.pool[["image"]], labels)
    return result | {variant: 100 * model.score(task.test[["image"]], truth)}


def cold_fit(data: Path) -> None:
    """A whole `fewlabel fit` with an empty cache. The models must be downloaded already."""
    pool = draw(data / SETS[0], SCHEMES[0], seed=0).pool
    with tempfile.TemporaryDirectory() as folder:
        pool.to_parquet(f"{folder}/pool.parquet")
        seconds, memory = run(["-m", "fewlabel", "fit", "pool.parquet", "--out", "run"], folder)
    print(f"{len(pool):,} pictures: {seconds:.0f} s, {memory:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--results", type=Path, help="default: a file in benchmarks/results")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument(
        "--variants", nargs="+", default=VARIANTS, choices=VARIANTS + OTHER_VARIANTS
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    parser.add_argument("--tuning", action="store_true", help="score on part of the training set")
    parser.add_argument("--cold", action="store_true", help="time one cold fit instead")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    if args.cold:
        cold_fit(args.data)
        return

    wanted = [(n, seed, v) for seed in args.seeds for n in args.sets for v in args.variants]
    results = args.results or FOLDER / f"pictures{'-tuning' if args.tuning else ''}.jsonl"
    fits = measured(partial(measure, args), wanted, results, args.jobs)
    table = fits.groupby("set", sort=False)[list(args.variants)].mean()
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
