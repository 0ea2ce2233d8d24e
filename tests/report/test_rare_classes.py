from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fewlabel.evaluation.assessment import Assessment, Estimate
from fewlabel.evaluation.coverage import covering_the_rest
from fewlabel.evaluation.objective import Objective
from fewlabel.evaluation.verdict import assess_on_test
from fewlabel.report import Report
from fewlabel.report.places import InFolder

TRUTH = (np.arange(1000) < 40).astype(int)


def finding(rows, false_alarms=0):
    return ((np.arange(1000) < rows) | (np.arange(1000) >= 1000 - false_alarms)).astype(int)


@pytest.fixture
def rare_report(make_report):
    def make(predicted, baseline, metric=None, **changes):
        objective, scores = Objective(metric, 1), 0.1 + 0.8 * predicted
        assessment = assess_on_test(
            TRUTH, predicted, baseline, 2, [], objective, np.c_[1 - scores, scores]
        )
        given = {"assessment": assessment, "objective": objective, "shares": np.array([0.96, 0.04])}
        return make_report(classes=["ok", "fraud"], **given | changes)

    return make


def test_a_model_that_misses_the_rare_class_is_not_recommended(rare_report):
    report = rare_report(finding(8), finding(0))
    assert report["accuracy"]["estimate"] == 0.968
    assert str(report).startswith('The model finds about 20% of the "fraud" rows')
    assert "run.suggest(50, of_class='fraud')" in str(report)
    in_folder = report.at(InFolder(Path("run"), "predictions.csv"))
    assert "fewlabel suggest run --class fraud --out" in str(in_folder)
    assert 'F1 for "fraud": 33.3%' in " ".join(str(report).split())
    assert '96.0% accuracy by always guessing "ok"' in str(report)


def test_a_model_that_finds_it_is(rare_report):
    found = finding(38, 2), finding(10)
    assert "Next: Repeat the fit with positive='fraud'" in str(rare_report(*found))
    assert "run.audit(precision=0.95)" in str(rare_report(*found, rows=500, positive="fraud"))
    assert '28 unlabeled rows predicted as "fraud"' in str(rare_report(*found, positive="fraud"))


def test_a_model_no_better_than_the_majority_is_not(rare_report):
    report = rare_report(finding(40, 45), finding(40, 200))
    assert report["f1"]["estimate"] > 0.6
    assert "no more accurate than always guessing" in report.html()


def test_the_verdict_follows_the_metric(rare_report):
    by_accuracy, by_f1 = (rare_report(finding(36, 70), finding(2), m) for m in (None, "f1"))
    assert (by_accuracy["verdict"]["outcome"], by_f1["verdict"]["outcome"]) == ("hurt", "helped")
    assert (by_f1["metric"], by_f1["positive"]) == ("f1", "fraud")
    assert by_f1["verdict"]["gain"] == pytest.approx(72 / 146 - 4 / 42)
    assert "has a higher F1" in by_f1.html()
    assert "F1 gain over labels only" in str(by_f1)


def test_the_curve_is_stored_and_drawn_with_its_operating_point(rare_report, tmp_path):
    rare_report(finding(30, 20), finding(10)).write(tmp_path)
    report = Report.read(tmp_path)
    curve = report["precision_recall"]
    assert (curve["precision"], curve["recall"]) == ([0.6, 0.04], [0.75, 1.0])
    assert curve["operating_point"] == {"precision": 0.6, "recall": 0.75}
    assert "Precision-recall curve" in report.html()


def test_an_audit_of_accuracy_does_not_hide_a_poor_f1(rare_report):
    audit = Assessment("audit", 50, Estimate(0.98, (0.9, 1.0)), gain=Estimate(0.02, (0.01, 0.03)))
    report = rare_report(finding(8), finding(0)).reassessed(audit)
    assert "33.3%" in str(report)
    assert "Next: Label more rows" in report.html()


def test_one_class_of_labels_calls_for_an_audit(rare_report):
    changes = {"assessment": Assessment("none"), "objective": Objective("f1", 1, one_vs_rest=True)}
    assert "run.audit()" in str(rare_report(TRUTH, None, **changes))


def test_suggested_labels_alone_call_for_an_audit(make_report):
    assert "audit" not in str(make_report(assessment=Assessment("none")))
    report = make_report(assessment=Assessment("none"), picked=range(6))
    assert "run.audit()" in str(report)


@pytest.mark.parametrize("uncovered", [0.3, 0.9])
def test_partial_coverage_says_where_to_label(make_report, make_assessment, uncovered):
    assessment = replace(make_assessment(), f1=Estimate(0.8, (0.7, 0.9)))
    novelty = np.where(np.arange(60) >= 40, 2.0, 0.0)
    report = make_report(assessment=covering_the_rest(assessment, uncovered), novelty=novelty)
    assert report["verdict"]["uncovered"] == uncovered
    assert report["f1"]["interval"] == (pytest.approx([0.49, 0.93]) if uncovered < 0.5 else None)
    advice = str(report).split("Next: ")[1]
    assert f"such as row {report['novel']['groups'][0]['examples'][0]['row']}" in advice
    assert "run.suggest(50)" in advice
