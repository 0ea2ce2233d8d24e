"""What a run remembers of added labels, and the picks that are not the usual ones."""

import json
from pathlib import Path

import pandas as pd
from samples import tickets

from fewlabel.data.labels.answers import Answers
from fewlabel.workflow.folder import RunFolder
from fewlabel.workflow.on_files import start_run
from fewlabel.workflow.options import FitOptions

FIT = "fit tickets.csv --encoder tfidf --method linear --out run"
TRUTH = tickets(90)[1]


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def fill(path, truth=TRUTH):
    rows = read(path)
    rows["label"] = [truth[int(row)] for row in rows.iloc[:, 0]]
    rows.to_csv(path, index=False)
    return rows


def labeled():
    return json.loads(Path("run/report.json").read_text())["input"]["labeled"]


def test_labels_outlast_their_files_until_they_are_forgotten(fewlabel):
    fewlabel(FIT)
    own = labeled()
    for total in (4, 8):  # Both rounds have the same file name.
        fewlabel("suggest run --size 4 --out q.csv")
        fill("q.csv")
        fewlabel(f"{FIT} --add-labels q.csv")
        assert labeled() == own + total
        Path("q.csv").unlink()
    read("tickets.csv")[::-1].to_csv("tickets.csv", index=False)
    fewlabel(f"{FIT} --input text --input id")
    assert labeled() == own + 8
    fewlabel(f"{FIT} --forget-labels")
    fewlabel(FIT)
    assert labeled() == own


def test_a_later_file_corrects_an_earlier_one(fewlabel):
    fewlabel(FIT)
    own = labeled()
    fewlabel("suggest run --size 3 --out q.csv")
    rows = fill("q.csv")
    fewlabel(f"{FIT} --add-labels q.csv")
    rows.assign(label=["weather", "", rows["label"][2]]).to_csv("q.csv", index=False)
    fewlabel(f"{FIT} --add-labels q.csv")
    assert labeled() == own + 2
    rows[2:].assign(label="sport").to_csv("r.csv", index=False)
    fewlabel(f"{FIT} --add-labels r.csv")
    found = read("run/predictions.csv")["prediction"][rows["row"].astype(int)].tolist()
    assert (found[0], found[2], labeled()) == ("weather", "sport", own + 2)


def test_a_run_without_a_model_keeps_labels_that_wait(fewlabel):
    read("tickets.csv").drop(columns="label").to_csv("tickets.csv", index=False)
    start_run(FitOptions("tickets.csv", encoders=["tfidf"]), Path("run"))
    for command in ("audit run --out a.csv", "evaluate run test.csv", "export run --out onnx"):
        assert "no model yet" in fewlabel(command, fails=True)
    assert "no model yet" in fewlabel("predict run test.csv --out p.csv", fails=True)
    with RunFolder(Path("run")).editing() as run:
        first = run.suggest(6).tolist()
        run.add_labels(Answers("first", {row: TRUTH[row] for row in first}))
    fewlabel("suggest run --size 90 --out q.csv")
    assert not set(first) & set(read("q.csv")["row"].astype(int))
    fewlabel(FIT)
    assert labeled() == 6


def test_rows_of_another_file_join_the_run(fewlabel):
    fewlabel(FIT)
    own, (month, truth) = labeled(), tickets(40, seed=5)
    month.drop(columns="label").to_csv("month.csv", index=False)
    fewlabel("suggest run month.csv --size 5 --out q.csv")
    rows = fill("q.csv", truth)
    assert set(rows["text"]) < set(month["text"])
    assert "only be added as labels" in fewlabel("audit run --answers q.csv", fails=True)
    fewlabel(f"{FIT} --add-labels q.csv")
    Path("q.csv").unlink()
    fewlabel(FIT)
    found = read("run/predictions.csv")[90:]
    assert found[["text", "prediction"]].values.tolist() == rows[["text", "label"]].values.tolist()
    assert RunFolder(Path("run")).open().record.picked == [90, 91, 92, 93, 94]
    fewlabel("suggest run month.csv --size 40 --out rest.csv")
    assert set(read("rest.csv")["text"]).isdisjoint(rows["text"])

    pd.concat([read("month.csv"), read("tickets.csv")]).to_csv("tickets.csv", index=False)
    fewlabel(FIT)
    assert (len(read("run/predictions.csv")), labeled()) == (130, own + 5)
    tickets(90, seed=7)[0].to_csv("tickets.csv", index=False)
    assert "Left out 5 labels" in fewlabel(FIT)


def test_a_hunt_picks_rows_of_one_class_without_near_copies(fewlabel):
    rows = read("tickets.csv")
    pd.concat([rows, rows.assign(text=rows["text"] + "!", label="")]).to_csv(
        "tickets.csv", index=False
    )
    fewlabel(f"{FIT} --input text")
    fewlabel("suggest run --class Login --size 10 --out q.csv")
    picked = read("q.csv")["row"].astype(int) % 90
    assert ({TRUTH[row] for row in picked}, picked.nunique()) == ({"login"}, 10)
    assert "no class 'x'" in fewlabel("suggest run --class x --out r.csv", fails=True)
