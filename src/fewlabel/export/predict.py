"""Runs the model in this folder, with neither fewlabel nor torch.

    python predict.py rows.csv          # or .jsonl, .parquet, or pictures; prints JSON Lines

In Python, `Model().predict(row)` takes a dict of columns, or one text, picture or list of numbers.
"""

import csv
import io
import json
import os
import re
import sys
import unicodedata
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

HERE = Path(__file__).parent
GAPS = ("", "-", "?", "na", "n/a", "nan", "nat", "null", "none")


class Model:
    def __init__(self, folder: Any = HERE) -> None:
        options = onnxruntime.SessionOptions()
        # Further fusions round differently from fewlabel, and are no faster.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        self.folder, providers = Path(folder), ["CPUExecutionProvider"]
        self.session = onnxruntime.InferenceSession(self.folder / "model.onnx", options, providers)
        about = self.session.get_modelmeta().custom_metadata_map
        self.classes, self.columns, self.inputs = (
            json.loads(about[key]) for key in ("classes", "columns", "inputs")
        )

    def predict(self, row: Any) -> dict[str, Any]:
        if not isinstance(row, dict):
            row = dict(zip(self.columns, row if len(self.columns) > 1 else [row], strict=True))
        row = {key(name): value for name, value in row.items()}
        given = {each["name"]: np.array([self.prepared(each, row)]) for each in self.inputs}
        chances, novel = self.session.run(["probabilities", "novel"], given)
        name, confidence = self.classes[chances.argmax()], round(float(chances.max()), 4)
        return {"prediction": name, "confidence": confidence, "novel": bool(novel[0])}

    def prepared(self, wanted: dict[str, Any], row: dict[str, Any]) -> Any:
        kind, columns = wanted["kind"], wanted["columns"]
        if kind in ("tokens", "words"):
            texts = [text_of(row, names) for names in columns]
            if kind == "words":
                words = [re.findall(wanted["word"], text.lower()) for text in texts]
                cut = [[*part[: wanted["most"] // len(texts)], "<separator>"] for part in words]
                return [*[word for part in cut for word in part][:-1], "<end>"]
            texts = [wanted["prefix"] + (t.lower() if wanted["lower"] else t) for t in texts]
            return tokenizer(self.folder / wanted["tokenizer"]).encode(*texts).ids or [0]
        if kind == "grams":
            padded = [f" {word} " for word in text_of(row, columns)[:10_000].lower().split()]
            return np.array([gram for word in padded for gram in grams(word, 3)], object)
        cells = [row[key(name)] for name in columns or self.columns]
        if kind == "pixels":
            return pixels(cells[0], wanted["side"])
        if kind in ("category", "spelling"):
            return [key(cells[0])] if kind == "category" else grams(f" {key(cells[0])[:200]} ", 2)
        return [number(value, kind) for cell in cells for value in np.ravel(cell).tolist()]


def key(value: Any) -> str:
    """Equal for spellings that differ in spaces, letter case, or a last point."""
    text = "" if value is None or value != value else unicodedata.normalize("NFKC", str(value))
    text = re.sub(r"^(-?\d+)\.0+$|(?<=.)\.$", r"\1", " ".join(text.split()))
    return text if len(text) == 1 else text.casefold()


def text_of(row: dict[str, Any], names: list[str]) -> str:
    cells = (row[key(name)] for name in names)
    text = "\n".join(filter(None, (str(c).strip() for c in cells if c is not None and c == c)))
    return unicodedata.normalize("NFC", re.sub("\r\n?", "\n", text).replace("\xa0", " "))


def grams(text: str, least: int) -> list[str]:
    return [text[at : at + n] for n in range(least, least + 3) for at in range(len(text) - n + 1)]


def number(value: Any, kind: str) -> float:
    """A date is written like 2024-01-31, and counts in seconds."""
    if (text := str(value).strip().lower()) in GAPS:
        return np.nan
    if kind == "date":
        date = datetime.fromisoformat(text.upper())
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    return float({"true": 1, "false": 0}.get(text, value))


def pixels(source: Any, side: int) -> np.ndarray:
    from PIL import Image, ImageOps

    if isinstance(source, dict):
        source = source.get("bytes") or source["path"]
    if isinstance(source, np.ndarray):
        source = Image.fromarray(source)
    elif not isinstance(source, Image.Image):
        source = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source)
        source.draft("RGB", (side, side))  # Large photos are decoded at a smaller scale.
    image = ImageOps.exif_transpose(source)
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) / 257).round().astype(np.uint8))
    white = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(white, image.convert("RGBA")).convert("RGB"))


@cache
def tokenizer(path: Path) -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(path))


def rows_of(path: Path) -> list[Any]:
    if path.suffix == ".parquet":
        import pyarrow.parquet

        return pyarrow.parquet.read_table(path).to_pylist()
    if path.suffix not in (".csv", ".jsonl"):
        return [path]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


if __name__ == "__main__":
    model = Model()
    for argument in sys.argv[1:] or sys.exit(__doc__):
        for each in rows_of(Path(argument)):
            print(json.dumps(model.predict(each)))
