"""Reads word vectors in the text format of GloVe, word2vec and fastText."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewlabel.core.errors import FewLabelError


def read_word_vectors(path: Path, words: Sequence[str], dimensions: int) -> dict[int, np.ndarray]:
    """Vectors by position in `words`. Of a word's spellings, the first in the file counts."""
    positions = {word: position for position, word in enumerate(words)}
    found: dict[int, np.ndarray] = {}
    if not path.is_file():
        raise FewLabelError(f"There is no file of word vectors at {path}. Check the path.")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, start=1):
            word, *rest = line.split(maxsplit=1) or [""]
            position = positions.get(word.lower())
            if position is None or position in found:
                continue
            cells = "".join(rest).split()
            if number == 1 and len(cells) == 1:  # word2vec's header
                continue
            try:
                vector = np.array(cells, dtype=np.float32)
            except ValueError:
                continue  # a phrase with spaces, which starts with this word
            if len(vector) != dimensions or not np.isfinite(vector).all():
                raise FewLabelError(
                    f"Line {number} of {path} has {np.isfinite(vector).sum()} numbers, but the "
                    f"network's embeddings have {dimensions}. Name a network that matches the "
                    "file, such as lstm-100-128 for 100."
                )
            found[position] = vector
    if len(found) < 2:
        raise FewLabelError(
            f"{path} has no vectors for the words of these texts. "
            "Give a text file with a word and its numbers on each line."
        )
    return found
