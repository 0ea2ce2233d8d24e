"""Plants rare values in the rows of a fit, and looks for them and for the rows in what it saves."""

import json
import re
import sys
import zlib
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
import safetensors.numpy
from onnx import numpy_helper
from PIL import Image
from sklearn.feature_extraction.text import HashingVectorizer

import fewlabel
from fewlabel.cli import main
from fewlabel.core.matrices import unit_rows
from fewlabel.data import inputs_from_python, row_fingerprints
from fewlabel.encoders import encode
from fewlabel.encoders.pretrained.long_texts import SHINGLE_WORDS
from fewlabel.encoders.scaling import FEW_ROWS, ColumnScaler, CountScaler
from fewlabel.encoders.text import HASHED_TERMS

# By row. The first two rows have a label, and the last three have none.
NAMES = {0: "Zvonimira", 1: "Quixbolt", -1: "Xanthyppe", -2: "Wojtkjew", -3: "Wojtkjew"}
SALARY, BONUS = 987_654_321.0, 31_415.0
FOOTER = "this message was sent from the help desk of the company and needs no reply at all"
WORDS = """refund invoice charge payment receipt overdue balance discount account monthly
password crash login screen freeze update install browser network timeout""".split()  # noqa: SIM905


def people(rows):
    rng, truth = np.random.default_rng(0), np.arange(rows) % 2
    frame = pd.DataFrame(
        {
            "age": (rng.normal(38, 9, rows) + 14 * truth).round(1),
            "hours": rng.normal(40, 8, rows).round(2),
            "salary": (rng.normal(50_000, 9000, rows) + 15_000 * truth).round(),
            "bonus": 0.0,
            "contact": rng.choice(["desk@example.com", "sales@example.com"], rows),
            "manager": rng.choice(["Ann", "Bob"], rows),
            "note": [" ".join(rng.choice(WORDS[6 * c : 6 * c + 14], 8)) for c in truth],
            "label": np.where(
                np.arange(rows) < min(20, rows // 2), np.array(["a", "b"])[truth], ""
            ),
        }
    )
    frame.loc[0, "salary"], frame.loc[rows - 1, "bonus"] = SALARY, BONUS
    for row, name in NAMES.items():
        address = f"{name.lower()}@example.com"
        frame.loc[row % rows, ["manager", "contact"]] = name, address
        frame.loc[row % rows, "note"] += f" ask {name} {name} {name} {name} {name} at {address}"
    return frame.assign(note=frame["note"] + " " + FOOTER)


@pytest.fixture
def fit(tmp_path, monkeypatch):
    """Fits and exports through the command. Gives the model, the rows' inputs and their blocks."""
    monkeypatch.chdir(tmp_path)

    def run(frame, options):
        frame.to_csv("rows.csv", index=False)
        for command in (f"fit rows.csv --out run {options}", "export run --out export"):
            monkeypatch.setattr(sys, "argv", ["fewlabel", *command.split()])
            with pytest.raises(SystemExit) as stop:
                main()
            assert not stop.value.code
        model = fewlabel.load("run").model_
        inputs = inputs_from_python(frame.drop(columns="label"), model.schema)
        return model, inputs, encode(model.encoders, inputs)

    return run


def contents(folder):
    """The bytes of all files, and every array and JSON number in them."""
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    arrays, texts = [], []
    for path in files:
        if path.suffix == ".safetensors":
            arrays += safetensors.numpy.load_file(path).values()
        elif path.suffix == ".onnx":
            graph = onnx.load(path)
            arrays += map(numpy_helper.to_array, graph.graph.initializer)
            texts += [each.value for each in graph.metadata_props]
        elif path.suffix == ".json":
            texts.append(path.read_text())
    numbers = []
    for text in texts:
        json.loads(text, parse_float=numbers.append, parse_int=numbers.append)
    arrays = [array for array in arrays if array.dtype.kind in "fiu"]
    return b"".join(map(Path.read_bytes, files)), [*arrays, np.array(numbers, float)]


def likeness(arrays, vectors):
    """The highest absolute cosine between one of the vectors and a row or column of an array."""
    width, highest = vectors.shape[1], 0.0
    for matrix in (m for a in arrays if a.ndim < 3 for m in (np.atleast_2d(a), np.atleast_2d(a).T)):
        if matrix.shape[1] == width and matrix.size:
            cosines = unit_rows(matrix.astype(float)) @ unit_rows(vectors.astype(float)).T
            highest = max(highest, np.abs(cosines).max())
    return highest


def student_of(model):
    return model.predictor.student if model.keeps_rows else model.predictor


def assert_no_planted_value(folder, inputs):
    content, arrays = contents(folder)
    assert not [name for name in NAMES.values() if name.lower().encode() in content.lower()]
    numbers = np.concatenate([array.ravel().astype(float) for array in arrays])
    assert not np.isclose(numbers[:, None], [SALARY, BONUS], rtol=1e-6).any()
    assert not [each for each in row_fingerprints(inputs) if each.tobytes() in content]

    # Hashes of the names' letter groups, or of passages with them, would confirm a guess.
    counter = HashingVectorizer(analyzer="char_wb", ngram_range=(4, 5), n_features=HASHED_TERMS)
    hashes = set(counter.transform(NAMES.values()).indices)
    for words in (inputs.texts["note"][row].split() for row in NAMES if inputs.texts):
        for start in range(len(words) - len(FOOTER.split()) - 1)[-6:]:
            hashes.add(zlib.crc32(" ".join(words[start : start + SHINGLE_WORDS]).encode()))
    assert not hashes & set(numbers[numbers > 1000])


def assert_no_row(folder, student, blocks, most_alike=0.999):
    arrays = contents(folder)[1]
    for preprocessor in (student.preprocessor, student.novelty.view):
        scaled = preprocessor.vectors(blocks)
        assert likeness(arrays, scaled) < most_alike
    for index, scaler in zip(
        student.preprocessor.blocks, student.preprocessor.scalers, strict=True
    ):
        raw = blocks[index].values
        if isinstance(scaler, CountScaler):
            raw = unit_rows(raw[:, scaler.columns].toarray() * scaler.rarity)
            # In a larger pool, the directions span any text of these words, and so tell nothing.
            if len(raw) < len(WORDS):
                basis = np.linalg.qr(scaler.topics)[0]
                assert np.linalg.norm(raw @ basis, axis=1).max() < 0.9999
        stored = [np.atleast_2d(a) for a in arrays if a.ndim < 3 and a.shape[-1:] == raw.shape[1:]]
        for row in (row for array in stored for row in array):
            assert not np.isclose(raw, row, rtol=1e-3, atol=1e-4).all(axis=1).any()


def assert_numbers_cannot_be_recovered(folder, student, frame):
    """Undo the scaling of each stored vector, and solve each column's moments for an outlier."""
    scalers, rows = student.preprocessor.scalers, len(frame)
    scaler = next(each for each in scalers if isinstance(each, ColumnScaler))
    start = sum(each.topics.shape[1] for each in scalers[: scalers.index(scaler)])
    width, truth = len(student.weights[0]), frame[["age", "hours"]].to_numpy()
    stored = [a for a in contents(folder)[1] if a.ndim == 2 and a.shape[1] == width]
    clipped = np.vstack(stored)[:, start : start + 2] * scaler.length * len(scalers) ** 0.5
    scores = clipped / np.sqrt(np.maximum(1 - clipped**2 / 9, 1e-12))
    recovered = scores * scaler.spread[:2] + scaler.center[:2]
    assert not (np.abs(recovered[:, None] - truth) < 0.004).all(axis=2).any()

    outliers = scaler.center + scaler.spread * np.sqrt(rows - 1)
    assert not np.isclose(outliers[:, None], [SALARY, BONUS], rtol=0.002).any()


ROLES = "--role contact=category --role manager=category --role note=text --encoder tfidf"


@pytest.mark.parametrize("rows", [12, 600])
def test_auto_saves_and_exports_no_row_of_a_table(fit, rows):
    frame = people(rows)
    model, inputs, blocks = fit(frame, f"{ROLES} --effort fast")
    assert not model.keeps_rows
    for folder in ("export", "run/model"):
        assert_no_row(folder, model.predictor, blocks)
        assert_numbers_cannot_be_recovered(folder, model.predictor, frame)
        assert_no_planted_value(folder, inputs)


@pytest.mark.parametrize("rows", [8, 150])
def test_auto_saves_and_exports_no_picture(fit, rows):
    rng, truth = np.random.default_rng(0), np.arange(rows) % 2
    pictures = rng.integers(200, size=(rows, 16, 16, 3), dtype=np.uint8)
    pictures[truth == 1, :8] += 55
    for row, pixels in enumerate(pictures):
        Image.fromarray(pixels).save(f"{row}.png")
    labels = np.where(np.arange(rows) < 6, np.array(["a", "b"])[truth], "")
    frame = pd.DataFrame({"image": [f"{row}.png" for row in range(rows)], "label": labels})
    model, _, blocks = fit(frame, "--encoder pixels --effort fast")
    for folder in ("export", "run/model"):
        assert_no_row(folder, model.predictor, blocks, most_alike=0.8)
        assert not [each for each in pictures if each[0].tobytes() in contents(folder)[0]]


@pytest.mark.parametrize("method", ["label-spreading", "linear"])
def test_a_named_method_exports_no_row(fit, method, capsys):
    frame = people(120).drop(columns=["note"] if method == "linear" else [])
    roles = ROLES.partition(" --role note")[0] if method == "linear" else ROLES
    model, inputs, blocks = fit(frame, f"{roles} --method {method}")
    assert_no_row("export", student_of(model), blocks)
    assert_numbers_cannot_be_recovered("export", student_of(model), frame)
    assert_no_planted_value("export", inputs)
    assert ("its student was exported" in "".join(capsys.readouterr())) == model.keeps_rows
    if model.keeps_rows:  # The same search does find the rows where they are.
        vectors = model.predictor.preprocessors[0].vectors(blocks)
        assert likeness(contents("run/model")[1], vectors) > 0.999


def test_an_exported_lstm_knows_no_rare_word(fit):
    frame = people(60)[["note", "label"]]
    model, inputs, _ = fit(frame, "--method supervised --network lstm-4-4 --set steps=3")
    transform = model.encoders[0].blueprint.feed
    words = transform.words[3 : transform.exported]
    rows = [set(re.findall(r"\w+", note.lower())) for note in frame["note"]]
    assert "password" in words
    assert min(sum(word in row for row in rows) for word in words) >= FEW_ROWS
    assert len(transform.words) > transform.exported
    assert_no_planted_value("export", inputs)
