"""The loss and mask rate over a run, and the check that they stay finite."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from fewlabel.core.errors import FewLabelError
from fewlabel.nn.training.objective import Terms
from fewlabel.nn.training.settings import TrainSettings

_POINTS = 50


@dataclass
class Curve:
    """A training's loss and mask rate. Each point is a mean over the steps since the last."""

    name: str
    steps: list[int] = field(default_factory=list)
    loss: list[float] = field(default_factory=list)
    mask_rate: list[float] = field(default_factory=list)  # empty if the method masks nothing


class Recorder:
    """Builds a `Curve`. Values stay on the device until `read`, which synchronizes a GPU."""

    def __init__(self, curve: Curve, settings: TrainSettings) -> None:
        self.curve, self.settings = curve, settings
        self._terms: list[Tensor] = []
        self._names: list[str] = []
        self._mask_rates: list[Tensor] = []

    def add(self, terms: Terms, mask_rate: Tensor | None) -> None:
        """Note one step's loss terms and mask rate. They are copied, as a graph reuses them."""
        self._names = list(terms)
        self._terms.append(torch.stack(list(terms.values())))
        if mask_rate is not None:
            self._mask_rates.append(mask_rate.clone())

    def read(self, done: int) -> str:
        """Add the steps up to `done` to the curve and summarize them. Raises if a loss diverged."""
        terms, curve = torch.stack(self._terms), self.curve
        if len(broken := (~terms.isfinite()).nonzero()):
            step, term = broken[0].tolist()
            raise self.diverged(f"the {self._names[term]} loss", done - len(terms) + step + 1)
        figures = [(curve.loss, float(terms.sum(1).mean()))]
        if self._mask_rates:
            figures.append((curve.mask_rate, float(torch.stack(self._mask_rates).mean())))
        starts = [0, 0, *curve.steps]
        span = starts[-1] - starts[-2]
        if curve.steps and span < self.settings.steps / _POINTS:
            curve.steps[-1] = done
            for series, value in figures:
                series[-1] += (value - series[-1]) * len(terms) / (span + len(terms))
        else:
            curve.steps.append(done)
            for series, value in figures:
                series.append(value)
        self._terms, self._mask_rates = [], []
        masked = f", mask rate {figures[1][1]:.0%}" if curve.mask_rate else ""
        return f"loss {figures[0][1]:.3f}{masked}"

    def diverged(self, what: str, step: int) -> FewLabelError:
        """Return the error for `what` having become NaN or infinite at `step`."""
        rate = self.settings.learning_rate
        cause = f"The weights grew without bound. Lower learning_rate, which is {rate:g}."
        if step == 1:
            cause = "No weight had changed yet, so the network or a setting overflows on the rows."
        return FewLabelError(
            f"Training {self.curve.name} stopped: {what} became NaN or infinite at step {step}. "
            + cause
        )
