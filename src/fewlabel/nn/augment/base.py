"""What an augmentation is, and how a user's function becomes part of one."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.core.errors import FewLabelError

Change = Callable[[Tensor], Tensor]


def unchanged(rows: Tensor) -> Tensor:
    """Return the rows as they are."""
    return rows


@dataclass(frozen=True)
class Augmentation:
    """The weak and strong augmentation of one kind of input.

    Parameters
    ----------
    weak, strong : callable
        Functions of a batch. The strong view is `strong` applied to the weak view.
    noise, strong_noise : float
        The standard deviation of the Gaussian noise that each view gets once embedded.
    square_pictures : bool
        Whether the rows can be rotated, and take CTAugment.
    """

    weak: Change = unchanged
    strong: Change = unchanged
    noise: float = 0.0
    strong_noise: float = 0.0
    square_pictures: bool = False


def checked(function: Change, setting: str) -> Change:
    """Wrap a user's augmentation so that bad output raises an error that names `setting`."""

    def change(rows: Tensor) -> Tensor:
        # The function may work in place, and other views are made from the same rows.
        changed = function(rows.clone())
        if not isinstance(changed, Tensor) or changed.shape != rows.shape:
            raise FewLabelError(
                f"The function given as {setting} must return a tensor of the shape that it gets, "
                f"{tuple(rows.shape)}."
            )
        if not torch.isfinite(changed).all():
            raise FewLabelError(f"The function given as {setting} returned NaN or infinity.")
        return changed.to(rows.dtype)

    return change
