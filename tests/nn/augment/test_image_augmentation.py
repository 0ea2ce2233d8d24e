import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from fewlabel.methods import FixMatch
from fewlabel.nn.augment import image_ops as ops
from fewlabel.nn.augment.ctaugment import BINS, CTAugment
from fewlabel.nn.augment.images import quarter_turns, rand_augment, shift_and_flip

GRAY = (128, 128, 128)


@pytest.fixture
def images():
    torch.manual_seed(0)
    return (torch.rand(4, 3, 40, 30) ** 2 * 200 + 20).round() / 255


def affine(*matrix):
    return lambda image: image.transform(image.size, Image.Transform.AFFINE, matrix, fillcolor=GRAY)


@pytest.mark.parametrize(
    ("ours", "amount", "pillow"),
    [
        (ops.autocontrast, 1, ImageOps.autocontrast),
        (
            ops.autocontrast,
            0.4,
            lambda image: Image.blend(image, ImageOps.autocontrast(image), 0.4),
        ),
        (ops.equalize, 1, ImageOps.equalize),
        (ops.equalize, 0.4, lambda image: Image.blend(image, ImageOps.equalize(image), 0.4)),
        (ops.blur, 0, lambda image: image.filter(ImageFilter.BLUR)),
        (ops.sharpness, 0, lambda image: image.filter(ImageFilter.SMOOTH)),
        (ops.invert, 1, ImageOps.invert),
        (ops.brightness, 0.3, lambda image: ImageEnhance.Brightness(image).enhance(0.3)),
        (ops.color, 0.3, lambda image: ImageEnhance.Color(image).enhance(0.3)),
        (ops.contrast, 0.3, lambda image: ImageEnhance.Contrast(image).enhance(0.3)),
        (ops.sharpness, 0.3, lambda image: ImageEnhance.Sharpness(image).enhance(0.3)),
        (ops.posterize, 4.7, lambda image: ImageOps.posterize(image, 4)),
        (ops.solarize, 100, lambda image: ImageOps.solarize(image, 100)),
        (ops.rotate, 21, lambda image: image.rotate(21, fillcolor=GRAY)),
        (ops.shear_x, 0.23, affine(1, 0.23, -0.23 * 20, 0, 1, 0)),
        (ops.shear_y, 0.23, affine(1, 0, 0, 0.23, 1, -0.23 * 15)),
        (ops.translate_x, 0.2, affine(1, 0, 6, 0, 1, 0)),
        (ops.translate_y, -0.2, affine(1, 0, 0, 0, 1, -8)),
    ],
)
def test_operations_match_pillow(images, ours, amount, pillow):
    assert_like_pillow(ours(images, torch.full((4, 1, 1, 1), float(amount))), images, pillow)


def assert_like_pillow(changed, images, pillow):
    found = 255 * changed.permute(0, 2, 3, 1)
    pixels = (255 * images).round().byte().permute(0, 2, 3, 1).numpy()
    expected = np.array([pillow(Image.fromarray(each)) for each in pixels])
    assert (np.abs(found.numpy() - expected) > 1.6).mean() < 0.002  # Pillow rounds at each stage.


def test_each_picture_gets_its_own_operations_in_order(images):
    images = images.repeat(5, 1, 1, 1)
    choices, levels = ops.deal_operations(20, 14, images.device), torch.rand(28, 2)
    found = ops.apply_each(images, ops.RANDAUGMENT, choices, levels)
    for row, expected in enumerate(images.split(1)):
        for choice, level in zip(choices[row], levels[row], strict=True):
            step = ops.RANDAUGMENT[choice]
            expected = step.apply(
                expected, (step.low + level * (step.high - step.low)).view(1, 1, 1, 1)
            )
        torch.testing.assert_close(found[row], expected[0])


@pytest.mark.parametrize("pictures", [1, 9])
def test_every_pair_of_operations_is_equally_likely_for_any_picture(pictures):
    torch.manual_seed(0)
    last = torch.stack([ops.deal_operations(pictures, 4, "cpu")[pictures - 1] for _ in range(4000)])
    shares = (4 * last[:, 0] + last[:, 1]).bincount() / 4000
    torch.testing.assert_close(shares, torch.full((16,), 1 / 16), atol=0.015, rtol=0)


@pytest.mark.parametrize(
    ("ours", "level", "pillow"),
    [
        (ops.brightness, 1, lambda image: ImageEnhance.Brightness(image).enhance(2)),
        (ops.contrast, 0, lambda image: ImageEnhance.Contrast(image).enhance(0.1)),
        (ops.posterize, 0, lambda image: ImageOps.posterize(image, 1)),
        (ops.rotate, 0.9, lambda image: image.rotate(36, fillcolor=GRAY)),
        (ops.equalize, 0, lambda image: image),
    ],
)
def test_ctaugment_has_its_own_ranges(images, ours, level, pillow):
    operation = next(each for each in ops.CTAUGMENT if each.apply is ours)
    choices = torch.zeros(4, 1, dtype=torch.long)
    assert_like_pillow(
        ops.apply_each(images, (operation,), choices, choices + float(level)), images, pillow
    )


@pytest.mark.parametrize("channels", [1, 3])
def test_strong_views_stay_valid_and_leave_their_input(channels):
    torch.manual_seed(0)
    batch = torch.cat([torch.rand(300, channels, 12, 12), torch.zeros(100, channels, 12, 12)])
    kept = batch.clone()
    for view in (rand_augment(batch), CTAugment()(batch)):
        assert view.min() >= -1e-6
        assert view.max() <= 1 + 1e-6
        assert (view == ops.GRAY).flatten(1).any(1).all()  # Cutout
    assert torch.equal(batch, kept)


def test_cutout_covers_half_the_side_unless_clipped():
    covered = ops.cutout(torch.zeros(500, 1, 16, 16), torch.full((500,), 0.5)) > 0
    assert covered.sum((1, 2, 3)).min() >= 16
    assert covered.sum((1, 2, 3)).max() == 64


def test_shifts_reach_every_offset_and_mirror_only_on_request():
    torch.manual_seed(0)
    batch = torch.zeros(500, 1, 15, 15)
    batch[:, :, 7, 4] = 1
    for flip, columns in (
        (FixMatch().flip, {2, 3, 4, 5, 6}),
        (True, {2, 3, 4, 5, 6, 8, 9, 10, 11, 12}),
    ):
        places = shift_and_flip(batch, 2, flip).nonzero()
        assert set(places[:, 2].tolist()) == {5, 6, 7, 8, 9}
        assert set(places[:, 3].tolist()) == columns


def test_quarter_turns_are_labeled_rightly():
    batch = torch.rand(6, 1, 4, 4)
    for every, sources in ((False, batch), (True, batch.repeat(4, 1, 1, 1))):
        turned, turns = quarter_turns(batch, every)
        undone = [
            image.rot90(-int(turn), (1, 2)) for image, turn in zip(turned, turns, strict=True)
        ]
        assert torch.equal(torch.stack(undone), sources)


def test_ctaugment_learns_to_skip_what_destroys_the_label():
    policy, target = CTAugment(), torch.tensor([[1.0, 0.0]])
    tried = (torch.tensor([[3, 4]]), torch.tensor([[0, 5]]))
    for _ in range(30):
        policy.update(tried, torch.tensor([[0.1, 0.9]]), target)
    assert policy.weights[3, 0] == pytest.approx(0.1 + 0.9 * 0.99**30)
    choices, bins = policy.draw(5000)
    assert set(bins[choices == 3].tolist()) == set(range(1, BINS))
