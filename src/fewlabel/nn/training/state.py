"""All that changes while a network trains, and how one step changes it."""

import copy
from dataclasses import asdict
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from fewlabel.core import processes, progress
from fewlabel.core.transfers import moved
from fewlabel.nn.networks.inference import weights_of
from fewlabel.nn.networks.pictures import PictureNetwork
from fewlabel.nn.training.capture import StepGraph, why_not_capturable
from fewlabel.nn.training.checkpoints import Checkpoint
from fewlabel.nn.training.curves import Curve, Recorder
from fewlabel.nn.training.data import Batches, TrainData, pool_batches
from fewlabel.nn.training.data_parallel import average, split_passes, unsplit
from fewlabel.nn.training.objective import Objective, Terms
from fewlabel.nn.training.optimizers import WeightAverage, make_optimizer
from fewlabel.nn.training.step import Step


class TrainState:
    """All that changes during a training: weights, their average, optimizer and memory.

    A step has two parts. The host writes its index, rows and rates into tensors that stay in place
    on the device. `_update` does all else from those, so it can be captured as a CUDA graph.

    Parameters
    ----------
    objective : Objective
        The loss, with all settings filled in.
    data : TrainData
        The network and the rows.
    name : str
        Names the curve and the checkpoint.
    seed : int
        Decides the order of the batches.

    Attributes
    ----------
    done : int
        The number of steps taken.
    snapshots : list of dict
        The averaged weights at each of the objective's `snapshot_steps`.
    """

    def __init__(self, objective: Objective, data: TrainData, name: str, seed: int) -> None:
        self.objective, self.data = objective, data
        network = data.network.train()
        unsplit(network)  # An earlier stage, such as pretraining, may have had this network.
        self.fixed = network.fixed()
        shared = {id(weight): weight for weight in map(network.get_parameter, self.fixed)}
        self.average = copy.deepcopy(network, shared).requires_grad_(False)
        self.averaging = WeightAverage(self.average, network, buffers=not objective.has_teacher)
        if objective.compile and isinstance(network, PictureNetwork):
            network.compile_features()
        if processes.count() > 1:
            split_passes(network)
            split_passes(self.average)
        self.memory = nn.Module()
        for key, value in objective.memory(data).items():
            add = self.memory.register_buffer if torch.is_tensor(value) else self.memory.add_module
            add(key, value)
        self.memory.to(data.device)
        parts = {"network": network, "average": self.average, "memory": self.memory}
        self.parts = nn.ModuleDict(parts)
        self.trained = [weight for weight in self.parts.parameters() if weight.requires_grad]
        self.optimizer = make_optimizer(objective, network, self.memory, data.device)

        pool = data.pseudo_labels.rows if data.pseudo_labels else np.arange(len(data.rows))
        self.batches = (
            Batches(np.arange(len(data.labels)), objective.batch_size, (seed, 0)),
            pool_batches(pool, objective.unlabeled_batch_size, seed),
        )
        self.done = 0
        self.snapshots: list[dict[str, np.ndarray]] = []
        self.recorder = Recorder(Curve(name), objective)

        self._index = data.labels.new_zeros(())
        self._ids = data.labels.new_zeros(sum(batches.size for batches in self.batches))
        self._average_share = torch.zeros((), device=data.device)
        self._graph: StepGraph[tuple[Terms, Tensor | None]] | None = None
        if objective.capture:
            if reason := why_not_capturable(objective, data):
                progress.notice(f"Training {name} runs without capture: {reason}.")
            else:
                self._graph = StepGraph()

    @property
    def is_warm(self) -> bool:
        """Whether the next step will take the usual time, as no capture lies ahead."""
        return self._graph is None or self._graph.is_captured

    def next_step(self) -> Step:
        """Put the next step's index, batches and rates on the device, without taking the step."""
        drawn = [torch.from_numpy(batches[self.done]) for batches in self.batches]
        self._ids.copy_(moved(torch.cat(drawn), self.data.device))
        self._index.fill_(self.done)
        self._average_share.fill_(1 - min(1 - 1 / (self.done + 1), self.objective.ema))
        for group in self.optimizer.param_groups:
            group["lr"].fill_(group["peak_lr"] * self.objective.rate(self.done))
        ids = self._ids.split([len(batch) for batch in drawn])
        return Step(self.data, self.objective, self.average, self.memory, self._index, *ids, *drawn)

    def advance(self) -> None:
        """Take one optimizer step, and update the weight average."""
        update = partial(self._update, self.next_step())
        self.recorder.add(*(self._graph.run(update) if self._graph else update()))
        self.done += 1
        if self.done in self.objective.snapshot_steps():
            self.snapshots.append(weights_of(self.average, self.fixed))
            if not all(np.isfinite(weight).all() for weight in self.snapshots[-1].values()):
                self.recorder.read(self.done)
                raise self.recorder.diverged("a weight", self.done + 1)

    def _update(self, step: Step) -> tuple[Terms, Tensor | None]:
        """Do a step's work on the device, and return its loss terms and mask rate."""
        terms = self.objective.loss(step)
        self.optimizer.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        if processes.count() > 1:
            average([w.grad for w in self.trained if w.grad is not None] + self._statistics())
        if self.objective.clip:
            nn.utils.clip_grad_norm_(self.trained, self.objective.clip)
        self.optimizer.step()
        self.averaging.update(self._average_share)
        return {name: term.detach() for name, term in terms.items()}, step.mask_rate

    def _statistics(self) -> list[Tensor]:
        """Return the batch norm statistics, which each process takes from its own rows."""
        norms = self.data.network.batch_norms() + self.average.batch_norms()
        return [value for norm in norms for value in norm.buffers() if value.is_floating_point()]

    def checkpoint(self) -> Checkpoint:
        """Return all that `restore` needs to continue exactly from here."""
        is_over = self.done == self.objective.steps
        # A pretrained network is large, and once it is trained only its snapshots are used.
        parts = {} if is_over and self.data.network.is_pretrained else self._changing()
        tensors = {f"parts/{name}": value for name, value in parts.items()}
        for number, moments in ({} if is_over else self.optimizer.state_dict()["state"]).items():
            tensors |= {f"optimizer/{number}/{name}": value for name, value in moments.items()}
        for number, weights in enumerate(self.snapshots):
            tensors |= {f"snapshot/{number}/{k}": torch.from_numpy(v) for k, v in weights.items()}
        tensors["random/cpu"] = torch.get_rng_state()
        if self.data.device.type == "cuda":
            tensors["random/cuda"] = torch.cuda.get_rng_state()
        return tensors, {"done": self.done, "curve": asdict(self.recorder.curve)}

    def _changing(self) -> dict[str, Tensor]:
        fixed = {f"{part}.{name}" for part in ("network", "average") for name in self.fixed}
        return {name: value for name, value in self.parts.state_dict().items() if name not in fixed}

    def restore(self, checkpoint: Checkpoint) -> None:
        """Continue from a checkpoint, before any step is taken. This sets torch's random state."""
        tensors, facts = checkpoint
        self.parts.load_state_dict(self.parts.state_dict() | _within(tensors, "parts"))
        moments = _numbered(_within(tensors, "optimizer"))
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        for weight, kept in self.optimizer.state.items():
            for name in [name for name, value in kept.items() if value.ndim]:
                # The fused optimizer takes for granted that these are laid out like the weight.
                kept[name] = torch.empty_like(weight).copy_(kept[name])
        self.snapshots = [
            {name: weights[name].numpy() for name in self.average.state_dict() if name in weights}
            for weights in _numbered(_within(tensors, "snapshot")).values()
        ]
        torch.set_rng_state(tensors["random/cpu"])
        if self.data.device.type == "cuda" and "random/cuda" in tensors:
            torch.cuda.set_rng_state(tensors["random/cuda"])
        self.done, self.recorder.curve = facts["done"], Curve(**facts["curve"])


def _within(tensors: dict[str, Tensor], group: str) -> dict[str, Tensor]:
    prefix = f"{group}/"
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def _numbered(tensors: dict[str, Tensor]) -> dict[int, dict[str, Tensor]]:
    numbers = sorted({int(name.partition("/")[0]) for name in tensors})
    return {number: _within(tensors, str(number)) for number in numbers}
