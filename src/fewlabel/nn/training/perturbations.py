"""Adversarial perturbations of embedded rows.

Each attack takes `classify`, from embedded rows to logits, and returns the perturbation of `view`.
`bounds` is the valid range of its values. No weight's gradient is touched.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager

import torch
from torch import Tensor
from torch.nn import functional

from fewlabel.nn.networks.base import Embedded

Classify = Callable[[Embedded], Tensor]
Bounds = tuple[float, float] | None


def unit(change: Tensor) -> Tensor:
    """Scale each row to length 1. Dividing by its largest value first keeps squares in range."""
    rows = change.flatten(1)
    rows = rows / (rows.abs().amax(1, keepdim=True) + torch.finfo(rows.dtype).tiny)
    return (rows / rows.norm(dim=1, keepdim=True).clamp(min=1)).view(change.shape)


def replayed_rng(view: Embedded) -> AbstractContextManager:
    """Restore the random state on exit, so that the next pass draws the same dropout masks."""
    return torch.random.fork_rng(devices=[view.values.device] if view.values.is_cuda else [])


def fgsm(
    classify: Classify, view: Embedded, labels: Tensor, radius: Tensor, bounds: Bounds
) -> Tensor:
    """Return the fast gradient sign perturbation, which moves each value by `radius`."""
    change = radius * _ascent(classify, view, labels, torch.zeros_like(view.values)).sign()
    return _within(change, view, bounds)


def l2_attack(classify: Classify, view: Embedded, labels: Tensor, radius: Tensor) -> Tensor:
    """Return the perturbation of L2 length `radius` along each row's loss gradient."""
    return radius * unit(_ascent(classify, view, labels, torch.zeros_like(view.values)))


def pgd(
    classify: Classify, view: Embedded, labels: Tensor, radius: Tensor, bounds: Bounds, steps: int
) -> Tensor:
    """Return the perturbation that `steps` of projected gradient descent find, from a random start.

    No value moves by more than `radius`.
    """
    change = _within(view.masked(radius * (2 * torch.rand_like(view.values) - 1)), view, bounds)
    size = radius * max(0.25, 2.5 / steps)  # enough to cross the box
    for _ in range(steps):
        change = change + size * _ascent(classify, view, labels, change).sign()
        change = _within(change.clamp(-radius, radius), view, bounds)
    return change


def most_sensitive(
    classify: Classify,
    view: Embedded,
    probs: Tensor,
    start: Tensor,
    xi: Tensor,
    iterations: int,
    oriented: bool = False,
) -> Tensor:
    """Return VAT's unit direction, which changes the prediction `probs` most.

    It is found by `iterations` of power iteration from `start`, with finite differences of `xi`.
    That leaves its sign to chance. Far from the row, the side toward the predicted class changes
    little, and training there only lowers the confidence. `oriented` takes the other side.
    """
    direction = unit(view.masked(start))
    for _ in range(iterations):
        # The cross-entropy to fixed targets has the same gradient as their KL divergence.
        gradient, logits = _probe(classify, view, probs, xi * direction)
        direction = unit(gradient)
        if oriented:  # The gradient goes on the way that the probe moved the prediction.
            rose = (logits.softmax(1) - probs).gather(1, probs.argmax(1, keepdim=True)) > 0
            direction = direction.where(~rose.view(-1, *[1] * (direction.ndim - 1)), -direction)
    return direction


def _ascent(classify: Classify, view: Embedded, targets: Tensor, change: Tensor) -> Tensor:
    return _probe(classify, view, targets, change)[0]


def _probe(
    classify: Classify, view: Embedded, targets: Tensor, change: Tensor
) -> tuple[Tensor, Tensor]:
    """The cross-entropy's gradient at a perturbed view, and the logits there."""
    change = change.detach().requires_grad_()
    with replayed_rng(view):
        logits = classify(view.detach() + change)
    loss = functional.cross_entropy(logits, targets, reduction="sum")
    return view.masked(torch.autograd.grad(loss, change)[0]), logits.detach()


def _within(change: Tensor, view: Embedded, bounds: Bounds) -> Tensor:
    values = view.values.detach()
    return change if bounds is None else (values + change).clamp(*bounds) - values
