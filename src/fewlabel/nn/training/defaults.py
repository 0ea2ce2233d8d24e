"""Fills in the settings that depend on the network, the number of labels and the device."""

from dataclasses import dataclass, replace
from typing import TypeVar

import torch

from fewlabel.encoders.pretrained.device import has_bfloat16
from fewlabel.nn.networks.spec import OWN, PRETRAINED, USUAL_SIDE, WIDE, NetworkSpec
from fewlabel.nn.networks.transforms import ImageTransform, TextTransform, WordTransform
from fewlabel.nn.training.capture import can_capture_on
from fewlabel.nn.training.objective import Objective

AnObjective = TypeVar("AnObjective", bound=Objective)

_COMPILED_FROM = 20_000  # steps, since compiling takes a minute or so
_AVERAGED_SHARE = 0.05  # of the run, which the weight average looks back over


@dataclass(frozen=True)
class _Defaults:
    steps: int
    epochs: int  # over the labels, if that is more
    batch_size: int
    unlabeled_batch_size: int
    learning_rate: float
    weight_decay: float
    dropout: float
    noise: float = 0.0


_VECTORS = _Defaults(1500, 20, 64, 128, 3e-3, 0.05, 0.1, noise=0.2)
_PICTURES = _Defaults(2000, 20, 32, 64, 3e-3, 0.05, 0.1)
_PICTURES_ON_A_GPU = replace(_PICTURES, steps=10_000)
# Other networks, or larger pictures, may not fit a small GPU's memory at this batch size.
_WIDE_ON_A_GPU = replace(_PICTURES_ON_A_GPU, batch_size=64, unlabeled_batch_size=448)
_WORDS = _Defaults(400, 5, 32, 48, 1.5e-3, 0.01, 0.5, noise=2.0)
_FINE_TUNING = _Defaults(150, 3, 8, 16, 3e-5, 0.01, 0.1)
_FINE_TUNING_ON_PICTURES = replace(_FINE_TUNING, learning_rate=1e-5)  # DINOv2 is erratic above.


def with_defaults(
    objective: AnObjective, spec: NetworkSpec, labeled: int, device: torch.device, classes: int = 0
) -> AnObjective:
    """Return a copy of the objective in which settings left at None are derived.

    Parameters
    ----------
    objective : Objective
        The settings as the user gave them.
    spec : NetworkSpec
        The network, whose kind selects the usual values.
    labeled : int
        The number of labels; many need more steps.
    device : torch.device
        Decides precision and compilation, and for pictures the steps and batch sizes.
    classes : int
        The number that a loss sees, if that is not the network's.
    """
    usual = {ImageTransform: _PICTURES, WordTransform: _WORDS}.get(type(spec.feed), _VECTORS)
    if spec.name == PRETRAINED:
        usual = _FINE_TUNING_ON_PICTURES if usual is _PICTURES else _FINE_TUNING
    elif usual is _PICTURES and spec.name != OWN and device.type == "cuda":
        is_small = isinstance(spec.feed, ImageTransform) and spec.feed.width <= USUAL_SIDE
        usual = _WIDE_ON_A_GPU if spec.name == WIDE and is_small else _PICTURES_ON_A_GPU
    batch_size = objective.batch_size or usual.batch_size
    steps = objective.steps or max(usual.steps, usual.epochs * labeled // batch_size)
    # Small layers gain nothing from bfloat16, and a user's own may not support it.
    is_large = isinstance(spec.feed, ImageTransform | TextTransform)
    use_bfloat16 = is_large and spec.name != OWN and has_bfloat16(device)
    # Without a graph the GPU waits for Python, and compiling only adds to that.
    is_captured = objective.capture and can_capture_on(device)
    derived = {
        **{name: value for name, value in vars(usual).items() if name != "epochs"},
        "steps": steps,
        "ema": max(0.0, 1 - 1 / (_AVERAGED_SHARE * steps)),
        "precision": "bfloat16" if use_bfloat16 else "float32",
        "compile": is_captured and steps >= _COMPILED_FROM and spec.name != PRETRAINED,
        **objective.derived(classes or spec.classes),
    }
    if objective.optimizer == "sgd":
        derived |= {"learning_rate": 10 * usual.learning_rate, "weight_decay": 5e-4}
    if spec.name == "convnet-13":
        derived["dropout"] = 0.5
    if objective.weak is not None:
        derived["noise"] = 0.0
    return replace(objective, **{k: v for k, v in derived.items() if getattr(objective, k) is None})


def vocabulary_size(settings: Objective, labeled: int) -> int:
    """Return how many words the LSTM knows. With rare ones it would memorize its few labels."""
    has_head_start = settings.word_vectors or settings.pretrain_steps
    return settings.vocabulary or max(20_000 if has_head_start else 1000, min(5 * labeled, 50_000))
