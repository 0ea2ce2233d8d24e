"""All that changes while a network trains, and how one step changes it."""

import copy
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor, nn

from fewlabel.core import processes
from fewlabel.nn.networks.base import Network
from fewlabel.nn.networks.inference import weights_of
from fewlabel.nn.networks.pictures import PictureNetwork
from fewlabel.nn.training.checkpoints import Checkpoint
from fewlabel.nn.training.curves import Curve, Recorder
from fewlabel.nn.training.data import Batches, TrainData, pool_batches
from fewlabel.nn.training.data_parallel import average, split_passes, unsplit
from fewlabel.nn.training.objective import Objective
from fewlabel.nn.training.step import Step


class TrainState:
    """All that changes during a training: weights, their average, optimizer and memory.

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
            network.body.compile()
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
        self.optimizer = _optimizer(objective, network, self.memory)
        self.peaks = [group["lr"] for group in self.optimizer.param_groups]

        pool = data.pseudo_labels.rows if data.pseudo_labels else np.arange(len(data.rows))
        self.batches = (
            Batches(np.arange(len(data.labels)), objective.batch_size, (seed, 0)),
            pool_batches(pool, objective.unlabeled_batch_size, seed),
        )
        self.done = 0
        self.snapshots: list[dict[str, np.ndarray]] = []
        self.recorder = Recorder(Curve(name), objective)

    def next_step(self) -> Step:
        """Draw the batches of the next step, without taking it."""
        ids = (torch.from_numpy(batches[self.done]) for batches in self.batches)
        return Step(self.data, self.objective, self.average, self.memory, self.done, *ids)

    def advance(self) -> None:
        """Take one optimizer step, and update the weight average."""
        objective, step = self.objective, self.next_step()
        for group, peak in zip(self.optimizer.param_groups, self.peaks, strict=True):
            group["lr"] = peak * objective.rate(self.done)
        terms = objective.loss(step)
        self.optimizer.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        if processes.count() > 1:
            average([w.grad for w in self.trained if w.grad is not None] + self._statistics())
        if objective.clip:
            nn.utils.clip_grad_norm_(self.trained, objective.clip)
        self.optimizer.step()
        self.done += 1
        self.averaging.update(decay=min(1 - 1 / self.done, objective.ema))
        self.recorder.add(terms, step.mask_rate)
        if self.done in objective.snapshot_steps():
            self.snapshots.append(weights_of(self.average, self.fixed))
            if not all(np.isfinite(weight).all() for weight in self.snapshots[-1].values()):
                self.recorder.read(self.done)
                raise self.recorder.diverged("a weight", self.done + 1)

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
        """Continue from a checkpoint. This sets torch's random state."""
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


class WeightAverage:
    """Keeps `average` an exponential moving average of `network`, with `buffers` or without."""

    def __init__(self, average: nn.Module, network: nn.Module, buffers: bool) -> None:
        weights = zip(average.parameters(), network.parameters(), strict=True)
        pairs = [(mean, weight) for mean, weight in weights if weight.requires_grad]
        if buffers:
            kept = zip(average.buffers(), network.buffers(), strict=True)
            pairs += [(mean, value) for mean, value in kept if value.is_floating_point()]
        self.means, self.values = map(list, zip(*pairs, strict=True))

    @torch.no_grad()
    def update(self, decay: float) -> None:
        """Move the average toward the current weights by ``1 - decay``."""
        torch._foreach_lerp_(self.means, self.values, 1 - decay)


def _optimizer(settings: Objective, network: Network, memory: nn.Module) -> torch.optim.Optimizer:
    fresh = {*network.head.parameters(), *memory.parameters()}
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for weight in (*network.parameters(), *memory.parameters()):
        if weight.requires_grad:
            rate = settings.learning_rate * (network.head_rate if weight in fresh else 1)
            groups.setdefault((rate, settings.weight_decay * (weight.ndim > 1)), []).append(weight)
    listed = [{"params": w, "lr": lr, "weight_decay": decay} for (lr, decay), w in groups.items()]
    if settings.optimizer == "sgd":
        return torch.optim.SGD(listed, momentum=0.9, nesterov=True, foreach=True)
    return torch.optim.AdamW(listed, fused=True)


def _within(tensors: dict[str, Tensor], group: str) -> dict[str, Tensor]:
    prefix = f"{group}/"
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def _numbered(tensors: dict[str, Tensor]) -> dict[int, dict[str, Tensor]]:
    numbers = sorted({int(name.partition("/")[0]) for name in tensors})
    return {number: _within(tensors, str(number)) for number in numbers}
