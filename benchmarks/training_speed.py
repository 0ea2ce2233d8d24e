"""Speed ratios of training, each from interleaved rounds in one process.

DATA holds cifar10 and fashion_mnist, each with train.parquet and test.parquet.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from draws import draw
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from fewlabel import FewLabelClassifier
from fewlabel.data import dataset_from_python
from fewlabel.methods import Distillation, FixMatch, PiModel, TemporalEnsembling
from fewlabel.nn.augment.images import rand_augment
from fewlabel.nn.training.trainer import Trainer

GRAY = (128, 128, 128)
# The same operations and ranges as ours, each of an image and a level from 0 to 1.
PILLOW_OPERATIONS = [
    lambda image, level: image,
    lambda image, level: ImageOps.autocontrast(image),
    lambda image, level: ImageOps.equalize(image),
    *(
        lambda image, level, kind=kind: kind(image).enhance(0.05 + 0.9 * level)
        for kind in (
            ImageEnhance.Brightness,
            ImageEnhance.Color,
            ImageEnhance.Contrast,
            ImageEnhance.Sharpness,
        )
    ),
    lambda image, level: ImageOps.posterize(image, int(4 + 5 * level)),
    lambda image, level: ImageOps.solarize(image, 256 * level),
    lambda image, level: image.rotate(60 * level - 30, fillcolor=GRAY),
    *(
        lambda image, level, place=place, scale=scale: image.transform(
            image.size,
            Image.Transform.AFFINE,
            [
                one + (i == place) * scale * (0.6 * level - 0.3)
                for i, one in enumerate((1, 0, 0, 0, 1, 0))
            ],
            fillcolor=GRAY,
        )
        for place, scale in ((1, 1), (3, 1), (2, 32), (5, 32))
    ),
]


def pillow_rand_augment(images: list[Image.Image], random: np.random.Generator) -> torch.Tensor:
    """From decoded pictures to a batch of floats, as a data loader would."""
    changed = []
    for image, draws in zip(images, random.random((len(images), 8)).tolist(), strict=True):
        image = image.copy()
        for skip, choice, level in (draws[:3], draws[3:6]):
            if skip < 0.5:
                image = PILLOW_OPERATIONS[int(choice * len(PILLOW_OPERATIONS))](image, level)
        x, y = (int(32 * place) - 8 for place in draws[6:])
        ImageDraw.Draw(image).rectangle((x, y, x + 15, y + 15), GRAY)
        changed.append(np.asarray(image))
    return torch.from_numpy(np.stack(changed)).permute(0, 3, 1, 2) / 255


def medians(rounds: int, *calls: Callable[[], object]) -> list[float]:
    """Seconds for each call, after a round to warm up."""
    seconds = [[] for _ in calls]
    for _ in range(rounds + 1):
        for times, call in zip(seconds, calls, strict=True):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return [statistics.median(times[1:]) for times in seconds]


def trainer_on(folder: Path, network: str) -> Trainer:
    pool = draw(folder, "10-a-class", seed=0).pool.sort_values("label", na_position="last")
    dataset = dataset_from_python(pool.drop(columns="label"), pool["label"])
    return Trainer(dataset.inputs, dataset.labels[dataset.labeled], len(dataset.classes), network)


def ensembling(data: Path) -> None:
    for name, network, rounds in (
        ("fashion_mnist", "convnet-small", 200),
        ("cifar10", "convnet-13", 7),
    ):
        trainer = trainer_on(data / name, network)
        learners = [
            trainer.initial_state(method, "") for method in (PiModel(), TemporalEnsembling())
        ]
        pi, temporal = medians(rounds, *(learner.advance for learner in learners))
        print(
            f"{network}: temporal ensembling is {pi / temporal:.2f} times as fast as the Pi-model"
        )


def augmentation(data: Path) -> None:
    trainer = trainer_on(data / "cifar10", "wrn-28-2")
    learner = trainer.initial_state(
        FixMatch(batch_size=64, unlabeled_batch_size=448, flip=True), ""
    )

    def views() -> None:
        step = learner.next_step()
        step.labeled_view(), step.weak(step.unlabeled), step.strong(step.unlabeled)

    loading, whole = medians(3, views, learner.advance)
    print(f"Loading and augmenting: {loading / whole:.1%} of a FixMatch step of {whole:.1f} s")

    batch, random = learner.data.rows[:448], np.random.default_rng(0)
    images = [Image.fromarray(pixels) for pixels in batch.permute(0, 2, 3, 1).cpu().numpy()]
    for threads in sorted({torch.get_num_threads(), 1}):
        torch.set_num_threads(threads)
        ours, pillow = medians(
            100, lambda: rand_augment(batch / 255), lambda: pillow_rand_augment(images, random)
        )
        print(f"RandAugment on {threads} thread(s): {pillow / ours:.1f} times as fast as Pillow")


def distillation(data: Path) -> None:
    task = draw(data / "fashion_mnist", "10-a-class", seed=0)
    X, test = task.pool.drop(columns="label"), task.test.drop(columns="label")
    teacher = FewLabelClassifier().fit(X, task.pool["label"])
    student = FewLabelClassifier(Distillation(teacher=teacher)).fit(X, task.pool["label"])

    def predict(model: FewLabelClassifier) -> np.ndarray:
        with tempfile.TemporaryDirectory() as os.environ["FEWLABEL_CACHE"]:  # new rows are in none
            return model.predict(test)

    accuracies = [100 * model.score(test, task.test["label"]) for model in (teacher, student)]
    slow, fast = medians(1, lambda: predict(teacher), lambda: predict(student))
    print(
        "Teacher {:.1f}%, student {:.1f}%:".format(*accuracies), f"{slow / fast:.0f} times as fast"
    )


def main() -> None:
    parts = {part.__name__: part for part in (ensembling, augmentation, distillation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--parts", nargs="+", default=list(parts), choices=list(parts))
    args = parser.parse_args()
    for name in args.parts:
        parts[name](args.data)


if __name__ == "__main__":
    main()
