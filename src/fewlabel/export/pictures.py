"""Pillow's resizing and its conversion to gray as a graph, to within one level."""

import numpy as np
from PIL import Image

from fewlabel.export.values import Value, where

_PRECISION = 2**22  # of Pillow's weights
_GRAY = np.array([19595, 38470, 7471]).reshape(3, 1, 1) / 2**16


def resized(pixels: Value, channels: int, height: int, width: int, resample: int) -> Value:
    """Resize bytes of shape (rows, any, any, 3), to floats up to 255 with the channels first."""
    x = pixels.transpose(0, 3, 1, 2).astype(np.float64)
    for size in (width, height):
        x = _rounded(x @ _weights(x, size, resample)).transpose(0, 1, 3, 2)
    return (_rounded((x * _GRAY).sum(1, True)) if channels == 1 else x).astype(np.float32)


def _rounded(x: Value) -> Value:
    return (x + 0.5).floor().clip(0, 255)


def _weights(x: Value, size: int, resample: int) -> Value:
    """How much each position on the last axis adds to each of `size` new ones."""
    length = x.op("Shape", start=3, dtype=np.int64).op("Squeeze").astype(np.float64)
    positions = x.constant(0.5).op("Range", length, np.float64(1))[:, None]
    scale = length / size
    if resample == Image.Resampling.NEAREST:
        # Pillow adds up its steps, which rounds otherwise than a product.
        steps = scale * np.r_[0.5, np.ones(size - 1)]
        return positions.eq(steps.op("CumSum", np.int64(0)).floor() + 0.5).astype(np.float64)
    centers = scale * (np.arange(size) + 0.5)
    weights = _filter((positions - centers) / scale.clip(1, None), resample)
    return (weights / weights.sum(0, True) * _PRECISION + 0.5).floor() / _PRECISION


def _filter(offset: Value, resample: int) -> Value:
    distance = abs(offset)
    match resample:
        case Image.Resampling.BOX:
            return (offset > -0.5).astype(np.float64) - (offset > 0.5).astype(np.float64)
        case Image.Resampling.BILINEAR:
            return (1 - distance).clip(0, None)
        case Image.Resampling.HAMMING:
            cosine = ((distance + 0.5) * np.pi).op("Sin")
            return where(distance < 1, _sinc(distance) * (cosine * 0.46 + 0.54), 0)
        case Image.Resampling.LANCZOS:
            return where(distance < 3, _sinc(distance) * _sinc(distance / 3), 0)
    near, far = (
        (distance * 1.5 - 2.5) * distance * distance + 1,
        ((2.5 - distance * 0.5) * distance - 4) * distance + 2,
    )
    return where(distance < 1, near, where(distance < 2, far, 0))  # bicubic


def _sinc(distance: Value) -> Value:
    angle = distance.clip(1e-9, None) * np.pi
    return angle.op("Sin") / angle
