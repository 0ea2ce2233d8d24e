"""A cache of its own for every test, and rows to encode."""

import string

import numpy as np
import pytest

from fewlabel.encoders.pretrained import converted, image, long_texts, text


@pytest.fixture(autouse=True)
def restart(tmp_path, monkeypatch):
    """A function that forgets loaded models, as a new process would."""

    def forget():
        text.text_engine.cache_clear()
        image.image_engine.cache_clear()
        long_texts.announce_cut.cache_clear()

    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path / "cache"))
    forget()
    yield forget
    forget()


@pytest.fixture
def float32(monkeypatch):
    """Make int8 fail its check."""
    monkeypatch.setattr(converted, "LEAST_COSINE", 2.0)


@pytest.fixture
def texts():
    random = np.random.default_rng(0)
    letters = list(string.ascii_lowercase + "    ")
    return ["".join(random.choice(letters, random.integers(5, 15))) for _ in range(60)]


@pytest.fixture
def pictures():
    random = np.random.default_rng(0)
    return [random.integers(0, 256, (5 + index, 20, 3), np.uint8) for index in range(12)]
