"""Views of pictures: shifts and flips, RandAugment with Cutout, and quarter turns."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from fewlabel.nn.augment.base import Augmentation
from fewlabel.nn.augment.image_ops import (
    RANDAUGMENT,
    Operation,
    apply_each,
    cutout,
    deal_operations,
    identity,
)

_HALF_OF_THE_TIME = RANDAUGMENT + (Operation(identity),) * len(RANDAUGMENT)


def image_augmentation(
    shape: tuple[int, int], shift: float, flip: bool, strength: float, noise: float
) -> Augmentation:
    """Return shifts and flips as the weak augmentation, and RandAugment as the strong.

    `shape` is the height and width. The other parameters are the settings of the same names.
    """
    pixels = min(round(shift * min(shape)), min(shape) - 1)
    return Augmentation(
        partial(shift_and_flip, pixels=pixels, flip=flip),
        partial(rand_augment, strength=strength),
        noise,
        noise,
        square_pictures=shape[0] == shape[1],
    )


def shift_and_flip(images: Tensor, pixels: int, flip: bool) -> Tensor:
    """Shift each picture by up to `pixels`, and if `flip`, mirror half of them."""
    count, device = len(images), images.device
    if pixels:
        height, width = images.shape[2:]
        padded = functional.pad(images, (pixels,) * 4, mode="reflect")
        windows = padded.unfold(2, height, 1).unfold(3, width, 1)
        top, left = torch.randint(2 * pixels + 1, (2, count), device=device)
        images = windows[torch.arange(count, device=device), :, top, left]
    if flip:
        mirrored = torch.rand(count, 1, 1, 1, device=device) < 0.5
        images = torch.where(mirrored, images.flip(3), images)
    return images


def rand_augment(images: Tensor, strength: float = 1.0) -> Tensor:
    """Apply FixMatch's RandAugment: two random operations, each half of the time, then Cutout."""
    choices = deal_operations(len(images), len(_HALF_OF_THE_TIME), images.device)
    levels = torch.rand(choices.shape, device=images.device)
    changed = apply_each(images, _HALF_OF_THE_TIME, choices, levels, strength)
    return cutout(changed, images.new_full((len(images),), 0.5 * strength))


def quarter_turns(images: Tensor, every: bool) -> tuple[Tensor, Tensor]:
    """Return rotated pictures and their numbers of quarter turns, from 0 to 3.

    With `every`, each picture appears in all four rotations, and otherwise in one.
    """
    parts = [images] * 4 if every else images.tensor_split(4)
    turned = torch.cat([part.rot90(turn, (2, 3)) for turn, part in enumerate(parts)])
    turns = [part.new_full((len(part),), turn, dtype=torch.long) for turn, part in enumerate(parts)]
    return turned, torch.cat(turns)
