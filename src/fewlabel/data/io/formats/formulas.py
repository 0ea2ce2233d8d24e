"""Keeps a spreadsheet from running text in a CSV file, in a way that reading undoes."""

import pandas as pd

from fewlabel.data.values.cells import matches

_OPERATOR = r"[-+@*/^&=<>(,]\s*"
_OPERAND = r"""(?:[\w.$:%)]+|"[^"]*")?\s*"""
_CALL = rf"[-+@]\s*(?:{_OPERAND}{_OPERATOR})*[A-Za-z_][\w.]*\("
_DDE_LINK = r"[-+@][^|]*\w\s*\|\s*(?:'[^']*'|[^\s!]+)\s*![\w']"
# Cells that already start with apostrophes get one more, so that no two texts are written alike.
_FORMULA = rf"'*\s*(?:=|{_CALL}|{_DDE_LINK})[\s\S]*"


def guard(text: pd.Series) -> tuple[pd.Series, int]:
    """Put an apostrophe before each formula, and count them."""
    runs = matches(text, _FORMULA)
    return (text.mask(runs, "'" + text), int(runs.sum())) if runs.any() else (text, 0)


def unguard(text: pd.Series) -> pd.Series:
    """Take off the apostrophes that `guard` put before formulas."""
    if not text.str.startswith("'").any():
        return text
    return text.mask(matches(text, f"'{_FORMULA}"), text.str.slice(1))
