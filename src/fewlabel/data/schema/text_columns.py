"""Tells the parts of one text, such as a subject and a body, from two texts to be compared."""

import re

import numpy as np
import pandas as pd

from fewlabel.data.schema.identifiers import name_words
from fewlabel.data.values.cells import as_text, spread

_HEADING = re.compile(
    r"(.* )?(subject|subj|title|headline|heading|header|summary|short description"
    r"|betreff|titel|asunto|assunto|t[ií]tulo|objet|sujet|titre|oggetto|onderwerp)( line| text)?"
)
_WORD = re.compile(r"\w{3,}")
_FEWEST_ROWS = 20  # to judge by the texts themselves


def has_heading_name(name: str) -> bool:
    """Whether a column is named like a subject or title, in one of several languages."""
    return _HEADING.fullmatch(name_words(name)) is not None


def are_parts_of_one_text(first: pd.Series, second: pd.Series) -> bool:
    """Whether one of two columns of free text is a heading or an addition to the other.

    A pair has two texts in every row, and they share words more than those of different rows do.
    """
    headings = [has_heading_name(str(cells.name)) for cells in (first, second)]
    if any(headings):
        return not all(headings)
    texts = [as_text(spread(cells)).str.strip().str.lower() for cells in (first, second)]
    if len(texts[0]) < _FEWEST_ROWS:
        return False
    if ((texts[0] == "") != (texts[1] == "")).mean() > 0.1 or any(map(_is_often_filler, texts)):
        return True
    words = [[set(_WORD.findall(text[:2000])) for text in column] for column in texts]
    short, long = sorted(np.mean([len(row) for row in column]) for column in words)
    strangers = [words[1][row] for row in np.random.default_rng(0).permutation(len(words[1]))]
    together, by_chance = _overlap(words[0], words[1]), _overlap(words[0], strangers)
    # Texts in two languages or scripts share nothing, even by chance.
    return bool(long > 1.25 * short and by_chance > 0.005 and together < 1.3 * by_chance)


def _is_often_filler(texts: pd.Series) -> bool:
    """Whether stock phrases, such as "Hello", stand in many rows in place of a real text."""
    counts, size = texts.value_counts(), len(texts)
    return counts[counts >= max(4, size / 30)].sum() > size / 4 and (counts == 1).sum() > size / 10


def _overlap(firsts: list[set[str]], seconds: list[set[str]]) -> float:
    pairs = zip(firsts, seconds, strict=True)
    return float(np.mean([len(a & b) / max(1, min(len(a), len(b))) for a, b in pairs]))
