import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewlabel.data.labels.answers import Answers
from fewlabel.export import predict
from fewlabel.workflow.folder import RunFolder

FIT = "fit data.csv --method linear --out run"


def table(rows, seed, noise=0.0):
    """Two classes that overlap, so that only the surer rows are 95% right."""
    rng = np.random.default_rng(seed)
    is_yes = rng.random(rows) < 0.5
    x = (rng.normal(size=(rows, 2)) + 1.8 * is_yes[:, None]).round(5)
    label = np.where(is_yes ^ (rng.random(rows) < noise), "yes", "no")
    return pd.DataFrame({"x": x[:, 0], "y": x[:, 1], "label": label})


DATA = table(1500, 0)


@pytest.fixture(autouse=True)
def files(fewlabel):
    DATA.assign(label=DATA["label"].where(DATA.index < 60)).to_csv("data.csv", index=False)
    table(600, 1).to_csv("test.csv", index=False)


def report():
    return json.loads(Path("run/report.json").read_text())


def width():
    return np.diff(report()["accuracy"]["interval"])[0]


def audit(fewlabel, options, truth=DATA["label"], name="a.csv"):
    fewlabel(f"audit run {options} --seed 0 --out {name}")
    rows = pd.read_csv(name)
    rows.assign(label=truth[rows["row"]].to_numpy()).to_csv(name, index=False)
    return fewlabel(f"audit run --answers {name}")


@pytest.mark.parametrize("positive", ["", "--positive yes"])
def test_an_audit_sets_a_threshold_that_every_output_applies(fewlabel, positive):
    fewlabel(f"{FIT} {positive}")
    assert report()["threshold"] is None
    assert "accepted" not in pd.read_csv("run/predictions.csv")
    assert "At least 95% of them are right" in audit(fewlabel, "--precision 0.95")
    assert len(pd.read_csv("a.csv")) == 200
    assert "At least 95% of them" in Path("run/report.html").read_text()

    threshold, own = report()["threshold"], pd.read_csv("run/predictions.csv")[60:]
    is_wanted = own["prediction"].isin(["yes"] if positive else ["yes", "no"])
    assert own["accepted"].equals((own["confidence"] >= threshold["confidence"]) & is_wanted)
    assert threshold["coverage"] == pytest.approx(own["accepted"].mean())
    assert 0.2 < threshold["coverage"] < 0.95

    shutil.copytree("run/model", "alone")
    fewlabel("predict alone test.csv --out new.csv")
    new = pd.read_csv("new.csv")
    assert (new["prediction"] == new["label"])[new["accepted"]].mean() >= 0.95
    fewlabel("export run --out exported")
    exported = predict.Model("exported")
    found = [exported.predict(row)["accepted"] for row in new[:100].to_dict("records")]
    assert found == list(new["accepted"][:100])


def test_a_test_file_sets_a_threshold_and_one_that_refutes_it_withdraws_it(fewlabel):
    fewlabel(FIT)
    fewlabel("evaluate run test.csv --precision 0.95")
    threshold = report()["threshold"]
    assert threshold["coverage"] > 0.5
    fewlabel("evaluate run test.csv")
    assert (report()["threshold"], report()["verdict"]["checked"]) == (threshold, 600)
    table(300, 2, noise=0.3).to_csv("noisy.csv", index=False)
    printed = fewlabel("evaluate run noisy.csv")
    assert "withdrawn" in printed
    assert "set aside" in printed
    assert (report()["threshold"], report()["verdict"]["checked"]) == (None, 300)
    assert "accepted" not in pd.read_csv("run/predictions.csv")


def test_only_a_refit_that_changes_the_model_withdraws_the_threshold(fewlabel):
    fewlabel(FIT)
    audit(fewlabel, "--precision 0.95")
    threshold = report()["threshold"]
    fewlabel(f"{FIT} --test test.csv")
    assert (report()["threshold"], report()["verdict"]["checked"]) == (threshold, 800)
    run = RunFolder(Path("run")).open()
    run.refit()
    assert run.report["threshold"] == threshold
    run.add_labels(Answers("more", {100: DATA["label"][100]}))
    run.refit()
    assert (run.model.threshold, run.report["threshold"]) == (None, None)
    assert "withdrawn" in run.report["notes"][-1]

    assert "withdrawn" in fewlabel(f"{FIT} --add-labels a.csv")
    assert report()["threshold"] is None
    assert "accepted" not in pd.read_csv("run/predictions.csv")
    assert "withdrawn" not in fewlabel(FIT)


def test_accepted_is_no_input_when_predictions_are_fitted_on(fewlabel):
    fewlabel(FIT)
    fewlabel("evaluate run test.csv --precision 0.9")
    fewlabel("predict run data.csv --scores --out again.csv")
    fewlabel("fit again.csv --method linear --out run")
    assert [column["name"] for column in report()["input"]["columns"]] == ["x", "y"]


def test_skipped_rows_count_as_wrong_until_they_are_labeled(fewlabel):
    fewlabel(FIT)
    printed = audit(fewlabel, "--precision 0.95", DATA["label"].where(DATA.index % 4 > 0))
    assert report()["threshold"] is None
    assert "Label the skipped rows" in printed
    rows = pd.read_csv("a.csv")
    rows.assign(label=DATA["label"][rows["row"]].to_numpy()).to_csv("a.csv", index=False)
    fewlabel("audit run --answers a.csv")
    assert report()["threshold"]["precision"] == 0.95


def test_labels_that_do_not_suffice_say_how_many_more_would(fewlabel):
    fewlabel(FIT)
    truth = pd.read_csv("run/predictions.csv")["prediction"]
    fewlabel("audit run --precision 0.95 --size 70 --seed 0 --out a.csv")
    first = pd.read_csv("a.csv")["row"][0]
    truth[first] = {"yes": "no", "no": "yes"}[truth[first]]
    printed = audit(fewlabel, "--precision 0.95 --size 70", truth)
    needed = report()["precision_check"]["rows_needed"]
    assert report()["threshold"] is None
    assert f"--size {needed}" in printed
    audit(fewlabel, f"--precision 0.95 --size {needed}", truth, "b.csv")
    assert report()["threshold"] is not None
    assert not set(pd.read_csv("a.csv")["row"]) & set(pd.read_csv("b.csv")["row"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--precision 95", "such as 0.95"),
        ("--precision nan", "such as 0.95"),
        ("--precision 0.95 --size 30", "--size 60 or more"),
        ("--precision 0.999", "Use `evaluate`"),
    ],
)
def test_an_audit_that_cannot_succeed_is_not_drawn(fewlabel, options, message):
    fewlabel(FIT)
    assert message in fewlabel(f"audit run {options} --out a.csv", fails=True)
    assert not Path("a.csv").exists()


def test_evidence_adds_up(fewlabel):
    fewlabel("fit data.csv --method poisson --out run")
    widths = [width()]
    audit(fewlabel, "--size 50")
    widths.append(width())
    fewlabel("evaluate run test.csv")
    widths.append(width())
    audit(fewlabel, "--size 50", name="b.csv")
    widths.append(width())
    assert widths == sorted(widths, reverse=True)
    assert (report()["verdict"]["checked"], report()["verdict"]["tested"]) == (700, 600)
    table(100, 3).to_csv("more.csv", index=False)
    assert "an audit of 100 rows and a test on 700" in fewlabel("evaluate run more.csv")
    everything = report()["acceptance"][-1]
    expected = 1 - everything["expected_errors"] / everything["rows"]
    assert expected == pytest.approx(report()["accuracy"]["estimate"], abs=0.005)


def test_a_test_needs_none_of_the_runs_rows(fewlabel):
    fewlabel(FIT)
    audit(fewlabel, "--size 50")
    Path("data.csv").unlink()
    Path("run/predictions.csv").unlink()
    assert "audits are left out" in fewlabel("evaluate run test.csv")


def test_an_audit_is_settled_once_its_other_rows_cannot_matter(fewlabel):
    fewlabel(FIT)
    run = RunFolder(Path("run")).open()
    rows = run.audit(200, seed=0, precision=0.95).tolist()
    guesses = run.model.named(run.predictions)
    right = Answers("right", {row: guesses[row] for row in rows[:100]})
    wrong = Answers("wrong", dict.fromkeys(rows[:100], "none of these"))
    assert (run.is_audit_settled(right), run.is_audit_settled(wrong)) == (False, True)
    assert run.audit_state.answers == {}


def test_an_audit_of_format_1_keeps_its_answers(fewlabel):
    shutil.copytree(Path(__file__).parents[1] / "stored/format-1/run", "run")
    stored = json.loads(Path("run/audit.json").read_text())
    stored |= {"looks": stored["offered"], "answers": {"11": 1, "10": 0}}
    Path("run/audit.json").write_text(json.dumps(stored))
    fewlabel("audit run --out a.csv")
    rows = pd.read_csv("a.csv")
    assert list(rows["row"]) == [8, 9]
    rows.assign(label=[0, 1]).to_csv("a.csv", index=False)
    fewlabel("audit run --answers a.csv")
    assert report()["verdict"]["checked"] == 4
