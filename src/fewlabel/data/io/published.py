"""Public sets in the forms that they were published in, and sets from the Hugging Face hub."""

import csv
import io
import pickle
import re
import tarfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import FewLabelError
from fewlabel.core.extras import require
from fewlabel.data.io.formats import READABLE_SUFFIXES
from fewlabel.data.io.formats.folder_layout import SPLIT_NAMES
from fewlabel.data.io.sheet import Sheet
from fewlabel.data.io.source import Source, first_labeled, read_held_out, read_source
from fewlabel.data.values.cells import object_cells

Splits = tuple[Source, Source | None]  # training rows, and test rows if the set has some
Files = Mapping[str, Callable[[], bytes]]  # by name, without their folders

_HUB_NAME = re.compile(r"(hf:)?(\w[\w.-]*(?:/\w[\w.-]*)?)(?::([\w.-]+))?", re.ASCII)
_CIFAR_CLASSES = "airplane automobile bird cat deer dog frog horse ship truck"
_CIFAR_BYTES = 3 * 32 * 32
_DAMAGE = (ValueError, TypeError, LookupError, EOFError, tarfile.TarError, pickle.PickleError)


def read_splits(name: str, label: str = "label", encoding: str | None = None) -> Splits:
    """Read a study's training rows, and its test rows if it has some.

    `name` is any file or folder that `fit` reads, a published set, a folder with `train` and
    `test`, or a set on the Hugging Face hub.
    """
    path, on_hub = Path(name), _HUB_NAME.fullmatch(name)
    if on_hub and not path.exists() and (on_hub[1] or not _is_like_a_file(path)):
        return _from_hub(on_hub[2], on_hub[3], label)
    try:
        if path.suffix == ".mat" and path.is_file():
            return _svhn(path), None
        if path.name.endswith((".tar.gz", ".tgz")) and path.is_file():
            if splits := _published(path, _unpacked(path)):
                return splits
            raise FewLabelError(f"{path} holds neither CIFAR-10 nor DBpedia. Unpack it first.")
        if path.is_dir():
            files = {file.name: file.read_bytes for file in path.iterdir()}
            if splits := _published(path, files):
                return splits
    except FewLabelError:
        raise
    except (*_DAMAGE, csv.Error) as error:
        raise FewLabelError(f"{path} is damaged ({error}). Download it again.") from None
    train, test = (_part(path, split) for split in ("train", "test"))
    if train and test and not (train.is_dir() and test.is_dir()):
        return read_source(train, encoding), read_source(test, encoding)
    return read_source(path, encoding), read_held_out(path, label, encoding)


def source_of(path: Path, columns: Mapping[str, Sequence[Any]]) -> Source:
    """A source of these columns, which were read from `path` in a format of its own."""
    frame = pd.DataFrame({name: object_cells(cells) for name, cells in columns.items()})
    return Source(path, "published", (Sheet(frame, str(path), range(1, len(frame) + 1)),))


def _is_like_a_file(path: Path) -> bool:
    """A mistyped path is not looked for on the hub."""
    is_in_a_folder = len(path.parts) > 1 and path.parent.is_dir()
    suffixes = (*READABLE_SUFFIXES, ".mat", ".gz", ".tgz", ".xls")
    return is_in_a_folder or path.suffix.lower() in suffixes


def _part(folder: Path, split: str) -> Path | None:
    options = (folder / f"{split}{suffix}" for suffix in ("", *READABLE_SUFFIXES))
    return next((path for path in options if folder.is_dir() and path.exists()), None)


def _unpacked(path: Path) -> Files:
    """In memory, so that no name in the archive is ever a path."""
    with tarfile.open(path) as archive:
        files = ((m.name, archive.extractfile(m)) for m in archive if m.isfile())
        return {Path(name).name: io.BytesIO(file.read()).getvalue for name, file in files if file}


def _published(path: Path, files: Files) -> Splits | None:
    if "train_32x32.mat" in files and "test_32x32.mat" in files and path.is_dir():
        return _svhn(path / "train_32x32.mat"), _svhn(path / "test_32x32.mat")
    if {"classes.txt", "train.csv", "test.csv"} <= set(files):
        classes = files["classes.txt"]().decode("utf-8-sig").splitlines()
        if re.match(rb'"?\d+"?,', files["test.csv"]()):
            train, test = (_dbpedia(path, files[f"{s}.csv"](), classes) for s in ("train", "test"))
            return train, test
    if test_name := next((name for name in ("test_batch.bin", "test_batch") if name in files), ""):
        names = sorted(name for name in files if name.startswith("data_batch_"))
        return _cifar(path, files, names), _cifar(path, files, [test_name])
    return None


def _cifar(path: Path, files: Files, names: list[str]) -> Source:
    batches = []
    for name in names:
        if name.endswith(".bin"):
            batches.append(np.frombuffer(files[name](), np.uint8).reshape(-1, 1 + _CIFAR_BYTES))
        else:
            batch = _OnlyArrays(io.BytesIO(files[name]()), encoding="latin1").load()
            pixels = np.frombuffer(batch["data"].content, np.uint8).reshape(-1, _CIFAR_BYTES)
            batches.append(np.c_[np.array(batch["labels"], np.uint8), pixels])
    rows = np.vstack(batches)
    pictures = rows[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    labels = np.array(_CIFAR_CLASSES.split())[rows[:, 0]].tolist()
    return source_of(path, {"image": list(pictures), "label": labels})


class _Pickled:
    """Stands in for NumPy's array and its type, and keeps just the bytes."""

    def __init__(self, *_: Any) -> None:
        self.content = b""

    def __setstate__(self, state: tuple) -> None:
        self.content = state[-1].encode("latin1") if isinstance(state[-1], str) else state[-1]


class _OnlyArrays(pickle.Unpickler):
    """CIFAR-10's Python version is pickled. No class or function that it names is ever called."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return _Pickled
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is never run")


def _svhn(path: Path) -> Source:
    from scipy.io import loadmat, matlab

    try:
        content = loadmat(path, variable_names=("X", "y"))
    except (matlab.MatReadError, OSError, NotImplementedError) as error:
        raise ValueError(error) from None
    digits = (content["y"].ravel().astype(int) % 10).tolist()  # The digit 0 is stored as 10.
    return source_of(path, {"image": list(content["X"].transpose(3, 0, 1, 2)), "label": digits})


def _dbpedia(path: Path, content: bytes, classes: list[str]) -> Source:
    """As Zhang, Zhao and LeCun wrote all their sets: a class from 1 up, then the text's parts."""
    rows = [row for row in csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")) if row]
    texts = ["\n".join(part.strip() for part in row[1:]).replace("\\n", "\n") for row in rows]
    return source_of(path, {"text": texts, "label": [classes[int(row[0]) - 1] for row in rows]})


def _from_hub(name: str, configuration: str | None, label: str) -> Splits:
    require("datasets", f"There is no file or folder {name}. Looking for it on the hub", "datasets")
    import datasets

    try:
        splits = datasets.load_dataset(name, configuration)
        train = splits["train"]
    except Exception as error:  # The library raises its HTTP client's types too.
        raise FewLabelError(
            f"There is no file or folder {name}, and no such set with a train split could be had "
            f"from the Hugging Face hub ({str(error).strip().partition(chr(10))[0]}). Check the "
            "name and the network. NAME:CONFIGURATION names a part of a set."
        ) from error

    def source(split: Any) -> Source:
        columns = {}
        for column, feature in split.features.items():
            cells = split.with_format("arrow")[:][column].to_pylist()
            if isinstance(feature, datasets.ClassLabel):
                cells = [None if n is None or n < 0 else feature.names[n] for n in cells]
            columns[column] = cells
        return source_of(Path(name), columns)

    held_out = (n for kind in ("test", "validation") for n in splits if SPLIT_NAMES.get(n) == kind)
    return source(train), first_labeled((source(splits[split]) for split in held_out), label)
