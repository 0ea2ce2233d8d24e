import colorsys

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage
from sklearn.datasets import load_sample_image

from fewlabel.robustness import corruptions, distortions, typos

PHOTO = Image.fromarray(load_sample_image("china.jpg"))


def pictures(side, count=8):
    crops = (PHOTO.crop((40 * n, 0, 40 * n + 300, 300)).resize((side, side)) for n in range(count))
    return distortions.as_batch(np.array([np.asarray(crop) for crop in crops]))


@pytest.mark.parametrize(("side", "count"), [(32, 8), (224, 1)])
@pytest.mark.parametrize("name", corruptions.SEVERITIES)
def test_a_corruption_changes_the_picture_and_more_so_when_severe(name, side, count):
    x = pictures(side, count)
    versions = [distortions.as_batch(np.array(each)) for each in corruptions.corrupted(x, name)]
    changes = [float((version - x).abs().mean()) for version in versions]
    assert len(changes) == 5
    assert 0 < min(changes) <= max(changes) < 0.45
    assert name == "elastic_transform" or changes[0] < changes[4]
    assert distortions.as_batch(np.array(next(corruptions.corrupted(x, name)))).equal(versions[0])


@pytest.mark.parametrize("name", corruptions.PERTURBATIONS)
def test_a_sequence_moves_in_small_steps(name):
    frames = np.array(list(corruptions.frames(pictures(32)[:, :1], name))) / 255
    assert 0 < np.abs(np.diff(frames, axis=0)).mean() < 0.04


def test_distortions_match_independent_ones():
    x = pictures(32, 1)
    hue, saturation, value = colorsys.rgb_to_hsv(*x[0, :, 20, 20].tolist())
    brighter = colorsys.hsv_to_rgb(hue, saturation, min(1, value + 0.2))
    np.testing.assert_allclose(distortions.brightness(x, 0.2)[0, :, 20, 20], brighter, atol=1e-5)
    turned = ndimage.rotate(x[0, 0], 20, reshape=False, order=1, mode="nearest")
    np.testing.assert_allclose(distortions.rotate(x, 20)[0, 0], turned, atol=1e-4)
    gray = torch.full((100, 1, 32, 32), 0.5)
    assert distortions.shot_noise(gray, 50).std() == pytest.approx((0.5 / 50) ** 0.5, rel=0.02)
    assert (distortions.impulse_noise(gray, 0.07) != 0.5).float().mean() == pytest.approx(0.07, 0.1)


def test_pixelating_small_pictures_is_the_published_resize_and_grows_with_severity():
    x, box = pictures(32), Image.Resampling.BOX
    changes = [(distortions.pixelate(x, kept) - x).abs().mean() for kept in (0.95, 0.85, 0.65)]
    assert changes[0] < changes[1] / 1.5 < changes[2] / 1.5**2
    published = (
        Image.fromarray(distortions.as_pictures(x)[0]).resize((27, 27), box).resize((32, 32), box)
    )
    expected = distortions.as_batch(np.array([published]))
    np.testing.assert_allclose(distortions.pixelate(x[:1], 0.85), expected, atol=1.1 / 255)


def test_flips_count_between_frames_but_noise_against_the_first():
    classes = np.array([0, 1, 1, 1, 0])
    assert corruptions.flip_rate(classes, "rotate") == 2 / 4
    assert corruptions.flip_rate(classes, "shot_noise") == 3 / 4


def test_an_index_is_the_mean_ratio_and_100_for_the_reference():
    rates = {"fog": [0.1, 0.2], "snow": [0.4, 0.4], "frost": [0.1, 0.0]}
    assert corruptions.relative_index(rates, {name: r[1] for name, r in rates.items()}) == [75, 100]


@pytest.mark.parametrize("change", [typos.with_typos, typos.with_words_dropped])
def test_that_share_of_the_words_is_changed(change):
    text = "world " * 4000
    assert change(text, 0.0, np.random.default_rng(0)) == text
    kept = change(text, 0.2, np.random.default_rng(0)).split().count("world")
    assert kept / 4000 == pytest.approx(0.8, abs=0.02)
