"""Several labels a row: the forms that they take in a cell, and sets of labels as numbers."""

import ast
import json
import re
import shlex
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import quoted
from fewlabel.data.values.cells import cell_text, spelling_key

SEPARATORS = "#;,|\n"
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# As Python prints a list, tuple or set of texts, and NumPy an array, which has no commas.
_PRINTED = re.compile(rf"[\[({{]\s*(?:(?:{_QUOTED})[\s,]*+)*+[\])}}]|set\(\)")
_SCALAR = re.compile(rf"np\.(?:str_|int\d\d)\(({_QUOTED}|-?\d+)\)")  # as NumPy prints one
_BARE = re.compile(r"\[([^\[\]]*)\]")


def written_list(text: str) -> list[str] | None:
    """The items of a list that is written as text, as JSON, pandas or a person does. Else None."""
    text = text.strip()
    with suppress(ValueError, RecursionError):
        if text.startswith("["):
            items = json.loads(text)
            is_flat = not any(isinstance(item, list | dict) for item in items)
            return [*map(cell_text, items)] if is_flat else None
    text = _SCALAR.sub(r"\1", text)
    if _PRINTED.fullmatch(text):
        with suppress(ValueError, SyntaxError):
            return [ast.literal_eval(item) for item in re.findall(_QUOTED, text)]
    if bare := _BARE.fullmatch(text):
        are_numbers = re.fullmatch(r"[\d\s.-]*", bare[1])
        return bare[1].split() if are_numbers else re.split("[,;]", bare[1])
    return None


def set_text(labels: Iterable[object]) -> str:
    """A set of labels as the text that `written_list` reads back."""
    return cell_text([cell_text(label) for label in labels])


def joined_by(separator: str, labels: Collection[str]) -> list[str]:
    """The labels that are several others with this separator between them.

    "Food, drink" is an ordinary class, unless its parts also occur alone or in another order.
    """
    split = {label: [spelling_key(p) for p in label.split(separator)] for label in labels}
    alone = {parts[0] for parts in split.values() if len(parts) == 1}
    several = {label: parts for label, parts in split.items() if len(parts) > 1 and all(parts)}
    first = {parts[0] for parts in several.values()}
    later = {part for parts in several.values() for part in parts[1:]}
    classes = alone | (first & later)
    return [label for label, parts in several.items() if classes.issuperset(parts)]


def separator_of(texts: Collection[str], known: Collection[str], where: str) -> str:
    """What joins the labels in these cells, or "" if nothing does. `known` labels stay whole."""
    keys = set(map(spelling_key, known))
    texts = [text.strip() for text in texts if spelling_key(text) not in keys]
    present = [each for each in SEPARATORS if any(each in text for text in texts)]
    evident = [each for each in present if joined_by(each, [*texts, *known])]
    if len(present) == 1 or len(evident) == 1:
        return (evident or present)[0]
    # These also stand within names, so they are never taken for granted.
    unusual = [each for each in (*"/+& ", " and ") if joined_by(each, [*texts, *known])]
    if not (candidates := evident or present or unusual):
        return ""
    example = next(text for text in texts if candidates[0] in text)
    raise FewLabelError(
        f"{where} has labels such as {quoted(example)}, and it is unclear what joins them. Say it, "
        f"as with --label-separator {shlex.quote(candidates[0])}, or write each row's labels as "
        'a list, like ["a", "b"].'
    )


def set_codes(chosen: np.ndarray) -> np.ndarray:
    """A whole number for each row of a (rows, labels) mask, whose bit i says that it has label i.

    They are Python's integers, which have any number of bits.
    """
    packed = np.packbits(chosen, axis=1, bitorder="little")
    return np.fromiter((int.from_bytes(row, "little") for row in packed), object, len(packed))


def set_masks(codes: np.ndarray, labels: int) -> np.ndarray:
    """Undo `set_codes`."""
    size = -(-labels // 8)
    packed = np.frombuffer(b"".join(int(code).to_bytes(size, "little") for code in codes), np.uint8)
    return np.unpackbits(packed.reshape(-1, size), axis=1, count=labels, bitorder="little") > 0
