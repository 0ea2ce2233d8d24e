"""One step, as a method's loss sees it."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from fewlabel.augment.base import Change
from fewlabel.core.transfers import moved
from fewlabel.networks.base import Embedded, Network, as_input
from fewlabel.training.data import TrainData
from fewlabel.training.settings import TrainSettings


@dataclass
class Step:
    data: TrainData
    settings: TrainSettings
    teacher: Network  # the average of the network's weights so far, in training mode
    memory: Any  # has the entries of the method's `memory` as attributes
    index: int
    drawn_labeled: Tensor  # positions among `data.rows`, on the CPU
    drawn_unlabeled: Tensor
    mask_rate: Tensor | None = field(default=None, init=False)

    @property
    def network(self) -> Network:
        return self.data.network

    @property
    def progress(self) -> float:
        return self.index / self.settings.steps

    @cached_property
    def labeled_ids(self) -> Tensor:
        return moved(self.drawn_labeled, self.data.device)

    @cached_property
    def unlabeled_ids(self) -> Tensor:
        return moved(self.drawn_unlabeled, self.data.device)

    @cached_property
    def labeled(self) -> Tensor:
        return self._fetched(self.data.rows, self.drawn_labeled)

    @cached_property
    def unlabeled(self) -> Tensor:
        return self._fetched(self.data.rows, self.drawn_unlabeled)

    @cached_property
    def labels(self) -> Tensor:
        return self.data.labels[self.labeled_ids]

    @property
    def targets(self) -> Tensor:
        return functional.one_hot(self.labels, self.data.classes).float()

    @property
    def pseudo_labels(self) -> Tensor:
        """A fixed teacher's targets for the unlabeled rows."""
        return self.data.pseudo_targets[self.unlabeled_ids]

    def weak(self, rows: Tensor, network: Network | None = None) -> Embedded:
        """A fresh weak view, embedded by the network that is trained unless another is given."""
        augmentation = self.data.augmentation
        return self.embedded(augmentation.weak(rows), augmentation.noise, network)

    def strong(self, rows: Tensor, change: Change | None = None) -> Embedded:
        augmentation = self.data.augmentation
        changed = (change or augmentation.strong)(augmentation.weak(rows))
        return self.embedded(changed, augmentation.strong_noise)

    def strong_unlabeled(self) -> Embedded:
        if self.data.paraphrases is None:
            return self.strong(self.unlabeled)
        return self.weak(self._fetched(self.data.paraphrases, self.drawn_unlabeled))

    def labeled_view(self, change: Change | None = None) -> Embedded:
        """The labeled rows, augmented just as the supervised twin sees them."""
        is_strong = self.settings.labeled_view == "strong"
        return self.strong(self.labeled, change) if is_strong else self.weak(self.labeled)

    def embedded(self, rows: Tensor, noise: float = 0, network: Network | None = None) -> Embedded:
        view = (network or self.network).embed(rows)
        return view + view.masked(noise * torch.randn_like(view.values)) if noise else view

    def autocast(self) -> AbstractContextManager:
        """Only the network's own passes run in bfloat16, never augmentation or losses."""
        enabled = self.settings.precision == "bfloat16"
        return torch.autocast(self.data.device.type, torch.bfloat16) if enabled else nullcontext()

    def logits(self, *views: Embedded, network: Network | None = None) -> tuple[Tensor, ...]:
        """One pass for all views, so that they share their batch statistics."""
        with self.autocast():
            logits = (network or self.network).classify(Embedded.joined(views))
        return logits.float().split([len(view) for view in views])

    def logits_and_target(self, *views: Embedded, target: Embedded) -> tuple[Tensor, ...]:
        """As `logits`, with those of `guide` last and detached."""
        if self.network.batch_norms():
            *logits, logits_target = self.logits(*views, target)
            return *logits, logits_target.detach()
        with torch.no_grad():  # With no statistics to share, this saves a backward pass.
            (logits_target,) = self.logits(target)
        return *self.logits(*views), logits_target

    def masked_mean(self, losses: Tensor, mask: Tensor) -> Tensor:
        """Divides by the whole batch, so an empty mask gives 0. The mask rate is reported."""
        self.mask_rate = mask.detach().float().mean()
        return (losses * mask).mean()

    def _fetched(self, rows: Tensor, drawn: Tensor) -> Tensor:
        return as_input(moved(rows[moved(drawn, rows.device)], self.data.device))
