"""The operations of RandAugment and CTAugment, on floats from 0 to 1 of shape (n, c, h, w).

Each takes an amount for every picture, of shape (n, 1, 1, 1). They are written here since Pillow
and torchvision take one amount a call, and a step needs one for each picture, on its device.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

GRAY = 0.5
OPERATIONS_A_PICTURE = 2


def identity(images: Tensor, amount: Tensor) -> Tensor:
    """Return the pictures as they are."""
    return images


def autocontrast(images: Tensor, share: Tensor) -> Tensor:
    """Blend with each channel stretched to the full range. A `share` of 0 changes nothing."""
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    flat = high == low
    stretched = (images - low.masked_fill(flat, 0)) / (high - low).masked_fill(flat, 1)
    return torch.lerp(images, stretched, share)


def equalize(images: Tensor, share: Tensor) -> Tensor:
    """Blend with each channel's histogram equalized by Pillow's rule, as in the papers."""
    levels = _levels(images).flatten(2).long()
    counts = images.new_zeros(*levels.shape[:2], 256)
    counts.scatter_add_(2, levels, images.new_ones(1).expand(levels.shape))
    brightest = counts.gather(2, levels.amax(2, keepdim=True))
    step = ((levels.shape[2] - brightest) / 255).floor()
    table = ((counts.cumsum(2) - counts + (step / 2).floor()) / step).floor().clamp(max=255)
    table = torch.where(step > 0, table, torch.arange(256, device=images.device))
    return torch.lerp(images, (table / 255).gather(2, levels).view(images.shape), share)


def brightness(images: Tensor, factor: Tensor) -> Tensor:
    """Blend with black. A `factor` of 1 changes nothing."""
    return images * factor


def color(images: Tensor, factor: Tensor) -> Tensor:
    """Blend with the grayscale picture. A `factor` of 1 changes nothing."""
    return torch.lerp(_luminance(images), images, factor)


def contrast(images: Tensor, factor: Tensor) -> Tensor:
    """Blend with the mean gray. A `factor` of 1 changes nothing."""
    return torch.lerp(_luminance(images).mean((2, 3), keepdim=True), images, factor)


def sharpness(images: Tensor, factor: Tensor) -> Tensor:
    """Blend with a smoothed picture. A `factor` of 1 changes nothing."""
    rows = images[:, :, :-2] + images[:, :, 1:-1] + images[:, :, 2:]
    box = rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
    smooth = images.clone()
    smooth[:, :, 1:-1, 1:-1] = box.add_(images[:, :, 1:-1, 1:-1], alpha=4).div_(13)
    return smooth.lerp_(images, factor)


def blur(images: Tensor, factor: Tensor) -> Tensor:
    """Blend with Pillow's blur, the mean of a 5-by-5 ring. A `factor` of 1 changes nothing."""
    outer, inner = (functional.avg_pool2d(images, side, 1, side // 2) for side in (5, 3))
    blurred = images.clone()
    blurred[:, :, 2:-2, 2:-2] = ((25 * outer - 9 * inner) / 16)[:, :, 2:-2, 2:-2]
    return blurred.lerp_(images, factor)


def invert(images: Tensor, share: Tensor) -> Tensor:
    """Blend with the negative. A `share` of 0 changes nothing."""
    return torch.lerp(images, 1 - images, share)


def posterize(images: Tensor, bits: Tensor) -> Tensor:
    """Keep the highest `bits` of each 8-bit value."""
    width = 2 ** (8 - bits.floor().clamp(max=8))
    return _levels(images).div_(width).floor_().mul_(width / 255)


def solarize(images: Tensor, threshold: Tensor) -> Tensor:
    """Invert the values from `threshold` up, on a scale from 0 to 255."""
    return torch.where(images < (threshold - 0.5) / 255, images, 1 - images)


def cutout(images: Tensor, share: Tensor) -> Tensor:
    """Fill a square at a random center with gray. Its side is `share` of the picture's."""
    covered = []
    for side in images.shape[2:]:
        size = (share.view(-1, 1) * side).floor()
        start = torch.randint(side, (len(images), 1), device=images.device) - (size / 2).floor()
        places = torch.arange(side, device=images.device)
        covered.append(((places >= start) & (places < start + size)).to(images.dtype))
    square = covered[0][:, None, :, None] * covered[1][:, None, None, :]
    return torch.lerp(images, images.new_full((), GRAY), square)


def rotate(images: Tensor, degrees: Tensor) -> Tensor:
    """Rotate about the center by `degrees`."""
    angle = degrees * (math.pi / 180)
    return _warp(images, xx=angle.cos(), xy=-angle.sin(), yx=angle.sin(), yy=angle.cos())


def shear_x(images: Tensor, slope: Tensor) -> Tensor:
    """Shear horizontally by `slope`."""
    return _warp(images, xy=slope)


def shear_y(images: Tensor, slope: Tensor) -> Tensor:
    """Shear vertically by `slope`."""
    return _warp(images, yx=slope)


def translate_x(images: Tensor, share: Tensor) -> Tensor:
    """Shift horizontally by `share` of the width."""
    return _warp(images, x=share * images.shape[3])


def translate_y(images: Tensor, share: Tensor) -> Tensor:
    """Shift vertically by `share` of the height."""
    return _warp(images, y=share * images.shape[2])


def rescale(images: Tensor, kept: Tensor) -> Tensor:
    """Zoom in on the center, keeping the share `kept` of each side."""
    return _warp(images, xx=kept, yy=kept)


def _warp(
    images: Tensor,
    *,
    xx: Tensor | float = 1.0,
    xy: Tensor | float = 0.0,
    x: Tensor | float = 0.0,
    yx: Tensor | float = 0.0,
    yy: Tensor | float = 1.0,
    y: Tensor | float = 0.0,
) -> Tensor:
    """Each pixel takes the one nearest to an affine map of its place, measured from the center."""
    count, channels, height, width = images.shape
    across = torch.arange(width, device=images.device) - (width - 1) / 2
    down = torch.arange(height, device=images.device)[:, None] - (height - 1) / 2
    # A gray frame of one pixel stands for all that lies outside.
    columns = (xx * across + (xy * down + x + width / 2 + 1)).floor_().clamp_(0, width + 1)
    rows = (yx * across + (yy * down + y + height / 2 + 1)).floor_().clamp_(0, height + 1)
    places = torch.add(columns, rows, alpha=width + 2).long().view(count, 1, -1)
    framed = functional.pad(images, (1, 1, 1, 1), value=GRAY).flatten(2)
    return framed.gather(2, places.expand(-1, channels, -1)).view(images.shape)


def _levels(images: Tensor) -> Tensor:
    return (images * 255).round_().clamp_(0, 255)


def _luminance(images: Tensor) -> Tensor:
    if images.shape[1] == 1:
        return images
    red, green, blue = images.split(1, dim=1)
    return (0.299 * red).add_(green, alpha=0.587).add_(blue, alpha=0.114)


@dataclass(frozen=True)
class Operation:
    """An image operation with the range of its magnitude, from `low` to `high`."""

    apply: Callable[[Tensor, Tensor], Tensor]
    low: float = 0.0
    high: float = 0.0
    neutral: float = 0.0  # the amount that changes nothing


_ENHANCEMENTS = (brightness, color, contrast, sharpness)
_SHEARS_AND_SHIFTS = tuple(
    Operation(apply, -0.3, 0.3) for apply in (shear_x, shear_y, translate_x, translate_y)
)
# The ranges of FixMatch (Sohn et al., 2020).
RANDAUGMENT = (
    Operation(identity),
    *(Operation(apply, 1, 1, 1) for apply in (autocontrast, equalize)),
    *(Operation(apply, 0.05, 0.95, 1) for apply in _ENHANCEMENTS),
    Operation(posterize, 4, 9, 8),
    Operation(solarize, 0, 256, 256),
    Operation(rotate, -30, 30),
    *_SHEARS_AND_SHIFTS,
)
# The ranges of ReMixMatch (Berthelot et al., 2020). Its "smooth" is a sharpness below 1.
CTAUGMENT = (
    Operation(identity),
    *(Operation(apply, 0, 1) for apply in (autocontrast, equalize, invert)),
    *(Operation(apply, 0.1, 2, 1) for apply in _ENHANCEMENTS),
    *(Operation(apply, 0, 1, 1) for apply in (blur, sharpness)),
    Operation(posterize, 1, 9, 8),
    Operation(solarize, 0, 256, 256),
    Operation(rotate, -45, 45),
    *_SHEARS_AND_SHIFTS,
    Operation(rescale, 0.5, 1, 1),
    Operation(cutout, 0, 0.5),
)


def deal_operations(pictures: int, operations: int, device: torch.device) -> Tensor:
    """Draw the numbers of each picture's operations, like cards from a shuffled deck.

    Every operation is equally likely for a picture, and occurs equally often in a column, so no
    shape depends on the draw. For that, `pictures` is rounded up to a multiple of `operations`: the
    result has the shape (rounded, OPERATIONS_A_PICTURE), and its last rows belong to no picture.
    """
    rounded = operations * math.ceil(pictures / operations)
    decks = [torch.randperm(rounded, device=device) for _ in range(OPERATIONS_A_PICTURE)]
    return torch.stack(decks, dim=1) % operations


def apply_each(
    images: Tensor,
    operations: tuple[Operation, ...],
    choices: Tensor,
    levels: Tensor,
    strength: float = 1.0,
) -> Tensor:
    """Apply to each picture the operations in its row of `choices`, at `levels` from 0 to 1.

    `choices` come from `deal_operations`, and `levels` have their shape. `strength` scales every
    amount.
    """
    blanks = images.new_zeros(len(choices) - len(images), *images.shape[1:])
    changed = torch.cat([images, blanks]).contiguous()
    low, high, neutral = _ranges(operations, images.device)[choices].unbind(2)
    amounts = torch.lerp(neutral, torch.lerp(low, high, levels), strength)
    for chosen, amount in zip(choices.T, amounts.T, strict=True):
        groups = chosen.argsort(stable=True).view(len(operations), -1)
        parts = amount[groups][:, :, None, None, None]
        for operation, rows, part in zip(operations, groups, parts, strict=True):
            if operation.apply is not identity:
                changed.index_copy_(0, rows, operation.apply(changed.index_select(0, rows), part))
        changed.clamp_(0, 1)  # An enhancement above 1 overshoots.
    return changed[: len(images)]


@cache
def _ranges(operations: tuple[Operation, ...], device: torch.device) -> Tensor:
    """Cached, so that only the first step copies them to the device."""
    ranges = [(operation.low, operation.high, operation.neutral) for operation in operations]
    return torch.tensor(ranges, dtype=torch.float32, device=device)
