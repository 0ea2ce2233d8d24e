"""Fills in the settings that depend on the network, the number of labels and the device."""

from dataclasses import dataclass, replace
from typing import TypeVar

import torch

from fewlabel.encoders.pretrained.device import has_bfloat16
from fewlabel.networks.blueprint import OWN, PRETRAINED, Blueprint
from fewlabel.networks.feeds import PictureFeed, TokenFeed, WordFeed
from fewlabel.training.objective import Objective

AnObjective = TypeVar("AnObjective", bound=Objective)

_COMPILED_FROM = 20_000  # steps, since compiling takes a minute or so
_AVERAGED_SHARE = 0.05  # of the run, which the weight average looks back over


@dataclass(frozen=True)
class _Pace:
    steps: int
    epochs: int  # over the labels, if that is more
    batch_size: int
    unlabeled_batch_size: int
    learning_rate: float
    weight_decay: float
    dropout: float
    noise: float = 0.0


_VECTORS = _Pace(1500, 20, 64, 128, 3e-3, 0.05, 0.1, noise=0.2)
_PICTURES = _Pace(2000, 20, 32, 64, 3e-3, 0.05, 0.1)
_WORDS = _Pace(400, 5, 32, 48, 1.5e-3, 0.01, 0.5, noise=2.0)
_FINE_TUNING = _Pace(150, 3, 8, 16, 3e-5, 0.01, 0.1)
_FINE_TUNING_ON_PICTURES = replace(_FINE_TUNING, learning_rate=1e-5)  # DINOv2 is erratic above.


def with_defaults(
    objective: AnObjective, blueprint: Blueprint, labeled: int, device: torch.device
) -> AnObjective:
    pace = {PictureFeed: _PICTURES, WordFeed: _WORDS}.get(type(blueprint.feed), _VECTORS)
    if blueprint.name == PRETRAINED:
        pace = _FINE_TUNING_ON_PICTURES if pace is _PICTURES else _FINE_TUNING
    batch_size = objective.batch_size or pace.batch_size
    steps = objective.steps or max(pace.steps, pace.epochs * labeled // batch_size)
    # Small layers gain nothing from bfloat16, and a user's own may not support it.
    is_large = isinstance(blueprint.feed, PictureFeed | WordFeed | TokenFeed)
    halved = is_large and blueprint.name != OWN and has_bfloat16(device)
    derived = {
        **{name: value for name, value in vars(pace).items() if name != "epochs"},
        "steps": steps,
        "ema": max(0.0, 1 - 1 / (_AVERAGED_SHARE * steps)),
        "precision": "bfloat16" if halved else "float32",
        "compile": device.type == "cuda"
        and steps >= _COMPILED_FROM
        and blueprint.name != PRETRAINED,
        **objective.derived(blueprint.classes),
    }
    if objective.optimizer == "sgd":
        derived |= {"learning_rate": 10 * pace.learning_rate, "weight_decay": 5e-4}
    if blueprint.name == "convnet-13":
        derived["dropout"] = 0.5
    if objective.weak is not None:
        derived["noise"] = 0.0
    return replace(objective, **{k: v for k, v in derived.items() if getattr(objective, k) is None})


def vocabulary_size(settings: Objective, labeled: int) -> int:
    """Given rare words, a network learns its few labeled texts by them and nothing else."""
    has_head_start = settings.word_vectors or settings.pretrain_steps
    return settings.vocabulary or max(20_000 if has_head_start else 1000, min(5 * labeled, 50_000))
