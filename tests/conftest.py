import os

# The tests' figures and tolerances are those of a CPU, so any GPU is hidden before CUDA loads.
if not os.environ.get("FEWLABEL_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

from functools import cache

import pytest
import tiny_models


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEWLABEL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def _once(write):
    """A fixture that is a function from an architecture and a head to a model's folder."""

    @pytest.fixture(scope="session")
    def fixture(tmp_path_factory):
        return cache(lambda *kind, **named: write(tmp_path_factory.mktemp("model"), *kind, **named))

    return fixture


tiny_text = _once(tiny_models.tiny_text)
tiny_writer = _once(tiny_models.tiny_writer)
tiny_image = _once(tiny_models.tiny_image)
