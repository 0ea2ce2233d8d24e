"""Every trained method beside its supervised twin, from scratch, with default settings.

DATA holds a folder for each set, with train.parquet and test.parquet. A variant is a method's name,
followed by any settings as KEY=VALUE. A rerun skips the fits that are in the results file.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from draws import draw
from results_file import FOLDER, measured

from fewlabel.data import dataset_from_python, inputs_from_python
from fewlabel.methods import TrainedMethod
from fewlabel.methods.catalog import all_methods, method_from_text
from fewlabel.nn.networks.trained import SCORES
from fewlabel.nn.training.trainer import Trainer

# Neither starts from scratch.
EVERY_METHOD = [
    *(n for n, m in all_methods().items() if issubclass(m, TrainedMethod) and m.prefers == "usual"),
    "uda strength=0",
]
# The set, its labels a class, the network and the variants.
STUDIES = {
    "pendigits": ("pendigits", 5, "mlp", [v for v in EVERY_METHOD if v != "s4l"]),
    "fashion": ("fashion_mnist", 10, "convnet-small", EVERY_METHOD),
    "lstm": ("dbpedia14", 10, "lstm", ["supervised", "adversarial", "vat"]),
}


def measure(args: argparse.Namespace, study: str, variant: str, seed: int) -> dict:
    """Trains as `fit` does, but the twin only once for all methods, as the variant `supervised`."""
    name, per_class, network, _ = STUDIES[study]
    task = draw(args.data / name, f"{per_class}-a-class", seed, args.tuning)
    dataset = dataset_from_python(task.pool.drop(columns="label"), task.pool["label"])
    labeled, classes = dataset.labeled, dataset.classes
    method = method_from_text(variant.split()[0], variant.split()[1:])

    def trainer_on(rows: np.ndarray) -> Trainer:
        inputs = dataset.inputs.take(rows)
        return Trainer(inputs, dataset.labels[labeled], len(classes), network, seed=seed)

    def twin_guesses() -> np.ndarray:
        twin = all_methods()["supervised"].baseline_of(method).train(trainer_on(labeled))
        return np.exp(twin.encode(trainer.inputs)[SCORES].values)

    start = time.perf_counter()
    pool = np.flatnonzero(task.pool["label"].isna() & method.needs_pool)
    trainer = trainer_on(np.r_[labeled, pool])
    trainer.teacher = twin_guesses
    trained = method.train(trainer)
    seconds = time.perf_counter() - start

    test = inputs_from_python(task.test.drop(columns="label"), dataset.inputs.schema)
    predicted = classes[trained.encode(test)[SCORES].values.argmax(axis=1)]
    masks = trainer.curves[-1].mask_rate
    return {
        "study": study,
        "variant": variant,
        "seed": seed,
        "accuracy": 100 * np.mean(predicted == task.test["label"].to_numpy(str)),
        "mask rate": 100 * np.mean(masks[-5:]) if masks else None,
        "seconds": seconds,
    }


def print_study(study: str, fits: pd.DataFrame) -> None:
    groups = fits.astype({"mask rate": float}).groupby("variant", sort=False)
    table = groups.agg({"accuracy": "mean", "mask rate": "mean", "seconds": "min"})
    if "supervised" in table.index:
        table.insert(1, "gain", table["accuracy"] - table.loc["supervised", "accuracy"])
    table["by seed"] = groups["accuracy"].agg(lambda each: " ".join(f"{a:.1f}" for a in each))
    print(f"\n{study}\n{table.round(1).to_string(na_rep='')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--studies", nargs="+", default=list(STUDIES), choices=list(STUDIES))
    parser.add_argument("--variants", nargs="+", help="default: those of each study")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    parser.add_argument("--tuning", action="store_true", help="score on part of the training set")
    parser.add_argument("--results", type=Path, help="default: a file in benchmarks/results")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    wanted = [
        (study, variant, seed)
        for seed in args.seeds
        for study in args.studies
        for variant in args.variants or STUDIES[study][3]
    ]
    results = args.results or FOLDER / f"trained{'-tuning' * args.tuning}.jsonl"
    fits = measured(partial(measure, args), wanted, results, args.jobs)
    for study, part in fits.groupby("study", sort=False):
        print_study(study, part)


if __name__ == "__main__":
    main()
