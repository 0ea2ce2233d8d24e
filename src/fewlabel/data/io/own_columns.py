"""Recognizes the columns that fewlabel adds to the rows that it writes."""

import re

from fewlabel.data.io.sheet import Sheet
from fewlabel.data.values.cells import spelling_key

OWN_PREFIX = "fewlabel_"  # for a name that the rows already have
_OUTPUTS = ("prediction", "confidence", "novel")


def own_outputs(sheet: Sheet) -> set[str]:
    """The columns that fewlabel added to this file in an earlier run."""
    pattern = re.compile(rf"({OWN_PREFIX})?({'|'.join(_OUTPUTS)})(_\d+)?")
    found = {name: m[2] for name in sheet.columns if (m := pattern.fullmatch(spelling_key(name)))}
    if set(found.values()) != set(_OUTPUTS):
        return set()
    # The rest directly follow those. A column such as score_credit elsewhere is an input.
    own, previous = set(found), None
    further = rf"({OWN_PREFIX})?(score_|(accepted|given)(_\d+)?$)"
    for name in sheet.columns:
        if previous in own and re.match(further, name.strip()):
            own.add(name)
        previous = name
    return own
