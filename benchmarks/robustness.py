"""Attacks, corruptions and flips of convnet-small on fashion_mnist, with 100 labels a class."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from art.attacks.evasion import FastGradientMethod, ProjectedGradientDescent
from draws import draw
from results_file import FOLDER, measured

from fewlabel import FewLabelClassifier
from fewlabel.data import inputs_from_python
from fewlabel.methods import VAT, Adversarial, NoisyStudent, Supervised
from fewlabel.robustness.attacks import STEPS, accuracies
from fewlabel.robustness.measuring import RobustnessTest
from fewlabel.robustness.targets import attack_target

RADIUS = 0.1
METHODS = {
    "supervised": Supervised(holdout=False),
    "adversarial": Adversarial(attack="pgd", epsilon=RADIUS, holdout=False),
    "vat": VAT(holdout=False),
    "noisy-student": NoisyStudent(holdout=False),
}


def measure(data: Path, name: str, seed: int) -> dict:
    task = draw(data / "fashion_mnist", "100-a-class", seed)
    fitted = FewLabelClassifier(METHODS[name], random_state=seed)
    model = fitted.fit(task.pool[["image"]], task.pool["label"]).model_
    inputs = inputs_from_python(task.test[["image"]], model.schema)
    truth = model.classes.searchsorted(task.test["label"].to_numpy(str))
    found = {"method": name, "clean": fitted.score(task.test[["image"]], task.test["label"])}
    found["FGSM"], found["PGD"] = accuracies(attack_target(model, inputs), truth, RADIUS)

    theirs, pictures = fitted.to_art(), fitted.art_input(task.test[["image"]])
    steps = {"eps_step": RADIUS / 4, "max_iter": STEPS, "num_random_init": 1, "verbose": False}
    for title, attack in {
        "ART's FGSM": FastGradientMethod(theirs, eps=RADIUS),
        "ART's PGD": ProjectedGradientDescent(theirs, eps=RADIUS, **steps),
    }.items():
        found[title] = np.mean(theirs.predict(attack.generate(pictures, truth)).argmax(1) == truth)

    if name == "noisy-student":  # Its baseline is its teacher.
        facts = RobustnessTest([model, model.baseline], [name, "teacher"], None).on_test(
            inputs, truth
        )
        for key, index in (("corruptions", "mCE"), ("flips", "mFR")):
            found[key], found[f"teacher's {key}"] = facts[key]["mean"]
            found[index] = facts[key]["relative"][0] / 100
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    wanted = [(name, seed) for seed in args.seeds for name in METHODS]
    fits = measured(partial(measure, args.data), wanted, FOLDER / "robustness.jsonl", args.jobs)
    means = fits.drop(columns="key").groupby("method", sort=False).mean()
    print((100 * means).round(1).T.to_string())


if __name__ == "__main__":
    main()
