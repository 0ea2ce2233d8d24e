"""Says in a few sentences what was understood of the input."""

from collections import defaultdict

import numpy as np

from fewlabel.core.wording import counted, listed
from fewlabel.data.dataset import UNLABELED, Inputs
from fewlabel.data.labels.parsing import Labels

_ROWS = {"text": "text", "text-pair": "text pair", "image": "image", "table": "table row"}
_ROLES = {
    "text": "Text",
    "image": "Images",
    "number": "Numbers",
    "category": "Categories",
    "date": "Dates",
    "vector": "Vectors",
}


def summarize(inputs: Inputs, labels: Labels) -> list[str]:
    """Sentences that say how many rows and labels were read, and each column's role."""
    schema = inputs.schema
    rows = counted(len(inputs), _ROWS.get(schema.kind, "row"))
    if schema.kind == "array":
        rows += f" of {counted(schema.width, 'number')}"
    labeled = int(np.sum(labels.indices != UNLABELED))
    unlabeled = len(inputs) - labeled
    notes = [f"Read {rows}: {labeled:,} labeled {labels.summary}, {unlabeled:,} unlabeled."]
    by_role = defaultdict(list)
    for column in schema.columns if schema.named else []:
        by_role[_ROLES[column.role]].append(column.name)
    for role, names in by_role.items():
        is_joined = role == "Text" and len(names) > 1 and schema.kind != "text-pair"
        notes.append(f"{role}: {listed(names)}{', joined into one' if is_joined else ''}.")
    return notes
