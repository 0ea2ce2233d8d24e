import gzip
import json
import re
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image
from samples import blobs, hide, orders, stored_cases, stripes, tickets

from fewlabel import FewLabelClassifier, FewLabelError, fit, load
from fewlabel.data import inputs_from_python
from fewlabel.export import bundle, columns, predict
from fewlabel.export.folder import agreement, export_model
from fewlabel.export.pictures import resized
from fewlabel.export.values import Builder, hstack
from fewlabel.methods import VAT, Auto, Prompt, Snapshots, Supervised

BRIEF = {"steps": 12, "batch_size": 4, "unlabeled_batch_size": 4}


def script(folder, *arguments, also_absent=""):
    """Run export/predict.py without the libraries of fewlabel that it does not list."""
    absent = f"fewlabel torch sklearn rich filelock joblib onnx transformers {also_absent}"
    without = f"import runpy, sys; sys.modules.update(dict.fromkeys({absent.split()}))"
    code = f"{without}; runpy.run_path('export/predict.py', None, '__main__')"
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def run(build, values):
    graph = Builder()
    result = build(graph.add_input("x", values.dtype, [None] * values.ndim))
    model = graph.finished({"y": (result, None)}).SerializeToString()
    return onnxruntime.InferenceSession(model).run(None, {"x": values})[0]


@pytest.mark.parametrize("resample", [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC])
@pytest.mark.parametrize("shape", [(9, 7), (20, 20), (131, 64)])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_pictures_are_resized_as_by_pillow(resample, shape, mode):
    pixels = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    expected = np.atleast_3d(Image.fromarray(pixels).resize((24, 20), resample).convert(mode))
    found = run(lambda x: resized(x, len(mode), 20, 24, resample), pixels[None])
    # Pillow takes a tall picture's two passes in the other order, and rounds between them.
    np.testing.assert_allclose(found[0].transpose(1, 2, 0), expected, atol=shape[0] > 100)


def test_dates_are_split_like_pandas():
    seconds = np.random.default_rng(0).integers(-4e9, 5e9, 3000)
    dates = pd.to_datetime(seconds, unit="s")
    found = run(lambda x: hstack(columns._date_parts(x)), seconds[:, None].astype(float))
    np.testing.assert_array_equal(found.T[1:], [dates.month, dates.day_of_week + 1, dates.hour])


def texts():
    frame, _ = tickets(60)
    rows = [" ".join(text.split()[row % 5 :]) for row, text in enumerate(frame["text"])]
    return rows, frame["label"], [*rows[40:], "", "Ünknown  WORDS, a b!", "refund " * 300]


def pairs():
    rows, labels, new = texts()
    return list(zip(rows, rows[::-1], strict=True)), labels, list(zip(new, new[::-1], strict=True))


def pictures():
    rows, truth = stripes(40)
    noise = np.random.default_rng(0).integers(256, size=(50, 21, 3), dtype=np.uint8)
    return rows, hide(truth, 4), [*rows[:10], noise]


def table():
    frame, truth = orders(200)
    new = orders(30, seed=1)[0].assign(city=[f"Town {60 + row}" for row in range(30)])
    new.loc[0], new.loc[1, "amount"] = None, 1e300
    return frame, hide(truth, 5), new


def vectors():
    rows, truth = blobs(200, spread=5.0, width=40)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows, hide(truth, 4), [*rows[:20], -rows[0]]


def traced_vectors():
    """The first position is a trace of the labeling, which a model ignores."""
    rows, truth = blobs(200, spread=5.0, width=40)
    labels = hide(truth, 10)
    rows[:, 0] = labels >= 0
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows, labels, [np.r_[30, row[1:]] for row in rows[:20]]


def faint_pictures():
    """Floats on a scale that one picture alone does not show."""
    rows, truth = stripes(40)
    rows = np.asarray(rows) / 16
    return rows, hide(truth, 4), [*rows[:10], rows[0] / 16]


CASES = {
    "tfidf": (texts, lambda text, image: {"encoder": "tfidf"}),
    "tfidf pairs": (pairs, lambda text, image: {"encoder": "tfidf"}),
    "tuned bert": (texts, lambda text, image: {"method": Auto(tune_below=1.01), "encoder": text()}),
    "electra": (texts, lambda text, image: {"encoder": text("electra")}),
    "pixels": (pictures, lambda text, image: {"encoder": "pixels"}),
    "dinov2": (pictures, lambda text, image: {"encoder": image()}),
    "siglip": (pictures, lambda text, image: {"encoder": image("siglip")}),
    "two towers": (pictures, lambda text, image: {"encoder": [image(), image("clip")]}),
    "resnet": (pictures, lambda text, image: {"encoder": image("resnet")}),
    "table": (table, lambda text, image: {"shares": {0: 0.3}}),
    "decision weights": (table, lambda text, image: {"metric": "f1"}),
    "embeddings": (vectors, lambda text, image: {}),
    "ignored positions": (traced_vectors, lambda text, image: {}),
    "pixel range": (faint_pictures, lambda text, image: {"encoder": "pixels"}),
    "mlp": (table, lambda text, image: {"method": Snapshots(**BRIEF, cycles=2)}),
    "convnet": (pictures, lambda text, image: {"method": VAT(**BRIEF)}),
    "wide convnet": (
        pictures,
        lambda text, image: {"method": VAT(**BRIEF), "network": "convnet-wide:12"},
    ),
    "lstm pairs": (pairs, lambda text, image: {"method": VAT(**BRIEF), "network": "lstm-4-4:12"}),
    "bert pairs": (pairs, lambda text, image: {"method": Supervised(**BRIEF), "network": text()}),
    "prompt": (
        texts,
        lambda text, image: {
            "method": Prompt(**BRIEF, words="a,b,c"),
            "network": text("bert", "AutoModelForMaskedLM"),
        },
    ),
    "own": (
        traced_vectors,
        lambda text, image: {"method": VAT(**BRIEF), "network": torch.nn.Linear(40, 3)},
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.filterwarnings("ignore:No prediction")
def test_an_export_computes_what_the_model_does(case, tmp_path, tiny_text, tiny_image):
    make, options = CASES[case]
    rows, labels, new = make()
    model = FewLabelClassifier(**options(tiny_text, tiny_image)).fit(rows, labels)
    model.export(tmp_path)
    exported = predict.Model(tmp_path)
    given = new.to_dict("records") if isinstance(new, pd.DataFrame) else new
    rows = exported.predict_batch(new, scores=True)
    assert [exported.predict(row, scores=True) for row in given[:3]] == rows[:3]
    found = pd.DataFrame(rows)
    own = model.model_.predict(inputs_from_python(new, model.model_.schema))
    np.testing.assert_allclose(found["confidence"], own.confidence, atol=2e-3)
    scores = [list(row["scores"].values()) for row in rows if row["scores"]]
    np.testing.assert_allclose(scores, own.probabilities[own.readable], atol=2e-3)
    assert [row["prediction"] for row in rows] == model.predict(new).tolist()
    assert found["novel"].tolist() == [None if np.isnan(n) else n > 1 for n in model.novelty(new)]


@pytest.mark.filterwarnings("ignore:No prediction")
def test_the_script_needs_neither_fewlabel_nor_torch(tmp_path, tiny_text):
    rows, labels, new = texts()
    model = FewLabelClassifier(encoder=tiny_text(), effort="fast").fit(rows, labels)
    model.export(tmp_path / "export")
    pd.DataFrame({"Text ": new}).to_csv(tmp_path / "new.csv")
    printed = script(tmp_path, "new.csv").stdout
    assert [json.loads(line)["prediction"] for line in printed.splitlines()] == list(
        model.predict(new)
    )
    # Other programs feed the graph one text or several, and need not say that each is one chunk.
    session = predict.Model(tmp_path / "export").session
    (confidence,) = session.run(["confidence"], {"tokens_0": np.array([[2, 9, 3], [2, 9, 3]])})
    assert confidence.tolist() == pytest.approx([confidence[0]] * 2)
    assert "tokenizers" in (tmp_path / "export" / "requirements.txt").read_text()


def test_the_script_reads_a_number_as_the_model_does_or_refuses_it(tmp_path):
    rates = np.random.default_rng(0).random(40).round(3) * 100
    frame = pd.DataFrame({"Rate": [f"{rate:.1f}%" for rate in rates], "rate": rates[::-1]})
    model = FewLabelClassifier("linear").fit(frame, rates > 50)
    model.export(tmp_path)
    exported = predict.Model(tmp_path)
    found = [exported.predict(row)["confidence"] for row in frame.to_dict("records")]
    np.testing.assert_allclose(found, model.predict_proba(frame).max(axis=1), atol=2e-3)
    assert agreement(model.model_, tmp_path, inputs_from_python(frame, model.model_.schema)) == (
        40,
        40,
    )
    with pytest.raises(ValueError, match=r"0\.623 needs its % sign"):
        exported.predict({"Rate": 0.623, "rate": 1})
    with pytest.raises(ValueError, match="not a finite number"):
        exported.predict({"Rate": "5%", "rate": np.inf})
    for cell in ("5%", "($5.00)", "5.00-", "1:41:35"):
        with pytest.raises(ValueError, match=r"column 'rate' holds .* Write it like -1234\.5"):
            exported.predict({"Rate": "5%", "rate": cell})


def test_an_ignored_position_reaches_no_network_of_ones_own():
    rows, labels, new = traced_vectors()
    model = FewLabelClassifier(VAT(**BRIEF), network=torch.nn.Linear(40, 3)).fit(rows, labels)
    np.testing.assert_allclose(model.predict_proba(new), model.predict_proba(rows[:20]))


def test_the_script_refuses_rows_of_another_shape(tmp_path):
    rows, labels, _ = vectors()
    FewLabelClassifier("linear").fit(rows[:, :5], labels).export(tmp_path)
    exported = predict.Model(tmp_path)
    for row in (rows[0, :4], rows[0, :6], rows[:2, :5], None):
        with pytest.raises(ValueError, match="takes 5 numbers in a row"):
            exported.predict(row)
    with pytest.raises(ValueError, match="not finite"):
        exported.predict([np.inf, 0, 0, 0, 0])


def test_the_script_takes_any_gap_or_text_but_no_list_for_one(tmp_path):
    rows, labels, _ = texts()
    FewLabelClassifier(encoder="tfidf").fit(rows, labels).export(tmp_path)
    exported = predict.Model(tmp_path)
    found = exported.predict_batch([None, np.nan, pd.NA, "nan", "refund \ud83d"])
    assert [row["prediction"] is None for row in found] == [True, True, True, False, False]
    with pytest.raises(ValueError, match="call predict_batch"):
        exported.predict(rows[:2])
    with pytest.raises(TypeError, match="For one row, call predict"):
        exported.predict_batch(rows[0])


def test_the_script_finds_pictures_and_names_bad_input(tmp_path):
    rows, labels, new = pictures()
    model = FewLabelClassifier("linear", encoder="pixels").fit(rows, labels)
    model.export(tmp_path / "export")
    Image.fromarray(new[0]).save(tmp_path / "a.png")
    (tmp_path / "A.JSONL").write_text('{"picture": "a.png"}\n\n{"picture": "b.png"}\n')
    (tmp_path / "other.csv").write_text("other\n1\n")
    (tmp_path / "folder").mkdir()
    Image.fromarray(new[1]).save(tmp_path / "folder" / "c.png")
    done = script(tmp_path, "A.JSONL", "a.png", "folder", "other.csv")
    found, (first, second) = map(json.loads, done.stdout.splitlines()), model.predict(new[:2])
    expected = [(first, None), (None, None), (first, None), (second, "c.png")]
    assert [(row["prediction"], row.get("path")) for row in found] == expected
    assert "unreadable picture: 1" in done.stderr
    assert "other.csv has no column" in done.stderr
    alone = script(tmp_path, "a.png", also_absent="pandas pyarrow scipy")
    assert json.loads(alone.stdout)["prediction"] == first
    cell = {"bytes": (tmp_path / "a.png").read_bytes(), "path": "b.png"}
    exported = predict.Model(tmp_path / "export")
    assert exported.predict(cell)["prediction"] == first
    with pytest.raises(ValueError, match=r"b\.png is missing"):
        exported.predict("b.png", tmp_path)


def test_the_script_labels_the_file_of_the_fit_however_it_was_saved(tmp_path):
    frame, truth = orders(60)
    frame["amount"] = [
        f"{30 * x:,.2f} €".translate({44: 46, 46: 44}) for x in frame["amount"].fillna(7)
    ]
    frame["placed"] = frame["placed"].dt.strftime("%d/%m/%Y")
    frame["wait"] = [f"{1 + kind}:{row:02}:30" for row, kind in enumerate(truth)]
    frame["channel"] = frame["channel"].replace("web", "Café..")
    frame["label"] = [f"kind {kind}" if row < 20 else "" for row, kind in enumerate(truth)]
    text = "Orders of 2024\n\n" + frame.to_csv(sep=";", index=False)
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(text.encode("cp1252")))
    frame.to_excel(tmp_path / "rows.xlsx", index=False, startrow=2)
    run = fit(tmp_path / "rows.csv.gz", method="linear", encoding="cp1252")
    run.model.export(tmp_path / "export")
    done = script(tmp_path, "rows.csv.gz", "--encoding", "cp1252", "rows.xlsx", "--scores")
    found = [list(json.loads(line)["scores"].values()) for line in done.stdout.splitlines()]
    np.testing.assert_allclose(found, np.tile(run.model.predict_proba(frame), (2, 1)), atol=2e-4)
    assert "Skipped 1 row above the header" in done.stderr
    with pytest.raises(ValueError, match="Name its encoding with --encoding"):
        next(
            predict.label_file(
                predict.Model(tmp_path / "export"), tmp_path / "rows.csv.gz", None, False
            )
        )


def test_the_reader_imports_only_the_libraries_that_the_export_lists(tmp_path):
    bundle.write_reader(tmp_path / "reader.zip")
    with zipfile.ZipFile(tmp_path / "reader.zip") as archive:
        source = b"\n".join(map(archive.read, archive.namelist())).decode()
    imported = set(re.findall(r"(?m)^\s*(?:import|from(?= \S+ import)) (\w+)", source))
    listed = {re.match(r"\w+", name)[0].replace("pillow", "PIL") for name in bundle.LIBRARIES}
    assert imported - sys.stdlib_module_names == listed | {"numpy", bundle.PACKAGE}


def test_a_method_that_keeps_rows_exports_its_student(tmp_path):
    rows, labels, _ = vectors()
    model = FewLabelClassifier("label-spreading").fit(rows, labels)
    with pytest.warns(UserWarning, match=r"student was exported.* agree on (9\d|100)\.\d%"):
        model.export(tmp_path)
    inputs = inputs_from_python(rows, model.model_.schema)
    assert agreement(model.model_, tmp_path, inputs)[0] > 180


@pytest.mark.parametrize("name", ["table", "text", "image"])
@pytest.mark.parametrize("has_rows", [False, True])
def test_a_model_of_format_1_exports_as_a_student(name, has_rows, tmp_path):
    model = load(Path(__file__).parents[1] / "stored" / "format-1" / name).model_
    inputs = inputs_from_python(stored_cases()[name][0], model.schema)
    assert export_model(model, tmp_path, inputs if has_rows else None) > 0.9
    same, tried = agreement(model, tmp_path, inputs)
    assert same > 0.85 * tried


def test_the_rare_categories_that_format_1_lists_are_not_exported(tmp_path):
    model = load(Path(__file__).parents[1] / "stored" / "format-1" / "table").model_
    frame = stored_cases()["table"][0]
    first, *others = model.encoders
    named = replace(first, categories=first.categories | {"channel": ["zvonimira", "web"]})
    model = replace(model, encoders=[named, *others])
    for count, is_exported in ((5, True), (4, False)):
        rows = frame.assign(channel=["Zvonimira"] * count + ["web"] * (len(frame) - count))
        export_model(model, tmp_path, inputs_from_python(rows, model.schema))
        assert (b"zvonimira" in (tmp_path / "model.onnx").read_bytes()) == is_exported


def test_only_an_export_is_overwritten(tmp_path):
    rows, labels, _ = vectors()
    model = FewLabelClassifier("linear").fit(rows, labels)
    model.export(tmp_path / "export")
    (tmp_path / "export" / "notes.txt").write_text("mine")
    model.export(tmp_path / "export")
    assert (tmp_path / "export" / "notes.txt").read_text() == "mine"
    with pytest.raises(FewLabelError, match="not a fewlabel export"):
        model.export(tmp_path)
