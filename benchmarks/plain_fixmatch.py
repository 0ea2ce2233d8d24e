"""FixMatch as a plain PyTorch loop, the yardstick of gpu.py."""

import os
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image, ImageOps
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset, RandomSampler
from training_speed import pillow_rand_augment

from fewlabel.nn.networks.wide_resnet import wide_resnet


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


def plain_step(
    pictures: list[Image.Image], labels: np.ndarray, batch: int, device: torch.device
) -> Callable[[], None]:
    """Return a step of wrn-28-2 in float32, fed on a GPU by a DataLoader on every core."""
    network = wide_resnet(28, 2, 3, 10, 0.0, 0.0).to(device)
    average = torch.optim.swa_utils.AveragedModel(
        network, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn()
    )
    optimizer = torch.optim.SGD(network.parameters(), 0.03, momentum=0.9, nesterov=True)

    def batches(views: Views, size: int, workers: int):
        sampler = RandomSampler(views, replacement=True, num_samples=10**8)
        workers = workers if device.type == "cuda" else 0
        return iter(DataLoader(views, size, sampler=sampler, num_workers=workers))

    given = batches(Views(pictures[: len(labels)], False), batch, 1)
    pool = batches(Views(pictures, True), 7 * batch, os.cpu_count())

    def step() -> None:
        (labeled, rows), (weak, strong) = next(given), next(pool)
        logits = network(torch.cat([labeled, weak, strong]).to(device))
        on_labeled, on_weak, on_strong = logits.split([batch, 7 * batch, 7 * batch])
        confidence, guesses = on_weak.detach().softmax(1).max(1)
        loss = functional.cross_entropy(on_labeled, torch.tensor(labels)[rows].to(device))
        guessed = functional.cross_entropy(on_strong, guesses, reduction="none")
        optimizer.zero_grad()
        (loss + (guessed * (confidence >= 0.95)).mean()).backward()
        optimizer.step()
        average.update_parameters(network)

    return step
