from dataclasses import replace

import pytest
from samples import blobs, hide

from fewlabel import FewLabelClassifier
from fewlabel.core import progress
from fewlabel.fitting.costs import Workload
from fewlabel.fitting.forecast import CostModel
from fewlabel.fitting.time_budget import TimeBudget
from fewlabel.methods import Poisson

PACE = CostModel(Poisson(), Workload(50, 20_000, 10, 384), 1_000_000, encoding=1e-4, pace=1)


def test_a_long_fit_is_announced_and_keeps_its_pool(capsys):
    with progress.shown():
        assert PACE.planned(20_000, TimeBudget(None)) == (20_000, [])
    minutes = round((100 + PACE.seconds(20_000)) / 60)
    assert f"This will take about {minutes} minutes" in capsys.readouterr().err


def test_a_limit_cuts_the_pool_to_what_every_row_can_be_compared_with():
    pool, (note,) = PACE.planned(20_000, TimeBudget(200))
    assert 500 < pool < 20_000
    assert 100 + PACE.seconds(pool) < 200
    assert f"--set pool_rows={pool}." in note


def test_a_limit_below_the_encoding_is_refused_at_the_start():
    _, notes = PACE.planned(20_000, TimeBudget(60))
    assert "cannot be kept" in notes[0]
    assert "quicker --encoder" in notes[0]


def test_the_note_repeats_a_fit_whose_pool_was_cut(monkeypatch):
    monkeypatch.setattr(CostModel, "timed", lambda self, *_: replace(self, pace=1e6))
    vectors, truth = blobs(1500, spread=4.0)
    cut = FewLabelClassifier("poisson", time_limit=1e6).fit(vectors, hide(truth, 3))
    assert "--set pool_rows=500." in " ".join(cut.report_["notes"])
    repeated = FewLabelClassifier(Poisson(pool_rows=500)).fit(vectors, hide(truth, 3))
    assert repeated.label_distributions_ == pytest.approx(cut.label_distributions_)
