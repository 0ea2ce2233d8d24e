"""Reading a text whole: without its boilerplate, up to a stated cap, and in chunks of tokens."""

import logging
import math
import re
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np

from fewlabel.core.stored import stored
from fewlabel.data import Inputs

MOST_CHARACTERS = 50_000
# Scripts that are written without spaces count a character as a word.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
SPACED_WORD = re.compile(rf"[{UNSPACED}]\s*|[^\s{UNSPACED}]+\s*")  # with the space that follows
SHINGLE_WORDS = 12  # Shorter runs of words recur in ordinary prose.

_FEWEST_TEXTS, _SAMPLED_TEXTS = 5, 100
_SHARE_OF_ALL, _SHARE_OF_LABELED = 0.9, 0.75


@cache
def announce_cut(message: str) -> None:
    """Say on standard error, once, that texts are not read in full.

    Unlike a progress notice, this shows without `verbose`, and from any thread.
    """
    logging.getLogger("fewlabel").warning(message)


def announce_old_cut(label: str, limit: str) -> None:
    """Say that a model of format 1 reads only the start of a long text."""
    announce_cut(
        f"This model reads only the first {limit} of a text with {label}, and some texts are "
        "longer. Fit it again to have them read whole."
    )


@stored("whole-text")
@dataclass(frozen=True, eq=False)
class WholeText:
    """What a model reads of a text: all of it up to a cap, less what nearly all rows share.

    An opening or footer that is the same everywhere says nothing about a row's class, yet it
    would take most of a pooled vector. It is known by the hashes of its shingles (runs of words).
    """

    boilerplate: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    most_characters: int = MOST_CHARACTERS

    @classmethod
    def fit(cls, inputs: Inputs, labeled: np.ndarray) -> Self:
        """Find the boilerplate in samples of all texts and of the labeled ones."""
        shared: set[int] = set()
        samples = (_samples(inputs, rows) for rows in (np.arange(len(inputs)), labeled))
        for texts, known in zip(*samples, strict=True):
            if len(texts) < _FEWEST_TEXTS:
                continue
            common = _common_shingles(texts, _SHARE_OF_ALL)
            # A passage that many labeled rows lack may mark a class that fills most of the pool.
            if common and known:
                common &= _common_shingles(known, _SHARE_OF_LABELED)
            shared |= common
        return cls(np.array(sorted(shared), np.int64))

    def read(self, texts: Sequence[str]) -> list[str]:
        """The texts as an encoder gets them: capped, and without boilerplate."""
        if any(len(text) > self.most_characters for text in texts):
            announce_cut(
                f"Some texts have more than {self.most_characters:,} characters. Only their first "
                f"and last {self.most_characters // 2:,} are read."
            )
        capped = [_capped(text, self.most_characters) for text in texts]
        return [self._without_boilerplate(text) for text in capped] if self._shared else capped

    @cached_property
    def _shared(self) -> set[int]:
        return set(self.boilerplate.tolist())

    def _without_boilerplate(self, text: str) -> str:
        words = SPACED_WORD.findall(text)
        kept = list(words)
        for start, shingle in enumerate(_shingles(words)):
            if shingle in self._shared:
                kept[start : start + SHINGLE_WORDS] = [""] * SHINGLE_WORDS
        return "".join(kept).strip() or text


def passages(text: str, most_words: int) -> list[str]:
    """Split a text into the fewest parts of about equal length that have at most so many words."""
    words = SPACED_WORD.findall(text)
    if len(words) <= most_words:
        return [text]
    step = math.ceil(len(words) / math.ceil(len(words) / most_words))
    return ["".join(words[start : start + step]).strip() for start in range(0, len(words), step)]


def well_formed(text: str) -> str:
    """Replace lone surrogates, which tokenizers reject."""
    return text.encode(errors="replace").decode()


class Frame(NamedTuple):
    """How many tokens stand before and after every text: special ones, and a model's prompt."""

    before: int
    after: int

    @classmethod
    def of(cls, tokenize: Callable[[list[str]], list[list[int]]]) -> Self:
        """The frame is what the tokens of two unlike texts begin and end with."""
        first, second = tokenize(["a", "of the"])
        return cls(_common_length(first, second), _common_length(first[::-1], second[::-1]))

    def chunks(self, tokens: list[int], size: int) -> np.ndarray:
        """Split tokens into the fewest rows of at most `size`, each with the frame around it.

        The rows have one length, so they need no padding and count alike in a mean. The last may
        overlap the one before it.
        """
        end = len(tokens) - self.after
        length = end - self.before
        width = math.ceil(length / math.ceil(length / self.room(size)))
        starts = (min(start, end - width) for start in range(self.before, end, width))
        rows = [tokens[: self.before] + tokens[at : at + width] + tokens[end:] for at in starts]
        return np.array(rows, np.int32)

    def room(self, size: int) -> int:
        """How many of a text's own tokens fit into a chunk of this size."""
        return size - self.before - self.after


def _common_length(first: list[int], second: list[int]) -> int:
    shortest = min(len(first), len(second))
    return next((index for index in range(shortest) if first[index] != second[index]), shortest)


def _capped(text: str, most: int) -> str:
    return well_formed(text if len(text) <= most else f"{text[: most // 2]}\n{text[-most // 2 :]}")


def _samples(inputs: Inputs, rows: np.ndarray) -> list[list[str]]:
    """The distinct texts of some of these rows: one list, or one for each side of a pair."""
    count = min(len(rows), _SAMPLED_TEXTS)
    some = inputs.take(rows[np.arange(count) * len(rows) // max(count, 1)])
    is_pair = inputs.schema.kind == "text-pair"
    columns = some.texts.values() if is_pair else [some.joined_texts()]
    return [list(dict.fromkeys(filter(None, texts))) for texts in columns]


def _common_shingles(texts: list[str], share: float) -> set[int]:
    words = (SPACED_WORD.findall(_capped(text, MOST_CHARACTERS)) for text in texts)
    counts = Counter(shingle for each in words for shingle in set(_shingles(each)))
    return {shingle for shingle, count in counts.items() if count >= share * len(texts)}


def _shingles(words: list[str]) -> list[int]:
    bare = [word.rstrip().encode() for word in words]
    starts = range(len(bare) - SHINGLE_WORDS + 1)
    return [zlib.crc32(b" ".join(bare[start : start + SHINGLE_WORDS])) for start in starts]
