"""Trains a method and its supervised baseline, for equally many steps and within a time limit."""

import math
import time
from dataclasses import replace

import numpy as np

from fewlabel.core import processes, progress
from fewlabel.data import Dataset, row_fingerprints
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.trained.pseudo_labeler import PseudoLabeler
from fewlabel.methods import Student, Supervised, TrainedMethod
from fewlabel.nn.networks.spec import default_network
from fewlabel.nn.networks.trained import TrainedNetwork
from fewlabel.nn.networks.transforms import VectorTransform
from fewlabel.nn.training.curves import Curve
from fewlabel.nn.training.trainer import Trainer

_MOST_POOL_BYTES = 32 * 2**30  # They lie on the disk.
_TRIAL_STEPS, _FEWEST_STEPS = 7, 20
_TIMED_ROWS = 200
_REPORT_SECONDS = 1.0


class Trainers:
    """A trained method and its supervised baseline, each with its own `Trainer`.

    Attributes
    ----------
    own : Trainer
        Has the `labeled` rows with their `targets` and the unlabeled `pool`, or a sample of it.
    baseline : Trainer or None
        Sees no unlabeled row, not even for scaling or a vocabulary.
    rows : ndarray of int
        The positions of the rows that `own` has.
    notes : list of str
        What the report should say of the training.
    """

    def __init__(
        self,
        dataset: Dataset,
        labeled: np.ndarray,
        targets: tuple[np.ndarray, int],
        pool: np.ndarray,
        method: TrainedMethod,
        context: FitContext,
        teacher: PseudoLabeler,
    ) -> None:
        self.method, self.context, self.teacher = method, context, teacher
        self.all_rows, self.notes = len(dataset.inputs) + 2 * context.test_rows, list[str]()
        settings, inputs = context.config, dataset.inputs.take(labeled)
        network = settings.network
        if network is None:
            network = default_network(dataset.inputs, settings.encoders, method.prefers)
        elsewhere = teacher.asked(dataset) if teacher.is_fitted_elsewhere else None
        labels, classes = targets
        checkpoints = context.checkpoints_for(
            row_fingerprints(dataset.inputs),
            dataset.labels,
            labels,
            repr((dataset.classes.tolist(), dataset.wordings)),
            "" if elsewhere is None else elsewhere.round(3),
        )
        shared = (labels, classes, network, settings.encoders, settings.seed, checkpoints)
        alone = Trainer(inputs, *shared, wordings=dataset.wordings)
        spec = alone.spec(method)
        method.check_network(alone)
        is_named = settings.network is not None
        if settings.encoders and is_named and not isinstance(spec.feed, VectorTransform):
            progress.notice(f"The network {spec.label} uses no encoder.")

        most = _MOST_POOL_BYTES // alone.rows(spec)[0].nbytes if method.needs_pool else 0
        if 0 < most < len(pool):
            self.notes.append(
                f"The network learned from {most:,} unlabeled rows, as many as fit in 32 GB."
            )
        pool = np.sort(np.random.default_rng(settings.seed).permutation(pool)[:most])
        self.rows, self.own = np.r_[labeled, pool], alone
        if len(pool):
            self.own = Trainer(dataset.inputs.take(self.rows), *shared, wordings=dataset.wordings)
        has_baseline = len(pool) and (context.wants_verdict or isinstance(method, Student))
        self.baseline = alone if has_baseline else None
        teacher.prepare(dataset, self.rows, elsewhere, checkpoints)

    @property
    def curves(self) -> list[Curve]:
        """The curves of all trainings so far."""
        return self.own.curves + (self.baseline.curves if self.baseline else [])

    def train(self) -> tuple[TrainedNetwork, TrainedNetwork | None]:
        """Return the method's network, and the baseline's if there is one."""
        steps, pretraining = self.own.filled(self.method).steps, self.method.pretrain_steps
        if (affordable := self._affordable_steps(pretraining / steps)) < steps:
            steps, pretraining = int(affordable), math.ceil(pretraining * affordable / steps)
            also = f" --set pretrain_steps={pretraining}" if pretraining else ""
            self.notes.append(
                f"The time limit cut training to {steps:,} steps. To repeat this fit, use "
                f"--set steps={steps}{also}."
            )
        method = replace(self.method, steps=steps, pretrain_steps=pretraining)
        if affordable < math.inf and method.compile is None:  # The trial did not time compiling.
            method.compile = False
        return self._train(method, self.own, self.baseline)

    def _train(
        self, method: TrainedMethod, own: Trainer, baseline: Trainer | None
    ) -> tuple[TrainedNetwork, TrainedNetwork | None]:
        def supervised() -> TrainedNetwork:
            name = "baseline" if method.name == Supervised.name else Supervised.name
            weights = method.baseline_weights(baseline or own)
            return (baseline or own).train(Supervised.baseline_of(method), name, weights=weights)

        trained = supervised() if baseline else None
        own.teacher = lambda: self.teacher.predict_proba(
            lambda: trained or supervised(), own.inputs
        )
        return method.train(own), trained

    def _affordable_steps(self, pretraining_share: float) -> float:
        """Time a trial to find how many steps fit. A resumed run keeps the earlier choice."""
        budget, checkpoints = self.context.budget, self.own.checkpoints
        if budget.left == math.inf:
            return math.inf
        if checkpoints and checkpoints.resume and (chosen := checkpoints.load("plan")):
            return float(chosen[1]["steps"])
        self.method.precompute(self.own)
        own, baseline = (t and t.for_trial() for t in (self.own, self.baseline))
        assert own is not None
        with progress.hidden():
            start, trial = time.monotonic(), self.method.trial(_TRIAL_STEPS)
            network, _ = self._train(trial, own, baseline)
            per_step = sum(own.step_seconds + (baseline.step_seconds if baseline else []))
            first = sum(
                own.pretraining_seconds + (baseline.pretraining_seconds if baseline else [])
            )
            overhead = max(0, time.monotonic() - start - _TRIAL_STEPS * (per_step + first))
            per_step += pretraining_share * first
            some = np.arange(min(_TIMED_ROWS, len(own.inputs)))
            network.encode(own.inputs.take(some[:1]))
            start = time.monotonic()
            network.encode(own.inputs.take(some))
            labeling = (time.monotonic() - start) * self.all_rows / len(some)
        fixed = overhead + labeling / processes.count() + _REPORT_SECONDS
        wanted = self.own.filled(self.method).steps
        fixed, flexible = (
            fixed + _FEWEST_STEPS * per_step,
            max(1, wanted - _FEWEST_STEPS) * per_step,
        )
        why = f"reading the rows, {_FEWEST_STEPS} steps of training and labeling"
        share, notes = processes.on_first(lambda: budget.affordable(fixed, flexible, why))
        steps = _FEWEST_STEPS + int(share * max(0, wanted - _FEWEST_STEPS))
        self.notes += notes
        if checkpoints:
            checkpoints.save("plan", ({}, {"steps": steps}))
        return steps
