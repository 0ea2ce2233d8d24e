"""Input transforms, whose `read` turns rows into the array that a network takes."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from fewlabel.core.matrices import PADDING
from fewlabel.core.scratch import LARGE, spans, stacked
from fewlabel.core.stored import stored
from fewlabel.data import Inputs
from fewlabel.data.io.images import open_image
from fewlabel.encoders import Encoder, Preprocessor, encode, fit_preprocessors, readable_rows
from fewlabel.encoders.pretrained import TextModel, WholeText
from fewlabel.encoders.pretrained.device import loading
from fewlabel.encoders.pretrained.files import transformer_folder
from fewlabel.encoders.pretrained.long_texts import (
    UNSPACED,
    Frame,
    announce_cut,
    announce_old_cut,
    well_formed,
)
from fewlabel.encoders.pretrained.recipe import Recipe
from fewlabel.encoders.scaling import FEW_ROWS

END, SEPARATOR, UNKNOWN = range(3)

_MOST_CHARACTERS_PER_TOKEN = 64
_USUAL_WORDS = 100
_MOST_SCALED = 20_000  # rows, from which features take their scale
# A step holds whole texts, and comparing a text's tokens for augmentation takes their square.
_MOST_TOKENS = 1024
WORD = re.compile(rf"[{UNSPACED}]|[^\s!-/:-@\[-`{{-~{UNSPACED}]+|[!?]")


class Transformed(NamedTuple):
    """The array that a transform gives, and which of its rows could be read."""

    rows: np.ndarray
    readable: np.ndarray | bool = True


@stored("picture-feed")
@dataclass(frozen=True)
class ImageTransform:
    """Resizes pictures, without cropping, to bytes of shape (rows, channels, height, width)."""

    channels: int
    height: int
    width: int
    resample: int = Image.Resampling.BICUBIC.value

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row."""
        return self.channels, self.height, self.width

    def read(self, inputs: Inputs) -> Transformed:
        """Load and resize the pictures. An unreadable one gives zeros."""
        return _in_parts(self._read, inputs, math.prod(self.shape))

    def _read(self, inputs: Inputs) -> Transformed:
        rows = np.zeros((len(inputs), *self.shape), dtype=np.uint8)
        readable = np.zeros(len(inputs), dtype=bool)
        size = (self.width, self.height)
        for row, source in enumerate(inputs.images or []):
            if (image := open_image(source, size)) is not None:
                image = image.resize(size, self.resample)
                pixels = np.asarray(image.convert("L") if self.channels == 1 else image)
                rows[row], readable[row] = np.atleast_3d(pixels).transpose(2, 0, 1), True
        return Transformed(rows, readable)


@stored("vector-feed")
@dataclass(frozen=True, eq=False)
class VectorTransform:
    """Turns rows into frozen features, scaled to a typical standard deviation of 1."""

    encoders: list[Encoder]
    view: Preprocessor
    width: int

    @classmethod
    def fit(cls, inputs: Inputs, encoders: list[Encoder], seed: int) -> "VectorTransform":
        """Fit the scaling on a sample of the rows."""
        sample = np.arange(len(inputs))[:: 1 + len(inputs) // _MOST_SCALED]
        blocks = encode(encoders, inputs.take(sample))
        view = fit_preprocessors(blocks, seed, FEW_ROWS)[0]
        return cls(encoders, view, view.vectors([b.take(slice(1)) for b in blocks]).shape[1])

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row."""
        return (self.width,)

    def read(self, inputs: Inputs) -> Transformed:
        """Encode and scale the rows."""
        return _in_parts(self._read, inputs, 8 * self.width)

    def _read(self, inputs: Inputs) -> Transformed:
        blocks = encode(self.encoders, inputs)
        vectors = np.nan_to_num(self.view.vectors(blocks) * np.sqrt(self.width))
        return Transformed(vectors.astype(np.float32), readable_rows(blocks))


@stored("column-feed")
@dataclass(frozen=True, eq=False)
class ColumnTransform:
    """Standardizes all columns, in their order, for a user's own network."""

    center: np.ndarray
    spread: np.ndarray

    @staticmethod
    def suits(inputs: Inputs) -> bool:
        """Return whether all columns are numeric."""
        return all(column.role in ("number", "vector") for column in inputs.schema.columns)

    @classmethod
    def fit(cls, inputs: Inputs) -> "ColumnTransform":
        """Measure each column's mean and standard deviation."""
        values = np.ma.masked_invalid(_numbers(inputs))
        spread = values.std(axis=0).filled(0)
        # A constant column gets the others' spread: a smaller one would blow up new values.
        usual = np.median(spread[spread > 0]) if spread.any() else 1.0
        return cls(values.mean(axis=0).filled(0), np.where(spread > 0, spread, usual))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row."""
        return self.center.shape

    def read(self, inputs: Inputs) -> Transformed:
        """Standardize the rows. A missing value becomes 0, the mean."""
        scores = (_numbers(inputs) - self.center) / self.spread
        return Transformed(np.nan_to_num(scores).astype(np.float32))


@stored("word-feed")
@dataclass(frozen=True, eq=False)
class WordTransform:
    """Turns texts into lower-case word numbers, cut to `length` and closed by an end token."""

    words: list[str]
    length: int
    whole: WholeText | None = None  # None in format 1
    usual_length: int | None = None  # how far back the network first remembers, if not `length`
    exported: int | None = None  # how many of the words an export may list

    @classmethod
    def fit(
        cls, inputs: Inputs, length: int | None, vocabulary: int, whole: WholeText | None = None
    ) -> "WordTransform":
        """Collect the `vocabulary` commonest words. With no `length`, a generous one is used.

        Words that only a few rows have come last. They may name a person, so exports omit them.
        """
        rows = _words(inputs, length or _MOST_TOKENS, whole)
        counts = Counter(word for row in rows for part in row for word in part)
        rows_with = Counter(word for row in rows for word in set().union(*row))
        ranked = [word for word, _ in counts.most_common(vocabulary)]
        common = sorted(ranked, key=lambda word: rows_with[word] < FEW_ROWS)
        usual = length or max(_USUAL_WORDS, int(np.median([sum(map(len, row)) for row in rows])))
        words = ["<end>", "<separator>", "<unknown>", *common]
        rare = sum(rows_with[word] < FEW_ROWS for word in common)
        return cls(words, length or _MOST_TOKENS, whole, usual, len(words) - rare)

    @property
    def special(self) -> np.ndarray:
        """A mask of the vocabulary's special tokens."""
        return np.arange(len(self.words)) < UNKNOWN

    def read(self, inputs: Inputs) -> Transformed:
        """Return padded word numbers, of shape (rows, longest)."""
        numbers, rows = {word: number for number, word in enumerate(self.words)}, []
        for parts in _words(inputs, self.length, self.whole):
            tokens = []
            for part in parts:
                tokens += [*(numbers.get(word, UNKNOWN) for word in part), SEPARATOR]
            rows.append([*tokens[:-1], END])
        return Transformed(_padded(rows))


@stored("token-feed")
@dataclass(frozen=True, eq=False)
class TokenTransform:
    """Tokenizes texts for a pretrained model, after its prompt."""

    model: TextModel

    @cached_property
    def tokenizer(self) -> Any:
        """The model's Hugging Face tokenizer."""
        with self.model.explained(self.model.name), loading() as safely:
            from transformers import AutoTokenizer

            folder = transformer_folder(self.model.checked_folder())
            return AutoTokenizer.from_pretrained(folder, **safely)

    def __deepcopy__(self, memo: dict) -> "TokenTransform":
        return self  # It never changes, and a tokenizer is slow to copy.

    @property
    def special(self) -> np.ndarray:
        """A mask of the vocabulary's special tokens."""
        return np.isin(np.arange(len(self.tokenizer)), self.tokenizer.all_special_ids)

    @property
    def recipe(self) -> Recipe:
        """How the model expects its texts to be prompted."""
        return self.model.recipe or Recipe()  # Networks of format 1 were trained with no prompt.

    @cached_property
    def frame(self) -> Frame:
        """The special and prompt tokens that surround every text."""
        return Frame.of(lambda texts: self.tokenizer(self.recipe.prompted(texts))["input_ids"])

    @property
    def most_tokens(self) -> int:
        """The most tokens that are kept of a single text."""
        return max(_MOST_TOKENS, self.model.size)

    def read(self, inputs: Inputs) -> Transformed:
        """Return padded token numbers, of shape (rows, longest)."""
        model = self.model
        first, *second = _texts(inputs, model.size, model.whole)
        columns = [self.recipe.prompted(first)]
        columns += (replace(self.recipe, prompt="").prompted(texts) for texts in second)
        rows = self.tokenizer(*columns, verbose=False)["input_ids"]
        if model.whole is not None and not second:
            rows = [self._capped(row) for row in rows]
        elif max(map(len, rows)) > model.size:
            if second:
                announce_cut(
                    f"The network {model.label} reads {model.size} tokens of a pair of texts, and "
                    "some pairs are longer. Give a larger size after its name, or use --method "
                    "auto, which reads them whole."
                )
            else:
                announce_old_cut(model.label, f"{model.size} tokens")
            rows = self.tokenizer(*columns, truncation=True, max_length=model.size)["input_ids"]
        # A tokenizer that adds no special tokens leaves an empty text with none at all.
        return Transformed(_padded([row or [0] for row in rows]))

    def _capped(self, tokens: list[int]) -> list[int]:
        if len(tokens) <= self.most_tokens:
            return tokens
        half = self.most_tokens // 2
        announce_cut(
            f"Some texts have more than {self.most_tokens:,} tokens. The network "
            f"{self.model.label} reads only their first and last {half:,}. With --method auto, "
            "more is read."
        )
        return tokens[:half] + tokens[-half:]


TextTransform = WordTransform | TokenTransform
InputTransform = ImageTransform | VectorTransform | ColumnTransform | TextTransform


def _in_parts(read: Callable[[Inputs], Transformed], inputs: Inputs, row_bytes: int) -> Transformed:
    """So that many rows end up on the disk, and never all in memory."""
    readable = np.ones(len(inputs), bool)

    def rows_of(span: slice) -> np.ndarray:
        rows, readable[span] = read(inputs.take(np.arange(span.start, span.stop)))
        return rows

    parts = spans(len(inputs), max(1, LARGE // row_bytes))
    return Transformed(stacked(map(rows_of, parts)), readable)


def _numbers(inputs: Inputs) -> np.ndarray:
    parts = [] if inputs.table is None else [inputs.table.to_numpy(np.float64)]
    if inputs.array is not None:
        parts.append(inputs.used_array())
    return np.hstack(parts)


def _texts(inputs: Inputs, tokens: int, whole: WholeText | None) -> list[list[str]]:
    """One column, or two for a pair."""
    columns = list(inputs.texts.values())
    if inputs.schema.kind != "text-pair":
        columns = [inputs.joined_texts()]
    if whole is not None:
        return [whole.read(texts) for texts in columns]
    most = tokens * _MOST_CHARACTERS_PER_TOKEN
    return [[well_formed(text[:most]) for text in texts] for texts in columns]


def _words(inputs: Inputs, length: int, whole: WholeText | None) -> list[list[list[str]]]:
    columns = _texts(inputs, length, whole)
    most = length // len(columns)
    rows = [[WORD.findall(text.lower()) for text in row] for row in zip(*columns, strict=True)]
    if any(len(words) > most for row in rows for words in row):
        announce_cut(
            f"Some texts have more than {most:,} words. The network lstm reads only the first "
            f"{most:,}; --method auto reads more."
        )
    return [[words[:most] for words in row] for row in rows]


def _padded(rows: Sequence[Sequence[int]]) -> np.ndarray:
    padded = np.full((len(rows), max(map(len, rows))), PADDING, dtype=np.int32)
    for place, row in zip(padded, rows, strict=True):
        place[: len(row)] = row
    return padded
