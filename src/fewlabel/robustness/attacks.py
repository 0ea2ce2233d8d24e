"""Accuracy under FGSM and PGD."""

import base64
import io
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fewlabel.core import progress
from fewlabel.data import Inputs
from fewlabel.model.model import Model
from fewlabel.nn.training.devices import isolated_rng
from fewlabel.nn.training.perturbations import fgsm, pgd
from fewlabel.report.facts import Facts
from fewlabel.robustness.targets import AttackTarget, attack_target

STEPS = 10
_PIXEL_RADII, _OTHER_RADII = (1 / 255, 2 / 255, 4 / 255, 8 / 255, 0.1), (0.02, 0.05, 0.1, 0.2, 0.5)
_MASKED_BY = 0.05  # If PGD leaves this much more accuracy than FGSM, gradients are masked.


def attack_facts(
    models: Sequence[Model], inputs: Inputs, truth: np.ndarray, batch_size: int
) -> Facts:
    """Each model's accuracy at each radius, for the report. `truth` holds class indices."""
    targets = [attack_target(model, inputs) for model in models]
    space = targets[0].space
    radii = [0.0, *(_PIXEL_RADII if space == "pixels" else _OTHER_RADII)]
    found: Facts = {"fgsm": [], "pgd": []}
    with progress.bar("Attacking", len(models) * len(radii)) as advance:
        for target in targets:
            by_radius = []
            for radius in radii:
                by_radius.append(accuracies(target, truth, radius, batch_size))
                advance(1)
            for kind, values in zip(found, zip(*by_radius, strict=True), strict=True):
                found[kind].append(list(values))
    return found | {
        "space": space,
        "rows": len(truth),
        "steps": STEPS,
        "radii": radii,
        "is_masked": bool(np.subtract(found["pgd"], found["fgsm"]).max() > _MASKED_BY),
        "example": _example(targets[0], truth[:batch_size]) if space == "pixels" else None,
    }


def accuracies(
    target: AttackTarget, truth: np.ndarray, radius: float, batch_size: int = 200
) -> tuple[float, float]:
    """Accuracy under FGSM and under PGD. A row of a class that the model lacks counts as wrong."""
    right, known = np.zeros(2), np.flatnonzero(truth >= 0)
    with isolated_rng():
        torch.manual_seed(0)
        for start in range(0, len(known), batch_size):
            view, encode = target.batch(some := known[start : start + batch_size])
            labels = torch.from_numpy(truth[some]).to(view.values.device)
            size = view.values.new_tensor(radius)
            given = target.classifier(encode), view, labels, size, target.bounds
            changes = [fgsm(*given), pgd(*given, STEPS)] if radius else [size]
            right += [int((target.predict(encode, view + c) == labels).sum()) for c in changes]
    return float(right[0] / len(truth)), float(right[1] / len(truth))


def _example(target: AttackTarget, truth: np.ndarray) -> Facts | None:
    """A picture whose class changes at the smallest radius at which any does."""
    view, encode = target.batch(np.arange(min(8, len(truth))))
    with isolated_rng():
        torch.manual_seed(0)
        classify, before = target.classifier(encode), target.predict(encode, view)
        is_right = before.cpu().numpy() == truth[: len(before)]
        for radius in _PIXEL_RADII:
            size = view.values.new_tensor(radius)
            change = pgd(classify, view, before, size, target.bounds, STEPS)
            after = target.predict(encode, view + change)
            for row in np.flatnonzero((after != before).cpu().numpy() & is_right)[:1]:
                return {
                    "radius": radius,
                    "before": int(before[row]),
                    "after": int(after[row]),
                    "picture": _png(view.values[row]),
                    "noise": _png(0.5 + change[row] / (2 * radius)),
                    "result": _png(view.values[row] + change[row]),
                }
    return None


def _png(picture: Tensor) -> str:
    pixels = (255 * picture.detach()).round().clamp(0, 255).byte().permute(1, 2, 0).squeeze(2)
    Image.fromarray(pixels.cpu().numpy()).save(encoded := io.BytesIO(), "PNG")
    return base64.b64encode(encoded.getvalue()).decode("ascii")
