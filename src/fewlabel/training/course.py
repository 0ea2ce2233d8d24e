"""The fixed parts of one training: the rows on their device, the network and its augmentation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fewlabel.augment.base import Augmentation, checked, unchanged
from fewlabel.augment.images import image_augmentation
from fewlabel.augment.text import text_augmentation
from fewlabel.augment.vectors import vector_augmentation
from fewlabel.networks.base import Network
from fewlabel.networks.feeds import Feed, PictureFeed, TokenFeed, WordFeed
from fewlabel.training.objective import Objective


@dataclass(frozen=True)
class Guesses:
    """A teacher's targets for all rows, and the rows to learn them on. Those may repeat."""

    targets: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True)
class Course:
    network: Network
    augmentation: Augmentation
    rows: Tensor  # the labeled ones first. All of them are the pool.
    labels: Tensor
    classes: int
    guesses: Guesses | None = None
    paraphrases: Tensor | None = None  # of `rows`

    @cached_property
    def guessed_targets(self) -> Tensor:
        assert self.guesses is not None
        return torch.tensor(self.guesses.targets, dtype=torch.float32, device=self.rows.device)

    @cached_property
    def label_shares(self) -> Tensor:
        return self.labels.bincount(minlength=self.classes) / len(self.labels)


def augmentation_for(
    feed: Feed, rows: np.ndarray, settings: Objective, device: torch.device
) -> Augmentation:
    strength, noise = settings.strength, settings.noise
    if isinstance(feed, PictureFeed):
        shape = (feed.height, feed.width)
        chosen = image_augmentation(shape, settings.shift, settings.flip, strength, noise)
    elif isinstance(feed, WordFeed | TokenFeed):
        special = torch.tensor(feed.special, device=device)
        chosen = text_augmentation(rows, special, settings.word_dropout, strength, noise)
    else:
        chosen = vector_augmentation(rows.shape[1], strength, noise)
    if strength == 0:
        chosen = replace(chosen, strong=unchanged)
    if settings.weak is not None:
        chosen = replace(chosen, weak=checked(settings.weak, "weak"))
    if settings.strong is not None:
        chosen = replace(chosen, strong=checked(settings.strong, "strong"), strong_noise=noise)
    return chosen
