"""Pillow's resizing and its conversion to gray as a graph, to within one level."""

import numpy as np
from PIL import Image

from fewlabel.export.values import Value

_PRECISION = 2**22  # of Pillow's weights
_GRAY = np.array([19595, 38470, 7471]).reshape(3, 1, 1) / 2**16


def resized(pixels: Value, channels: int, height: int, width: int, resample: int) -> Value:
    """From bytes of shape (1, any, any, 3) to floats up to 255, with the channels first."""
    x = pixels.permute(0, 3, 1, 2).double()
    for size in (width, height):
        x = _rounded(x @ _weights(x, size, resample)).permute(0, 1, 3, 2)
    return (_rounded((x * _GRAY).sum(1, True)) if channels == 1 else x).float()


def _rounded(x: Value) -> Value:
    return (x + 0.5).floor().clamp(0, 255)


def _weights(x: Value, size: int, resample: int) -> Value:
    """How much each place on the last axis adds to each of `size` new ones."""
    length = x.op("Shape", start=3, dtype=np.int64).op("Squeeze").double()
    places = x.new_tensor(0.5).op("Range", length, np.float64(1)).unsqueeze(1)
    scale = length / size
    if resample == Image.Resampling.NEAREST:
        # Pillow adds up its steps, which rounds otherwise than a product.
        steps = scale * np.r_[0.5, np.ones(size - 1)]
        return places.eq(steps.op("CumSum", np.int64(0)).floor() + 0.5).double()
    centers = scale * (np.arange(size) + 0.5)
    weights = _filter((places - centers) / scale.clamp(min=1), resample)
    return (weights / weights.sum(0, True) * _PRECISION + 0.5).floor() / _PRECISION


def _filter(offset: Value, resample: int) -> Value:
    gap = offset.abs()
    match resample:
        case Image.Resampling.BOX:
            return (offset > -0.5).double() - (offset > 0.5).double()
        case Image.Resampling.BILINEAR:
            return (1 - gap).clamp(min=0)
        case Image.Resampling.HAMMING:
            cosine = ((gap + 0.5) * np.pi).op("Sin")
            return (_sinc(gap) * (cosine * 0.46 + 0.54)).where(gap < 1, 0)
        case Image.Resampling.LANCZOS:
            return (_sinc(gap) * _sinc(gap / 3)).where(gap < 3, 0)
    near, far = (gap * 1.5 - 2.5) * gap * gap + 1, ((2.5 - gap * 0.5) * gap - 4) * gap + 2
    return near.where(gap < 1, far.where(gap < 2, 0))


def _sinc(gap: Value) -> Value:
    angle = gap.clamp(min=1e-9) * np.pi
    return angle.op("Sin") / angle
