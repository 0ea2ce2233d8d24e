import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import TOPICS, blobs, hide, stripes, tickets

from fewlabel import load
from fewlabel.methods.catalog import all_methods
from fewlabel.report import Report

FIT = "fit tickets.csv --encoder tfidf --out run"
RECORDS = (".fewlabel.json", "fit.json", "rows.safetensors")


def as_text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def report():
    return json.loads(Path("run/report.json").read_text())


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_fit_writes_the_run_folder(fewlabel):
    printed = fewlabel(FIT)
    assert "12 labeled in 3 classes" in printed
    assert printed.rstrip().endswith("report.html")
    names = {path.name for path in Path("run").iterdir()}
    assert names == {"model", "baseline", "predictions.csv", "report.html", "report.json", *RECORDS}

    rows = as_text("run/predictions.csv")
    assert list(rows) == ["id", "text", "label", "prediction", "confidence", "novel", "given"]
    pd.testing.assert_frame_equal(rows.iloc[:, :3], as_text("tickets.csv"))
    assert list(rows["prediction"]) == list(tickets(90)[1])
    assert rows["confidence"].astype(float).between(1 / 3, 1).all()
    assert set(rows["novel"]) <= {"true", "false"}

    low, high = report()["accuracy"]["interval"]
    assert low < report()["accuracy"]["estimate"] <= high <= 1
    assert (report()["method"], report()["verdict"]["basis"]) == ("auto", "cross-validation")


def test_predict_agrees_with_python(fewlabel):
    fewlabel(FIT)
    fewlabel("predict run test.csv --out new.jsonl")
    rows = pd.read_json("new.jsonl", lines=True)
    model = load("run")
    assert list(rows["prediction"]) == list(model.predict(list(rows["text"])))
    np.testing.assert_allclose(rows["confidence"], model.predict_proba(rows).max(axis=1), atol=1e-4)


def test_evaluate_rewrites_the_report_as_fit_with_a_test_does(fewlabel):
    fewlabel(FIT)
    model = Path("run/model/arrays.safetensors").read_bytes()
    assert "Test accuracy" in fewlabel("evaluate run test.csv")
    evaluated = report()
    assert (evaluated["verdict"]["basis"], evaluated["accuracy"]["estimate"]) == ("test", 1.0)
    fewlabel(f"{FIT} --test test.csv")
    assert report() == evaluated
    assert Path("run/model/arrays.safetensors").read_bytes() == model


def test_evaluate_counts_unknown_classes_as_wrong_and_notices_training_rows(fewlabel):
    fewlabel(FIT)
    rows = as_text("tickets.csv")
    rows.loc[rows.index[rows["label"] == ""][:4], "label"] = "legal"
    rows.to_csv("again.csv", index=False)
    printed = fewlabel("evaluate run again.csv")
    assert report()["accuracy"]["estimate"] == 12 / 16
    assert "Counted as wrong: 4 test rows" in printed
    assert "include 12 of the test rows" in printed


def test_parquet_a_second_file_and_a_named_method(fewlabel):
    vectors, truth = blobs(120)
    frame = (
        pd.DataFrame(vectors).add_prefix("x").assign(kind=hide(truth, 3), site=np.arange(120) % 30)
    )
    frame[:100].to_parquet("rows.parquet")
    frame[100:].drop(columns="kind").to_csv("more.csv", index=False)
    fewlabel(
        "fit rows.parquet --unlabeled more.csv --label kind --unlabeled-value=-1 --group site "
        "--method poisson --set neighbors=7 --effort fast --seed 3 --out run"
    )
    assert list(pd.read_parquet("run/predictions.parquet")["prediction"]) == list(truth)
    assert load("run").method.neighbors == 7


def test_a_folder_of_images_with_one_that_is_broken(fewlabel):
    images, truth = stripes(20)
    for row, image in enumerate(images):
        folder = Path("pictures", ["rows", "columns"][truth[row]] if row < 4 else "unlabeled")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{row}.png")
    Path("pictures/unlabeled/broken.png").write_text("not a picture")
    assert "unlabeled/broken.png" in fewlabel("fit pictures --encoder pixels --out run")
    rows = as_text("run/predictions.csv")
    found = dict(zip((Path(path).stem for path in rows["path"]), rows["prediction"], strict=True))
    assert found == {str(row): ["rows", "columns"][truth[row]] for row in range(20)} | {
        "broken": ""
    }


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit missing.csv --out run", "no file or folder missing.csv"),
        (f"{FIT} --label topic", "--label"),
        (f"{FIT} --input body", "--input"),
        (f"{FIT} --method magic", "Choose from"),
        (f"{FIT} --method poisson --set neighbors=many", "whole number"),
        (f"{FIT} --set depth=3", "no setting 'depth'"),
        (f"{FIT} --set depth", "KEY=VALUE"),
        (f"{FIT} --test missing.csv", "missing.csv"),
        ("fit tickets.csv --encoder pixels --out run", "is for images"),
        ("fit tickets.csv --out test.csv", "not a fewlabel run"),
        ("fit tickets.csv --out .", "not a fewlabel run"),
        ("fit tickets.csv --out test.csv/run", "test.csv"),
        ("predict nowhere test.csv --out new.csv", "no fewlabel model"),
    ],
)
def test_bad_input_gets_a_message_and_changes_nothing(fewlabel, command, message):
    before = files()
    assert message in fewlabel(command, fails=True)
    assert files() == before


def test_predict_overwrites_only_earlier_predictions(fewlabel):
    fewlabel(FIT)
    fewlabel("predict run tickets.csv --out new.csv")
    fewlabel("predict run test.csv --out new.csv")
    assert len(as_text("new.csv")) == 30
    for command in ("predict run new.csv --out new.csv", "predict run test.csv --out tickets.csv"):
        assert "never overwritten" in fewlabel(command, fails=True)


def test_a_refit_keeps_labels_that_were_typed_into_the_predictions(fewlabel):
    fewlabel(FIT)
    fewlabel("evaluate run test.csv")
    assert "edited" not in fewlabel(FIT)
    edited = as_text("run/predictions.csv").assign(label=tickets(90)[1])
    edited.to_csv("run/predictions.csv", index=False)
    assert "was edited" in fewlabel(FIT)
    (kept,) = Path("run").glob("predictions-edited-*.csv")
    pd.testing.assert_frame_equal(as_text(kept), edited)


def test_a_failed_fit_leaves_the_earlier_run_whole(fewlabel, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    fewlabel(FIT)
    before = files()
    monkeypatch.setattr(Report, "write", full_disk)
    assert "No space left" in fewlabel(f"{FIT} --method linear", fails=True)
    assert files() == before


def test_a_refit_keeps_what_the_user_put_in_the_run(fewlabel):
    fewlabel(FIT)
    Path("run/notes.txt").write_text("mine")
    fewlabel(f"{FIT} --method linear")
    assert report()["method"] == "linear"
    assert Path("run/notes.txt").read_text() == "mine"


def test_methods_lists_all_with_their_settings(fewlabel):
    printed = fewlabel("methods")
    assert all(f"{name} (" in printed for name in all_methods())
    assert "alpha=0.97" in printed
    assert "=cross-encoder/nli-MiniLM2-L6-H768:128  " in printed  # as it must be typed


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fewlabel", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "sklearn", "pandas", "numpy"}


TRAIN = "fit tickets.csv --method fixmatch --network lstm-8-8 --set batch_size=4 --set steps=60"


def test_a_killed_training_resumes_to_the_same_model(fewlabel):
    # The child saves at every chance, and is killed in the midst of its second training.
    script = """
import os, signal
from fewlabel.cli import main
from fewlabel.nn.training import loop, state
loop.CHECKPOINT_SECONDS, loop._CHECKPOINT_SHARE, advance = 0, 1e9, state.TrainState.advance
def advance_or_die(self):
    if self.objective.name == "fixmatch" and self.done == 35:
        os.kill(os.getpid(), signal.SIGKILL)
    advance(self)
state.TrainState.advance = advance_or_die
main()
"""
    command = [sys.executable, "-c", script, *TRAIN.split(), "--out", "run"]
    assert subprocess.run(command, capture_output=True).returncode == -9
    assert "other rows or settings" in fewlabel(f"{TRAIN} --out run --resume --seed 1", fails=True)
    assert "Resuming fixmatch after step 30 of 60" in fewlabel(f"{TRAIN} --out run --resume")
    fewlabel(f"{TRAIN} --out unbroken")
    for name in ("model/arrays.safetensors", "predictions.csv", "report.json"):
        assert Path("run", name).read_bytes() == Path("unbroken", name).read_bytes()
    assert len(list(Path("run").iterdir())) == 5 + len(RECORDS)  # with the baseline


def test_a_trained_method_gets_its_verdict_from_a_test_file(fewlabel):
    assert "mask rate" in fewlabel(f"{TRAIN} --set steps=5 --out run --test test.csv")
    assert (report()["baseline"], report()["verdict"]["basis"]) == ("supervised", "test")
    fewlabel("predict run test.csv --out new.csv")
    rows = as_text("new.csv")
    assert (rows["prediction"] == rows["label"]).mean() == report()["accuracy"]["estimate"]


def test_settings_win_over_a_recipe_wherever_it_stands(fewlabel):
    fewlabel(f"{TRAIN} --set steps=2 --set flip=No --set recipe=paper --out run")
    method = load("run").method
    assert (method.steps, method.flip, method.optimizer) == (2, False, "sgd")
    assert "Choose from paper" in fewlabel(f"{TRAIN} --set recipe=best --out run", fails=True)


def test_a_run_can_be_distilled(fewlabel):
    fewlabel(FIT)
    printed = fewlabel(
        "fit tickets.csv --method distillation --set teacher=run --network head --encoder tfidf "
        "--set steps=50 --out small"
    )
    agreement = (as_text("small/predictions.csv") == as_text("run/predictions.csv"))["prediction"]
    assert agreement.mean() > 0.95
    assert "agrees with its teacher on" in printed


def test_a_list_of_classes_needs_no_label_column(fewlabel):
    rows = as_text("test.csv")
    rows[["text"]].to_csv("bare.csv", index=False)
    Path("classes.txt").write_text("\n".join(f"{name}: {words}" for name, words in TOPICS.items()))
    fewlabel("fit bare.csv --classes classes.txt --encoder tfidf --out run --test test.csv")
    assert as_text("run/predictions.csv")["prediction"].tolist() == rows["label"].tolist()
    assert report()["accuracy"]["estimate"] == 1


def test_generation_from_fit_to_evaluate(fewlabel, tiny_writer):
    sources = [f"{a} {b}" for a in "abcd" for b in "0123456789"]
    rows = pd.DataFrame({"id": range(40), "source": sources, "Target": [s[0] for s in sources]})
    rows.assign(source=rows["source"] + " <b>").to_csv("test.csv", index=False)
    rows.loc[::2, "Target"] = None
    rows.to_csv("pairs.csv", index=False, sep=";")
    fit = f"fit pairs.csv --task generate --network {tiny_writer()} --set learning_rate=0.01"
    assert "Cannot estimate" in fewlabel(f"{fit} --set guessed_steps=20 --set steps=100 --out run")
    written = as_text("run/predictions.csv")
    assert written["prediction"].tolist() == [source[0] for source in sources]
    assert written["confidence"][::2].astype(float).between(0.3, 0.9999).all()
    printed = fewlabel("evaluate run test.csv")
    assert "Test chrF" in printed
    assert "BLEU" in printed
    assert (report()["verdict"]["basis"], report()["verdict"]["checked"]) == ("test", 40)
    assert "&lt;b&gt;" in Path("run/report.html").read_text()
    assert "BLEU: " in fewlabel("evaluate run/model test.csv")
    fewlabel("predict run test.csv --out new.csv")
    new = as_text("new.csv")
    assert (new["prediction"] == new["Target"]).mean() == report()["accuracy"]["estimate"]
    pd.DataFrame({"id": [0, 1], "source": [" ", "a 1"]}).to_csv("gaps.csv", index=False)
    assert "1 row whose text is empty" in fewlabel("predict run gaps.csv --out filled.csv")
    assert as_text("filled.csv").iloc[0, 2:].tolist() == ["", "", ""]
    assert load("run").model_.baseline is None
    assert "--scores is for" in fewlabel("predict run gaps.csv --out x.csv --scores", fails=True)
    assert "No unlabeled rows" in fewlabel(f"{fit} --method labels-only --set steps=1 --out alone")


@pytest.mark.parametrize(
    "script",
    [
        "from fewlabel.cli import app; "
        "app('predict run test.csv --out out.csv'.split(), standalone_mode=False)",
        "import fewlabel; fewlabel.open_run('run').predict('test.csv')",
    ],
)
def test_predicting_imports_no_library_of_fitting(fewlabel, script):
    pd.DataFrame({"x": [0.5, 2.5, 0.7] * 4, "label": [*"aba"] * 4}).to_csv("test.csv", index=False)
    fewlabel("fit test.csv --method linear --out run")
    command = [sys.executable, "-c", f"{script}; import sys; print(*sys.modules)"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "pandas" in imported
    assert not {"torch", "sklearn", "scipy.stats", "scipy.optimize", "jinja2"} & set(imported)
