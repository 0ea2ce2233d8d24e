"""Features of texts and text pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from fewlabel.core.matrices import unit_rows
from fewlabel.core.stored import stored
from fewlabel.data import Inputs
from fewlabel.encoders.block import FeatureBlock
from fewlabel.encoders.pretrained import TextModel, TunedTextModel, WholeText
from fewlabel.encoders.pretrained.long_texts import announce_old_cut

HASHED_TERMS = 2**20
FORMAT_1_CHARACTERS = 10_000
# A bare name lies far from whole sentences, so it is put into some as well.
_PHRASES = ("{}", "This text is about {}.", "It is {}.")


@stored("tfidf")
@dataclass(frozen=True)
class Tfidf:
    """Counts of words and their parts. Scaling adds the inverse document frequencies."""

    whole: WholeText | None = None  # None in format 1, which reads only the start of a text
    terms: int = HASHED_TERMS  # the number of hash buckets

    label = "tfidf"

    def encode(self, texts: list[str]) -> sparse.csr_array:
        from sklearn.feature_extraction.text import HashingVectorizer

        # Character n-grams match inflections and typos, and scripts that have no spaces.
        counter = HashingVectorizer(
            analyzer="char_wb",
            ngram_range=(3, 5),
            n_features=self.terms,
            alternate_sign=False,
            norm=None,
            dtype=np.float32,
        )
        read = (text.encode(errors="replace") for text in self._read(texts))
        return sparse.csr_array(counter.transform(read)).log1p()

    def _read(self, texts: list[str]) -> list[str]:
        if self.whole is not None:
            return self.whole.read(texts)
        if any(len(text) > FORMAT_1_CHARACTERS for text in texts):
            announce_old_cut(self.label, f"{FORMAT_1_CHARACTERS:,} characters")
        return [text[:FORMAT_1_CHARACTERS] for text in texts]


@stored("text-encoder")
@dataclass(frozen=True)
class TextEncoder:
    """Encodes texts and text pairs with a pretrained model, or as counts of n-grams."""

    model: TextModel | TunedTextModel | Tfidf

    @property
    def label(self) -> str:
        return self.model.label

    def encode(self, inputs: Inputs) -> list[FeatureBlock]:
        # A tuned model has learned to read a pair as one text.
        if inputs.schema.kind != "text-pair" or isinstance(self.model, TunedTextModel):
            return [_block(self.label, "text", [self._vectors(inputs.joined_texts())])]
        # The class may lie in what two texts say (subject and body) or in how they relate.
        first, second = (self._vectors(column) for column in inputs.texts.values())
        return [
            _block(self.label, "text", [first, second]),
            _block(
                f"{self.label} differences", "differences", [abs(first - second), first * second]
            ),
        ]

    def encode_names(self, wordings: Sequence[str]) -> FeatureBlock:
        """A row for each class's wording, in the block of single texts."""
        phrased = (Inputs.of_texts([p.format(w) for w in wordings]) for p in _PHRASES)
        first, *others = (self.encode(inputs)[0] for inputs in phrased)
        mean = sum((other.values for other in others), first.values) / len(_PHRASES)
        return replace(first, values=mean)

    def _vectors(self, texts: list[str]) -> Any:
        vectors = self.model.encode(texts)
        return unit_rows(vectors) if isinstance(vectors, np.ndarray) else vectors


def _block(name: str, source: str, parts: list[Any]) -> FeatureBlock:
    if sparse.issparse(parts[0]):
        return FeatureBlock(name, "counts", sparse.hstack(parts, format="csr"))
    return FeatureBlock(name, "embedding", np.hstack(parts), source=source)
