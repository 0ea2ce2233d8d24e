"""`Step`, through which a method's loss gets its batches, augmented views and logits."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from fewlabel.core.transfers import moved
from fewlabel.nn.augment.base import Change
from fewlabel.nn.networks.base import Embedded, Network, as_input
from fewlabel.nn.training.data import TrainData
from fewlabel.nn.training.settings import TrainSettings


@dataclass
class Step:
    """One training step, as a method's `loss` sees it.

    It hides the kind of input, so one loss serves pictures, texts and tables. A loss takes raw rows
    (`labeled`, `unlabeled`), turns them into augmented views (`weak`, `strong`), and passes those
    to `logits`. Batches are fetched once, when first used; each view is a fresh random draw.

    With the setting `capture`, a loss is recorded once and replayed. It must then compute only with
    tensors on the training device: no ``if`` on their values, ``.item()`` or boolean indexing.

    Attributes
    ----------
    data : TrainData
        The rows, labels, network and augmentation of the whole training.
    settings : TrainSettings
        The method's settings, with all defaults filled in.
    teacher : Network
        The moving average of the network's weights, in training mode. A method that runs it should
        set ``has_teacher = True``.
    memory : torch.nn.Module
        Has the entries of the method's `memory` as attributes. Change tensors in place.
    index : Tensor
        The number of steps before this one, as a scalar on the training device.
    labeled_ids, unlabeled_ids : Tensor
        The positions of both batches in `data.rows`, on the training device.
    drawn_labeled, drawn_unlabeled : Tensor
        The same positions on the CPU, for a step that is never captured.
    mask_rate : Tensor or None
        The mean of the mask given to `masked_mean`, for the training curve.

    Examples
    --------
    >>> def loss(self, step):
    ...     logits_labeled, logits_strong, logits_weak = step.logits_and_target(
    ...         step.labeled_view(), step.strong_unlabeled(), target=step.weak(step.unlabeled)
    ...     )
    ...     confidence, pseudo_labels = logits_weak.softmax(1).max(1)
    ...     losses = cross_entropy(logits_strong, pseudo_labels)
    ...     return {
    ...         "labeled": cross_entropy(logits_labeled, step.labels).mean(),
    ...         "unlabeled": step.masked_mean(losses, confidence >= 0.95),
    ...     }
    """

    data: TrainData
    settings: TrainSettings
    teacher: Network
    memory: Any
    index: Tensor
    labeled_ids: Tensor
    unlabeled_ids: Tensor
    drawn_labeled: Tensor
    drawn_unlabeled: Tensor
    mask_rate: Tensor | None = field(default=None, init=False)

    @property
    def network(self) -> Network:
        """The network that is being trained."""
        return self.data.network

    @property
    def progress(self) -> Tensor:
        """The share of the training that is done, as a scalar from 0 to just under 1."""
        return self.index.double() / self.settings.steps

    @cached_property
    def labeled(self) -> Tensor:
        """The labeled batch, not yet augmented, of shape (batch_size, ...)."""
        return self._fetched(self.data.rows, self.labeled_ids, self.drawn_labeled)

    @cached_property
    def unlabeled(self) -> Tensor:
        """The unlabeled batch, not yet augmented, of shape (unlabeled_batch_size, ...).

        It is drawn from all rows, the labeled ones included, or from the pseudo-labeled rows.
        """
        return self._fetched(self.data.rows, self.unlabeled_ids, self.drawn_unlabeled)

    @cached_property
    def labels(self) -> Tensor:
        """The class numbers of the labeled batch: one for each row of its `logits`."""
        return self.data.labels[self.labeled_ids].flatten()

    @property
    def targets(self) -> Tensor:
        """The labels as one-hot floats, of shape (batch_size, classes)."""
        return functional.one_hot(self.labels, self.data.classes).float()

    @property
    def pseudo_labels(self) -> Tensor:
        """A fixed teacher's targets for the unlabeled batch, of shape (rows, classes).

        They exist only if `Trainer.train` was given `pseudo_labels`.
        """
        return self.data.pseudo_targets[self.unlabeled_ids]

    def weak(self, rows: Tensor, network: Network | None = None) -> Embedded:
        """Return a weakly augmented view.

        Parameters
        ----------
        rows : Tensor
            Raw rows, such as `unlabeled`.
        network : Network, optional
            The network that embeds them, such as `teacher`, if not the one being trained.
        """
        augmentation = self.data.augmentation
        if self.settings.whiten and self.settings.weak is None:
            # Whitening comes first, as in the papers: it would amplify the seams of a shift.
            whitened = self.embedded(rows, network=network).values
            return _noised(Embedded(augmentation.weak(whitened)), augmentation.noise)
        return self.embedded(augmentation.weak(rows), augmentation.noise, network)

    def strong(self, rows: Tensor, change: Change | None = None) -> Embedded:
        """Return a strongly augmented view: a weak one with the strong augmentation added.

        Parameters
        ----------
        rows : Tensor
            Raw rows, such as `unlabeled`.
        change : callable, optional
            A function of a batch, in place of the usual strong augmentation.
        """
        augmentation = self.data.augmentation
        changed = (change or augmentation.strong)(augmentation.weak(rows))
        return self.embedded(changed, augmentation.strong_noise)

    def strong_unlabeled(self) -> Embedded:
        """Return the strong view of the unlabeled batch, or its paraphrases if there are any."""
        if self.data.paraphrases is None:
            return self.strong(self.unlabeled)
        rows = self._fetched(self.data.paraphrases, self.unlabeled_ids, self.drawn_unlabeled)
        return self.weak(rows)

    def labeled_view(self, change: Change | None = None) -> Embedded:
        """Return the labeled batch, augmented as the setting `labeled_view` says.

        The supervised baseline sees the same, which keeps the comparison fair.

        Parameters
        ----------
        change : callable, optional
            As for `strong`, if the view is strong.
        """
        is_strong = self.settings.labeled_view == "strong"
        return self.strong(self.labeled, change) if is_strong else self.weak(self.labeled)

    def embedded(self, rows: Tensor, noise: float = 0, network: Network | None = None) -> Embedded:
        """Return rows without augmentation, in the space where they can be perturbed and mixed.

        Parameters
        ----------
        rows : Tensor
            Raw rows.
        noise : float
            The standard deviation of Gaussian noise to add.
        network : Network, optional
            The network that embeds them, if not the one being trained.
        """
        return _noised((network or self.network).embed(rows), noise)

    def autocast(self) -> AbstractContextManager:
        """Return the mixed-precision context, for a loss that calls the network directly.

        Only the network's passes should run in it, never augmentation or losses.
        """
        enabled = self.settings.precision == "bfloat16"
        return torch.autocast(self.data.device.type, torch.bfloat16) if enabled else nullcontext()

    def logits(self, *views: Embedded, network: Network | None = None) -> tuple[Tensor, ...]:
        """Run the network on all views in one pass, so that they share batch statistics.

        Parameters
        ----------
        *views : Embedded
            From `weak`, `strong`, `labeled_view` or `embedded`.
        network : Network, optional
            Such as `teacher`, if not the one being trained.

        Returns
        -------
        tuple of Tensor
            For each view, float32 logits of shape (rows, classes). With several labels a row, the
            shape is (rows * labels, 2): each label of each row is a problem of two classes, "no"
            and "yes", so that a loss for classes serves as it is. All share the logit of "no",
            which is the network's last output.
        """
        with self.autocast():
            logits = (network or self.network).classify(Embedded.joined(views))
        logits, sizes = logits.float(), [len(view) for view in views]
        if self.data.labels.ndim == 1:
            return logits.split(sizes)
        pairs = torch.stack(torch.broadcast_tensors(logits[:, -1:], logits[:, :-1]), dim=2)
        return tuple(part.flatten(0, 1) for part in pairs.split(sizes))

    def logits_and_target(self, *views: Embedded, target: Embedded) -> tuple[Tensor, ...]:
        """As `logits`, with one more view whose logits serve as a target.

        Parameters
        ----------
        *views : Embedded
            The views to train on.
        target : Embedded
            The view that gets no gradient, usually a weak one.

        Returns
        -------
        tuple of Tensor
            The logits of each view, and last the detached logits of `target`.
        """
        if self.network.batch_norms() and self.settings.target_pass == "joint":
            *logits, logits_target = self.logits(*views, target)
            return *logits, logits_target.detach()
        with torch.no_grad():  # This saves the target's share of the backward pass.
            (logits_target,) = self.logits(target)
        return *self.logits(*views), logits_target

    def masked_mean(self, losses: Tensor, mask: Tensor) -> Tensor:
        """Average masked losses over the whole batch, and record the mask rate.

        An empty mask gives 0.

        Parameters
        ----------
        losses : Tensor of shape (rows,)
            Each row's loss.
        mask : Tensor of shape (rows,)
            Booleans, or weights from 0 to 1.
        """
        self.mask_rate = mask.detach().float().mean()
        return (losses * mask).mean()

    def _fetched(self, rows: Tensor, ids: Tensor, drawn: Tensor) -> Tensor:
        return as_input(rows[ids] if rows.device == ids.device else moved(rows[drawn], ids.device))


def _noised(view: Embedded, noise: float) -> Embedded:
    return view + view.masked(noise * torch.randn_like(view.values)) if noise else view
