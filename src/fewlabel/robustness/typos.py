"""Corruptions of texts: typos and dropped words."""

import re

import numpy as np

from fewlabel.nn.augment.text import WordNoise

SHARES = (0.0, 0.1, 0.2, 0.4)
_KEYS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOR_KEYS = {
    key: row[max(0, at - 1) : at] + row[at + 1 : at + 2]
    for row in _KEYS
    for at, key in enumerate(row)
}
_WORD = re.compile(r"\S+")


def with_typos(text: str, share: float, random: np.random.Generator) -> str:
    """Swap, drop, double or mistype a letter in about this share of the words."""

    def typed(match: re.Match[str]) -> str:
        word = match[0]
        if len(word) < 2 or random.random() >= share:
            return word
        at = random.integers(len(word) - 1)
        one, other = word[at], word[at + 1]
        slips = [other + one, other, one + one + other]
        slips += [key + other for key in _NEIGHBOR_KEYS.get(one.lower(), "")[:1]]
        return word[:at] + slips[random.integers(len(slips))] + word[at + 2 :]

    return _WORD.sub(typed, text)


def with_words_dropped(text: str, share: float, random: np.random.Generator) -> str:
    """Drop about this share of the words."""
    return WordNoise(drop=share)(text, "", random)
