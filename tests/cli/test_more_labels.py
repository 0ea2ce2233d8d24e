import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import hide, moons, orders, stripes, tickets

from fewlabel import load

FIT = "fit tickets.csv --encoder tfidf --out run"
TRUTH = tickets(90)[1]


def report():
    return json.loads(Path("run/report.json").read_text())


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def fill(path, truth=TRUTH):
    rows = read(path)
    rows["label"] = np.asarray(truth)[rows["row"].astype(int)].astype(str)
    rows.to_csv(path, index=False)
    return rows


@pytest.fixture
def misled(fewlabel):
    """A run on moons whose true classes are what its baseline says. Gives those."""
    points, truth = moons(500)
    labels = np.array(["a", "b", None])[hide(truth, 3)]
    pd.DataFrame({"x": points[:, 0], "y": points[:, 1], "label": labels}).to_csv(
        "m.csv", index=False
    )
    fewlabel("fit m.csv --method labels-only --out alone")
    fewlabel("fit m.csv --method poisson --out run")
    return read("alone/predictions.csv")["prediction"].to_numpy()


@pytest.mark.parametrize("command", ["audit", "suggest"])
def test_questions_are_unlabeled_rows_as_given_without_a_guess(fewlabel, command):
    fewlabel(FIT)
    fewlabel(f"{command} run --size 20 --out q.csv")
    asked, data = read("q.csv"), read("tickets.csv")
    assert list(asked) == ["row", "id", "text", "label"]
    assert asked["row"].nunique() == 20
    same = data.iloc[asked["row"].astype(int)].reset_index(drop=True)
    pd.testing.assert_frame_equal(asked.drop(columns="row"), same)
    assert set(asked["label"]) == {""}


@pytest.mark.parametrize("command", ["audit", "suggest"])
@pytest.mark.parametrize("name", ["q.csv", "tickets.csv"])
def test_labels_are_never_overwritten(fewlabel, command, name):
    fewlabel(FIT)
    fewlabel(f"{command} run --out q.csv")
    fewlabel(f"{command} run --out q.csv")
    fill("q.csv")
    before = Path(name).read_bytes()
    assert "never overwritten" in fewlabel(f"{command} run --out {name}", fails=True)
    assert Path(name).read_bytes() == before


def test_audits_add_up_and_the_same_answers_count_once(fewlabel):
    fewlabel(FIT)
    seen, widths = set(), []
    for name in ("a.csv", "b.csv"):
        fewlabel(f"audit run --size 30 --out {name}")
        seen |= set(fill(name)["row"])
        for _ in range(2):
            fewlabel(f"audit run --answers {name}")
            widths.append(np.diff(report()["accuracy"]["interval"])[0])
        assert (report()["verdict"]["basis"], report()["verdict"]["checked"]) == (
            "audit",
            len(seen),
        )
    assert len(seen) == 60
    assert widths[0] == widths[1] > widths[2] == widths[3]


def test_drawing_again_without_answers_gives_the_same_rows(fewlabel):
    fewlabel(FIT)
    for name in ("a.csv", "b.csv"):
        fewlabel(f"audit run --size 10 --out {name}")
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()


def test_deleted_and_blank_rows_are_skips_and_no_class_is_an_error(fewlabel):
    fewlabel(FIT)
    fewlabel("audit run --size 20 --out a.csv")
    rows = fill("a.csv")
    rows.loc[:3, "label"] = ["", "?", "None of these", "weather"]
    rows[:-2].to_csv("a.csv", index=False)
    printed = fewlabel("audit run --answers a.csv")
    assert "4 drawn rows got no label" in printed
    assert "'weather'" in printed
    assert report()["verdict"]["checked"] == 16
    assert 14 / 16 < report()["accuracy"]["estimate"] < 0.97  # Cross-validation found no error.


def test_on_hurt_the_baseline_becomes_the_model(fewlabel, misled):
    before = read("run/predictions.csv")["prediction"]
    assert (before != misled).sum() > 20
    Path("run/notes.txt").write_text("mine")
    fewlabel("audit run --size 20 --out a.csv")
    fill("a.csv", misled)
    assert "now come from labels-only" in fewlabel("audit run --answers a.csv")
    assert report()["verdict"]["outcome"] == "hurt"
    assert report()["accuracy"] == report()["baseline_accuracy"]
    assert report()["accuracy"]["estimate"] > 0.8
    after, blank = read("run/predictions.csv")["prediction"], read("m.csv")["label"] == ""
    assert (after == misled).mean() > 0.98  # They are those of the baseline's student.
    assert list(load("run").predict(pd.read_csv("m.csv"))[blank]) == list(after[blank])
    assert not load("run").model_.keeps_rows
    assert "student of the baseline" in report()["notes"][-1]
    assert Path("run/notes.txt").read_text() == "mine"
    assert not list(Path("run").glob("predictions-edited*"))

    shutil.copytree("run", "copy")
    read("m.csv").assign(label=misled)[blank].to_csv("t.csv", index=False)
    fewlabel("evaluate copy t.csv")
    tested = json.loads(Path("copy/report.json").read_text())
    accuracy, fitted = ((each == misled)[blank].mean() for each in (after, before))
    assert tested["accuracy"]["estimate"] == pytest.approx(accuracy, abs=0.01)
    assert tested["verdict"]["gain"] == pytest.approx(fitted - accuracy, abs=0.02)

    fill("a.csv", before)  # The answers were wrong, and are corrected.
    assert "helped" in fewlabel("audit run --answers a.csv")
    assert list(read("run/predictions.csv")["prediction"]) == list(before)
    assert not Path("run/replaced").exists()
    assert "student of the baseline" not in str(report()["notes"])


def test_only_a_fair_sample_counts_as_an_audit(fewlabel):
    fewlabel(FIT)
    fewlabel("audit run --size 5 --out a.csv")
    assert "no labels yet" in fewlabel("audit run --answers a.csv", fails=True)
    fewlabel("suggest run --size 20 --out s.csv")
    fill("a.csv"), fill("s.csv")
    assert "no fair sample" in fewlabel("audit run --answers s.csv", fails=True)
    fewlabel(FIT)
    fewlabel("audit run --answers a.csv")
    fewlabel(f"{FIT} --add-labels a.csv")
    assert "trained on 5 rows" in fewlabel("audit run --answers a.csv", fails=True)
    assert report()["verdict"]["basis"] == "cross-validation"
    fewlabel("audit run --size 90 --out b.csv")
    assert not set(read("b.csv")["row"]) & set(read("a.csv")["row"])


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_added_labels_train_like_typed_ones_but_are_no_fair_sample(fewlabel, suffix):
    frame, truth = orders(80)
    frame["note"] = [f"=SUM(A{row}) <b>of order</b> and more words" for row in range(80)]
    frame.assign(label=np.array(["low", "high", None])[hide(truth, 3)]).to_csv("o.csv", index=False)
    fit = "fit o.csv --method linear --encoder tfidf --out run"
    fewlabel(fit)
    fewlabel(f"suggest run --size 8 --out q.{suffix}")
    readers = {"jsonl": lambda p: pd.read_json(p, lines=True), "tsv": lambda p: pd.read_table(p)}
    reader = readers.get(suffix) or getattr(pd, f"read_{suffix.replace('xlsx', 'excel')}")
    asked = reader(f"q.{suffix}")
    asked["label"] = np.array(["Low ", "HIGH"])[truth[asked["row"]]]
    asked[::-1].to_csv("done.csv", sep=";", decimal=",", index=False)
    assert "Added 8 labels" in fewlabel(f"{fit} --add-labels done.csv")
    added, checked = read("run/predictions.csv"), report()["verdict"]["checked"]
    counts = [each["labeled"] for each in report()["classes"]]

    typed = read("o.csv")
    typed.loc[asked["row"], "label"] = np.array(["low", "high"])[truth[asked["row"]]]
    assert (added["label"] != "").sum() == 6
    typed.to_csv("o.csv", index=False)
    fewlabel(fit)
    columns = ["prediction", "confidence"]
    given = typed["label"] != ""
    pd.testing.assert_frame_equal(
        added[columns][given], read("run/predictions.csv")[columns][given]
    )
    assert [each["labeled"] for each in report()["classes"]] == counts
    assert (checked, report()["verdict"]["checked"]) == (6, 14)


def test_answers_for_other_rows_are_refused(fewlabel):
    fewlabel(FIT)
    fewlabel("suggest run --size 5 --out q.csv")
    rows = fill("q.csv")
    tickets(90, seed=3)[0].to_csv("other.csv", index=False)
    read("tickets.csv")[1:].to_csv("shifted.csv", index=False)
    orders(90)[0].to_csv("table.csv", index=False)
    for name in ("other.csv", "shifted.csv", "table.csv"):
        assert "another file" in fewlabel(f"fit {name} --add-labels q.csv --out new", fails=True)
    rows.assign(label="else").to_csv("r.csv", index=False)
    assert "already" in fewlabel(f"{FIT} --add-labels q.csv --add-labels r.csv", fails=True)
    assert not Path("new").exists()


def test_a_new_class_and_no_class_can_be_added(fewlabel):
    fewlabel(FIT)
    fewlabel("suggest run --size 3 --out q.csv")
    rows = read("q.csv").assign(label=["weather", "none of these", ""])
    rows.to_csv("q.csv", index=False)
    assert "New among the added labels: 'weather'" in fewlabel(f"{FIT} --add-labels q.csv")
    new, foreign, _ = (
        row for _, row in read("run/predictions.csv").iloc[rows["row"].astype(int)].iterrows()
    )
    assert (new["prediction"], foreign["novel"]) == ("weather", "true")
    assert (len(report()["classes"]), report()["input"]["labeled"]) == (4, 13)
    fewlabel("suggest run --size 90 --out all.csv")
    assert set(rows["row"]) & set(read("all.csv")["row"]) == {rows["row"][2]}


def test_a_file_without_labels_gets_its_first_ones(fewlabel):
    read("tickets.csv").drop(columns="label").to_csv("tickets.csv", index=False)
    fewlabel("suggest tickets.csv --encoder tfidf --size 3 --out q.csv")
    assert fill("q.csv")["label"].nunique() == 3
    fewlabel(f"{FIT} --add-labels q.csv")
    assert (read("run/predictions.csv")["prediction"] == TRUTH).mean() > 0.9


@pytest.mark.parametrize("data", ["pictures", "pictures.parquet"])
def test_pictures_can_be_seen_and_answered(fewlabel, data):
    images, truth = stripes(24)
    cells = []
    Path("pictures").mkdir()
    for row, pixels in enumerate(images):
        Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
        Path(f"pictures/{row:02}.png").write_bytes(content.getvalue())
        cells.append({"bytes": content.getvalue(), "path": None})
    pd.DataFrame({"image": cells}).to_parquet("pictures.parquet")
    fewlabel(f"suggest {data} --encoder pixels --size 6 --out q.csv")
    rows = fill("q.csv", truth)
    start = Path("pictures" if data == "pictures" else "")
    for row, path in rows.iloc[:, :2].to_numpy():
        assert (start / path).read_bytes() == cells[int(row)]["bytes"]
    fit = f"fit {data} --encoder pixels --add-labels q.csv --out run"
    assert "Added 6 labels" in fewlabel(fit)
    fewlabel("audit run --size 4 --out a.csv")
    rows.assign(row=np.roll(rows["row"], 1)).to_csv("q.csv", index=False)
    assert "another file" in fewlabel(fit, fails=True)


def test_a_run_works_without_its_data_unless_its_copy_changed_too(fewlabel):
    fewlabel(FIT)
    shutil.move("tickets.csv", "elsewhere.csv")
    fewlabel("audit run --size 5 --out a.csv")
    assert list(read("a.csv")) == ["row", "id", "text", "label"]
    read("run/predictions.csv")[::-1].to_csv("run/predictions.csv", index=False)
    assert "moved or changed" in fewlabel("suggest run --out s.csv", fails=True)


@pytest.mark.parametrize("shares", ["Login=80%", "login=0.8,billing=0.1", "login=0,8"])
def test_stated_shares_are_reported(fewlabel, shares):
    fewlabel(f"{FIT} --shares {shares}")
    assert [each["share"] for each in report()["classes"]] == pytest.approx([0.1, 0.8, 0.1])


@pytest.mark.parametrize(
    ("shares", "cause"),
    [("login", "CLASS=SHARE"), ("x=0.1", "classes are"), ("login=80", "between 0 and 1")],
)
def test_bad_shares_are_refused(fewlabel, shares, cause):
    assert cause in fewlabel(f"{FIT} --shares {shares}", fails=True)


def test_data_that_looks_like_questions_is_not_overwritten(fewlabel):
    read("tickets.csv").rename(columns={"id": "row"}).assign(label="").to_csv("d.csv", index=False)
    assert "never overwritten" in fewlabel("suggest d.csv --encoder tfidf --out d.csv", fails=True)
    assert len(read("d.csv")) == 90


def test_an_answer_that_may_mean_no_label_is_asked_about(fewlabel):
    fewlabel(FIT)
    fewlabel("suggest run --size 2 --out q.csv")
    read("q.csv")[["row"]].assign(label="none").to_csv("q.csv")
    assert "--unlabeled-value" in fewlabel(f"{FIT} --add-labels q.csv", fails=True)
    assert "in 4 classes" in fewlabel(f"{FIT} --add-labels q.csv --unlabeled-value=")
    assert "with:\n--add-labels r.csv" in fewlabel("suggest run --out r.csv")
    assert "in 4 classes" in fewlabel(f"{FIT} --unlabeled-value=")


def test_the_same_fit_keeps_its_audit_even_from_the_runs_own_rows(fewlabel, misled):
    fewlabel("audit run --size 20 --out a.csv")
    fill("a.csv", misled)
    shutil.move("m.csv", "elsewhere.csv")
    fewlabel("audit run --answers a.csv")
    swapped = list(read("run/predictions.csv")["prediction"])
    assert (swapped == misled).mean() > 0.98
    assert "predictions now come from" in fewlabel("fit elsewhere.csv --method poisson --out run")
    assert list(read("run/predictions.csv")["prediction"]) == swapped


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_numbers_are_compared_in_any_spelling_but_to_the_last_digit(fewlabel, suffix):
    for seed in (0, 1):
        rng = np.random.default_rng(seed)
        places = pd.DataFrame((40.7 + 0.05 * rng.random((40, 2))).round(3), columns=["x", "y"])
        places["label"] = ["a", "b"] * 3 + [None] * 34
        places.to_csv(f"{seed}.csv", sep=";", decimal=",", index=False)
    fewlabel(f"suggest 0.csv --size 4 --out q.{suffix}")
    asked = read("q.csv") if suffix == "csv" else pd.read_excel("q.xlsx", dtype=str)
    asked.assign(label="a").to_csv("done.csv", index=False)
    assert "Added 4" in fewlabel("fit 0.csv --method linear --add-labels done.csv --out run")
    assert "another file" in fewlabel("fit 1.csv --add-labels done.csv --out run", fails=True)
