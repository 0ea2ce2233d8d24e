"""Formulas that several methods use.

Logits and probabilities have the shape (rows, classes). Each loss has the shape (rows,).
"""

from torch import Tensor
from torch.distributions import Beta
from torch.nn import functional


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Return each row's cross-entropy. `targets` are probabilities or class numbers."""
    return functional.cross_entropy(logits, targets, reduction="none")


def divergence(logits: Tensor, targets: Tensor) -> Tensor:
    """Return each row's KL(targets || softmax(logits))."""
    return functional.kl_div(logits.log_softmax(1), targets, reduction="none").sum(1)


def reverse_divergence(logits: Tensor, target_logits: Tensor) -> Tensor:
    """Return each row's KL(softmax(logits) || softmax(target_logits))."""
    return (logits.softmax(1) * (logits.log_softmax(1) - target_logits.log_softmax(1))).sum(1)


def entropy(logits: Tensor) -> Tensor:
    """Return the entropy of each row's prediction."""
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1)


def squared_error(logits: Tensor, targets: Tensor) -> Tensor:
    """Return each row's mean squared difference between softmax(logits) and `targets`."""
    return (logits.softmax(1) - targets).square().mean(1)


def normalized(weights: Tensor) -> Tensor:
    """Scale each row to a sum of 1."""
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-30)


def sharpened(probabilities: Tensor, temperature: float) -> Tensor:
    """Raise probabilities to the power ``1 / temperature``, and normalize them."""
    return (probabilities.log() / temperature).softmax(1)


def aligned(probs: Tensor, target: Tensor | float, current: Tensor) -> Tensor:
    """Align distributions: move predictions whose mean is `current` toward a mean of `target`."""
    return normalized(probs * (target + 1e-6) / (current + 1e-6))


def mixing_shares(alpha: float, count: int, like: Tensor) -> Tensor:
    """Draw `count` mixup weights from Beta(alpha, alpha), on the device of `like`."""
    concentration = like.new_full((), alpha)
    # Validating the arguments would read them back from the device.
    return Beta(concentration, concentration, validate_args=False).sample((count,))
