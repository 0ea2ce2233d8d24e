"""`auto` on skewed pools, on pools with foreign rows and with wrong labels, and simulated audits.

DATA holds a folder for each set, with train.parquet and test.parquet. All fits have 5 labels a
class, `--effort fast` and the default encoders. A rerun skips those in the results file.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import PEERS, peer_accuracies_beside
from draws import SETS, draw
from results_file import FOLDER, measured
from sklearn.metrics import roc_auc_score

from fewlabel import FewLabelClassifier
from fewlabel.data import inputs_from_python
from fewlabel.evaluation.audit import allocation, assess_gain, assess_scores
from fewlabel.evaluation.strata import Rows

TOPICS_AND_IMAGES = ("ag_news", "dbpedia14", "banking77", "cifar10", "fashion_mnist")
MESSES = {
    "clean": SETS,
    "skew": SETS,
    "foreign": (*TOPICS_AND_IMAGES, "pendigits", "letter"),
    "wrong": TOPICS_AND_IMAGES,
}
WRONG_SHARE, AUDITS, AUDIT_SIZE = 0.1, 20, 50


def measure(args: argparse.Namespace, mess: str, name: str, seed: int) -> dict:
    task = draw(args.data / name, "5-a-class", seed, args.tuning, mess)
    X, y = task.pool.drop(columns="label"), task.pool["label"].copy()
    labeled, rng = np.flatnonzero(y.notna()), np.random.default_rng(seed)
    wrong = rng.permutation(labeled)[: round(WRONG_SHARE * len(labeled)) * (mess == "wrong")]
    for row in wrong:
        y[row] = rng.choice(np.setdiff1d(task.truth, task.truth[row]))
    fitted = FewLabelClassifier(effort="fast", random_state=seed).fit(X, y)
    model, report = fitted.model_, fitted.report_
    result = {"mess": mess, "set": name, "seed": seed}
    if mess == "wrong":
        listed = np.isin(labeled, [each["row"] for each in report["doubtful"]])
        is_wrong = np.isin(labeled, wrong)
        return result | {"wrong": listed[is_wrong].mean(), "right": listed[~is_wrong].mean()}

    test = inputs_from_python(task.test.drop(columns="label"), model.schema)
    truth = task.test["label"].to_numpy(str)
    for title, each in (("auto", model), ("labels-only", model.baseline)):
        predicted = each.named(each.predict(test))
        result[title] = np.mean(predicted == truth)
        result[f"balanced {title}"] = pd.Series(predicted == truth).groupby(truth).mean().mean()
    low, high = report["accuracy"]["interval"]
    result["interval holds"] = bool(low <= result["auto"] <= high)

    pool = inputs_from_python(X[y.isna()], model.schema)
    predictions, classes = model.predict(pool), pd.Index(model.classes).get_indexer(task.truth)
    classes = classes[y.isna()]
    result["known flagged"] = np.mean(predictions.novelty[classes >= 0] > 1)
    if mess == "foreign":
        result["AUROC"] = roc_auc_score(classes < 0, predictions.novelty)
        result["foreign flagged"] = np.mean(predictions.novelty[classes < 0] > 1)
    if mess == "clean":
        own, baseline = predictions.indices, model.baseline.predict(pool).indices
        rows = Rows(own, baseline, predictions.confidence, classes, (own == baseline).astype(int))
        result["audits"] = [audit(rows, model, AUDITS * seed + n) for n in range(AUDITS)]
    elif not args.tuning:
        result["peers"] = peer_accuracies_beside(model, X, y, test, truth)
    return result


def audit(pool: Rows, model, seed: int) -> dict:
    """One audit of the verdict, on its own: without the fit's estimate."""
    rng = np.random.default_rng(seed)
    strata = [rng.permutation(np.flatnonzero(pool.stratum == each)) for each in (0, 1)]
    sizes = allocation(AUDIT_SIZE, [len(rows) for rows in strata])
    drawn = np.concatenate([rows[:size] for rows, size in zip(strata, sizes, strict=True)])
    evidence = pool, pool[drawn], len(model.classes), model.objective
    found = replace(assess_scores(*evidence), gain=assess_gain(*evidence, look=1))
    accuracy = np.mean(pool.own == pool.truth)
    gap = accuracy - np.mean(pool.baseline == pool.truth)
    sign = {"helped": 1, "hurt": -1}.get(found.outcome, 0)
    return {
        "gap": abs(100 * gap),
        "decided": bool(sign * gap > 0),
        "wrong sign": bool(sign != 0 and sign * gap <= 0),
        "gain holds": bool(found.gain.interval[0] <= gap <= found.gain.interval[1]),
        "accuracy holds": bool(
            found.accuracy.interval[0] <= accuracy <= found.accuracy.interval[1]
        ),
    }


def print_fits(mess: str, fits: pd.DataFrame) -> None:
    fits = fits.dropna(axis=1, how="all")
    for name in PEERS if "peers" in fits else ():
        accuracies = np.array([peers[name] for peers in fits["peers"]])
        fits = fits.assign(**{name: accuracies[:, accuracies.mean(axis=0).argmax()]})
    if "auto" in fits:
        fits = fits.assign(gain=fits["auto"] - fits["labels-only"])
    figures = fits.columns.difference(["key", "mess", "set", "seed", "peers", "audits"], sort=False)
    table = 100 * fits[figures].astype(float).groupby(fits["set"], sort=False).mean()
    table = pd.concat([table, table.agg(["mean", "median"])])
    print(f"\n{mess}, {len(fits)} fits\n{table.round(1).to_string()}")
    if mess == "clean":
        print(f"The most rows flagged in one fit: {fits['known flagged'].max():.1%}")
        print_audits(pd.DataFrame(fits["audits"].sum()))


def print_audits(audits: pd.DataFrame) -> None:
    gaps = audits.pop("gap")
    sizes = pd.cut(gaps, [0, 1, 3, 5, 10, 100], right=False)
    parts = {"all": audits, "3 or more": audits[gaps >= 3], **dict(list(audits.groupby(sizes)))}
    table = pd.DataFrame({k: {**100 * p.mean(), "audits": len(p)} for k, p in parts.items()})
    print(f"\nAudits, by the true gap in points\n{table.T.round(1).to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--messes", nargs="+", default=list(MESSES), choices=list(MESSES))
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--tuning", action="store_true", help="score on part of the training set")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    results = FOLDER / f"messy{'-tuning' * args.tuning}.jsonl"
    for mess in args.messes:
        wanted = [(mess, n, seed) for seed in args.seeds for n in MESSES[mess] if n in args.sets]
        if wanted:
            print_fits(mess, measured(partial(measure, args), wanted, results, args.jobs))


if __name__ == "__main__":
    main()
