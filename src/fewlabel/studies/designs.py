"""Which rows each fit of a study gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import listed, quoted
from fewlabel.data import UNKNOWN_CLASS, UNLABELED, Dataset
from fewlabel.data.labels.parsing import class_finder
from fewlabel.data.values.cells import cell_text

_LABELS_A_CLASS, _RISING_LABELS = 10, (2, 5, 10, 20)
_MISMATCHES = (0.0, 0.25, 0.5, 0.75, 1.0)
_KNOWN_SHARE, _VALIDATION_SHARE = 0.6, 0.2
_VALIDATION_SIZES = (0.1, 0.2, 0.5, 1, 2, 5, 10)  # times the labels
_FEWEST_SETS, _MOST_CHECKED = 5, 10_000


@dataclass(frozen=True)
class Draw:
    """The rows of one fit, as positions among the training rows."""

    seed: int
    x: float  # what the study varies
    labeled: np.ndarray
    pool: np.ndarray
    checked: np.ndarray = field(default_factory=lambda: np.arange(0))  # for validation


@dataclass(frozen=True)
class Design:
    """The sizes that the user asked for, from which each seed's draws are made."""

    dataset: Dataset
    labels: Sequence[int]
    pools: Sequence[int]
    validation: Sequence[int]
    known: Sequence[object]

    def draws(self, kind: str, seed: int) -> list[Draw]:
        """One seed's draws: one for each value that this kind of study varies."""
        kinds: dict[str, Callable[[int], list[Draw]]] = {
            "compare": lambda seed: [self._balanced_draw(seed, self._budget())],
            "labels": self._of_labels,
            "unlabeled": self._of_pools,
            "mismatch": self._of_mismatches,
            "validation": self._of_validation,
        }
        for option, values, varied_by in (
            ("labels", self.labels, "labels"),
            ("pool", self.pools, "unlabeled"),
            ("validation", self.validation, "validation"),
        ):
            if len(values) > 1 and kind != varied_by:
                raise FewLabelError(f"Only the study {varied_by} takes several of --{option}.")
        return kinds[kind](seed)

    def for_tuning(self, draw: Draw) -> Draw:
        """The draw with its last labels moved to the validation set."""
        usual = round(_VALIDATION_SHARE * len(draw.labeled))
        size = self.validation[0] if self.validation else usual
        if not 0 < size <= len(draw.labeled) - len(self.dataset.classes):
            raise FewLabelError(
                f"{len(draw.labeled):,} labels cannot spare {size:,} for validation, and keep one "
                "of each class. Raise --labels, change --validation, or give --trials 1."
            )
        return replace(draw, labeled=draw.labeled[:-size], checked=draw.labeled[-size:])

    def known_classes(self) -> np.ndarray:
        """The classes that a mismatch study labels and tests."""
        classes, find = self.dataset.classes, class_finder(self.dataset.classes)
        known = np.unique([find(cell_text(name)) for name in self.known]).astype(int)
        if UNKNOWN_CLASS in known:
            unknown = next(name for name in self.known if find(cell_text(name)) == UNKNOWN_CLASS)
            raise FewLabelError(f"There is no class {quoted(unknown)}. They are {listed(classes)}.")
        known = known if len(known) else np.arange(max(2, int(_KNOWN_SHARE * len(classes))))
        if not 2 <= len(known) < len(classes):
            raise FewLabelError(
                "A mismatch needs two or more known classes, and at least one other."
            )
        return known

    def validation_sizes(self, checked: int) -> list[int]:
        """The sizes of validation sets to try, if `checked` rows are set aside for them."""
        usual = sorted({max(1, round(share * self._budget())) for share in _VALIDATION_SIZES})
        most = checked // _FEWEST_SETS
        sizes = sorted(set(self.validation)) or [size for size in usual if size <= most]
        if not sizes or sizes[-1] > most:
            raise FewLabelError(
                f"The rows allow {_FEWEST_SETS} validation sets of up to {most:,}. Give smaller "
                "sizes with --validation, or more rows."
            )
        return sizes

    def _budget(self, classes: int | None = None) -> int:
        usual = _LABELS_A_CLASS * (classes or len(self.dataset.classes))
        return self.labels[0] if self.labels else usual

    def _balanced_draw(self, seed: int, budget: int, known: np.ndarray | None = None) -> Draw:
        """Equally many labels of each class. A larger budget starts with a smaller one's."""
        truth = self.dataset.labels
        order = np.random.default_rng(seed).permutation(len(truth))
        order = order if known is None else order[np.isin(truth[order], known)]
        given = order[truth[order] != UNLABELED]
        turns = np.empty(len(given), int)
        for value in (present := np.unique(truth[given])):
            turns[truth[given] == value] = np.arange((truth[given] == value).sum())
        if not len(present) <= budget < len(order) or budget > len(given):
            raise FewLabelError(
                f"A study cannot keep {budget:,} labels: there are {len(present):,} classes and "
                f"{len(given):,} labeled rows, and some must be hidden. Change --labels."
            )
        labeled = given[np.argsort(turns, kind="stable")[:budget]]
        pool = order[~np.isin(order, labeled)]
        return Draw(seed, budget, labeled, pool[: max(self.pools, default=None)])

    def _of_labels(self, seed: int) -> list[Draw]:
        usual = [each * len(self.dataset.classes) for each in _RISING_LABELS]
        usual = [size for size in usual if size < len(self.dataset.labeled)] or usual
        return [self._balanced_draw(seed, budget) for budget in sorted(set(self.labels)) or usual]

    def _of_pools(self, seed: int) -> list[Draw]:
        whole = self._balanced_draw(seed, self._budget())
        usual = {max(1, len(whole.pool) // part) for part in (64, 16, 4, 1)}
        sizes = sorted({min(size, len(whole.pool)) for size in self.pools} or usual)
        return [replace(whole, x=size, pool=whole.pool[:size]) for size in sizes]

    def _of_mismatches(self, seed: int) -> list[Draw]:
        known, truth = self.known_classes(), self.dataset.labels
        draw = self._balanced_draw(seed, self._budget(len(known)), known)
        others = np.flatnonzero(~np.isin(truth, [UNLABELED, *known]))
        others = np.random.default_rng([seed, 1]).permutation(others)
        size = min(len(draw.pool), len(others))
        counts = {share: round(share * size) for share in _MISMATCHES}
        return [
            replace(draw, x=share, pool=np.r_[draw.pool[: size - count], others[:count]])
            for share, count in counts.items()
        ]

    def _of_validation(self, seed: int) -> list[Draw]:
        draw = replace(self, pools=())._balanced_draw(seed, self._budget())
        spare = draw.pool[self.dataset.labels[draw.pool] != UNLABELED]
        checked = spare[::-1][: min(len(spare) // 2, _MOST_CHECKED)]
        self.validation_sizes(len(checked))
        pool = draw.pool[~np.isin(draw.pool, checked)][: max(self.pools, default=None)]
        return [replace(draw, pool=pool, checked=checked)]
