"""The table encoder as a graph."""

from collections.abc import Callable

import numpy as np

from fewlabel.data import Schema
from fewlabel.data.dataset import DATE_PARTS
from fewlabel.encoders import table
from fewlabel.encoders.dates import DateEncoder
from fewlabel.export.values import Value, joined

Ask = Callable[..., Value]  # from a kind of input and its columns to the graph's input
_DAY = 86_400


def table_block(encoder: table.TableEncoder, schema: Schema, ask: Ask) -> Value:
    measures, indicators = [], []
    for column in encoder.columns(schema):
        if column.role in ("number", "date"):
            x = ask(column.role, [column.name])
            indicators.append(1 - x.eq(x).double())
            measures += _date_parts(x) if column.role == "date" else [x]
        elif column.role == "category":
            known = encoder.categories[column.name]
            code = coded(ask("category", [column.name]), ["", *known], -1)
            indicators.append(code.eq(np.arange(1 + len(known))).double())
            if column.name in encoder.open_ended:
                hashes = hashed(ask("spelling", [column.name])).unsqueeze(2)
                bits = (hashes * table.FACTORS % table.PRIME).double().amin(1).long() % 2
                indicators.append(bits.double() * table.BIT)
    return joined(measures + indicators)


def date_block(encoder: DateEncoder, ask: Ask) -> Value:
    measures, gaps = [], []
    for name, used in encoder.parts.items():
        x = ask("date", [name])
        parts = dict(zip(DATE_PARTS, _date_parts(x), strict=True))
        measures += [parts[part] for part in used]
        gaps.append(1 - x.eq(x).double())
    return joined(measures + gaps)


def coded(texts: Value, known: list[str], otherwise: int) -> Value:
    codes = {"keys_strings": known, "values_int64s": range(len(known)), "default_int64": otherwise}
    return texts.op("LabelEncoder", dtype=np.int64, **codes)


def hashed(texts: Value) -> Value:
    return texts.op("MurmurHash3", dtype=np.int32, positive=0).long().abs()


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
