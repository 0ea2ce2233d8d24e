"""FixMatch's speed beside a plain PyTorch loop, and CIFAR-10 errors from a minute of training each.

DATA is CIFAR-10 as published, or a folder with train.parquet and test.parquet. It ends within 8
minutes. Without a GPU it runs small: smaller batches, and a small network for the errors.
"""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageOps
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset, RandomSampler
from training_speed import pillow_rand_augment

from fewlabel.data.io.images import open_image
from fewlabel.methods import VAT, FixMatch, Supervised
from fewlabel.nn.networks.trained import SCORES
from fewlabel.nn.networks.wide_resnet import wide_resnet
from fewlabel.nn.training.devices import training_device
from fewlabel.nn.training.trainer import Trainer
from fewlabel.studies.corpus import Corpus
from fewlabel.studies.designs import Design

DEVICE = training_device()
IS_SMALL = DEVICE.type != "cuda"
LABELS = (250, 4000)
BATCH, NETWORK, SECONDS = (8, "convnet-small", 12) if IS_SMALL else (64, "wrn-28-2", 45)
PICTURES = {"flip": True, "shift": 4 / 32}


class Views(Dataset):
    def __init__(self, pictures: list[Image.Image], is_strong: bool) -> None:
        self.pictures, self.is_strong = pictures, is_strong

    def __len__(self) -> int:
        return len(self.pictures)

    def __getitem__(self, row: int) -> tuple:
        random = np.random.default_rng(int(torch.randint(2**62, ())))

        def shifted() -> Image.Image:
            (left, top), picture = random.integers(9, size=2), self.pictures[row]
            picture = ImageOps.expand(picture, 4).crop((left, top, left + 32, top + 32))
            return ImageOps.mirror(picture) if random.random() < 0.5 else picture

        weak = torch.tensor(np.array(shifted())).permute(2, 0, 1) / 255
        return (
            (weak, pillow_rand_augment([shifted()], random)[0]) if self.is_strong else (weak, row)
        )


def plain_step(pictures: list[Image.Image], labels: np.ndarray) -> Callable[[], None]:
    """In float32, with a DataLoader on every core."""
    network = wide_resnet(28, 2, 3, 10, 0.0, 0.0).to(DEVICE)
    average = torch.optim.swa_utils.AveragedModel(
        network, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn()
    )
    optimizer = torch.optim.SGD(network.parameters(), 0.03, momentum=0.9, nesterov=True)

    def batches(views: Views, size: int, workers: int):
        sampler = RandomSampler(views, replacement=True, num_samples=10**8)
        return iter(DataLoader(views, size, sampler=sampler, num_workers=workers * (not IS_SMALL)))

    given = batches(Views(pictures[: len(labels)], False), BATCH, 1)
    pool = batches(Views(pictures, True), 7 * BATCH, os.cpu_count())

    def step() -> None:
        (labeled, rows), (weak, strong) = next(given), next(pool)
        logits = network(torch.cat([labeled, weak, strong]).to(DEVICE))
        on_labeled, on_weak, on_strong = logits.split([BATCH, 7 * BATCH, 7 * BATCH])
        confidence, guesses = on_weak.detach().softmax(1).max(1)
        loss = functional.cross_entropy(on_labeled, torch.tensor(labels)[rows].to(DEVICE))
        guessed = functional.cross_entropy(on_strong, guesses, reduction="none")
        optimizer.zero_grad()
        (loss + (guessed * (confidence >= 0.95)).mean()).backward()
        optimizer.step()
        average.update_parameters(network)

    return step


def steps_a_second(step: Callable[[], None], seconds: float) -> float:
    """The first third warms up, and empties a loader's queue."""
    step()
    for share in (1 / 3, 2 / 3):
        start, steps = time.perf_counter(), 0
        while time.perf_counter() - start < share * seconds:
            step()
            steps += 1
        if not IS_SMALL:
            torch.cuda.synchronize()
    return steps / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("--compile", action="store_true", help="time it too; takes a minute more")
    args = parser.parse_args()
    corpus = Corpus.of(args.data, None, None, None, "label", None, None)
    (draw,) = Design(corpus.train, LABELS[-1:], [], [], []).draws("labels", seed=0)
    inputs = corpus.train.inputs.take(np.r_[draw.labeled, draw.pool])
    labels = corpus.train.labels[draw.labeled]
    trainer = Trainer(inputs, labels, 10, "wrn-28-2")
    print("CPU, small" if IS_SMALL else torch.cuda.get_device_name())

    pictures = [open_image(each) for each in inputs.images[:10_000]]
    plain = steps_a_second(plain_step(pictures, labels), 12)
    print(f"FixMatch with wrn-28-2 on {BATCH} + {7 * BATCH} pictures, plain: {plain:.2f} steps/s")
    sizes = {"batch_size": BATCH, "unlabeled_batch_size": 7 * BATCH}
    for compiled in (False, True)[: 1 + args.compile]:
        method = FixMatch.from_recipe("paper", **sizes, precision=None, compile=compiled)
        own = steps_a_second(trainer.initial_state(method, "speed").advance, 12)
        print(f"fewlabel{', compiled' * compiled}: {own:.2f} steps/s, {own / plain:.1f} times")

    for count in LABELS:
        trainer = replace(trainer, labels=labels[:count], network=NETWORK)
        for method in (Supervised(), VAT(), FixMatch(unlabeled_batch_size=7 * BATCH)):
            method.set_params(**PICTURES, batch_size=max(32, BATCH), compile=False)
            rate = steps_a_second(trainer.initial_state(method, "trial").advance, 1.5)
            network = trainer.train(replace(method, steps=int(SECONDS * rate)), method.name)
            error = (network.encode(corpus.test)[SCORES].values.argmax(1) != corpus.truth).mean()
            print(f"{count} labels, {method.name}, {int(SECONDS * rate)} steps: {error:.1%} error")


if __name__ == "__main__":
    main()
