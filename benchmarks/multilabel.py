"""Several labels a row: `auto` with its defaults, beside labels-only, scikit-learn and SetFit.

DATA holds nlupp_banking and music_moods, each with train.parquet and test.parquet, whose `label`
is a list. The variant setfit needs `pip install setfit`. A rerun skips the fits that are in the
results file.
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
from results_file import FOLDER, measured
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

import fewlabel
from fewlabel.data import inputs_from_python
from fewlabel.encoders import encode, fit_preprocessors
from fewlabel.encoders.pretrained.defaults import ENGLISH_TEXT_MODEL
from fewlabel.fitting.config import MULTILABEL_METHODS
from fewlabel.methods import Auto

LABELED = {"nlupp_banking": 100, "music_moods": 50}
TEXTS = ["nlupp_banking"]
# Each variant's sets and seeds.
VARIANTS = {
    "auto": (list(LABELED), range(10)),
    "labels-only": (list(LABELED), range(3)),
    "one-vs-rest": (list(LABELED), range(3)),
    "no-names": (TEXTS, range(3)),
    "shuffled-names": (TEXTS, range(3)),
    "all-names": (TEXTS, range(3)),
    "only-names": (TEXTS, [0]),
    "supervised": (["music_moods"], range(3)),
    "mean-teacher": (["music_moods"], range(3)),
    "fixmatch": (["music_moods"], range(3)),
    "setfit": (TEXTS, [0]),
}


def draw(folder: Path, seed: int, tuning: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A pool of which random rows are labeled, and test rows: with `tuning`, training rows."""
    pool = pd.read_parquet(folder / "train.parquet")[:3000]
    if tuning:
        test = pool.sample(frac=0.25, random_state=seed)
        pool = pool.drop(test.index).reset_index(drop=True)
    else:
        test = pd.read_parquet(folder / "test.parquet")[:1000]
    labeled = np.random.default_rng(seed).choice(len(pool), LABELED[folder.name], replace=False)
    return pool.assign(label=pool["label"].where(pool.index.isin(labeled), None)), test


def measure(args: argparse.Namespace, variant: str, name: str, seed: int) -> dict:
    pool, test = draw(args.data / name, seed, args.tuning)
    binarizer = MultiLabelBinarizer().fit([*pool["label"].dropna(), *test["label"]])
    names, result = binarizer.classes_.tolist(), {"variant": variant, "set": name, "seed": seed}
    if variant == "shuffled-names":
        order = np.random.default_rng(seed).permutation(names)
        renamed = dict(zip(order, np.roll(order, 1), strict=True))
        for part in (pool, test):
            part["label"] = part["label"].map(lambda s: [renamed[n] for n in s], "ignore")
    truth = binarizer.transform(test["label"])
    if variant in ("setfit", "one-vs-rest"):
        marks = binarizer.transform(pool["label"].dropna())
        peer = setfit if variant == "setfit" else one_vs_rest
        return result | peer(pool, marks, test, truth, seed)

    options = {"method": variant} if variant in MULTILABEL_METHODS else {}
    options |= {"method": Auto(names=False)} if variant == "no-names" else {}
    options |= {"classes": names} if variant in ("all-names", "only-names") else {}
    pool = pool.drop(columns="label") if variant == "only-names" else pool
    with tempfile.TemporaryDirectory() as empty:
        is_timed = (variant, seed) == ("auto", 0)
        with mock.patch.dict(os.environ, {"FEWLABEL_CACHE": empty} if is_timed else {}):
            start = time.process_time()
            run = fewlabel.fit(pool, task="multilabel", seed=seed, **options)
            result["CPU seconds"] = time.process_time() - start
    result |= scores(truth, binarizer.transform(run.predict(test)["prediction"]))
    if variant == "auto":
        estimated, tested = run.report, run.evaluate(test)
        # Micro-F1 is scikit-learn's. The report's macro-F1 is over the labels that the model has.
        figures = {"f1": result["micro-F1"] / 100, "macro_f1": tested["macro_f1"]["estimate"]}
        for key, figure in figures.items():
            low, high = estimated[key]["interval"] or (np.nan, np.nan)
            result |= {
                f"{key} interval holds": bool(low <= figure <= high),
                f"{key} width": high - low,
            }
    return result


def scores(truth: np.ndarray, predicted: np.ndarray) -> dict:
    """Over all the set's labels, even those that no labeled row has."""
    return {
        f"{average}-F1": 100 * f1_score(truth, predicted, average=average, zero_division=0)
        for average in ("micro", "macro")
    }


def one_vs_rest(
    pool: pd.DataFrame, marks: np.ndarray, test: pd.DataFrame, truth: np.ndarray, seed: int
) -> dict:
    """Balanced logistic regression for each label, on the features that `auto` has."""
    model = fewlabel.fit(pool, method="labels-only").model.model_
    own, new = (encode(model.encoders, inputs_from_python(p, model.schema)) for p in (pool, test))
    preprocessor = fit_preprocessors(own, seed)[0]
    peer = OneVsRestClassifier(LogisticRegression(class_weight="balanced"))
    peer.fit(preprocessor.vectors(own)[pool["label"].notna()], marks)
    return scores(truth, peer.predict(preprocessor.vectors(new)))


def setfit(
    pool: pd.DataFrame, marks: np.ndarray, test: pd.DataFrame, truth: np.ndarray, seed: int
) -> dict:
    """With our encoder and length, and in bfloat16 where the CPU has it."""
    import torch
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    from fewlabel.encoders.pretrained.device import has_bfloat16

    name, size = ENGLISH_TEXT_MODEL.split(":")
    start = time.process_time()
    model = SetFitModel.from_pretrained(name, multi_target_strategy="one-vs-rest")
    model.model_body.max_seq_length = int(size)
    tower = model.model_body[0].auto_model
    tower.forward = torch.autocast("cpu", enabled=has_bfloat16(tower.device))(tower.forward)
    rows = {"text": pool.dropna()["text"].tolist(), "label": marks.tolist()}
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(folder, num_iterations=20, seed=seed, save_strategy="no")
        Trainer(model, settings, Dataset.from_dict(rows)).train()
    model.predict(pool["text"].tolist())  # A fit of ours labels the pool too.
    seconds = time.process_time() - start
    # Its head is not balanced, and so gives few labels. A balanced one shows its features' worth.
    embed = model.model_body.encode
    balanced = OneVsRestClassifier(LogisticRegression(class_weight="balanced"))
    balanced.fit(embed(rows["text"]), marks)
    texts = test["text"].tolist()
    other = {f"balanced {k}": v for k, v in scores(truth, balanced.predict(embed(texts))).items()}
    return scores(truth, np.asarray(model.predict(texts))) | other | {"CPU seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--variants", nargs="+", default=list(VARIANTS), choices=list(VARIANTS))
    parser.add_argument("--seeds", nargs="+", type=int, help="default: those of each variant")
    parser.add_argument("--tuning", action="store_true", help="score on part of the training set")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    wanted = [
        (variant, name, seed)
        for variant in args.variants
        for seed in args.seeds or VARIANTS[variant][1]
        for name in VARIANTS[variant][0]
    ]
    results = FOLDER / f"multilabel{'-tuning' if args.tuning else ''}.jsonl"
    fits = measured(partial(measure, args), wanted, results, args.jobs).drop(columns="key")
    figures = [name for name in fits if name.endswith(("-F1", "seconds"))]
    first = sorted(set(fits["seed"]))[:3]
    for title, seeds in (("First three seeds", first), ("First seed", first[:1])):
        table = fits[fits["seed"].isin(seeds)].groupby(["set", "variant"], sort=False)
        print(f"\n{title}\n{table[figures].mean().round(1).sort_index(level=0).to_string()}")
    if intervals := [name for name in fits if name.endswith(("holds", "width"))]:
        table = fits.dropna(subset=intervals[:1]).astype(dict.fromkeys(intervals, float))
        print(f"\nAll seeds\n{table.groupby('set')[intervals].mean().round(2).to_string()}")


if __name__ == "__main__":
    main()
