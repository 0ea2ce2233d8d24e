"""Runs the model in this folder, with neither fewlabel nor torch.

    python predict.py rows.csv      # or any file or folder that fewlabel reads; prints JSON Lines

In Python, `Model().predict(row)` takes a dict of columns, or one text, picture or list of numbers.
`Model().predict_batch(rows)` takes many.
"""

import argparse
import importlib
import json
import logging
import math
import os
import re
import sys
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache, partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

HERE = Path(__file__).parent
PICTURE_COLUMNS = ("image", "img", "picture", "path", "file")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".gz")
ROWS_A_BATCH, VALUES_A_BATCH, VALUES_WAITING = 32, 2**20, 2**23


class Model:
    """The exported classifier in `folder`."""

    def __init__(self, folder: Any = HERE) -> None:
        options = onnxruntime.SessionOptions()
        # Further fusions round differently from fewlabel, and are no faster.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.log_severity_level = 3  # It warns of inputs that have a default.
        self.folder, providers = Path(folder), ["CPUExecutionProvider"]
        self.session = onnxruntime.InferenceSession(self.folder / "model.onnx", options, providers)
        about = self.session.get_modelmeta().custom_metadata_map
        self.classes, self.columns, self.roles, self.inputs, self.gaps = (
            json.loads(about[key]) for key in ("classes", "columns", "roles", "inputs", "gaps")
        )
        # By column, the size up to which a number without a % sign could be a fraction.
        self.percentages = json.loads(about["percentages"])
        self.schema = json.loads(about["schema"])
        outputs = [output.name for output in self.session.get_outputs()]
        self.flags = [name for name in ("novel", "accepted") if name in outputs]
        self.is_multilabel = "chosen" in outputs
        self.takes_pictures = any(each["kind"] == "pixels" for each in self.inputs)

    def predict(self, row: Any, base: Any = ".", scores: bool = False) -> dict[str, Any]:
        """The row's `prediction`, `confidence`, `novel` and, with a threshold, `accepted`.

        With several labels a row, the prediction is a list. Picture paths start from `base`.
        `scores` adds the probability of each class.
        """
        return self.predict_batch([row], base, scores)[0]

    def predict_batch(
        self, rows: Iterable[Any], base: Any = ".", scores: bool = False
    ) -> list[dict[str, Any]]:
        """What `predict` gives for each row of a list, an array or a DataFrame."""
        if hasattr(rows, "columns") and hasattr(rows, "to_dict"):
            rows = rows.to_dict("records")
        elif isinstance(rows, str | bytes | dict):
            raise TypeError("predict_batch takes a list of rows. For one row, call predict")
        return self.predict_parsed((self.parsed(row, base) for row in rows), scores)

    def predict_parsed(self, rows: Iterable[dict], scores: bool) -> list[dict[str, Any]]:
        """Run rows whose inputs have the same shapes together, so that none needs padding."""
        blank: dict[str, Any] = dict.fromkeys(["prediction", "confidence", *self.flags])
        blank |= {"accepted": False} if "accepted" in self.flags else {}
        blank |= {"scores": None} if scores else {}
        results: list[dict[str, Any]] = []
        groups: dict[tuple, dict[int, list[np.ndarray]]] = {}

        def run(*some: tuple) -> None:
            for group in map(groups.pop, some):
                for number, result in zip(group, self.run([*group.values()], scores), strict=True):
                    results[number] = result

        waiting = 0
        for number, row in enumerate(rows):
            results.append(dict(blank))
            given = [] if self.is_empty(row) else [self.prepared(e, row) for e in self.inputs]
            if not given or any(value is None for value in given):
                continue
            given = [np.asarray(value) for value in given]
            shapes, size = tuple(v.shape for v in given), sum(v.size for v in given)
            (group := groups.setdefault(shapes, {}))[number] = given
            waiting += size
            if len(group) == ROWS_A_BATCH or len(group) * size > VALUES_A_BATCH:
                waiting -= len(group) * size
                run(shapes)
            if waiting > VALUES_WAITING:
                waiting = 0
                run(*groups)
        run(*groups)
        return results

    def run(self, rows: list[list[np.ndarray]], scores: bool) -> Iterator[dict[str, Any]]:
        """Run the graph on the prepared inputs of rows, which have the same shapes."""
        given = {}
        for wanted, values in zip(self.inputs, zip(*rows, strict=True), strict=True):
            if "chunks" in wanted:
                given[wanted["name"]] = np.concatenate(values)
                given[f"{wanted['name']}_chunks"] = np.array([len(values[0])], np.int64)
            else:
                given[wanted["name"]] = np.stack(values)
        names = ["chosen" if self.is_multilabel else "class_index", "confidence", "probabilities"]
        outputs = self.session.run(names + self.flags, given)
        for found, confidence, probabilities, *flags in zip(*outputs, strict=True):
            named = [*compress(self.classes, found)] if self.is_multilabel else self.classes[found]
            result = {"prediction": named, "confidence": round(float(confidence), 4)}
            result |= dict(zip(self.flags, map(bool, flags), strict=True))
            if scores:
                rounded = probabilities.round(4).tolist()
                result["scores"] = dict(zip(self.classes, rounded, strict=True))
            yield result

    def parsed(self, row: Any, base: Any) -> dict[str, Any]:
        """By column: a text, a category's key, numbers, or a function that opens the picture."""
        if not isinstance(row, dict) or (self.takes_pictures and row.keys() == {"bytes", "path"}):
            row = dict(zip(self.columns, row if len(self.columns) > 1 else [row], strict=True))
        cells: dict[str, Any] = {}
        for name, cell in self.matched(row).items():
            if (role := self.roles.get(name)) == "image":
                cells[name] = partial(self.picture, cell, base)
            elif role in ("vector", None):
                cells[name] = vector(cell, name)
            elif isinstance(cell, list | tuple | np.ndarray):
                raise ValueError(f"column {name!r} holds a list. For many rows, call predict_batch")
            elif role in ("text", "category"):
                cells[name] = plain_text(cell) if role == "text" else key(cell)
            else:
                cells[name] = [self.number(cell, name)]
        return cells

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
            np.isnan(row[name]).all() if role in ("number", "date") else not row[name]
            for name, role in self.roles.items()
        )

    def prepared(self, wanted: dict[str, Any], row: dict[str, Any]) -> Any:
        """The graph's input that `wanted` describes, or None for an unreadable picture."""
        kind, columns = wanted["kind"], wanted["columns"]
        if kind in ("tokens", "words"):
            texts = [read_whole(text_of(row, names), wanted.get("whole")) for names in columns]
            if kind == "words":
                words = [re.findall(wanted["word"], text.lower()) for text in texts]
                parts = [[*first(w, wanted["most"] // len(texts)), "<separator>"] for w in words]
                return np.array([*[word for part in parts for word in part][:-1], "<end>"], object)
            ids = tokens(texts, wanted, self.folder)
            return chunks(ids, **wanted["chunks"]) if "chunks" in wanted else ids
        if kind == "grams":
            text = first(read_whole(text_of(row, columns), wanted.get("whole")), wanted.get("most"))
            padded = [f" {word} " for word in text.lower().split()]
            return np.array([gram for word in padded for gram in grams(word, 3)], object)
        cells = [row[name] for name in columns or self.columns]
        if kind == "pixels":
            return cells[0](wanted["side"])
        if kind == "category":
            return np.array(cells, object)
        if kind == "spelling":  # Repeats change nothing, and let rows share a batch.
            found = np.array(grams(f" {cells[0][:200]} ", 2), object)
            return np.resize(found, 64 * math.ceil(len(found) / 64))
        numbers = np.concatenate(cells, dtype=np.float64)
        if len(numbers) != (width := wanted.get("width", 1)):
            raise ValueError(f"the model takes {width} numbers in a row, not {len(numbers)}")
        return numbers

    def picture(self, source: Any, base: Any, side: int) -> Any:
        """Decode a path, a file's bytes, an array or a Pillow image, as fewlabel does."""
        images = self.bundled("data.io.images")
        if isinstance(source, dict):
            source = source.get("bytes") or source["path"]
        if isinstance(source, str | os.PathLike):
            source = Path(base, source)
        elif isinstance(source, np.ndarray) and (scale := self.schema["pixel_range"]):
            source = images.rescaled(source, *scale)
        if (image := images.open_image(source, side)) is None:
            name = source if isinstance(source, Path) else "a row's picture"
            raise ValueError(f"{name} is missing, or cannot be read as a picture")
        return image

    def bundled(self, module: str) -> Any:
        """Import one of fewlabel's modules from the copy in this folder."""
        if (archive := str(self.folder / "reader.zip")) not in sys.path:
            sys.path.append(archive)
        return importlib.import_module(f"fewlabel_reader.{module}")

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
        if math.isinf(found):
            raise ValueError(f"column {name!r} holds {value!r}, which is not a finite number")
        if not has_sign and 0 < abs(found) <= self.percentages.get(name, 0):
            raise ValueError(f"column {name!r} holds percentages, so {value!r} needs its % sign")
        return found


def vector(cell: Any, name: str) -> np.ndarray:
    """Parse a list of numbers from column `name`, with NaN for a gap."""
    numbers = np.asarray(cell, np.float64).ravel()
    if np.isinf(numbers).any():
        raise ValueError(f"column {name!r} holds a number that is not finite")
    return numbers


def cell_text(cell: Any) -> str:
    """A value as text that can be encoded, or "" for None, NaN and the gaps of pandas."""
    text = str(cell)
    if not isinstance(cell, str) and text in ("None", "nan", "<NA>", "NaT"):
        return ""
    return text.encode(errors="replace").decode()


def key(value: Any) -> str:
    """A normal form, equal for spellings that differ in spaces, letter case or a last point."""
    text = unicodedata.normalize("NFKC", cell_text(value))
    text = re.sub(r"^(-?\d+)\.0+$|(?<=.)\.$", r"\1", " ".join(text.split()))
    return text if len(text) == 1 else text.casefold()


def plain_text(cell: Any) -> str:
    """A text without the differences that saving a file or copying from a page brings."""
    text = cell_text(cell).strip()
    return unicodedata.normalize("NFC", re.sub("\r\n?", "\n", text).replace("\xa0", " "))


def text_of(row: dict[str, Any], names: list[str]) -> str:
    """The cells of these columns as one text."""
    return "\n".join(row[name] for name in names if row[name])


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


@cache
def tokenizer(path: Path) -> Any:
    """Load a tokenizer, once."""
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(path))


def label_file(
    model: Model, path: Path, encoding: str | None, scores: bool
) -> Iterator[dict[str, Any]]:
    """Yield the result for each row of a file or folder. A picture is one row."""
    needs_only_a_picture = model.takes_pictures and len(model.columns) == 1
    if needs_only_a_picture and path.is_file() and path.suffix.lower() not in TABLE_SUFFIXES:
        yield model.predict(path, scores=scores)
        return
    reading, notes = model.bundled("export.reading"), []
    blanks = 0
    for rows, paths, notes_so_far in reading.read(path, model.schema, encoding):
        for number, result in enumerate(model.predict_parsed(rows, scores)):
            blanks += result["prediction"] is None
            yield ({"path": paths[number]} if paths else {}) | result
        notes = list(notes_so_far)
    if blanks:
        notes.append(
            f"Rows with no prediction, for an empty text or an unreadable picture: {blanks}"
        )
    for note in notes:
        print(note, file=sys.stderr)


def main() -> None:
    """Print a line of JSON for each row of the files on the command line."""
    parser = argparse.ArgumentParser(description="Label rows, and print them as JSON Lines.")
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--scores", action="store_true", help="add each class's probability")
    parser.add_argument("--encoding", metavar="NAME", help="of text files that are not UTF-8")
    options, model = parser.parse_intermixed_args(), Model()
    for path in options.files:
        try:
            for result in label_file(model, path, options.encoding, options.scores):
                print(json.dumps(result))
        except BrokenPipeError:  # The output went to a program such as `head`, which has enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        except ImportError as error:
            sys.exit(f"{error}. Run: pip install -r {HERE / 'requirements.txt'}")
        except (OSError, ValueError) as error:
            sys.exit(f"{error}" if str(path) in str(error) else f"{path}: {error}")


if __name__ == "__main__":
    main()
