"""What the page remembers besides labels: the order of the classes, and how each fit did."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from fewlabel.core.atomic import new_file
from fewlabel.data.values.cells import spelling_key
from fewlabel.workflow.label_store import LabelStore

_FILE = "page.json"


class History:
    """The file page.json of a run. Nothing else depends on it, so a damaged one starts afresh.

    Attributes
    ----------
    order : list of str
        The classes by their number on the page. One that is gone leaves a gap.
    fits : list of dict
        For each fit: its `id`, its number of `labels`, any `estimate` and `interval` of its
        accuracy, and its `guesses` for the rows that it picked, by fingerprint.
    """

    def __init__(self, store: LabelStore) -> None:
        self._store, self._path = store, store.run / _FILE
        self.order: list[str] = []
        self.fits: list[dict[str, Any]] = []
        with suppress(OSError, ValueError, KeyError, TypeError):
            content = json.loads(self._path.read_bytes())
            self.order, self.fits = list(content["order"]), list(content["fits"])

    def numbers(self, classes: Collection[str]) -> dict[str, int]:
        """Return each class's number, which stays the same for as long as the class exists."""
        order, keys = list(map(spelling_key, self.order)), set(map(spelling_key, classes))
        new = [name for name in classes if spelling_key(name) not in order]
        for name in new:
            gap = next((at for at, key in enumerate(order) if key not in keys), len(order))
            order[gap : gap + 1], self.order[gap : gap + 1] = [spelling_key(name)], [name]
        if new:
            self._save()
        return {name: order.index(spelling_key(name)) + 1 for name in classes}

    def rename(self, old: str, new: str, merges: bool, renamed: Callable[[str], str]) -> None:
        """Follow a class to its new name. If it `merges` into another, that keeps its number.

        `renamed` does the same to a guess.
        """
        if not merges:  # A class of the new name that is gone must not give its number.
            changes = {spelling_key(new): "", spelling_key(old): new}
            self.order = [changes.get(spelling_key(name), name) for name in self.order]
        for fit in self.fits:
            fit["guesses"] = {mark: renamed(name) for mark, name in fit["guesses"].items()}
        self._save()

    def note_fit(self, figures: dict[str, Any], guesses: dict[Any, Any]) -> None:
        """Record the present fit's figures, and its guesses for rows that have no label yet."""
        if not self.fits or self.fits[-1]["id"] != figures["id"]:
            self.fits.append({"guesses": {}})
        for fit in self.fits:
            fit["guesses"] = {m: name for m, name in fit["guesses"].items() if m not in guesses}
        self.fits[-1] |= figures | {"guesses": self.fits[-1]["guesses"] | guesses}
        self._save()

    def curve(self, labels: dict[str, str]) -> list[dict[str, Any]]:
        """Return each fit's figures, with how many of its guesses `labels` have since matched."""
        points = []
        for fit in self.fits:
            guesses = fit["guesses"].items()
            hits = [
                labels[mark].casefold() == n.casefold() for mark, n in guesses if mark in labels
            ]
            figures = {key: fit[key] for key in ("labels", "estimate", "interval")}
            points.append(figures | {"guessed": len(hits), "matched": sum(hits)})
        return points

    def _save(self) -> None:
        # A label must not fail for the sake of this file.
        with suppress(OSError), self._store.lock(), new_file(self._path) as draft:
            draft.write_text(json.dumps({"order": self.order, "fits": self.fits}) + "\n", "utf-8")
