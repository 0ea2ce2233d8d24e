from dataclasses import replace

import pytest

from fewlabel.data import dataset_from_python
from fewlabel.data.labels.classes import classes_from_python
from fewlabel.fitting.config import FitConfig
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.teachers.choice import choose_teachers


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def teacher_of():
    """A function that gives the one teacher of a fit on X and y, with that fit's notes."""

    def choose(X, y, teacher=None, classes=None, rows=None, **arguments):
        config = FitConfig.checked("auto", None, None, "fast", None, 0)
        config = replace(config, classes=classes_from_python(classes))
        context = FitContext.from_python(config.with_teachers(None, teacher, rows), X, None, False)
        dataset = dataset_from_python(X, y, classes=classes, **arguments)
        context.notes.extend(dataset.notes)
        [chosen] = choose_teachers(dataset, context)
        return chosen, context.notes

    return choose
