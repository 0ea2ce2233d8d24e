import html
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewlabel import FewLabelClassifier
from fewlabel.cli import main
from fewlabel.report.places import InFolder


def table(rows, seed):
    is_yes = np.arange(rows) % 2 == 0
    x = np.random.default_rng(seed).normal(size=(rows, 2)) + 4 * is_yes[:, None]
    return pd.DataFrame({"x": x[:, 0], "y": x[:, 1], "label": np.where(is_yes, "yes", "no")})


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """Runs a command line beside data.csv and test.csv, and gives its output."""
    monkeypatch.chdir(tmp_path)
    data = table(300, 0).assign(prediction="mine")
    data.assign(label=data["label"][:20]).to_csv("data.csv", index=False)
    table(250, 1).to_csv("test.csv", index=False)

    def run(command):
        monkeypatch.setattr(sys, "argv", shlex.split(command))
        with pytest.raises(SystemExit) as stop:
            main()
        assert not stop.value.code
        return capsys.readouterr().out

    return run


def advised(printed):
    return re.search(r"Next: .*\n  (.*)", printed)[1]


def advised_on(page):
    return html.unescape(re.search(r"<pre><code>(.*)", page)[1])


def test_the_advice_runs_as_printed_and_leads_to_accepted_rows(shell):
    printed = shell("fewlabel fit data.csv --method linear --test test.csv --out 'my run'")
    assert "my run/predictions.csv, column fewlabel_prediction" in printed
    printed = shell(advised(printed))
    assert "of the unlabeled rows, column accepted" in printed
    assert pd.read_csv("my run/predictions.csv")["accepted"][20:].any()
    assert advised(printed).startswith("fewlabel predict 'my run' ")


def test_the_page_names_no_folder_above_the_run_and_follows_a_move(shell, tmp_path):
    run = tmp_path / "run"
    assert str(run) in advised(shell(f"fewlabel fit data.csv --method linear --out {run}"))
    for name in "report.html", "report.json":
        assert tmp_path.name not in (run / name).read_text()
    shell(advised_on((run / "report.html").read_text()))
    assert len(pd.read_csv("audit.csv")) == 200

    run.rename("moved")
    shell("fewlabel audit moved --out first.csv")
    page = Path("moved/report.html").read_text()
    assert advised_on(page) == "fewlabel audit moved --precision 0.95 --out audit-2.csv"


def test_odd_folder_names_stay_one_argument_and_stay_text(make_report):
    name = "-<b>$(x); y"
    report = make_report(rows=300).at(InFolder(Path(name), "predictions.csv"))
    for command in advised(str(report)), advised_on(report.html()):
        assert shlex.split(command)[2] == f"./{name}"
    assert name not in report.html()


def test_an_estimator_gets_python_and_no_commands():
    data = table(60, 0)
    model = FewLabelClassifier("linear").fit(data[["x", "y"]], [*data["label"][:20], *[None] * 40])
    for form in str(model.report_), model.report_.html():
        assert "model.transduction_" in form
        assert "model.predict(X_new)" in form
