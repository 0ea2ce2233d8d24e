"""Runs the model in this folder, with neither fewlabel nor torch.

    python predict.py rows.csv          # or .tsv, .jsonl, .parquet or pictures; prints JSON Lines

In Python, `Model().predict(row)` takes a dict of columns, or one text, picture or list of numbers.
"""

import csv
import io
import json
import logging
import math
import os
import re
import sys
import unicodedata
import zlib
from datetime import UTC, datetime
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

HERE = Path(__file__).parent
PICTURE_COLUMNS = ("image", "img", "picture", "path", "file")


class Model:
    """The exported classifier in `folder`."""

    def __init__(self, folder: Any = HERE) -> None:
        options = onnxruntime.SessionOptions()
        # Further fusions round differently from fewlabel, and are no faster.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        self.folder, providers = Path(folder), ["CPUExecutionProvider"]
        self.session = onnxruntime.InferenceSession(self.folder / "model.onnx", options, providers)
        about = self.session.get_modelmeta().custom_metadata_map
        self.classes, self.columns, self.roles, self.inputs, self.gaps = (
            json.loads(about[key]) for key in ("classes", "columns", "roles", "inputs", "gaps")
        )
        # By column, the size up to which a number without a % sign could be a fraction.
        self.percentages = json.loads(about["percentages"])
        outputs = [output.name for output in self.session.get_outputs()]
        self.flags = [name for name in ("novel", "accepted") if name in outputs]
        self.is_multilabel = "chosen" in outputs
        self.takes_pictures = any(each["kind"] == "pixels" for each in self.inputs)

    def predict(self, row: Any, base: Any = ".") -> dict[str, Any]:
        """The row's `prediction`, `confidence`, `novel` and, with a threshold, `accepted`.

        With several labels a row, the prediction is a list. Picture paths start from `base`.
        """
        if not isinstance(row, dict):
            row = dict(zip(self.columns, row if len(self.columns) > 1 else [row], strict=True))
        row = self.matched(row)
        if self.is_empty(row):
            blank = {"prediction": None, "confidence": None, "novel": None}
            return blank | ({"accepted": False} if "accepted" in self.flags else {})
        given = {}
        for each in self.inputs:
            value = self.prepared(each, row, base)
            given[each["name"]] = np.array(value if "chunks" in each else [value])
        names = ["chosen" if self.is_multilabel else "class_index", "confidence", *self.flags]
        (found,), confidence, *flags = self.session.run(names, given)
        return {
            "prediction": [*compress(self.classes, found)]
            if self.is_multilabel
            else self.classes[found],
            "confidence": round(float(confidence[0]), 4),
            **{name: bool(flag[0]) for name, flag in zip(self.flags, flags, strict=True)},
        }

    def matched(self, row: dict[str, Any]) -> dict[str, Any]:
        """The cells by the model's names for them, which match in any case if not exactly."""
        others = {key(name): value for name, value in row.items() if name not in self.columns}
        if self.takes_pictures and len(self.columns) == 1:
            found = [others[name] for name in PICTURE_COLUMNS if name in others]
            others = {key(self.columns[0]): found[0]} | others if found else others
        if missing := [n for n in self.columns if n not in row and key(n) not in others]:
            raise ValueError(f"there is no column {missing[0]!r} among {list(row)}")
        return {name: row[name] if name in row else others[key(name)] for name in self.columns}

    def is_empty(self, row: dict[str, Any]) -> bool:
        """Whether the row's texts are empty and it has no other input."""
        if self.takes_pictures or "text" not in self.roles.values():
            return False
        return all(
            text_of(row, [name]).lower() in (self.gaps if role in ("number", "date") else [""])
            for name, role in self.roles.items()
        )

    def prepared(self, wanted: dict[str, Any], row: dict[str, Any], base: Any) -> Any:
        """The graph's input that `wanted` describes, made from the row."""
        kind, columns = wanted["kind"], wanted["columns"]
        if kind in ("tokens", "words"):
            texts = [read_whole(text_of(row, names), wanted.get("whole")) for names in columns]
            if kind == "words":
                words = [re.findall(wanted["word"], text.lower()) for text in texts]
                parts = [[*first(w, wanted["most"] // len(texts)), "<separator>"] for w in words]
                return [*[word for part in parts for word in part][:-1], "<end>"]
            ids = tokens(texts, wanted, self.folder)
            return chunks(ids, **wanted["chunks"]) if "chunks" in wanted else ids
        if kind == "grams":
            text = first(read_whole(text_of(row, columns), wanted.get("whole")), wanted.get("most"))
            padded = [f" {word} " for word in text.lower().split()]
            return np.array([gram for word in padded for gram in grams(word, 3)], object)
        names = columns or self.columns
        cells = [row[name] for name in names]
        if kind == "pixels":
            return pixels(cells[0], wanted["side"], base)
        if kind in ("category", "spelling"):
            return [key(cells[0])] if kind == "category" else grams(f" {key(cells[0])[:200]} ", 2)
        return [self.number(v, name) for name in names for v in np.ravel(row[name]).tolist()]

    def number(self, value: Any, name: str) -> float:
        """Parse a cell of column `name`. A date counts in seconds, and a percentage in points."""
        text = str(value).strip().lower()
        if text in self.gaps:
            return np.nan
        is_date, has_sign = self.roles.get(name) == "date", text.endswith("%")
        try:
            if is_date:
                date = datetime.fromisoformat(text.upper())
                return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
            bare = text.removesuffix("%") if name in self.percentages else text
            found = float({"true": 1, "false": 0}.get(text, bare))
        except ValueError:
            form = "2024-01-31" if is_date else "-1234.5, with no unit and with times in seconds"
            raise ValueError(f"column {name!r} holds {value!r}. Write it like {form}") from None
        if not has_sign and 0 < abs(found) <= self.percentages.get(name, 0):
            raise ValueError(f"column {name!r} holds percentages, so {value!r} needs its % sign")
        return found


def key(value: Any) -> str:
    """A normal form, equal for spellings that differ in spaces, letter case or a last point."""
    text = "" if value is None or value != value else unicodedata.normalize("NFKC", str(value))
    text = re.sub(r"^(-?\d+)\.0+$|(?<=.)\.$", r"\1", " ".join(text.split()))
    return text if len(text) == 1 else text.casefold()


def text_of(row: dict[str, Any], names: list[str]) -> str:
    """The cells of these columns as one normalized text."""
    cells = (row[name] for name in names)
    text = "\n".join(filter(None, (str(c).strip() for c in cells if c is not None and c == c)))
    return unicodedata.normalize("NFC", re.sub("\r\n?", "\n", text).replace("\xa0", " "))


@cache
def announce_cut() -> None:
    """Warn that a text was truncated: once, on standard error."""
    logging.getLogger("fewlabel").warning(
        "Some texts are longer than this model reads, so only a part of them counts."
    )


def first(parts: Any, most: int | None) -> Any:
    """Truncate a sequence to its first `most` items."""
    if most is not None and len(parts) > most:
        announce_cut()
    return parts[:most]


def both_ends(parts: Any, most: int, between: Any) -> Any:
    """Truncate a sequence to `most` items, by putting `between` in place of its middle."""
    if len(parts) <= most:
        return parts
    announce_cut()
    return parts[: most // 2] + between + parts[-(most // 2) :]


def read_whole(text: str, how: dict[str, Any] | None) -> str:
    """The text up to the model's cap, less the passages that nearly all training rows shared."""
    if how is None:
        return text
    text, shared = both_ends(text, how["characters"], "\n"), set(how["boilerplate"])
    if not shared:
        return text
    words, length = re.findall(how["word"], text), how["shingle"]
    kept, bare = list(words), [word.rstrip().encode(errors="replace") for word in words]
    for start in range(len(words) - length + 1):
        if zlib.crc32(b" ".join(bare[start : start + length])) in shared:
            kept[start : start + length] = [""] * length
    return "".join(kept).strip() or text


def tokens(texts: list[str], wanted: dict[str, Any], folder: Path) -> list[int]:
    """The token numbers of a text or a pair, after the model's prompt."""
    texts = [wanted["prefix"] + texts[0], *texts[1:]]
    texts = [text.lower() for text in texts] if wanted["lower"] else texts
    encoding = tokenizer(folder / wanted["tokenizer"]).encode(*texts)
    if encoding.overflowing:
        announce_cut()
    ids = encoding.ids or [0]
    return both_ends(ids, wanted["most"], []) if "most" in wanted else ids


def chunks(ids: list[int], size: int, before: int, after: int) -> list[list[int]]:
    """The fewest rows of equal length that fit, each with the text's opening and closing tokens."""
    if len(ids) <= size:
        return [ids]
    end = len(ids) - after
    width = math.ceil((end - before) / math.ceil((end - before) / (size - before - after)))
    starts = [min(at, end - width) for at in range(before, end, width)]
    return [ids[:before] + ids[at : at + width] + ids[end:] for at in starts]


def grams(text: str, least: int) -> list[str]:
    """The character n-grams of three lengths, from `least` up."""
    return [text[at : at + n] for n in range(least, least + 3) for at in range(len(text) - n + 1)]


def pixels(source: Any, side: int, base: Any) -> np.ndarray:
    """Upright RGB bytes on white, from a path, a file's bytes, an array or a Pillow image."""
    from PIL import Image, ImageOps

    if isinstance(source, dict):
        source = source.get("bytes") or source["path"]
    if isinstance(source, np.ndarray):
        source = Image.fromarray(source)
    elif not isinstance(source, Image.Image):
        source = Image.open(io.BytesIO(source) if isinstance(source, bytes) else Path(base, source))
        source.draft("RGB", (side, side))  # Large photos are decoded at a smaller scale.
    image = ImageOps.exif_transpose(source)
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) / 257).round().astype(np.uint8))
    white = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(white, image.convert("RGBA")).convert("RGB"))


@cache
def tokenizer(path: Path) -> Any:
    """Load a tokenizer, once."""
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(path))


def rows_of(path: Path, takes_pictures: bool) -> list[Any]:
    """Read a file's rows. A picture is one row."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        import pyarrow.parquet

        return pyarrow.parquet.read_table(path).to_pylist()
    if suffix not in (".csv", ".tsv", ".jsonl"):
        if takes_pictures and not path.is_dir():
            return [path.name]
        also = ", or pictures" if takes_pictures else ""
        raise ValueError(f"give a .csv, .tsv, .jsonl or .parquet file{also}")
    with path.open(encoding="utf-8-sig", newline="") as file:
        if suffix == ".jsonl":
            return [json.loads(line) for line in file if line.strip()]
        return list(csv.DictReader(file, delimiter="\t" if suffix == ".tsv" else ","))


if __name__ == "__main__":
    model = Model()
    for path in map(Path, sys.argv[1:] or sys.exit(__doc__)):
        place = str(path)
        try:
            for count, each in enumerate(rows_of(path, model.takes_pictures), 1):
                place = f"{path}, row {count}"
                print(json.dumps(model.predict(each, path.parent)))
        except (OSError, ValueError, csv.Error) as error:
            sys.exit(f"{place}: {error}")
