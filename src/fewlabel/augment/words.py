"""Noise on a source's whole words, for self-training of generation (He et al., 2020)."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class WordNoise:
    """Noise on the words of a source text.

    Parameters
    ----------
    drop, blank : float
        The shares of words that are removed, and replaced by a mask token.
    shuffle : float
        A word moves fewer places than this.
    """

    drop: float = 0.0
    blank: float = 0.0
    shuffle: float = 0.0

    def __call__(self, text: str, mark: str, random: np.random.Generator) -> str:
        """Return the noised text, in which `mark` stands for a blanked word."""
        words = text.split()
        if not words or self == WordNoise():
            return text
        kept = random.random(len(words)) >= self.drop
        kept[random.integers(len(words))] |= not kept.any()
        words = [word for word, keep in zip(words, kept, strict=True) if keep]
        words = [mark if random.random() < self.blank else word for word in words]
        places = np.arange(len(words)) + self.shuffle * random.random(len(words))
        return " ".join(words[index] for index in places.argsort(kind="stable"))
