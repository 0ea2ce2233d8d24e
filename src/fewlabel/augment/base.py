"""What an augmentation is, and how a user's function becomes part of one."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.core.errors import FewLabelError

Change = Callable[[Tensor], Tensor]


def unchanged(rows: Tensor) -> Tensor:
    return rows


@dataclass(frozen=True)
class Augmentation:
    """The strong view is `strong` applied to the weak one."""

    weak: Change = unchanged
    strong: Change = unchanged
    noise: float = 0.0  # deviation of the Gaussian noise that every view gets once embedded
    strong_noise: float = 0.0
    square_pictures: bool = False  # they can be rotated, and take CTAugment


def checked(function: Change, setting: str) -> Change:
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
