"""Models and runs of every format give the numbers that they gave when they were saved."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import own_network_case, stored_cases

from fewlabel import load, open_run
from fewlabel.model.saving import FORMAT
from fewlabel.report import Report
from fewlabel.workflow.folder import RunFolder

STORED = Path(__file__).parents[1] / "stored"
FOLDERS = [STORED / f"format-{number}" for number in range(1, FORMAT + 1)]
MAY_USE_INT8 = ("tuned", "vision")  # which depends on the CPU

each_format = pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)


def recorded(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


@pytest.mark.parametrize(
    "path",
    [folder / name for folder in FOLDERS for name in recorded(folder, "expected")],
    ids=lambda path: f"{path.parent.name}-{path.name}",
)
def test_a_model_predicts_as_before(path):
    folder, name = path.parent, path.name
    rows, model, expected = stored_cases()[name][0], load(path), recorded(folder, "expected")[name]
    if name == "writer":
        assert model.predict(rows[:6]).tolist() == expected
        return
    is_rough = name in MAY_USE_INT8
    found = model.predict_proba(rows[:6])
    np.testing.assert_allclose(found, expected, atol=0.05 if is_rough else 1e-3)
    novelty = recorded(folder, "novelty")[name]
    np.testing.assert_allclose(model.novelty(rows), novelty, atol=0.2 if is_rough else 1e-3)
    if not is_rough:
        assert list(model.predict(rows)) == recorded(folder, "predictions")[name]


@each_format
def test_a_model_of_ones_own_module_predicts_as_before(folder):
    rows, _, options = own_network_case()
    model = load(folder / "own-network", network=options["network"])
    expected, novelty = recorded(folder, "own-network"), recorded(folder, "novelty")["own-network"]
    np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-4)
    np.testing.assert_allclose(model.novelty(rows), novelty, atol=1e-3)


@each_format
def test_a_report_opens(folder):
    assert "cannot estimate" in str(Report.read(folder))


@each_format
def test_a_run_keeps_its_rows_audit_and_labels(folder, tmp_path):
    stored = RunFolder(shutil.copytree(folder / "run", tmp_path / "run"))
    run = stored.open()
    assert (len(run.dataset.labels), len(run.dataset.labeled)) == (12, 8)
    assert len(run.audit_state.drawn()) == 2
    assert stored.labels.read(run).labels == {8: "0"}


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=lambda path: path.name)
def test_a_run_keeps_its_threshold_answers_and_added_labels(folder, tmp_path):
    path = shutil.copytree(folder / "audited-run", tmp_path / "run")
    run, report = open_run(path), recorded(path, "report")
    written = pd.read_csv(path / "predictions.csv")
    for column in ("text", "prediction", "novel", "accepted", "given"):
        assert run.predictions[column].tolist() == written[column].tolist()
    np.testing.assert_allclose(run.predictions["confidence"], written["confidence"], atol=1e-3)
    assert run.report["threshold"] == report["threshold"]
    assert set(run.predict(written[["text"]])["accepted"]) == {True, False}

    answered = set(map(int, recorded(path, "audit")["answers"]))
    assert len(answered) >= 60
    assert answered.isdisjoint(run.audit(20, precision=0.85).index)
    # Of 20 labels, 12 came with the data, 6 were added, and 2 wait for a refit.
    assert (run.report["input"]["labeled"], run.refit()["input"]["labeled"]) == (18, 20)
    run.save(path)
    assert not [*path.rglob("*-edited-*"), *path.rglob("*-earlier-*")]
