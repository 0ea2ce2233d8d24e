"""Files that a method's settings name: pairs for inference, and a corpus."""

from pathlib import Path

import numpy as np

from fewlabel.core.errors import FewLabelError
from fewlabel.data.dataset import Inputs, Schema
from fewlabel.data.inputs import read_inputs
from fewlabel.data.io.source import read_utf8_source
from fewlabel.data.values.cells import as_text, spelling_key
from fewlabel.data.values.columns import read_texts

RELATIONS = ("entailment", "neutral", "contradiction")

_COLUMNS = (("premise", "sentence1"), ("hypothesis", "sentence2"), ("label", "gold_label"))
_NO_RELATION = ("", "-", "-1")


def read_inference(path: Path) -> tuple[Inputs, np.ndarray]:
    """Read natural language inference pairs, and for each an index into RELATIONS.

    Rows without a relation are left out.
    """
    sheet = read_utf8_source(path).sheets[0]
    cure = "An inference file has the columns premise, hypothesis and label."
    first, second, label = (
        sheet.find(other) or sheet.require(own, cure) for own, other in _COLUMNS
    )
    codes = {name: code for code, word in enumerate(RELATIONS) for name in (word, str(code))}
    given = [spelling_key(text) for text in as_text(sheet.frame[label])]
    is_unknown = [name not in codes and name not in _NO_RELATION for name in given]
    sheet.refuse(is_unknown, label, f"is none of {', '.join(RELATIONS)} or 0, 1, 2.")
    rows = np.flatnonzero([name in codes for name in given])
    relations = np.array([codes[given[row]] for row in rows])
    if len(set(relations)) < 2:
        raise FewLabelError(f"{path} has fewer than two relations. Give pairs of each.")
    pairs = Inputs.of_texts(read_texts(sheet, first), read_texts(sheet, second))
    return pairs.take(rows), relations


def read_corpus(path: Path, schema: Schema) -> Inputs:
    """Read a corpus with the columns of `schema`. For single texts, any one column will do."""
    source = read_utf8_source(path)
    sheet = source.sheets[0]
    names = source.default_inputs or sheet.columns
    if schema.kind == "text" and len(names) == 1:
        return Inputs(schema, len(sheet), {schema.columns[0].name: read_texts(sheet, *names)})
    return read_inputs(source.sheets, schema)
