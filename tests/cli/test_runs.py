"""A run in memory, and what its folder holds and finds."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from samples import stripes, tickets

from fewlabel import load
from fewlabel.data import read_source
from fewlabel.data.labels.answers import Answers
from fewlabel.server.labeling import jobs
from fewlabel.server.labeling.session import LabelingSession
from fewlabel.workflow.folder import RunFolder
from fewlabel.workflow.label_store import GivenLabels
from fewlabel.workflow.options import FitOptions
from fewlabel.workflow.run import Run

FIT = "fit tickets.csv --encoder tfidf --out run"
TRUTH = tickets(90)[1]


def answers_for(rows):
    return Answers("answers", {row: TRUTH[row] for row in rows.tolist()})


def test_the_whole_loop_writes_no_file_until_it_is_saved(fewlabel):
    files = set(Path().iterdir())
    run = Run.fit(FitOptions("tickets.csv", encoders=["tfidf"], method="poisson"))
    own, first = run.report["input"]["labeled"], run.suggest(4)
    run.add_labels(answers_for(first))
    assert not set(first) & set(run.suggest(4))
    run.refit()
    run.add_answers(answers_for(run.audit(10)))
    assert (run.report["verdict"]["basis"], run.report["verdict"]["checked"]) == ("audit", 10)
    assert set(Path().iterdir()) == files

    RunFolder(Path("run")).save(run)
    opened, test = RunFolder(Path("run")).open(), read_source("test.csv")
    assert opened.audit_state == run.audit_state
    assert opened.predict(test, scores=True) == run.predict(test, scores=True)
    opened.add_labels(answers_for(second := opened.suggest(3)))
    opened.refit()
    assert opened.report["input"]["labeled"] == own + 7
    assert set(opened.record.picked) == {*first, *second}
    assert opened.audit_state is None
    opened.evaluate(test)
    assert opened.report["verdict"]["checked"] == 30


def test_the_baseline_and_the_fingerprints_lie_outside_the_model(fewlabel):
    assert "may be recovered" not in fewlabel(FIT)
    run, model = RunFolder(Path("run")).open(), load("run").model_
    assert (model.baseline, model.keeps_rows, run.baseline is None) == (None, False, False)
    saved = Path("run/model/arrays.safetensors").read_bytes()
    assert not any(each.tobytes() in saved for each in run.record.fingerprints)
    assert "flatters the accuracy" in fewlabel("evaluate run tickets.csv")
    assert "may be recovered" in fewlabel(f"{FIT} --method poisson")
    fewlabel(f"{FIT} --method linear")
    assert not Path("run/baseline").exists()


def test_a_project_that_moved_refits_from_any_folder(fewlabel, monkeypatch, tiny_image):
    for row, (picture, kind) in enumerate(zip(*stripes(16), strict=True)):
        folder = Path("project/pictures", str(kind) if row < 8 else "")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / f"{row}.png")
    shutil.copytree(tiny_image(), "project/encoder")
    with monkeypatch.context() as inside:
        inside.chdir("project")
        fewlabel("fit pictures --encoder encoder --method linear --out run")
    Path("project").rename("moved")

    session = LabelingSession(Path("moved/run"), 2)
    row = next(iter(jobs.pick(session.folder.path, 2).picks))
    GivenLabels(session.folder.labels, "label", session.views.fingerprints).put(row, "0", None)
    jobs.refit(session.folder.path, 2, quick=False)
    assert json.loads(Path("moved/run/report.json").read_text())["input"]["labeled"] == 9


def test_a_run_evaluates_without_its_rows(fewlabel):
    fewlabel(f"{FIT} --method linear")
    Path("tickets.csv").unlink()
    Path("run/predictions.csv").unlink()
    fewlabel("evaluate run test.csv")
    test = pd.read_csv("test.csv")
    reported = json.loads(Path("run/report.json").read_text())["accuracy"]["estimate"]
    np.testing.assert_allclose(reported, load("run").score(test, test["label"]), atol=1e-3)
