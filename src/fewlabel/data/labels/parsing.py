"""Turns labels into classes. Files are read forgivingly, and Python values exactly."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed, quoted
from fewlabel.data.dataset import UNKNOWN_CLASS, UNLABELED, Dataset, Inputs
from fewlabel.data.io.limits import MAX_CLASSES
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.labels.classes import Listed, wordings_of
from fewlabel.data.labels.forms import (
    are_measurements,
    class_key,
    joined_labels,
    label_cells,
    single_label,
)
from fewlabel.data.labels.positive import rest_class
from fewlabel.data.values.cells import (
    as_text,
    cell_text,
    map_distinct,
    object_cells,
    python_values,
    spelling_key,
)

# What people write for "no label", but what can also be a class.
MARKERS = frozenset(
    {"-1", "?", "??", "???", "-", "--", "na", "n/a", "n.a", "#n/a", "<na>", "nan", "null", "none"}
    | {"\\n", "unknown", "unlabeled", "unlabelled", "tbd"}
)


@dataclass(frozen=True)
class Labels:
    """Parsed labels: the sorted classes, and for each row an index into them or UNLABELED."""

    indices: np.ndarray
    classes: np.ndarray
    notes: list[str]
    positive: int | None = None
    rest: int | None = None  # the class that was added because only the positive one is labeled
    name: str = "label"  # of their column
    columns: list[str] = field(default_factory=list)  # in its place, one for each class

    def dataset(self, inputs: Inputs, descriptions: Listed, notes: list[str]) -> Dataset:
        """Join these labels with their rows. `descriptions` are the user's, by class."""
        wordings = wordings_of(self.classes, descriptions)
        if self.rest is not None:  # Its name says nothing about its rows.
            wordings[self.rest] = ""
        return Dataset(
            inputs, self.indices, self.classes, None, notes, wordings, positive=self.positive
        )

    @property
    def summary(self) -> str:
        """What follows the number of labeled rows in a sentence."""
        classes, with_labels = len(self.classes), len(np.unique(self.indices[self.indices >= 0]))
        some = f"{with_labels:,} of " if 0 < with_labels < classes else ""
        return f"in {some}{classes:,} classes"

    @cached_property
    def keys(self) -> np.ndarray:
        """The spelling key of each class."""
        return np.array([spelling_key(cell_text(name)) for name in self.classes], dtype=object)


def labels_from_column(
    sheet: Sheet,
    name: str,
    unlabeled_value: str | None,
    known: Collection[str] = (),
    *,
    positive: Any = None,
    as_written: bool = False,
) -> Labels:
    """The classes of a file's column, and of the `known` names whether or not a row has them.

    With `as_written`, labels are classes even if they look like something else.
    """
    cells, where = label_cells(sheet, name), f"Column {quoted(name)} of {sheet.name}"
    text = as_text(cells)
    labeled = label_keys(text, unlabeled_value) != ""
    written = Counter(text[labeled].tolist())
    key_of = class_key([*written, *known])
    if len({key_of(spelling) for spelling in known}) < len(known):  # The list keeps them apart.
        key_of = spelling_key
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for spelling, count in written.items():
        spellings[key_of(spelling)][spelling] = count

    notes = []
    # A subfolder's name is always a class.
    unclear = MARKERS.difference(map(spelling_key, known))
    markers = [next(iter(spellings[key])) for key in spellings if key in unclear and sheet.named]
    if markers and unlabeled_value is None:
        option = f"--unlabeled-value={markers[0].strip()!r}"
        if labeled.all():
            raise FewLabelError(
                f"{where} has no blank cells but holds {listed(markers)}, which could be a class "
                f"or mean no label. Pass {option} if it means no label, or --unlabeled-value='' "
                "if it is a class."
            )
        notes.append(f"Took {listed(markers)} as a class. If it means no label, pass {option}.")

    given = python_values(cells[labeled])
    if nested := [value for value in given if isinstance(value, list | dict | bytes)]:
        raise FewLabelError(
            f"{where} holds lists or objects, such as {quoted(cell_text(nested[0]))}. "
            "Give each row one class, or for several labels a row pass --task multilabel."
        )
    if sheet.named and not as_written:
        cure = f"pass --role {shlex.quote(f'{name.strip()}=category')}"
        _check_form(written, known, where, cure)
    for spelling in known:
        spellings.setdefault(key_of(spelling), Counter([spelling]))
    names = _class_names(spellings, given)
    for key, counts in spellings.items():
        if len(counts) > 1 and isinstance(names[key], str):
            notes.append(f"Took the labels {listed(counts)} as one class, {quoted(names[key])}.")
    cure = "Fill in a few for each class" if sheet.named else "Put a few in a subfolder per class"
    where = where if sheet.named else sheet.name
    keys = map_distinct(text[labeled], key_of)
    values, extra = [names[key] for key in keys], {names[key_of(k)] for k in known}
    return _indexed(values, extra, labeled, notes, where, cure, positive)


def labels_as_spelled(sheet: Sheet, name: str, unlabeled_value: str | None) -> Labels:
    """Parse labels without any checks, which is enough to find columns that copy them."""
    keys = label_keys(as_text(label_cells(sheet, name)), unlabeled_value)
    indices, distinct = pd.factorize(np.where(keys == "", np.array(None), keys))
    return Labels(indices, distinct, [], name=name)


def labels_by_classes(
    sheet: Sheet, name: str, classes: np.ndarray, unlabeled_value: str | None
) -> np.ndarray:
    """Match a test file's labels to known classes."""
    find, blanks = class_finder(classes), {"", spelling_key(unlabeled_value or "")}

    def index_of(text: str) -> int:
        return UNLABELED if spelling_key(text) in blanks else find(text)

    return map_distinct(as_text(label_cells(sheet, name)), index_of).astype(np.int64)


def class_finder(classes: np.ndarray) -> Callable[[str], int]:
    """A function from a class in any spelling to its index, or UNKNOWN_CLASS.

    The exact spelling wins.
    """
    exact = {cell_text(value): index for index, value in enumerate(classes)}
    key_of = class_key(exact)
    known = {key(text): index for key in (key_of, spelling_key) for text, index in exact.items()}
    return lambda text: exact.get(
        text, known.get(spelling_key(text), known.get(key_of(text), UNKNOWN_CLASS))
    )


def labels_from_python(
    y: Any, size: int, known: Collection[Any] = (), positive: Any = None
) -> Labels:
    """Parse `y`, which must have `size` values. `known` classes need no label."""
    from sklearn.utils.validation import column_or_1d

    if y is None and known:
        y = [None] * size
    if y is None:
        raise FewLabelError(
            "FewLabelClassifier requires y to be passed, but the target y is None. "
            "Give a label for each row, with None where there is none."
        )
    # NumPy would make [1, None] floats, and ["a", nan] the texts "a" and "nan".
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    is_stated = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    if isinstance(y, list | tuple) or (
        isinstance(y, pd.Series | np.ndarray) and y.ndim == 1 and y.dtype.kind == "O"
    ):
        y = object_cells([single_label(value) for value in y])
    is_numpy = isinstance(getattr(y, "dtype", None), np.dtype)
    try:
        array = column_or_1d(np.asarray(y, dtype=None if is_numpy else object), warn=True)
    except ValueError as error:
        raise FewLabelError(f"{error} Give one label for each row.") from None
    if len(array) != size:
        raise FewLabelError(
            f"X and y have inconsistent numbers of samples: {size:,} and {len(array):,}. "
            "Give a label for each row, with None where there is none."
        )
    values = python_values(object_cells(array.tolist()))
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    present = {_hashable(value) for value in (*values, *known)} - {None, ""}
    if any(isinstance(value, float) and not value.is_integer() for value in present):
        raise FewLabelError(
            "Unknown label type: continuous. y holds measurements, and fewlabel predicts "
            "classes. Group the values into a few classes first."
        )
    notes = []
    is_binary = len(present) == 2 and not any(isinstance(value, str) for value in present)
    if -1 in present and is_binary and positive in (None, -1):
        notes.append("Took -1 as a class, since only one other is labeled. None means no label.")
    elif -1 not in known:
        present.discard(-1)
    if len({isinstance(value, str) for value in present}) > 1:
        raise FewLabelError(
            f"{'y with classes' if known else 'y'} mixes texts and numbers: "
            f"{listed(sorted(present, key=str))}. Use one or the other."
        )
    labeled = np.array([value in present for value in values], dtype=bool)
    given = [value for value in values if value in present]
    if not is_stated:
        written = Counter(map(cell_text, given))
        _check_form(written, list(map(cell_text, known)), "y", "list them in `classes`")
    cure = "Label a few rows of each class"
    labels = _indexed(given, set(known), labeled, notes, "y", cure, positive)
    if array.dtype.kind in "iuf" and labeled.any():
        return replace(labels, classes=labels.classes.astype(array.dtype))
    return labels


def label_keys(text: pd.Series, unlabeled_value: str | None) -> np.ndarray:
    """The spelling key of each label, or "" where there is none."""
    keys = map_distinct(text, spelling_key)
    keys[keys == spelling_key(unlabeled_value or "")] = ""
    return keys


def _class_names(spellings: dict[str, Counter[str]], given: list[Any]) -> dict[str, Any]:
    """Each class as a value of the column's type, or in its commonest spelling."""
    types = set(map(type, given))
    if types == {bool} and set(spellings) <= {"true", "false"}:
        return {key: key == "true" for key in spellings}
    if given and types <= {int, float} and all(key.lstrip("-").isdigit() for key in spellings):
        return {key: int(key) for key in spellings}
    names = {}
    for key, counts in spellings.items():
        trimmed: Counter[str] = Counter()
        for spelling, count in counts.items():
            trimmed[spelling.strip()] += count
        names[key] = trimmed.most_common(1)[0][0]
    return names


def _hashable(value: Any) -> Any:
    if value is None or isinstance(value, str | Real):
        return None if isinstance(value, str) and not value.strip() else value
    raise FewLabelError(
        f"Unknown label type: y holds a {type(value).__name__}. "
        "Give each row one text, whole number or boolean, or None. For several labels a row, use "
        "FewLabelMultiLabelClassifier."
    )


def _check_form(written: Counter[str], known: Collection[str], where: str, cure: str) -> None:
    """Refuse labels that are not single classes. `cure` says how to state that they are."""
    listed_keys = set(map(spelling_key, known))
    unlisted = Counter({k: n for k, n in written.items() if spelling_key(k) not in listed_keys})
    if are_measurements(unlisted):
        raise FewLabelError(
            f"Unknown label type: continuous. {where} has {len(unlisted):,} different numbers in "
            f"{counted(unlisted.total(), 'label')}, which look like measurements, and fewlabel "
            f"predicts classes. Group the values into a few classes. If they are classes, {cure}."
        )
    if joined := next((j for j in joined_labels([*written, *known]) if j in unlisted), None):
        raise FewLabelError(
            f"{where} has the label {quoted(joined)}, which looks like several classes joined "
            f"together. For several labels a row, pass --task multilabel (or give lists to "
            f"FewLabelMultiLabelClassifier). If it is a class of its own, {cure}."
        )


def _indexed(
    given: list[Any],
    known: set[Any],
    labeled: np.ndarray,
    notes: list[str],
    where: str,
    cure: str,
    positive: Any,
) -> Labels:
    classes = sorted(known.union(given))
    if not classes:
        raise FewLabelError(
            f"{where} has no labels. {cure}, or give --classes, with texts, pictures, --guesses "
            "or a --teacher. `fewlabel suggest` picks good rows to start with."
        )
    if positive is not None:
        if (found := class_finder(np.array(classes))(cell_text(positive))) == UNKNOWN_CLASS:
            raise FewLabelError(
                f"The positive class {quoted(positive)} is not among the classes, which are "
                f"{listed(classes)}. Name one of them."
            )
        positive = classes[found]
    if len(classes) == 1 and positive is None:
        raise FewLabelError(
            f"{where} has only one class, {quoted(classes[0])}, in "
            f"{counted(len(given), 'sample')}. At least two classes are needed. {cure}. "
            "Or, to find more rows of this class among the unlabeled ones, pass --positive CLASS."
        )
    if len(classes) > MAX_CLASSES:
        raise FewLabelError(
            f"{where} has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check that these are the labels, or merge rare classes."
        )
    if known and (unlisted := sorted(set(given) - known)):
        notes.append(f"Labeled but not in the list of classes, and kept: {listed(unlisted)}.")
    if given and (lacking := sorted(known.difference(given))):
        notes.append(
            f"Listed but without a label, so learned from names or teachers: {listed(lacking)}."
        )
    rest = None
    if len(classes) == 1:
        rest = rest_class(positive)
        classes = sorted([positive, rest])
        notes.append(f"Only {quoted(positive)} is labeled. The rest is called {quoted(rest)}.")
    positions = {name: index for index, name in enumerate(classes)}
    indices = np.full(len(labeled), UNLABELED, dtype=np.int64)
    indices[labeled] = [positions[value] for value in given]
    return Labels(indices, np.array(classes), notes, positions.get(positive), positions.get(rest))
