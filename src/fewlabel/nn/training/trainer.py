"""Trains networks on one set of rows, as often as a method asks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fewlabel.core.version import __version__
from fewlabel.data import Inputs
from fewlabel.encoders.pretrained.cache import Weights, cached_weights
from fewlabel.encoders.pretrained.weights import digest_of
from fewlabel.nn.networks.build import build
from fewlabel.nn.networks.inference import put_weights
from fewlabel.nn.networks.lstm import WordLSTM
from fewlabel.nn.networks.spec import NetworkSpec, make_spec
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.networks.transforms import InputTransform, TokenTransform, WordTransform
from fewlabel.nn.training import loop
from fewlabel.nn.training.checkpoints import Checkpoints
from fewlabel.nn.training.curves import Curve
from fewlabel.nn.training.data import PseudoLabels, TrainData, augmentation_for, to_device
from fewlabel.nn.training.defaults import AnObjective, vocabulary_size, with_defaults
from fewlabel.nn.training.devices import isolated_rng, training_device
from fewlabel.nn.training.language_model import LanguageModel, start_from_vectors
from fewlabel.nn.training.objective import Objective
from fewlabel.nn.training.state import TrainState


def shared_settings(objective: Objective, **changes: Any) -> dict[str, Any]:
    """Return the values of an objective's `TrainSettings`, with `changes` applied."""
    return {spec.name: getattr(objective, spec.name) for spec in fields(Objective)} | changes


@dataclass
class Trainer:
    """Trains networks on one set of rows, as often as a method's `train` asks.

    Parameters
    ----------
    inputs : Inputs
        All rows, the labeled ones first.
    labels : ndarray of shape (labeled,)
        Their class numbers, or a matrix for several labels a row, as for `TrainData`.
    classes : int
        The number of classes.
    network : str, path or torch.nn.Module
        What to train.
    encoders : sequence of str
        The encoders, for a network on frozen features.
    seed : int
        Seeds the weights, batches and augmentation.
    checkpoints : Checkpoints, optional
        Where progress is saved.
    teacher : callable, optional
        For a `Student`: returns the teacher's probabilities, of shape (rows, classes).
    wordings : sequence of str
        Each class in words.
    caches : bool
        Whether `pretrain` uses the disk cache.

    Attributes
    ----------
    curves : list of Curve
        One for each finished training.
    step_seconds, pretraining_seconds : list of float
        The median time of a step in each training, and in each pretraining.
    """

    inputs: Inputs
    labels: np.ndarray
    classes: int
    network: Any
    encoders: Sequence[str] = ()
    seed: int = 0
    checkpoints: Checkpoints | None = None
    teacher: Any = None
    curves: list[Curve] = field(default_factory=list)
    step_seconds: list[float] = field(default_factory=list)
    pretraining_seconds: list[float] = field(default_factory=list)
    wordings: Sequence[str] = ()
    caches: bool = True
    _specs: dict[Any, NetworkSpec] = field(default_factory=dict)
    _rows: dict[InputTransform, np.ndarray] = field(default_factory=dict)

    def spec(self, settings: Objective, network: Any = None) -> NetworkSpec:
        """Return the spec of the network, or of `network`, fitted to the rows."""
        network = self.network if network is None else network
        if isinstance(network, NetworkSpec):  # a variant that shares the trainer's own transform
            return network
        if network not in self._specs:
            sizes = (len(self.labels), self.classes)
            words = vocabulary_size(settings, len(self.labels))
            zca = settings.zca if settings.whiten else None
            spec = make_spec(network, self.inputs, *sizes, self.encoders, self.seed, zca, words)
            self.rows(spec)  # Read now, so that a timed trial does not count it as training.
            self._specs[network] = spec
        return self._specs[network]

    def rows(self, spec: NetworkSpec) -> np.ndarray:
        """Return all rows as the array that a network of this spec takes."""
        if spec.feed not in self._rows:
            self._rows[spec.feed] = spec.feed.read(self.inputs).rows
        return self._rows[spec.feed]

    def predict_proba(
        self, network: TrainedNetwork, rows: np.ndarray | slice = np.s_[:]
    ) -> np.ndarray:
        """Return a network's probabilities for all rows or for `rows`, without augmentation."""
        return np.exp(network.outputs(self.rows(network.blueprint)[rows])[1])

    def filled(self, objective: AnObjective, network: Any = None) -> AnObjective:
        """Return a copy of the objective in which settings left at None have their defaults."""
        spec = self.spec(objective, network)
        classes = 2 if self.labels.ndim == 2 else spec.classes
        return with_defaults(objective, spec, len(self.labels), training_device(), classes)

    def parameters(self, settings: Objective, network: Any = None) -> int:
        """Return the number of weights in the network, or in `network`."""
        with torch.random.fork_rng(devices=[]):
            built = build(self.spec(settings, network))
        return sum(weight.numel() for weight in built.parameters())

    def with_rows(self, inputs: Inputs, labels: np.ndarray, classes: int) -> "Trainer":
        """Return a trainer for another stage of the same fit, on other rows."""
        return replace(self, inputs=inputs, labels=labels, classes=classes, _specs={}, _rows={})

    def for_trial(self) -> "Trainer":
        """Return a trainer for timing, which writes no checkpoint, cache entry or curve."""
        records: dict[str, Any] = {"curves": [], "step_seconds": [], "pretraining_seconds": []}
        return replace(self, checkpoints=None, caches=False, **records)

    def train(
        self, objective: Objective, name: str, network: Any = None, **extras: Any
    ) -> TrainedNetwork:
        """Train a fresh network to the end.

        Parameters
        ----------
        objective : Objective
            The loss and its settings.
        name : str
            Names the curve and checkpoint, so it must be unique within a fit.
        network : optional
            A network to use in place of the trainer's own: a name, a torch module or a
            `NetworkSpec`.
        **extras
            `weights`, `pseudo_labels` or `paraphrases`, as for `initial_state`.
        """
        with isolated_rng():
            state = self.initial_state(objective, name, network, **extras)
            self._run(state, self.step_seconds)
        return TrainedNetwork(self.spec(objective, network), state.snapshots)

    def pretrain(
        self, objective: Objective, name: str, network: Any = None, weights: Weights | None = None
    ) -> Weights:
        """Train a pretrained text model further and return its weights, which are cached on disk.

        It suits a stage that uses none of the user's labels, so that later fits can reuse it. The
        parameters are those of `initial_state`.
        """

        def trained() -> Weights:
            with isolated_rng():
                state = self.initial_state(objective, name, network, weights=weights)
                self._run(state, self.pretraining_seconds)
            return state.snapshots[0]

        spec = self.spec(objective, network)
        assert isinstance(spec.feed, TokenTransform)
        about = digest_of({"rows": self.rows(spec), "labels": self.labels, **(weights or {})})
        identity = (__version__, spec.feed.model.revision, about, repr(objective), self.seed)
        return cached_weights(identity if self.caches else None, trained)

    def initial_state(
        self,
        objective: Objective,
        name: str,
        network: Any = None,
        *,
        weights: Weights | None = None,
        pseudo_labels: PseudoLabels | None = None,
        paraphrases: Inputs | None = None,
    ) -> TrainState:
        """Build a fresh network, ready for its first step. This seeds torch.

        Parameters
        ----------
        objective, name, network
            As for `train`.
        weights : dict of str to ndarray, optional
            Replace the initial weights of the same names.
        pseudo_labels : PseudoLabels, optional
            A teacher's targets, which the loss gets as `step.pseudo_labels`.
        paraphrases : Inputs, optional
            The strong view of each row.
        """
        spec, objective = self.spec(objective, network), self.filled(objective, network)
        rows, device = self.rows(spec), training_device()
        torch.manual_seed(self.seed)
        built = build(spec, objective.dropout, objective.stochastic_depth)
        own = set(built.state_dict())
        put_weights(built, {k: v for k, v in (weights or {}).items() if k in own}, kept=own)
        built.adapt(torch.from_numpy(rows))
        objective.prepare(built)
        data = TrainData(
            built.to(device),
            augmentation_for(spec.feed, rows, objective, device),
            to_device(rows, device),
            torch.tensor(self.labels, dtype=torch.long, device=device),
            self.classes,
            pseudo_labels,
            to_device(spec.feed.read(paraphrases).rows, device) if paraphrases else None,
        )
        if isinstance(built, WordLSTM) and isinstance(spec.feed, WordTransform):
            self._pretrain_lstm(built, spec.feed, objective, data, name)
        return TrainState(objective, data, name, self.seed)

    def _run(self, state: TrainState, seconds: list[float]) -> None:
        seconds.append(loop.run(state, self.checkpoints))
        self.curves.append(state.recorder.curve)

    def _pretrain_lstm(
        self,
        network: WordLSTM,
        transform: WordTransform,
        settings: Objective,
        data: TrainData,
        name: str,
    ) -> None:
        if settings.word_vectors:
            start_from_vectors(network, transform, Path(settings.word_vectors))
        if settings.pretrain_steps:
            objective = LanguageModel(**shared_settings(settings, steps=settings.pretrain_steps))
            state = TrainState(objective, data, f"language model of {name}", self.seed)
            self._run(state, self.pretraining_seconds)
