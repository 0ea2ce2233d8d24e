"""Files as people bring them, from `fit` to `predict`."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image
from samples import hide, orders, stripes, tickets

from fewlabel.data import read_source

HOSTILE = ["=1+1", "<script>alert(1)</script>", "@SUM(A1)", "+cmd|' /C calc'!A0", "\x1b[2Jgone"]


def sample(kind):
    if kind == "text":
        frame = tickets(45)[0]
        frame.loc[3, "text"] = 'my "card",\nand; the\tinvoice'
    else:
        frame, truth = orders(45)
        frame["label"] = [None if n < 0 else ["Low", "High"][n] for n in hide(truth, 4)]
    return frame.assign(id=[f"{row:03}" for row in range(45)])


def to_csv(frame, path, before="", **options):
    Path(path).write_text(before + frame.to_csv(index=False, **options), newline="")


def with_empty_rows(frame):
    return frame.reindex([*range(10), -1, -2, *range(10, len(frame)), -3])


def to_workbook(frame, path):
    with pd.ExcelWriter(path) as book:
        with_empty_rows(frame).to_excel(book, index=False, startrow=2, startcol=1)
        book.sheets["Sheet1"]["A1"] = "Export of 3 May"


VARIANTS = {
    "german.csv": lambda f, p: to_csv(f, p, "\ufeff", sep=";", decimal=",", date_format="%d.%m.%Y"),
    "excel.csv": lambda f, p: to_csv(f, p, "sep=;\r\n", sep=";", lineterminator="\r\n"),
    "mac.csv": lambda f, p: to_csv(f, p, lineterminator="\r", quoting=1, date_format="%m/%d/%y"),
    "titled.tsv": lambda f, p: to_csv(with_empty_rows(f), p, "Export\n\n", sep="\t"),
    "shouted.csv": lambda f, p: to_csv(f.rename(columns=lambda n: f" {n.upper()} "), p),
    "named.csv": lambda f, p: to_csv(f, p, date_format="%d %b %Y"),
    "rows.jsonl": lambda f, p: f.to_json(p, orient="records", lines=True, date_format="iso"),
    "book.xlsx": to_workbook,
}


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("kind", ["text", "table"])
def test_a_variant_gives_the_predictions_of_the_clean_file(fewlabel, kind, name):
    options = "--method poisson" + " --encoder tfidf" * (kind == "text")
    to_csv(sample(kind), "clean.csv")
    VARIANTS[name](sample(kind), name)
    for data, run in (("clean.csv", "clean"), (name, "run")):
        fewlabel(f"fit {data} --out {run} {options}")
    found = []
    for run, data in (("clean", "clean.csv"), ("clean", name), ("run", "clean.csv"), ("run", name)):
        fewlabel(f"predict {run} {data} --out out.csv")
        rows = pd.read_csv("out.csv", dtype=str).rename(columns=lambda n: n.strip().lower())
        found.append(rows[["id", "prediction", "confidence"]])
    for other in found[1:]:
        pd.testing.assert_frame_equal(other, found[0])


def test_test_rows_that_were_in_the_pool_are_counted(fewlabel):
    frame, truth = tickets(90)
    frame.assign(label=truth)[frame["label"].isna()][:7].to_csv("seen.csv", index=False)
    note = "unlabeled training rows include 7 of the test rows"
    assert note in fewlabel("fit tickets.csv --out run --encoder tfidf --test seen.csv")
    assert note in fewlabel("evaluate run seen.csv")


@pytest.mark.parametrize(
    "options", ["--encoder pixels", "--encoder {model}", "--method fixmatch --set steps=40"]
)
def test_a_folder_of_every_kind_of_picture(fewlabel, options, tiny_image):
    pictures, truth = stripes(30)
    upright = Image.Exif()
    upright[0x0112] = 6
    for row, (pixels, label) in enumerate(zip(pictures, truth, strict=True)):
        (folder := Path("photos", "hv"[label] if row < 10 else "")).mkdir(
            parents=True, exist_ok=True
        )
        image, name = Image.fromarray(pixels).resize((32 + 9 * row, 40)), folder / f"{row:02}"
        match row // 2 % 5:
            case 0:
                image.save(f"{name}.PNG")
            case 1:
                image.convert("RGBA").save(f"{name}.png")
            case 2:
                image.convert("CMYK").save(f"{name}.jpg")
            case 3:
                Image.fromarray(np.asarray(image).astype(np.uint16) * 257).save(f"{name}.tif")
            case 4:
                image.rotate(90, expand=True).save(f"{name}.jpeg", exif=upright)
    for stray in ("30.png", "Thumbs.db", "notes.txt", ".DS_Store"):
        Path("photos", stray).write_text("no picture")
    printed = fewlabel(f"fit photos --out run {options.format(model=tiny_image())}")
    assert "could not be read: 'photos/30.png'" in printed
    assert "'photos/30.png'" in fewlabel("predict run photos --out out.csv")
    for file in ("run/predictions.csv", "out.csv"):
        found = pd.read_csv(file)["prediction"][:21].fillna("").tolist()
        assert found == ["h", "v"] * 10 + [""]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl"])
def test_markup_and_formulas_stay_text_and_come_back(fewlabel, suffix):
    frame, truth = tickets(40)
    names = dict(zip(sorted(set(truth)), HOSTILE, strict=False))
    frame = frame.assign(text=[f"{HOSTILE[n % 5]} {text}" for n, text in enumerate(frame["text"])])
    frame["label"], truth = frame["label"].map(names), [names[name] for name in truth]
    frame.to_json("rows.jsonl", orient="records", lines=True)
    printed = fewlabel("fit rows.jsonl --out run --encoder tfidf --method poisson")
    assert "<script>" not in Path("run/report.html").read_text()

    for command in ("audit", "suggest"):
        fewlabel(f"{command} run --size 8 --out {(file := Path(f'{command}.{suffix}'))}")
        if suffix == "xlsx":
            book = openpyxl.load_workbook(file)
            assert {cell.data_type for cell in book.active["B"]} == {"s"}
            for row, _, label in book.active.iter_rows(min_row=2):
                label.value, label.data_type = truth[row.value], "s"
            book.save(file)
        elif suffix == "csv":
            rows = pd.read_csv(file)
            assert not rows["text"].str.match("[=+@]").any()
            rows.assign(label=[truth[row] for row in rows["row"]]).to_csv(file, index=False)
        else:
            rows = map(json.loads, file.read_text().splitlines())
            file.write_text("\n".join(json.dumps(r | {"label": truth[r["row"]]}) for r in rows))
    printed += fewlabel(f"audit run --answers audit.{suffix}")
    printed += fewlabel(f"fit rows.jsonl --out run --encoder tfidf --add-labels suggest.{suffix}")
    assert "Added 8 labels" in printed
    assert "\x1b" not in printed
    found = read_source("run/predictions.csv").frame
    assert (found["text"].tolist(), set(found["prediction"])) == (list(frame["text"]), set(truth))
