import copy
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fewlabel.core.errors import FewLabelError
from fewlabel.evaluation.assessment import Assessment, Estimate
from fewlabel.report import Report


def test_json_has_the_fixed_keys(make_report, tmp_path):
    make_report().write(tmp_path)
    facts = json.loads((tmp_path / "report.json").read_text())
    assert facts["method"] == "auto"
    assert facts["accuracy"] == {"estimate": 0.8, "interval": pytest.approx([0.7, 0.85])}
    verdict = facts["verdict"]
    assert (verdict["outcome"], verdict["basis"]) == ("helped", "cross-validation")
    assert (verdict["gain"], verdict["interval"]) == (pytest.approx(0.06), [0.02, 0.1])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "report.json"]


def test_a_report_survives_disk_pickle_and_copy(make_report, tmp_path):
    report = make_report()
    report.write(tmp_path)
    for twin in Report.read(tmp_path), pickle.loads(pickle.dumps(report)), copy.deepcopy(report):
        assert twin.facts == report.facts
        assert (twin.html(), str(twin)) == (report.html(), str(report))


def test_the_same_inputs_give_the_same_facts(make_report):
    assert make_report(rows=3000).facts == make_report(rows=3000).facts


def test_figures_that_are_not_numbers_become_null(make_report, tmp_path):
    unknown = Estimate(np.nan, (np.nan, np.nan))
    assessment = Assessment("cross-validation", 6, unknown, unknown, unknown, [unknown] * 3)
    make_report(assessment=assessment, shares=np.full(3, np.nan)).write(tmp_path)
    assert Report.read(tmp_path)["accuracy"] == {"estimate": None, "interval": None}


def test_reassessing_replaces_the_verdict_and_keeps_the_rest(make_report, make_assessment):
    report = make_report()
    before = copy.deepcopy(report.facts)
    tested = report.reassessed(make_assessment(gain=(-0.2, -0.1), basis="test", accuracy=0.6))
    assert report.facts == before
    assert (tested["verdict"]["basis"], tested["verdict"]["outcome"]) == ("test", "hurt")
    changed = {key for key in before if tested[key] != before[key]}
    assert changed == {"accuracy", "baseline_accuracy", "verdict", "class_evidence"}
    assert "stay cross-validated" in tested.html()
    assert "stay cross-validated" not in report.html()


def test_reading_a_missing_report_names_the_file(tmp_path):
    with pytest.raises(FewLabelError, match=r"Cannot read .*report\.json"):
        Report.read(tmp_path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda facts: json.dumps(facts)[:100], "damaged"),
        (lambda facts: "[]", "damaged"),
        (lambda facts: json.dumps(facts | {"classes": [{}]}), "damaged"),
        (lambda facts: json.dumps(facts | {"recall": facts["recall"][:1]}), "damaged"),
        (
            lambda facts: json.dumps(facts | {"verdict": facts["verdict"] | {"gain": "1"}}),
            "damaged",
        ),
        (lambda facts: json.dumps(facts | {"map": facts["map"] | {"predicted": [3]}}), "damaged"),
        (lambda facts: json.dumps(facts | {"robustness": {"text": {}}}), "damaged"),
        (lambda facts: json.dumps({"format": 1}), "damaged"),
        (lambda facts: json.dumps(facts | {"seed": float("nan")}), "damaged"),
        (lambda facts: json.dumps(facts | {"format": 99}), "Upgrade fewlabel"),
    ],
)
def test_reading_a_bad_report_says_what_is_wrong(make_report, tmp_path, damage, message):
    (tmp_path / "report.json").write_text(damage(make_report().facts))
    with pytest.raises(FewLabelError, match=message):
        Report.read(tmp_path)


@pytest.mark.parametrize("folder", ["format-1", "format-1/run"])
def test_a_report_of_format_1_opens_with_all_that_it_had(folder, tmp_path):
    folder = Path(__file__).parents[1] / "stored" / folder
    stored, report = json.loads((folder / "report.json").read_text()), Report.read(folder)
    assert (stored.pop("format"), report["format"]) == (1, 2)
    for key, value in stored.items():
        kept = (
            {part: report[key][part] for part in value} if isinstance(value, dict) else report[key]
        )
        assert kept == value
    assert report["f1"] == {"estimate": None, "interval": None}
    assert str(report).splitlines()[0].rstrip(".") in report.html()
    report.write(tmp_path)
    assert Report.read(tmp_path).facts == report.facts


def test_a_failed_write_leaves_both_earlier_files(make_report, tmp_path):
    report = make_report()
    report.write(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(KeyError):
        Report({"format": 1}).write(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_importing_the_report_loads_no_renderer():
    code = "import sys, fewlabel.report; sys.exit(bool({'jinja2', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
