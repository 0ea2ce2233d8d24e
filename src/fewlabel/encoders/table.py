"""Features of the numbers and categories of a table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewlabel.core.stored import stored
from fewlabel.data import Column, Inputs, Schema
from fewlabel.data.values.dates import date_parts
from fewlabel.encoders.block import FeatureBlock
from fewlabel.encoders.scaling import FEW_ROWS

_COMMON_CATEGORIES = 50
_MOST_CATEGORIES = 300
GRAM_LENGTHS = (2, 3, 4)
# Each factor shuffles the hashes of letter groups in another way.
PRIME = 2**31 - 1
FACTORS = np.array([pow(7, 10 + 1009 * number, PRIME) for number in range(16)])
BIT = (2 / len(FACTORS)) ** 0.5


@stored("table-encoder")
@dataclass(frozen=True)
class TableEncoder:
    """Numbers as they are, and categories one-hot or by their spelling.

    scikit-learn's and skrub's encoders would tie a saved model to their versions and to pickle.
    """

    categories: dict[str, list[str]]  # by column, those that get a feature of their own
    open_ended: list[str]  # columns of more categories, which are also compared by spelling
    has_dates: bool = True  # as in format 1; now a DateEncoder has them
    label = "columns"

    @classmethod
    def of(cls, inputs: Inputs, labeled: np.ndarray) -> "TableEncoder":
        assert inputs.table is not None
        categories, open_ended = {}, []
        for name in (c.name for c in inputs.schema.columns if c.role == "category"):
            cells = inputs.table[name]
            counts = cells.value_counts()
            common = counts.index[counts >= FEW_ROWS]  # Rarer ones may name a person.
            with_label = cells.iloc[labeled].value_counts().index.intersection(common, sort=False)
            categories[name] = sorted(
                {*common[:_COMMON_CATEGORIES], *with_label[:_MOST_CATEGORIES]}
            )
            if counts[common[:_COMMON_CATEGORIES]].sum() < 0.97 * counts.sum():
                open_ended.append(name)
        return cls(categories, open_ended, has_dates=False)

    def columns(self, schema: Schema) -> list[Column]:
        roles = ("number", "category", "date") if self.has_dates else ("number", "category")
        return [column for column in schema.columns if column.role in roles]

    def encode(self, inputs: Inputs) -> list[FeatureBlock]:
        assert inputs.table is not None
        measures, indicators = [], []
        for column in self.columns(inputs.schema):
            cells = inputs.table[column.name]
            indicators.append(cells.isna().to_numpy())
            if column.role == "number":
                measures.append(cells.to_numpy(np.float64))
            elif column.role == "date":
                measures += date_parts(cells).values()
            else:
                known = self.categories[column.name]
                codes = pd.Index(known, dtype=object).get_indexer(cells)
                indicators.append(codes[:, None] == np.arange(len(known)))
                if column.name in self.open_ended:
                    indicators.append(_spelling(cells))
        common_scale = np.column_stack(indicators)
        # Stacked as rows and then transposed, which is several times as quick as by columns.
        values = np.vstack([*measures, common_scale.T], dtype=np.float64).T.copy()
        return [FeatureBlock(self.label, "columns", values, indicators=common_scale.shape[1])]


def _spelling(cells: pd.Series) -> np.ndarray:
    """Bits that agree more often the more letter groups two categories share (MinHash)."""
    from sklearn.utils import murmurhash3_32

    def bits(text: str) -> np.ndarray:
        padded = f" {text[:200]} "
        grams = {padded[at : at + n] for n in GRAM_LENGTHS for at in range(len(padded) - n + 1)}
        hashes = np.array([abs(murmurhash3_32(gram)) for gram in grams])
        return (hashes[:, None] * FACTORS % PRIME).min(axis=0) % 2

    codes, distinct = pd.factorize(cells.fillna(""))
    return BIT * np.array([bits(text) for text in distinct])[codes]
