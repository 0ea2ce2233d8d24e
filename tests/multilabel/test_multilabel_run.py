"""The loop of a run with several labels a row."""

import re

import numpy as np
import pandas as pd
import pytest
from samples import quadrants, tagged_tickets
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import fewlabel
from fewlabel.evaluation.label_sets import assess_sets
from fewlabel.export.predict import Model
from fewlabel.fitting.multilabel.learner import Learner
from fewlabel.methods import Auto
from fewlabel.workflow.on_files import evaluate_model, export_run
from fewlabel.workflow.predict import predict_file


def table(rows, labeled, labels=3, seed=0):
    X, _, marks = quadrants(rows, labeled, labels, seed)
    truth = pd.Series([[f"tag{i:02}" for i in np.flatnonzero(row)] for row in marks])
    frame = pd.DataFrame(X).add_prefix("x")
    return frame.assign(label=truth.where(truth.index < labeled, None)), truth


def test_a_test_file_gives_scikit_learns_figures_with_more_labels_than_a_word_has_bits(tmp_path):
    run = fewlabel.fit(table(200, 100, 70)[0])
    test, truth = table(80, 80, 70, seed=1)
    run.evaluate(test[:40])
    run.save(tmp_path / "run")
    report = fewlabel.open_run(tmp_path / "run").evaluate(test[40:])
    binarizer = MultiLabelBinarizer().fit(truth)
    pair = binarizer.transform(truth), binarizer.transform(run.predict(test)["prediction"])
    assert report["f1"]["estimate"] == pytest.approx(f1_score(*pair, average="micro"))
    assert report["macro_f1"]["estimate"] == pytest.approx(f1_score(*pair, average="macro"))
    assert report["accuracy"]["estimate"] == accuracy_score(*pair)
    by_label = [each["estimate"] for each in report["class_f1"]]
    assert by_label == pytest.approx(f1_score(*pair, average=None))
    assert "Test macro-F1" in repr(report)
    assert "F1 by label" in report.html()
    assert "Exact match by cross-validation" in report.html()


@pytest.mark.parametrize("labeled", [6, 60])
def test_the_report_and_predict_speak_of_labels_and_not_of_classes(labeled, tmp_path):
    frame, _ = table(200, labeled, 20)
    (run := fewlabel.fit(frame)).save(tmp_path / "run")
    frame.drop(columns="label").to_csv(new := tmp_path / "new.csv", index=False)
    summary = "\n".join(predict_file(tmp_path / "run", new, tmp_path / "out.csv"))
    page = re.sub("<style>.*?</style>|<.*?>", " ", run.report.html(), flags=re.DOTALL)
    assert "Examples of each label" in page
    assert "class" not in f"{page} {run.report} {summary}".lower().replace(str(tmp_path), "")


def test_fine_tuning_is_refused_rather_than_ignored():
    with pytest.raises(fewlabel.FewLabelError, match="tune_below is for one class a row"):
        fewlabel.fit(table(50, 20)[0], method=Auto(tune_below=0.9))


def test_a_label_that_the_model_lacks_counts_as_missed():
    run, (test, truth) = fewlabel.fit(table(200, 60)[0]), table(50, 50, seed=1)
    report = run.evaluate(test.assign(label=[[*names, "new"] for names in truth]))
    assert report["accuracy"]["estimate"] == 0
    assert report["f1"]["estimate"] < 0.8 < report["macro_f1"]["estimate"]


def test_from_no_labels_through_suggestions_to_a_model():
    frame, truth = table(200, 0)
    run = fewlabel.fit(frame)
    run.add_labels((first := run.suggest(20)).assign(label=truth))
    assert run.refit()["task"] == "multilabel"
    second = run.suggest(15)
    assert first.index.intersection(second.index).empty
    run.add_labels(second.assign(label=truth.map(lambda names: ", ".join(names) or "none")))
    report = run.refit()
    assert (report["input"]["labeled"], report["input"]["suggested"]) == (35, 15)
    assert [each["name"] for each in report["classes"]] == ["tag00", "tag01", "tag02"]
    assert all("tag01" in truth[row] for row in run.suggest(5, of_class="tag01").index)


def test_audits_measure_f1_and_accept_rows_whose_labels_are_all_right(tmp_path):
    frame, truth = table(900, 80)
    run = fewlabel.fit(frame)
    rows = run.audit(60, seed=0).assign(label=truth)
    rows.iloc[0, -1] = "?"
    report = run.add_answers(rows)
    low, high = report["f1"]["interval"]
    assert (report["verdict"]["basis"], report["verdict"]["checked"]) == ("audit", 59)
    assert low < run.model.score(frame[80:], truth[80:]) < high < low + 0.15

    assert run.add_answers(run.audit(precision=0.9).assign(label=truth))["threshold"]
    found = run.predictions[80:]
    assert (found["prediction"] == truth[80:])[found["accepted"]].mean() >= 0.9
    run.save(tmp_path / "run")
    assert "200 of 200" in export_run(tmp_path / "run", tmp_path / "out")
    exported = Model(tmp_path / "out")
    for _, row in found[:20].iterrows():
        expected = row[["prediction", "confidence", "novel", "accepted"]].to_dict()
        assert exported.predict(row[frame.columns[:-1]].to_dict()) == expected


def test_files_of_predictions_hold_lists_and_read_back_as_labels(tmp_path):
    frame, _ = tagged_tickets()
    frame.loc[199, "text"] = ""
    fewlabel.fit(frame, encoder="tfidf").save(run := tmp_path / "run")
    frame[["text"]].to_json(new := tmp_path / "new.jsonl", orient="records", lines=True)
    for name in ("out.parquet", "out.jsonl", "out.csv", "out.xlsx"):
        lines = predict_file(run, new, tmp_path / name, scores=True)
    assert any("billing" in line for line in lines)
    found = pd.read_json(tmp_path / "out.jsonl", lines=True)
    assert (
        list(pd.read_parquet(tmp_path / "out.parquet")["prediction"][0]) == found["prediction"][0]
    )
    assert found["prediction"][199] is None
    assert found["score_login"][:199].between(0, 1).all()
    own = pd.read_csv(tmp_path / "out.csv").rename(columns={"prediction": "label"})
    own.to_csv(tmp_path / "own.csv")
    assert "Micro-F1: 100.0%" in evaluate_model(run / "model", tmp_path / "own.csv")


def test_the_interval_holds_the_truth_though_a_rows_labels_err_together():
    rng, held = np.random.default_rng(0), 0
    for _ in range(60):
        truth = rng.random((60, 8)) < 0.5
        predicted = truth ^ (rng.random((60, 1)) < 0.2)  # so micro-F1 is 0.8
        low, high = assess_sets("test", truth.astype(float), predicted, None).f1.interval
        held += low < 0.8 < high
    assert held >= 53


def test_an_audit_that_finds_the_model_worse_puts_the_baseline_in_its_place(monkeypatch, tmp_path):
    monkeypatch.setattr(Learner, "_self_trained", lambda self, weights, *_: (-weights, np.zeros(3)))
    frame, truth = table(300, 60)
    run = fewlabel.fit(frame)
    report = run.add_answers(run.audit(40, seed=0).assign(label=truth))
    assert (report["verdict"]["outcome"], report["uses_baseline"]) == ("hurt", True)
    assert report["macro_f1"] == report["baseline_macro_f1"]
    run.save(tmp_path / "run")
    assert fewlabel.open_run(tmp_path / "run").model.score(frame, truth) > 0.85
