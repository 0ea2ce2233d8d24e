"""Trains networks on one set of rows, as often as a method asks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fewlabel import __version__
from fewlabel.data import Inputs
from fewlabel.encoders.pretrained.cache import Weights, cached_weights
from fewlabel.encoders.pretrained.weights import digest_of
from fewlabel.networks.blueprint import Blueprint, draw_blueprint
from fewlabel.networks.build import build
from fewlabel.networks.feeds import TokenFeed, WordFeed
from fewlabel.networks.inference import put_weights
from fewlabel.networks.lstm import WordLSTM
from fewlabel.networks.trained import TrainedNetwork
from fewlabel.training import loop
from fewlabel.training.checkpoints import Checkpoints
from fewlabel.training.course import Course, Guesses, augmentation_for, resident
from fewlabel.training.curves import Curve
from fewlabel.training.defaults import AnObjective, vocabulary_size, with_defaults
from fewlabel.training.devices import own_random_numbers, training_device
from fewlabel.training.language_model import LanguageModel, start_from_vectors
from fewlabel.training.learner import Learner
from fewlabel.training.objective import Objective


def shared_settings(objective: Objective, **changes: Any) -> dict[str, Any]:
    return {spec.name: getattr(objective, spec.name) for spec in fields(Objective)} | changes


@dataclass(frozen=True)
class Material:
    """The training rows as one network takes them."""

    blueprint: Blueprint
    rows: np.ndarray

    def guesses_of(self, teacher: TrainedNetwork) -> np.ndarray:
        """In evaluation mode and without augmentation."""
        return np.exp(teacher.outputs(self.rows)[1])


@dataclass(frozen=True)
class Given:
    """What one training gets besides the trainer's rows and labels."""

    guesses: Guesses | None = None
    start: Weights = field(default_factory=dict)  # in place of fresh weights of the same names
    paraphrases: Inputs | None = None  # the strong view of each row


NOTHING = Given()


@dataclass
class Trainer:
    inputs: Inputs  # the labeled rows first
    labels: np.ndarray
    classes: int
    network: Any  # a name, a folder or a torch module
    encoders: Sequence[str] = ()
    seed: int = 0
    checkpoints: Checkpoints | None = None
    teacher: Any = None  # for a student, a function that gives probabilities for `inputs`
    curves: list[Curve] = field(default_factory=list)
    step_seconds: list[float] = field(default_factory=list)  # one for each training
    pretraining_seconds: list[float] = field(default_factory=list)  # and for each first stage
    wordings: Sequence[str] = ()  # of the classes
    caches: bool = True
    _materials: dict[Any, Material] = field(default_factory=dict)

    def material(self, settings: Objective, network: Any = None) -> Material:
        network = self.network if network is None else network
        if isinstance(network, Blueprint):  # a variant of the trainer's own, with the same feed
            return Material(network, self.material(settings).rows)
        if network not in self._materials:
            sizes = (len(self.labels), self.classes)
            words = vocabulary_size(settings, len(self.labels))
            blueprint = draw_blueprint(
                network, self.inputs, *sizes, self.encoders, self.seed, settings.whiten, words
            )
            self._materials[network] = Material(blueprint, blueprint.feed.read(self.inputs).rows)
        return self._materials[network]

    def filled(self, objective: AnObjective, network: Any = None) -> AnObjective:
        blueprint = self.material(objective, network).blueprint
        return with_defaults(objective, blueprint, len(self.labels), training_device())

    def parameters(self, settings: Objective, network: Any = None) -> int:
        with torch.random.fork_rng(devices=[]):
            built = build(self.material(settings, network).blueprint)
        return sum(weight.numel() for weight in built.parameters())

    def on(self, inputs: Inputs, labels: np.ndarray, classes: int) -> "Trainer":
        """The trainer of another stage of the same fit, with other rows."""
        return replace(self, inputs=inputs, labels=labels, classes=classes, _materials={})

    def for_trial(self) -> "Trainer":
        """One that leaves no trace."""
        records: dict[str, Any] = {"curves": [], "step_seconds": [], "pretraining_seconds": []}
        return replace(self, checkpoints=None, caches=False, **records)

    def train(
        self, objective: Objective, name: str, network: Any = None, given: Given = NOTHING
    ) -> TrainedNetwork:
        """`name` must differ from that of any other training of this fit."""
        learner = self._run(objective, name, network, given, self.step_seconds)
        return TrainedNetwork(self.material(objective, network).blueprint, learner.snapshots)

    def pretrain(
        self, objective: Objective, name: str, network: Any = None, given: Given = NOTHING
    ) -> Weights:
        """A stage that needs none of the user's labels, so that later fits find it in the cache."""
        material = self.material(objective, network)
        assert isinstance(material.blueprint.feed, TokenFeed)
        model = material.blueprint.feed.model
        about = digest_of({"rows": material.rows, "labels": self.labels, **given.start})
        identity = (__version__, model.revision, about, repr(objective), self.seed)
        return cached_weights(
            identity if self.caches else None,
            lambda: self._run(objective, name, network, given, self.pretraining_seconds).snapshots[
                0
            ],
        )

    def _run(
        self, objective: Objective, name: str, network: Any, given: Given, seconds: list[float]
    ) -> Learner:
        with own_random_numbers():
            learner = self.learner(objective, name, network, given)
            seconds.append(loop.run(learner, self.checkpoints))
        self.curves.append(learner.recorder.curve)
        return learner

    def learner(
        self, objective: Objective, name: str, network: Any = None, given: Given = NOTHING
    ) -> Learner:
        """A fresh network, ready for its first step. This seeds torch."""
        material, objective = self.material(objective, network), self.filled(objective, network)
        blueprint, device = material.blueprint, training_device()
        torch.manual_seed(self.seed)
        built = build(blueprint, objective.dropout, objective.stochastic_depth)
        own = set(built.state_dict())
        put_weights(built, {k: v for k, v in given.start.items() if k in own}, kept=own)
        built.adapt(torch.from_numpy(material.rows))
        objective.prepare(built)
        paraphrases = blueprint.feed.read(given.paraphrases).rows if given.paraphrases else None
        course = Course(
            built.to(device),
            augmentation_for(blueprint.feed, material.rows, objective, device),
            resident(material.rows, device),
            torch.tensor(self.labels, dtype=torch.long, device=device),
            self.classes,
            given.guesses,
            None if paraphrases is None else resident(paraphrases, device),
        )
        if isinstance(built, WordLSTM) and isinstance(blueprint.feed, WordFeed):
            self._give_head_start(built, blueprint.feed, objective, course, name)
        return Learner(objective, course, name, self.seed)

    def _give_head_start(
        self, network: WordLSTM, feed: WordFeed, settings: Objective, course: Course, name: str
    ) -> None:
        if settings.word_vectors:
            start_from_vectors(network, feed, Path(settings.word_vectors))
        if settings.pretrain_steps:
            objective = LanguageModel(**shared_settings(settings, steps=settings.pretrain_steps))
            name = f"language model of {name}"
            learner = Learner(objective, course, name, self.seed)
            self.pretraining_seconds.append(loop.run(learner, self.checkpoints))
            self.curves.append(learner.recorder.curve)
