"""Changes to a batch of pictures: floats from 0 to 1, of shape (n, channels, height, width)."""

import io
import math

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from torch import Tensor
from torch.nn import functional


def gaussian_noise(x: Tensor, deviation: float) -> Tensor:
    """Add normal noise to each value."""
    return x + deviation * torch.randn_like(x)


def shot_noise(x: Tensor, photons: float) -> Tensor:
    """Poisson noise, as if a white pixel had caught this many photons."""
    return torch.poisson(x * photons) / photons


def impulse_noise(x: Tensor, share: float) -> Tensor:
    """Salt-and-pepper noise on a share of the values."""
    return torch.where(torch.rand_like(x) < share, torch.rand_like(x).round(), x)


def defocus_blur(x: Tensor, radius: float, softness: float) -> Tensor:
    """Convolve with a disk whose edge is blurred by `softness`."""
    reach = math.ceil(radius + 3 * softness)
    offsets = torch.arange(-reach, reach + 1)
    disk = _blurred((offsets**2 + offsets[:, None] ** 2 <= radius**2).float(), softness)
    padded = functional.pad(x, (reach,) * 4, mode="replicate").flatten(0, 1)[:, None]
    return functional.conv2d(padded, (disk / disk.sum())[None, None]).view(x.shape)


def glass_blur(x: Tensor, deviation: float, reach: int, rounds: int) -> Tensor:
    """Blur, swap each pixel for one within `reach` for some rounds, and blur again."""
    x, (down, across) = _blurred(x, deviation), _coordinates(x)
    for _ in range(rounds):
        steps = torch.randint(-reach, reach, (2, len(x), *x.shape[2:]))
        x = _sampled(x, down + steps[0], across + steps[1])
    return _blurred(x, deviation)


def motion_blur(x: Tensor, radius: int, deviation: float, turn: float = 0.0) -> Tensor:
    """Blur along a fading trail, at a random angle within 45 degrees of `turn`."""
    angle, (down, across) = turn + _uniform(len(x), 1, 1) * math.pi / 4, _coordinates(x)
    weights = (-(torch.arange(2.0 * radius + 1) ** 2) / (2 * deviation**2)).exp()
    weights = weights[weights > 1e-3]
    trail = torch.zeros_like(x)
    for step, weight in enumerate(weights / weights.sum()):
        trail += weight * _sampled(x, down + step * angle.sin(), across + step * angle.cos())
    return trail


def zoom_blur(x: Tensor, most: float, step: float) -> Tensor:
    """Average copies that are magnified in steps, up to the factor `most`."""
    factors = np.arange(1, most - 1e-9, step)
    return sum((scale(x, factor) for factor in factors), x) / (len(factors) + 1)


def snow(
    x: Tensor, mean: float, spread: float, size: float, least: float, trail: tuple, kept: float
) -> Tensor:
    """Whiten the picture, and add motion-blurred flakes from thresholded noise."""
    flakes = scale(mean + spread * torch.randn_like(x[:, :1]), size)
    flakes = motion_blur(
        (flakes * (flakes >= least)).clamp(max=1), trail[0], trail[1], -math.pi / 2
    )
    whitened = torch.maximum(x, 1.5 * x.mean(1, keepdim=True) + 0.5)
    return whitened.lerp(x, kept) + flakes + flakes.flip(2, 3)


def frost(x: Tensor, kept: float, added: float) -> Tensor:
    """Overlay ridges of fractal noise, which stand in for the original's photos of frost."""
    ridges = (1 - (2 * _fractal_noise(x, 1.3) - 1).abs()) ** 3
    return kept * x + added * (0.3 + 0.6 * ridges)


def fog(x: Tensor, amount: float, decay: float) -> Tensor:
    """Overlay fractal noise, keeping each picture's highest value."""
    highest = x.amax((1, 2, 3), keepdim=True)
    return (x + amount * _fractal_noise(x, decay)) * highest / (highest + amount)


def brightness(x: Tensor, added: float) -> Tensor:
    """Add to V, the value in the HSV color space."""
    value = x.amax(1, keepdim=True)
    return torch.where(value > 0, x / value.clamp(min=1e-9), 1) * (value + added).clamp(0, 1)


def contrast(x: Tensor, kept: float) -> Tensor:
    """Shrink each value's distance from its channel's mean to the share `kept`."""
    return x.mean((2, 3), keepdim=True).lerp(x, kept)


def elastic_transform(x: Tensor, strength: float, smoothness: float, skew: float) -> Tensor:
    """Warp by a random affine map and a smooth random field. Sizes are shares of the side."""
    side, (down, across) = min(x.shape[2:]), _coordinates(x)
    shift, by_down, by_across = skew * _uniform(3, 2, len(x), 1, 1)
    steps = shift * side + 1.5 * (by_down * down + by_across * across)
    steps = steps + strength * side * _blurred(_uniform(2, len(x), *x.shape[2:]), smoothness * side)
    return _sampled(x, down + steps[0], across + steps[1])


def pixelate(x: Tensor, kept: float) -> Tensor:
    """Shrink to the share `kept` of each side, and enlarge without smoothing."""
    height, width = x.shape[2:]
    small = max(1, int(width * kept)), max(1, int(height * kept))

    # Torch's "area" would average two pixels a side at any share above a half.
    def resized(plane: np.ndarray) -> Image.Image:
        box = Image.Resampling.BOX
        return Image.fromarray(plane).resize(small, box).resize((width, height), box)

    return torch.tensor(np.array([resized(plane) for plane in x.flatten(0, 1).numpy()])).view_as(x)


def jpeg_compression(x: Tensor, quality: int) -> Tensor:
    """Save as JPEG and load again."""

    def saved(pixels: np.ndarray) -> np.ndarray:
        Image.fromarray(pixels).save(encoded := io.BytesIO(), "JPEG", quality=quality)
        return np.atleast_3d(np.asarray(Image.open(encoded)))

    return as_batch(np.array([saved(pixels) for pixels in as_pictures(x)]))


def translate(x: Tensor, pixels: float) -> Tensor:
    """Shift sideways."""
    down, across = _coordinates(x)
    return _sampled(x, down, across + pixels)


def rotate(x: Tensor, degrees: float) -> Tensor:
    """Rotate around the center."""
    (down, across), angle = _coordinates(x), math.radians(degrees)
    cosine, sine = math.cos(angle), math.sin(angle)
    return _sampled(x, cosine * down + sine * across, cosine * across - sine * down)


def tilt(x: Tensor, degrees: float) -> Tensor:
    """As if the picture leaned back, seen from one side's length away."""
    (down, across), angle = _coordinates(x), math.radians(degrees)
    depth = math.cos(angle) - down * math.sin(angle) / x.shape[2]
    return _sampled(x, down / depth, across * math.cos(angle) / depth)


def scale(x: Tensor, factor: float) -> Tensor:
    """Magnify around the center."""
    down, across = _coordinates(x)
    return _sampled(x, down / factor, across / factor)


def as_batch(pixels: np.ndarray) -> Tensor:
    """From bytes of shape (n, height, width, channels) to a batch."""
    return torch.tensor(pixels).permute(0, 3, 1, 2) / 255


def as_pictures(x: Tensor) -> list[np.ndarray]:
    """From a batch to arrays of bytes, as Pillow takes them."""
    return list((255 * x).round().clamp(0, 255).byte().permute(0, 2, 3, 1).squeeze(3).numpy())


def _uniform(*shape: int) -> Tensor:
    return 2 * torch.rand(shape) - 1


def _blurred(x: Tensor, deviation: float) -> Tensor:
    return torch.from_numpy(gaussian_filter(x.numpy(), deviation, axes=(-2, -1), truncate=3))


def _coordinates(x: Tensor) -> tuple[Tensor, Tensor]:
    """The coordinates of each pixel, from the center."""
    down, across = (torch.arange(side) - (side - 1) / 2 for side in x.shape[2:])
    return torch.meshgrid(down, across, indexing="ij")


def _sampled(x: Tensor, down: Tensor, across: Tensor) -> Tensor:
    grid = torch.stack([2 * across / x.shape[3], 2 * down / x.shape[2]], dim=-1)
    grid = grid.expand(len(x), *x.shape[2:], 2)
    return functional.grid_sample(x, grid, padding_mode="border", align_corners=False)


def _fractal_noise(x: Tensor, decay: float) -> Tensor:
    """Noise from 0 to 1 whose finer octaves are weaker."""
    total = torch.zeros_like(x[:, :1])
    for octave in range(1, max(x.shape[2:]).bit_length()):
        coarse = torch.rand(len(x), 1, 1 + 2**octave, 1 + 2**octave) / decay ** (2 * octave)
        total += functional.interpolate(coarse, x.shape[2:], mode="bilinear", align_corners=True)
    total -= total.amin((2, 3), keepdim=True)
    return total / total.amax((2, 3), keepdim=True).clamp(min=1e-9)
