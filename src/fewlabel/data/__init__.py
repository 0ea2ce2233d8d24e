"""Files, frames and arrays in; one Dataset type out. All input checks live here."""

from fewlabel.data.dataset import UNKNOWN_CLASS, UNLABELED, Column, Dataset, Inputs, Schema
from fewlabel.data.from_files import dataset_from_source, inputs_from_source, labels_from_source
from fewlabel.data.from_python import dataset_from_python, inputs_from_python
from fewlabel.data.io.source import Source, read_in_pieces, read_source
from fewlabel.data.io.writing import check_writable, write_pieces, write_rows
from fewlabel.data.labels.classes import read_classes
from fewlabel.data.rows import content_fingerprints, describe_row, row_fingerprints

__all__ = [
    "UNKNOWN_CLASS",
    "UNLABELED",
    "Column",
    "Dataset",
    "Inputs",
    "Schema",
    "Source",
    "check_writable",
    "content_fingerprints",
    "dataset_from_python",
    "dataset_from_source",
    "describe_row",
    "inputs_from_python",
    "inputs_from_source",
    "labels_from_source",
    "read_classes",
    "read_in_pieces",
    "read_source",
    "row_fingerprints",
    "write_pieces",
    "write_rows",
]
