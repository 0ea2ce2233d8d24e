import json
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from samples import stripes, tickets

QUICK = "--method linear --encoder tfidf"


def read(path):
    return pd.read_csv(path, dtype=str)


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("fit tickets.csv --out run --group a --group=b", "--group"),
        ("predict run test.csv --out a.csv --out b.csv", "--out"),
        ("evaluate run test.csv --rows 1 --rows 2", "--rows"),
        ("audit run --answers a.csv --answers b.csv", "--answers"),
        ("suggest run --out a.csv --size 1 --size 2", "--size"),
        ("label run --port 1 --port 2", "--port"),
        ("study compare test.csv --out s --test a --test b", "--test"),
        ("export run --out a --out b", "--out"),
    ],
)
def test_an_option_that_takes_one_value_is_not_repeated(fewlabel, command, option):
    assert f"{option} takes one value, and was given 2 times" in fewlabel(command, fails=True)


def test_several_pools(fewlabel):
    for name, rows in (("a", 10), ("b", 7)):
        tickets(rows, seed=rows)[0][["text"]].to_csv(f"{name}.csv", index=False)
    pools = "--unlabeled a.csv --unlabeled b.csv"
    fewlabel(f"fit tickets.csv --out run {pools} {QUICK}")
    assert len(read("run/predictions.csv")) == 107
    study = f"study labels test.csv --out s --seeds 1 --labels 6 --jobs 1 {pools} {QUICK}"
    assert "17 unlabeled" in fewlabel(study)


def test_a_run_that_names_its_one_pool_as_text_opens(fewlabel):
    fewlabel(f"fit tickets.csv --out run --unlabeled test.csv {QUICK}")
    stored = json.loads(Path("run/fit.json").read_text())
    stored["options"]["unlabeled"] = "test.csv"
    Path("run/fit.json").write_text(json.dumps(stored))
    Path("run/predictions.csv").unlink()
    assert "Wrote 5 rows" in fewlabel("suggest run --out ask.csv --size 5")


def test_a_run_that_learned_from_every_split_of_its_pool_opens(fewlabel):
    for row, (picture, kind) in enumerate(zip(*stripes(20), strict=True)):
        folder = Path("data", str(kind)) if row < 8 else Path("pool", "ab"[row >= 14])
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / f"{row}.png")
    fewlabel("fit data --out run --unlabeled pool --method linear --encoder pixels")
    Path("pool/a").rename("pool/test")
    Path("pool/b").rename("pool/train")
    stored = json.loads(Path("run/fit.json").read_text())
    del stored["options"]["all_splits"]
    Path("run/fit.json").write_text(json.dumps(stored | {"format": 1}))
    assert "Wrote 12 rows" in fewlabel("suggest run --out ask.csv")


def test_an_encoding_holds_for_the_users_files_and_not_for_ours(fewlabel):
    for name in ("tickets.csv", "test.csv"):
        frame = read(name)
        frame.assign(text=frame["text"] + " café").to_csv(name, index=False, encoding="cp1252")
    fit = f"fit tickets.csv --out run {QUICK}"
    assert "--encoding" in fewlabel(fit, fails=True)
    fewlabel(f"{fit} --encoding cp1252")
    fewlabel("predict run test.csv --out new.csv --encoding cp1252")
    assert read("new.csv")["text"].str.endswith("café").all()
    Path("run/predictions.csv").unlink()  # so that the rows must come from the data

    fewlabel("audit run --out audit.csv --size 5")
    answers = read("audit.csv").assign(label="login")
    answers.to_csv("audit.csv", index=False, encoding="utf-16")
    assert "--encoding" in fewlabel("audit run --answers audit.csv", fails=True)
    fewlabel("audit run --answers audit.csv --encoding utf-16")
    refit = f"{fit} --encoding cp1252 --add-labels audit.csv"
    assert "Save it again as UTF-8" in fewlabel(refit, fails=True)
    answers.to_csv("audit.csv", index=False)
    assert "Added 5 labels" in fewlabel(refit)

    fewlabel("evaluate run test.csv --encoding cp1252")
    fewlabel("suggest tickets.csv --out ask.csv --encoder tfidf --encoding cp1252")
    fewlabel(
        f"study labels test.csv --out s --seeds 1 --labels 6 --jobs 1 --encoding cp1252 {QUICK}"
    )


def test_a_role_reaches_every_command_that_infers_columns(fewlabel):
    for name in ("tickets.csv", "test.csv"):
        frame = read(name)
        frame.assign(zip=[10115, 20095, 80331] * (len(frame) // 3)).to_csv(name, index=False)
    role = "--role zip=category"
    assert "Categories: 'zip'" in fewlabel(f"fit tickets.csv --out run {role} {QUICK}")
    study = f"study labels test.csv --out s --seeds 1 --labels 6 --jobs 1 {role} {QUICK}"
    assert "Categories: 'zip'" in fewlabel(study)
    assert "no column 'plz'" in fewlabel("suggest tickets.csv --out a.csv --role plz=text", True)


def test_a_folder_of_texts_with_splits(fewlabel):
    for split, name in (("train", "tickets.csv"), ("test", "test.csv")):
        for row, (text, label) in enumerate(read(name)[["text", "label"]].fillna("").to_numpy()):
            path = Path("mail", split, label, f"a note about the case {row}.txt")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    printed = fewlabel(f"fit mail --out run {QUICK}")
    assert "Read 90 texts: 12 labeled in 3 classes" in printed
    assert "Took the 30 files in mail/test as the test" in printed
    assert json.loads(Path("run/report.json").read_text())["verdict"]["basis"] == "test"
    assert "30 files in mail/test" in fewlabel("evaluate run mail")
    assert "Wrote 120 predictions" in fewlabel("predict run mail --out all.csv")
    for source in ("run", "mail --encoder tfidf"):
        fewlabel(f"suggest {source} --out ask.csv --size 5")
        assert read("ask.csv")["path"].str.startswith("train/").all()
    read("ask.csv").assign(label="login").to_csv("ask.csv", index=False)
    assert "Added 5 labels" in fewlabel(f"fit mail --out run --add-labels ask.csv {QUICK}")
    study = f"study labels mail --out s --seeds 1 --labels 6 --jobs 1 {QUICK}"
    assert "30 files in mail/test" in fewlabel(study)
