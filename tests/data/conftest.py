import numpy as np
import pandas as pd
import pytest

from fewlabel.data import read_source


@pytest.fixture
def source_of(tmp_path):
    """Save text, bytes or a DataFrame under a name, and read it back as a Source."""

    def save(content, name="rows.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif path.suffix == ".parquet":
            content.to_parquet(path)
        elif path.suffix == ".xlsx":
            content.to_excel(path, index=False)
        elif path.suffix == ".jsonl":
            content.to_json(path, orient="records", lines=True, date_format="iso")
        else:
            content.to_csv(path, index=False, sep="\t" if path.suffix == ".tsv" else ",")
        return read_source(path)

    return save


@pytest.fixture
def table():
    rng, size = np.random.default_rng(0), 40
    frame = pd.DataFrame(
        {
            "amount": (rng.random(size) * 5000).round(2),
            "age": rng.integers(18, 80, size),
            "country": rng.choice(["NA", "Perú", "New Zealand"], size),
            "opened": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(0, 300, size), unit="D"),
            "paid": rng.random(size) > 0.5,
            "comment": [f"the order number {row} came late, again" for row in range(size)],
            "label": ["yes", "no"] * 4 + [None] * (size - 8),
        }
    )
    frame.loc[3, "amount"] = np.nan
    return frame
