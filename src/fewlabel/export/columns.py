"""The encoders of tables and dates as an ONNX graph."""

from collections.abc import Callable

import numpy as np

from fewlabel.data import Schema
from fewlabel.data.dataset import DATE_PARTS
from fewlabel.encoders import table
from fewlabel.encoders.dates import DateEncoder
from fewlabel.export.values import Value, hstack

AddInput = Callable[..., Value]  # from a kind of input and its columns to the graph's input
_DAY = 86_400


def table_block(encoder: table.TableEncoder, schema: Schema, add_input: AddInput) -> Value:
    """What `TableEncoder.encode` computes."""
    measures, indicators = [], []
    for column in encoder.columns(schema):
        if column.role in ("number", "date"):
            x = add_input(column.role, [column.name])
            indicators.append(1 - x.eq(x).astype(np.float64))
            measures += _date_parts(x) if column.role == "date" else [x]
        elif column.role == "category":
            known = encoder.categories[column.name]
            code = label_encoded(add_input("category", [column.name]), ["", *known], -1)
            indicators.append(code.eq(np.arange(1 + len(known))).astype(np.float64))
            if column.name in encoder.open_ended:
                hashes = hashed(add_input("spelling", [column.name]))[:, :, None]
                bits = (hashes * table.FACTORS % table.PRIME).astype(np.float64).min(1).astype(
                    np.int64
                ) % 2
                indicators.append(bits.astype(np.float64) * table.BIT)
    return hstack(measures + indicators)


def date_block(encoder: DateEncoder, add_input: AddInput) -> Value:
    """What `DateEncoder.encode` computes."""
    measures, gaps = [], []
    for name, used in encoder.parts.items():
        x = add_input("date", [name])
        parts = dict(zip(DATE_PARTS, _date_parts(x), strict=True))
        measures += [parts[part] for part in used]
        gaps.append(1 - x.eq(x).astype(np.float64))
    return hstack(measures + gaps)


def label_encoded(texts: Value, known: list[str], otherwise: int) -> Value:
    """Each string's position among the `known` ones, or `otherwise`."""
    codes = {"keys_strings": known, "values_int64s": range(len(known)), "default_int64": otherwise}
    return texts.op("LabelEncoder", dtype=np.int64, **codes)


def hashed(texts: Value) -> Value:
    """The absolute MurmurHash3 of each string, as scikit-learn computes it."""
    return abs(texts.op("MurmurHash3", dtype=np.int32, positive=0).astype(np.int64))


def _date_parts(seconds: Value) -> list[Value]:
    """The time itself, the month, the weekday and the hour."""

    def over(x: Value, divisor: int) -> Value:
        return (x / divisor).floor()

    def rest(x: Value, divisor: int) -> Value:
        return x - over(x, divisor) * divisor

    days = over(seconds, _DAY)
    # The calendar repeats after 146,097 days. Its years are taken to start on the first of March.
    day = rest(days + 719_468, 146_097)
    year = over(day - over(day, 1460) + over(day, 36_524) - over(day, 146_096), 365)
    day = day - (year * 365 + over(year, 4) - over(year, 100))
    month = rest(over(day * 5 + 2, 153) + 2, 12) + 1
    return [seconds, month, rest(days + 3, 7) + 1, over(rest(seconds, _DAY), 3600)]
