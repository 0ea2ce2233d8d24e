"""A fitted model of a text-to-text task: all that writing needs."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa

from fewlabel.core.stored import stored
from fewlabel.data import Inputs, Schema
from fewlabel.data.rows import EMPTY_ROW
from fewlabel.model.predictions import on_unread
from fewlabel.nn.networks.decoding import Decoding
from fewlabel.nn.networks.seq2seq import Seq2Seq


@dataclass(frozen=True)
class Outputs:
    """The texts that a model wrote.

    Attributes
    ----------
    texts : ndarray of str
        One for each source. An empty source gets an empty text.
    confidence : ndarray of float
        NaN for an empty source.
    novel : ndarray of bool
        Whether most of the source's words were in no source of the fit.
    """

    texts: np.ndarray
    confidence: np.ndarray
    novel: np.ndarray

    @classmethod
    def blank(cls, rows: int) -> "Outputs":
        """Return the outputs for this many empty sources."""
        return cls(np.full(rows, "", dtype=object), np.full(rows, np.nan), np.zeros(rows, bool))

    @property
    def columns(self) -> dict[str, pa.Array]:
        """What is added to the user's rows in a file. All are blank for an empty source."""
        confidence = self.confidence.round(4)
        columns = {"prediction": self.texts, "confidence": confidence, "novel": self.novel}
        empty, types = np.isnan(confidence), {"prediction": pa.string()}
        return {name: pa.array(v, types.get(name), mask=empty) for name, v in columns.items()}

    def unread(self, inputs: Inputs, first: int = 0) -> list[str]:
        """Name the rows that got no text, as `Predictions.unread` does."""
        return [EMPTY_ROW] * int(np.isnan(self.confidence).sum())

    def notes(self, inputs: Inputs) -> list[str]:
        """Return a note on the rows that got no text, if there are any."""
        return on_unread(self.unread(inputs))


@stored("writing-model")
@dataclass(frozen=True, eq=False)
class Seq2SeqModel:
    """A fitted text-to-text model.

    Attributes
    ----------
    schema : Schema
        How new rows are read.
    prefix : str
        What is put before each source.
    decoding : Decoding
        The settings of the beam search.
    metric : "bleu" or "rouge"
        The family of metrics that suits the targets.
    writer : Seq2Seq
        The network.
    baseline : Seq2Seq or None
        The network that was trained on the real pairs alone. It is not saved.
    known_words : ndarray
        Hashes of the words in the sources of the fit.
    labeled_fingerprints : ndarray
        Of the rows whose targets were trained on. They are not saved.
    """

    schema: Schema
    prefix: str
    decoding: Decoding
    metric: str
    writer: Seq2Seq
    baseline: Seq2Seq | None
    known_words: np.ndarray
    labeled_fingerprints: np.ndarray

    task: ClassVar[str] = "generate"
    keeps_rows: ClassVar[bool] = False

    @property
    def baseline_model(self) -> "Seq2SeqModel | None":
        """The baseline, as a model of its own."""
        return replace(self, writer=self.baseline, baseline=None) if self.baseline else None

    def predict(self, inputs: Inputs) -> Outputs:
        """Write a text for each source that is not empty."""
        outputs, rows = Outputs.blank(len(inputs)), np.flatnonzero(~inputs.empty)
        if sources := inputs.take(rows).joined_texts():
            written = self.writer.generate([self.prefix + s for s in sources], self.decoding)
            known = set(self.known_words.tolist())
            words = (word_hashes(source).tolist() for source in sources)
            outputs.texts[rows], outputs.confidence[rows] = written.texts, written.confidence
            outputs.novel[rows] = [2 * sum(w in known for w in row) < len(row) for row in words]
        return outputs


def word_hashes(text: str) -> np.ndarray:
    """Hash how each word begins, since scripts without spaces have very long "words"."""
    words = [word[:5].encode(errors="replace") for word in text.casefold().split()]
    return pd.util.hash_array(np.array(words, dtype=object), categorize=False)
