"""Reads several labels a row: from lists, from joined text, or from a 0/1 column for each."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed, quoted
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.labels.added import NONE_OF_THESE, meaning_of
from fewlabel.data.labels.answers import Answers
from fewlabel.data.labels.multilabel.forms import SEPARATORS, separator_of, written_list
from fewlabel.data.labels.multilabel.table import Given, LabelSets, Rows, check_count, from_marks
from fewlabel.data.labels.parsing import MARKERS, class_finder
from fewlabel.data.values.cells import (
    GAP_SPELLINGS,
    as_text,
    cell_text,
    map_distinct,
    spelling_key,
)

_NONE = {"none", NONE_OF_THESE}
_MARKS = dict.fromkeys(["1", "true", "yes", "y", "t", "x"], 1.0)
_MARKS |= dict.fromkeys(["0", "false", "no", "n", "f"], 0.0)
_MARKS |= dict.fromkeys(["-1", *GAP_SPELLINGS - {"none"}], np.nan)


@dataclass(frozen=True)
class SetReader:
    """How a file says which labels its rows have.

    Attributes
    ----------
    label : the column of lists or joined labels.
    columns : the 0/1 columns, which take its place.
    separator : what joins labels, or "" to see it from the cells.
    unlabeled_value : a cell that means "not labeled yet", besides a blank.
    known : the listed labels, or a model's.
    """

    label: str
    columns: Sequence[str] = ()
    separator: str = ""
    unlabeled_value: str | None = None
    known: Collection[Any] = ()

    def rows(self, sheet: Sheet) -> Rows:
        """The labeled rows of a file."""
        if self.columns:
            names = [
                sheet.require(name, "Name its 0/1 columns with --label.") for name in self.columns
            ]
            marks = np.column_stack([self._marks(sheet, name) for name in names])
            rows = from_marks(marks, [name.strip() for name in names])
        else:
            where = f"Column {quoted(self.label)} of {sheet.name}"
            rows = self.cells(as_text(sheet.cells_or_blanks(self.label)), where)
        if self._blank in ("none", "[]"):
            return {row: given for row, given in rows.items() if given.has}
        empty = sum(not given.has for given in rows.values())
        if self.unlabeled_value is None and len(rows) == len(sheet) < 2 * empty:
            raise FewLabelError(
                f"{sheet.name} has no row with blank labels, and {counted(empty, 'row')} with none "
                "of them. Pass --unlabeled-value=none if those are not labeled yet, or "
                "--unlabeled-value='' if they really have none."
            )
        return rows

    def cells(self, texts: pd.Series, where: str, may_skip: bool = False) -> Rows:
        """Parse lists and joined labels. With `may_skip`, a mark such as "?" is like a blank."""
        known = {spelling_key(cell_text(name)) for name in self.known}
        lists = {text: written_list(text) for text in texts.unique() if text.strip()}
        lists = {t: None if spelling_key(t) in known else each for t, each in lists.items()}
        if vectors := _as_vectors(lists, self.known, where):
            return {row: vectors[text] for row, text in texts.items() if text in vectors}

        found: dict[str, Sequence[str]] = {}
        joined = []
        for text, items in lists.items():
            key = spelling_key(text) if spelling_key(text) in known else meaning_of(text, ())
            if items is not None or key in known:
                found[text] = [text] if items is None else items
            elif text.lstrip().startswith(("{", "[")):
                raise FewLabelError(
                    f"{where} holds {quoted(text)}, which is no list of labels. Write each row's "
                    'like ["a", "b"] or like a;b.'
                )
            elif key in _NONE:
                found[text] = []
            elif spelling_key(text) == self._blank or (may_skip and (key in MARKERS or not key)):
                continue
            elif spelling_key(text) in MARKERS and self.unlabeled_value is None:
                raise FewLabelError(
                    f"{where} holds {quoted(text)}, which could be a label or mean not labeled "
                    f"yet. Pass --unlabeled-value={text.strip()!r} for the latter, or "
                    "--unlabeled-value='' if it is a label. For a row without any, write none."
                )
            else:
                joined.append(text)
        alone = [item for items in found.values() for item in items] + [*map(cell_text, self.known)]
        plain = [text for text in joined if set(text.strip()).isdisjoint(SEPARATORS)]
        whole = known if self.separator else {*known, *map(spelling_key, plain)}
        several = set(joined) - set(plain)
        found |= {text: items for text in several if (items := _known_items(text, whole))}
        rest = [text for text in joined if text not in found]
        unsure = joined if several.intersection(rest) else rest
        separator = self.separator or separator_of(unsure, alone, where)
        found |= {text: text.split(separator) if separator else [text] for text in rest}
        no_label = {"", *_NONE - known}
        given = {
            text: Given(tuple(i.strip() for i in items if spelling_key(i) not in no_label))
            for text, items in found.items()
        }
        return {row: given[text] for row, text in texts.items() if text in given}

    def answered(self, answers: Answers) -> Rows:
        """The rows of a filled-in file that were not skipped."""
        rows = self.cells(pd.Series(answers.labels, dtype=object), answers.name, may_skip=True)
        if not (rows or answers.yields):
            raise FewLabelError(
                f"{answers.name} has no labels yet. Write each row's in the column "
                f"{quoted(self.label)}, like a;b or none, and save it."
            )
        return rows

    def parsed(self, rows: Rows, size: int) -> LabelSets:
        """Tabulate the rows. Each label has its listed or its commonest spelling."""
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for (has, lacks), count in Counter(rows.values()).items():
            for name in (*has, *(lacks or ())):
                spellings[spelling_key(name)][name] += count
        names: dict[str, Any] = {spelling_key(name): name.strip() for name in self.columns}
        names |= {key: each.most_common(1)[0][0] for key, each in spellings.items()}
        names |= {spelling_key(name): name for name in map(cell_text, self.known)}
        check_count(len(names))
        if all(re.fullmatch(r"0|-?[1-9]\d{0,15}", key) for key in names):
            names = {key: int(key) for key in names}
        notes = [
            f"Took the labels {listed(each)} as one, {quoted(names[key])}."
            for key, each in spellings.items()
            if len(each) > 1
        ]
        index = {key: at for at, key in enumerate(sorted(names, key=names.__getitem__))}
        table = LabelSets.of(rows, size, sorted(names.values()), lambda n: index[spelling_key(n)])
        return replace(table, notes=notes, name=self.label, columns=list(self.columns))

    def truth(self, rows: Rows) -> tuple[np.ndarray, list[str]]:
        """The rows' targets for the `known` labels, and in a last column for any other label.

        Also returns those other labels.
        """
        find = class_finder(np.array(list(self.known)))
        names = {name for given in rows.values() for name in given.has}
        classes, size = [*self.known, "other"], max(rows, default=-1) + 1
        table = LabelSets.of(rows, size, classes, lambda name: max(find(name), -1))
        return table.sets[table.indices[list(rows)]], sorted(n for n in names if find(n) < 0)

    @property
    def _blank(self) -> str:
        return spelling_key(self.unlabeled_value or "")

    def _marks(self, sheet: Sheet, name: str) -> np.ndarray:
        found = map_distinct(as_text(sheet.frame[name]), lambda text: mark_of(text, self._blank))
        problem = "is neither 1 nor 0, which a repeated --label needs in each of its columns."
        sheet.refuse(np.equal(found, np.array(None)), name, problem)
        return found.astype(np.float32)


def _known_items(text: str, known: set[str]) -> list[str] | None:
    """The labels in a cell that joins only `known` ones. People type whichever separator."""
    for items in (*map(text.split, SEPARATORS), re.split(f"[{SEPARATORS}]", text)):
        if (keys := set(map(spelling_key, items)) - {""}) and keys <= known:
            return items
    return None


def _as_vectors(
    lists: dict[str, list[str] | None], known: Collection[Any], where: str
) -> dict[str, Given]:
    """If every list is like [0, 1, 0], its places are the labels 0, 1 and 2."""
    vectors = {text: [*map(spelling_key, items)] for text, items in lists.items() if items}
    marks = {item for items in vectors.values() for item in items}
    lengths = set(map(len, vectors.values()))
    if len(lengths) != 1 or lengths == {1} or len(vectors) < len(lists) or marks - {"0", "1"}:
        return {}
    if not all(cell_text(name).isdecimal() for name in known):
        raise FewLabelError(
            f"{where} holds lists of 0 and 1, which do not say which label is which. "
            "List each row's labels by name, or give each label a column."
        )
    rows = from_marks(np.array(list(vectors.values()), float), [*map(str, range(min(lengths)))])
    return dict(zip(vectors, rows.values(), strict=True))


def mark_of(text: str, blank: str = "") -> float | None:
    """1, 0, NaN for unknown, or None for anything else. `blank` is the unlabeled value's key."""
    key = spelling_key(text).lower()
    with suppress(ValueError):
        key = f"{float(key):g}"  # as in 1.000e+00
    return np.nan if key == blank.lower() and key not in ("0", "none") else _MARKS.get(key)
