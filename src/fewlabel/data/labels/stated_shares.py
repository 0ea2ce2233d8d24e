"""The classes' shares of the rows, where the user knows them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import listed, quoted
from fewlabel.data.dataset import UNKNOWN_CLASS, Dataset
from fewlabel.data.labels.parsing import class_finder
from fewlabel.data.values.cells import cell_text, spelling_key

_ENTRY = re.compile(r"(.+?)=\s*(\d+[.,]?\d*|\.\d+)\s*(%?)\s*(?:[,;]|$)")
_SLACK = 0.02  # for rounding


def shares_from_text(texts: Sequence[str]) -> dict[str, float]:
    """Parse entries such as `spam=0.1` or `spam=10%`, which may be joined by commas."""
    shares: dict[str, float] = {}
    for text in texts:
        if _ENTRY.sub("", text).strip() or not text.strip():
            raise FewLabelError(f"--shares takes CLASS=SHARE, as in spam=10%, not {quoted(text)}.")
        for name, number, percent in _ENTRY.findall(text):
            if spelling_key(name) in map(spelling_key, shares):
                raise FewLabelError(f"--shares names {quoted(name.strip())} twice. Keep one.")
            shares[name.strip()] = float(number.replace(",", ".")) / (100 if percent else 1)
    return shares


def with_shares(dataset: Dataset, stated: Any) -> Dataset:
    """The dataset with stated class shares. Classes that are not named split the rest evenly."""
    if stated is None or (isinstance(stated, Mapping) and not stated):
        return dataset
    if not hasattr(stated, "items"):
        raise FewLabelError("shares must be a dict from each class to its share of the rows.")
    names = [cell_text(name) for name in dataset.classes]
    find = class_finder(dataset.classes)
    shares = np.full(len(names), np.nan)
    for name, share in stated.items():
        if (index := find(cell_text(name))) == UNKNOWN_CLASS:
            raise FewLabelError(
                f"A share is given for {quoted(name)}, but the classes are {listed(names)}."
            )
        if not (isinstance(share, Real) and 0 < float(share) < 1):
            raise FewLabelError(
                f"The share of {quoted(name)} must lie between 0 and 1, as in 0.1, not {share!r}."
            )
        shares[index] = share
    rest, total = np.isnan(shares), np.nansum(shares)
    if total >= 1 if rest.any() else abs(total - 1) > _SLACK:
        goal = "leave some for the other classes" if rest.any() else "sum to 100%"
        raise FewLabelError(f"The shares sum to {total:.0%}. They must {goal}.")
    shares[rest] = (1 - total) / max(1, rest.sum())
    return replace(dataset, shares=shares / shares.sum())
