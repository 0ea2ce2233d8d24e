"""The formulas that several methods use. Targets are probabilities; each loss is one a row."""

from torch import Tensor
from torch.distributions import Beta
from torch.nn import functional

from fewlabel.core.transfers import moved


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """`targets` may be class numbers too."""
    return functional.cross_entropy(logits, targets, reduction="none")


def divergence(logits: Tensor, targets: Tensor) -> Tensor:
    """KL(targets || softmax(logits))."""
    return functional.kl_div(logits.log_softmax(1), targets, reduction="none").sum(1)


def entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1)


def squared_error(logits: Tensor, targets: Tensor) -> Tensor:
    return (logits.softmax(1) - targets).square().mean(1)


def normalized(weights: Tensor) -> Tensor:
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-30)


def sharpened(probabilities: Tensor, temperature: float) -> Tensor:
    return (probabilities.log() / temperature).softmax(1)


def aligned(probs: Tensor, target: Tensor | float, current: Tensor) -> Tensor:
    """Shift guesses whose mean has been `usual` toward a mean of `wanted`."""
    return normalized(probs * (target + 1e-6) / (current + 1e-6))


def mixing_shares(alpha: float, count: int, like: Tensor) -> Tensor:
    return moved(Beta(float(alpha), float(alpha)).sample((count,)), like.device)
