"""STraTA, its parts and its baselines on one base model, on sst2 with 8 labels a class.

DATA holds sst2, snli and the other text sets, each with train.parquet and test.parquet.
flan-t5 was trained on SST-2 and SNLI; here it only writes, and labels nothing.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from draws import draw
from results_file import FOLDER, measured

from fewlabel.core import progress
from fewlabel.data import dataset_from_python, inputs_from_python
from fewlabel.methods.catalog import method_from_text
from fewlabel.nn.networks.spec import MASKED_MODEL
from fewlabel.nn.networks.trained import SCORES
from fewlabel.nn.training.trainer import Trainer

POOL = 2000  # rows, for 2 cores
CORPUS = ("ag_news", "dbpedia14", "banking77")
SHARED = "steps=60"
INFERENCE = "inference_file={data}/snli/train.parquet pretrain_steps=150"
STRATA = (
    f"strata {INFERENCE} generator=google/flan-t5-small generator_steps=150 sources=400 rounds=3"
)
SELF_TRAINING = "strata augment=false rounds=3"
VARIANTS = {
    "fine-tuning": "transfer",
    "lmft": "lmft pretrain_steps=150",
    "itft": f"itft {INFERENCE}",
    "prompt": "prompt words=terrible,great",
    "entailment": f"entailment {INFERENCE}",
    "sentaugment": "sentaugment corpus={corpus}",
    "task-augmentation": f"{STRATA} rounds=0",
    "self-training": SELF_TRAINING,
    "self-training-top-k": f"{SELF_TRAINING} top_k=32",
    "strata": STRATA,
}


def measure(args: argparse.Namespace, variant: str, seed: int) -> dict:
    command = VARIANTS[variant]
    task = draw(args.data / "sst2", "8-a-class", seed, args.tuning)
    pool = task.pool.sort_values("label", na_position="last", kind="stable")[:POOL]
    dataset = dataset_from_python(pool.drop(columns="label"), pool["label"])
    labels, classes = dataset.labels[dataset.labeled], dataset.classes
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus.parquet")
        parts = (pd.read_parquet(args.data / other / "train.parquet") for other in CORPUS)
        pd.concat(parts)[["text"]].to_parquet(corpus, index=False)
        method_name, *settings = command.format(data=args.data, corpus=corpus).split()
        method = method_from_text(method_name, [*SHARED.split(), *settings])
        inputs = dataset.inputs if method.needs_pool else dataset.inputs.take(dataset.labeled)
        trainer = Trainer(inputs, labels, len(classes), MASKED_MODEL, seed=seed)
        trainer.wordings, start = dataset.wordings, time.perf_counter()
        with progress.shown():
            trained = method.train(trainer)
    seconds = time.perf_counter() - start
    test = inputs_from_python(task.test.drop(columns="label"), inputs.schema)
    predicted = classes[trained.encode(test)[SCORES].values.argmax(axis=1)]
    accuracy = 100 * np.mean(predicted == task.test["label"].to_numpy(str))
    return {"variant": variant, "seed": seed, "accuracy": accuracy, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--variants", nargs="+", default=list(VARIANTS), choices=list(VARIANTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--tuning", action="store_true", help="score on part of the training set")
    parser.add_argument("--jobs", type=int, default=1, help="more would repeat the shared stages")
    args = parser.parse_args()

    wanted = [(variant, seed) for seed in args.seeds for variant in args.variants]
    results = FOLDER / f"strata{'-tuning' * args.tuning}.jsonl"
    fits = measured(partial(measure, args), wanted, results, args.jobs)
    print(fits.groupby("variant", sort=False)[["accuracy", "seconds"]].mean().round(1).to_string())


if __name__ == "__main__":
    main()
