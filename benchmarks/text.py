"""`auto` with its defaults on four text sets, with and without class names, beside SetFit.

DATA holds a folder for each set, with train.parquet and test.parquet. The variant setfit needs
`pip install setfit`. Seconds are CPU time, and include encoding only with --cold. A rerun skips the
fits that are in the results file.
"""

import argparse
import os
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from draws import SETS, Draw, draw
from results_file import FOLDER, measured

from fewlabel import FewLabelClassifier
from fewlabel.data import inputs_from_python
from fewlabel.encoders.pretrained.defaults import ENGLISH_TEXT_MODEL
from fewlabel.methods import Auto

# Labels a class, effort, what becomes of the names, and seeds.
VARIANTS = {
    "auto": (5, "full", "true", (0, 1, 2)),
    "setfit": (5, "", "", (0,)),
    "no-names": (5, "full", "unused", (0,)),
    "no-labels": (0, "full", "true", (0,)),
    "one-label": (1, "full", "true", (0, 1, 2)),
    "fast": (5, "fast", "true", (0, 1, 2)),
    "fine-tuning": (5, "full", "true", (0, 1, 2)),
    "entailment": (5, "fast", "true", (0,)),
    "fast-no-names": (5, "fast", "unused", (0,)),
    "fast-shuffled": (5, "fast", "shuffled", (0,)),
}


def measure(args: argparse.Namespace, variant: str, name: str, seed: int) -> dict:
    per_class, effort, names, _ = VARIANTS[variant]
    task = draw(args.data / name, f"{per_class}-a-class", seed, args.tuning)
    result = {"variant": variant, "set": name, "seed": seed}
    if variant == "setfit":
        return result | setfit(task, seed)
    classes = np.unique(task.test["label"].to_numpy(str))
    order = np.random.default_rng(seed).permutation(classes)
    renamed = dict(zip(order, np.roll(order, int(names == "shuffled")), strict=True))
    labels, truth = (part["label"].map(renamed) for part in (task.pool, task.test))
    method = Auto(names=names != "unused", tune_below=0.97 if variant == "fine-tuning" else 0.0)
    teacher = "facebook/bart-large-mnli" if variant == "entailment" else None
    fitted = FewLabelClassifier(
        method, effort=effort, classes=classes, teacher=teacher, random_state=seed
    )
    with (
        tempfile.TemporaryDirectory() as empty,
        mock.patch.dict(os.environ, {"FEWLABEL_CACHE": empty} if args.cold else {}),
    ):
        start = time.process_time()
        fitted.fit(task.pool["text"], labels)
        seconds = time.process_time() - start
    model = fitted.model_
    test = inputs_from_python(task.test["text"], model.schema)
    own, baseline = (np.mean(m.named(m.predict(test)) == truth) for m in (model, model.baseline))
    interval = fitted.report_["accuracy"]["interval"]
    return result | {
        "accuracy": 100 * own,
        "labels-only": 100 * baseline,
        "seconds": seconds,
        "encoders": len(model.encoders),
        "interval holds": interval and bool(interval[0] <= own <= interval[1]),
    }


def setfit(task: Draw, seed: int) -> dict:
    """With our small encoder and length, and in bfloat16 where we use it too."""
    import torch
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    from fewlabel.encoders.pretrained.device import has_bfloat16

    name, size = ENGLISH_TEXT_MODEL.split(":")
    start, labeled = time.process_time(), task.pool.dropna()
    model = SetFitModel.from_pretrained(name)
    model.model_body.max_seq_length = int(size)
    tower = model.model_body[0].auto_model
    tower.forward = torch.autocast("cpu", enabled=has_bfloat16(tower.device))(tower.forward)
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(folder, num_iterations=20, seed=seed, save_strategy="no")
        rows = Dataset.from_dict({column: labeled[column].tolist() for column in ("text", "label")})
        Trainer(model, settings, rows).train()
    trained = time.process_time() - start
    model.predict(task.pool["text"].tolist())  # A fit of ours labels the pool too.
    seconds = time.process_time() - start
    right = np.asarray(model.predict(task.test["text"].tolist())) == task.test["label"]
    return {"accuracy": 100 * right.mean(), "seconds": seconds, "training seconds": trained}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--variants", nargs="+", default=list(VARIANTS), choices=list(VARIANTS))
    parser.add_argument("--sets", nargs="+", default=SETS[:4])
    parser.add_argument("--seeds", nargs="+", type=int, help="default: those of each variant")
    parser.add_argument("--tuning", action="store_true", help="score on part of the training set")
    parser.add_argument("--cold", action="store_true", help="fit with an empty cache")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    wanted = [
        (variant, name, seed)
        for variant in args.variants
        for seed in args.seeds or VARIANTS[variant][3]
        for name in args.sets
    ]
    results = FOLDER / f"text{'-tuning' * args.tuning}{'-cold' * args.cold}.jsonl"
    fits = measured(partial(measure, args), wanted, results, args.jobs).drop(columns="key")
    first = fits[(fits["variant"] == "auto") & (fits["seed"] == 0)].assign(variant="auto, seed 0")
    fits = pd.concat([fits, first])
    for figure in fits.columns.drop(["variant", "set", "seed"]):
        values = fits.astype({figure: float})
        table = values.pivot_table(figure, "variant", "set", sort=False)
        print(f"\n{figure}\n{table.assign(mean=table.mean(axis=1)).round(2).to_string()}")


if __name__ == "__main__":
    main()
