"""The data of one training: its rows on their device, their augmentation and their batches."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from fewlabel.nn.augment.base import Augmentation, checked, unchanged
from fewlabel.nn.augment.images import image_augmentation
from fewlabel.nn.augment.text import text_augmentation
from fewlabel.nn.augment.vectors import vector_augmentation
from fewlabel.nn.networks.base import Network
from fewlabel.nn.networks.transforms import ImageTransform, InputTransform, TextTransform
from fewlabel.nn.training.settings import TrainSettings

UNKNOWN = -100  # a label that torch's cross-entropy ignores


@dataclass(frozen=True)
class PseudoLabels:
    """A fixed teacher's targets, for a student to learn.

    Parameters
    ----------
    targets : ndarray of shape (rows, classes)
        Probabilities or one-hot labels for all rows.
    rows : ndarray of int
        The positions that unlabeled batches are drawn from. They may repeat.
    """

    targets: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True)
class TrainData:
    """What stays the same throughout one training.

    Parameters
    ----------
    network : Network
        The network being trained.
    augmentation : Augmentation
        Makes the weak and strong views.
    rows : Tensor
        All rows, the labeled ones first. If they are many, they stay on the CPU.
    labels : Tensor of shape (labeled,) or (labeled, classes - 1)
        Class numbers, on the training device. For several labels a row: 1, 0 or UNKNOWN for each.
    classes : int
        The number of classes.
    pseudo_labels : PseudoLabels, optional
        A teacher's targets.
    paraphrases : Tensor, optional
        The strong view of each row.
    """

    network: Network
    augmentation: Augmentation
    rows: Tensor
    labels: Tensor
    classes: int
    pseudo_labels: PseudoLabels | None = None
    paraphrases: Tensor | None = None

    @property
    def device(self) -> torch.device:
        """The training device."""
        return self.labels.device

    @cached_property
    def pseudo_targets(self) -> Tensor:
        """The targets of `pseudo_labels`, on the training device."""
        assert self.pseudo_labels is not None
        return torch.tensor(self.pseudo_labels.targets, dtype=torch.float32, device=self.device)

    @cached_property
    def label_shares(self) -> Tensor:
        """The class distribution of the labels, of shape (classes,)."""
        return bincount(self.labels, self.classes) / len(self.labels)


def bincount(numbers: Tensor, kinds: int) -> Tensor:
    """Count each value from 0 to ``kinds - 1``. Unlike torch's, it does not synchronize a GPU."""
    return numbers.new_zeros(kinds).index_add_(0, numbers, torch.ones_like(numbers))


def to_device(rows: np.ndarray, device: torch.device) -> Tensor:
    """Move rows to the device, unless they would take over half of a GPU's free memory."""
    fits = device.type != "cuda" or 2 * rows.nbytes < torch.cuda.mem_get_info(device)[0]
    return torch.from_numpy(rows).to(device if fits else "cpu")


def augmentation_for(
    transform: InputTransform, rows: np.ndarray, settings: TrainSettings, device: torch.device
) -> Augmentation:
    """Return the augmentation that suits a transform's rows, as the settings adjust it."""
    strength, noise = settings.strength, settings.noise
    if isinstance(transform, ImageTransform):
        shape = (transform.height, transform.width)
        chosen = image_augmentation(shape, settings.shift, settings.flip, strength, noise)
    elif isinstance(transform, TextTransform):
        special = torch.tensor(transform.special, device=device)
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


class Batches:
    """An endless sequence of minibatches, from shuffled epochs laid end to end.

    A batch depends on its index alone, so resuming needs no state from here.

    Parameters
    ----------
    rows : ndarray of int
        The positions to draw from.
    size : int
        The batch size.
    seed : tuple of int
        Seeds the shuffling.
    """

    def __init__(self, rows: np.ndarray, size: int, seed: tuple[int, ...]) -> None:
        self.rows, self.size = rows, size
        self._pass = lru_cache(maxsize=2)(
            lambda number: np.random.default_rng([*seed, number]).permutation(rows)
        )

    def __getitem__(self, index: int) -> np.ndarray:
        first, start = divmod(index * self.size, len(self.rows))
        last = ((index + 1) * self.size - 1) // len(self.rows)
        passes = [self._pass(number) for number in range(first, last + 1)]
        return (passes[0] if first == last else np.concatenate(passes))[start : start + self.size]


def pool_batches(rows: np.ndarray, size: int, seed: int) -> Batches:
    """Return the unlabeled batches that a training with this seed draws from `rows`."""
    return Batches(rows, size, (seed, 1))
