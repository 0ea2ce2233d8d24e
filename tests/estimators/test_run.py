"""The whole loop on DataFrames, and the way between it and the commands."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import stripes, tickets
from typer.testing import CliRunner

import fewlabel
from fewlabel.cli import app
from fewlabel.methods import Poisson

QUICK = {"encoder": "tfidf", "method": "linear"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def labeled(run):
    return run.predictions["given"].sum()


def test_from_no_labels_to_accepted_rows_without_a_file():
    frame, truth = tickets(240)
    frame = frame[["text"]].set_axis(np.arange(240)[::-1] + 1000)
    truth, before = pd.Series(truth, frame.index), frame.copy()
    run = fewlabel.fit(frame, **QUICK)
    steps = [lambda: run.predictions, lambda: run.report, lambda: run.model, run.audit]
    steps += [
        lambda step=step: step(frame) for step in (run.predict, run.evaluate, run.add_answers)
    ]
    for step in steps:
        with pytest.raises(fewlabel.FewLabelError, match="no model yet"):
            step()

    for _ in range(2):
        rows = run.suggest(6)
        assert list(rows) == ["row", "text", "label"]
        assert rows["label"].isna().all()
        run.add_labels(rows.assign(label=truth))
        run.refit()
    assert labeled(run) == 12
    run.add_answers(run.audit(100, precision=0.9, seed=0).assign(label=truth))
    found = run.predictions
    accepted = found[found["accepted"] & ~found["given"]]
    assert len(accepted) > 100
    assert (accepted["prediction"] == truth[accepted.index]).mean() >= 0.9

    test, classes = tickets(30, seed=1)
    assert run.evaluate(test.assign(label=classes))["accuracy"]["estimate"] > 0.9
    assert run.predict(test)["prediction"].tolist() == run.model.predict(test).tolist()
    assert frame.equals(before)
    assert not list(Path().iterdir())


def test_a_saved_run_works_with_the_commands_and_back():
    rng, truth = np.random.default_rng(0), pd.Series(np.arange(80) % 2)
    frame = pd.DataFrame(
        {
            "size": rng.normal(4 * truth).astype("float32"),
            "count": pd.array([None, *rng.integers(5, size=79)], "Int64"),
            "color": pd.Categorical(rng.choice(["red", "blue"], 80)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=80), "D"),
            "mixed": [1, "a", None, 2.5] * 20,
            "kind": truth.where(truth.index < 8),
        }
    )
    pool = frame[60:].assign(kind=1)
    run = fewlabel.fit(frame[:60], "kind", unlabeled=pool, method="linear", shares={1: 0.5})
    run.add_labels(run.suggest(3).assign(kind=truth))
    run.save("first")
    Path("first").rename("run")

    command("suggest run --size 4 --out q.csv")
    asked = pd.read_csv("q.csv")
    asked.assign(kind=asked["row"] % 2).to_csv("q.csv", index=False)
    command("audit run --size 5 --out a.csv")
    opened = fewlabel.open_run("run")
    opened.add_answers(pd.read_csv("a.csv").assign(kind=lambda rows: rows["row"] % 2))
    assert opened.predictions["prediction"].tolist() == run.predictions["prediction"].tolist()
    command("fit run/data.parquet --label kind --method linear --add-labels q.csv --out run")
    assert labeled(fewlabel.open_run("run")) == 8 + 3 + 4

    with pytest.warns(UserWarning, match="labels from q.csv"):
        run.save("run")
    run.refit()
    assert (labeled(run), run.model.classes_.tolist()) == (15, [0, 1])


def test_labels_are_corrected_and_come_from_other_rows_too():
    frame, truth = tickets(60)
    run = fewlabel.fit(frame, encoder="tfidf", method=Poisson(neighbors=7))
    own, rows = labeled(run), run.suggest(3)
    with pytest.raises(fewlabel.FewLabelError, match="no labels yet"):
        run.add_labels(rows)
    run.add_labels(rows.assign(label=pd.Series(truth)))
    run.add_labels(rows[:1].assign(label="weather"))
    month, classes = tickets(30, seed=2)
    more = run.suggest(2, month, of_class="login").assign(label=pd.Series(classes))
    assert more["label"].tolist() == ["login", "login"]
    run.add_labels(more)
    run.refit()
    assert (labeled(run), len(run.predictions), run.model.method.neighbors) == (own + 5, 62, 7)
    assert run.predictions["prediction"][rows.index[0]] == "weather"


def test_pictures_in_a_frame_are_found_again():
    pixels, truth = stripes(20)
    frame = pd.DataFrame({"image": pd.Series([Image.fromarray(each) for each in pixels])})
    run = fewlabel.fit(frame, encoder="pixels", method="linear")
    run.add_labels(run.suggest(6).assign(label=pd.Series(truth)))
    run.save("run")
    (run := fewlabel.open_run("run")).refit()
    run.save("run")
    assert "Wrote 3 rows" in command("suggest run --size 3 --out q.csv")
    assert run.predict(frame)["prediction"].astype(str).tolist() == list(map(str, truth))


def test_a_saved_model_is_evaluated_and_predictions_are_summed_up():
    run = fewlabel.fit(tickets(60)[0], **QUICK)
    test, truth = tickets(30, seed=1)
    (test := test.assign(label=truth)).to_csv("test.csv", index=False)
    run.model.save("model")
    assert f"Accuracy: {run.model.score(test, truth):.1%}" in command("evaluate model test.csv")

    run.save("run")
    test[test["label"] == "login"].to_csv("new.csv", index=False)
    printed = " ".join(command("predict run new.csv --out p.csv").split())
    then = (run.predictions["prediction"] == "login").mean()
    assert f"login 100.0% {then:.1%}" in printed
    assert f"Novel: {pd.read_csv('p.csv')['novel'].mean():.1%}" in printed
    again = fewlabel.fit("run/predictions.csv", **QUICK)
    assert [column["name"] for column in again.report["input"]["columns"]] == ["text"]


def test_only_dataframes_and_paths_are_taken():
    with pytest.raises(fewlabel.FewLabelError, match="DataFrame or a path"):
        fewlabel.fit(["a text"])
