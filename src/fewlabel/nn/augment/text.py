"""Augmentation of texts: as token numbers of shape (rows, length), padded with -1, or as words.

The noise on whole words is that of He et al. (2020).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from fewlabel.core.matrices import PADDING
from fewlabel.nn.augment.base import Augmentation

_REPLACED = 0.7  # UDA's share of tokens


def text_augmentation(
    corpus: np.ndarray, special: Tensor, dropout: float, strength: float, noise: float
) -> Augmentation:
    """Return word dropout as the weak augmentation, and TF-IDF replacement as the strong.

    Parameters
    ----------
    corpus : ndarray of shape (rows, length)
        The tokens of all rows, for the word frequencies.
    special : Tensor of shape (vocabulary,)
        True for special tokens, which are never changed.
    dropout, strength, noise : float
        The settings `word_dropout`, `strength` and `noise`.
    """
    weak = partial(drop_words, special=special, share=dropout)
    return Augmentation(weak, TfidfReplacement(corpus, special, _REPLACED * strength), noise, noise)


def drop_words(tokens: Tensor, special: Tensor, share: float) -> Tensor:
    """Remove a random `share` of each text's words, but never all of them."""
    words = _are_words(tokens, special)
    dropped = words & (torch.rand(tokens.shape, device=tokens.device) < share)
    dropped &= (words & ~dropped).any(1, keepdim=True)  # never all of a text
    kept_first = dropped.byte().argsort(dim=1, stable=True)
    return tokens.masked_fill(dropped, PADDING).gather(1, kept_first)


class TfidfReplacement:
    """Swaps uninformative words for other such words, and spares keywords (Xie et al., 2020)."""

    def __init__(self, corpus: np.ndarray, special: Tensor, share: float) -> None:
        self.special, self.share = special, share
        is_special = special.cpu().numpy()
        rows, places = np.nonzero((corpus != PADDING) & ~is_special[corpus])
        shape = (len(corpus), len(special))
        counts = sparse.csr_array((np.ones(len(rows)), (rows, corpus[rows, places])), shape)
        documents = (counts > 0).sum(axis=0)
        rarity = np.log(len(corpus) / np.maximum(documents, 1))
        totals = (1 / np.maximum(counts.sum(axis=1), 1)) @ counts * rarity
        chances = (totals.max() - totals + 1e-9) * (documents > 0)
        self.rarity, self.cumulative = (
            torch.tensor(values, dtype=torch.float32, device=special.device)
            for values in (rarity, chances.cumsum() / max(chances.sum(), 1e-30))
        )

    def chances(self, tokens: Tensor) -> Tensor:
        """Return each token's probability of being replaced, highest at a low TF-IDF score."""
        words = _are_words(tokens, self.special)
        length = words.sum(1, keepdim=True)
        repeats = (tokens[:, :, None] == tokens[:, None, :]).sum(2)
        scores = repeats / length.clamp(min=1) * self.rarity[tokens] * words
        gaps = (scores.amax(1, keepdim=True) - scores) * words
        total = gaps.sum(1, keepdim=True).clamp(min=1e-12)
        return (self.share * length * gaps / total).clamp(max=1)

    def __call__(self, tokens: Tensor) -> Tensor:
        draws = torch.rand(2, *tokens.shape, device=tokens.device)
        others = torch.searchsorted(self.cumulative, draws[0], right=True)
        others = others.clamp(max=len(self.special) - 1)
        return torch.where(draws[1] < self.chances(tokens), others, tokens)


def _are_words(tokens: Tensor, special: Tensor) -> Tensor:
    return (tokens != PADDING) & ~special[tokens]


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
