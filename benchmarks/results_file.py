"""Runs fits in parallel, keeps each result as it comes, and skips those that are already kept."""

import json
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

FOLDER = Path(__file__).parent / "results"


def measured(
    measure: Callable[..., dict], wanted: list[tuple], path: Path, jobs: int
) -> pd.DataFrame:
    """A row for each key in `wanted`: what `measure(*key)` gave."""
    path.parent.mkdir(exist_ok=True)
    path.touch()
    done = {tuple(fit["key"]): fit for fit in map(json.loads, path.read_text().splitlines())}
    missing = (delayed(_keyed)(measure, key) for key in wanted if key not in done)
    for fit in Parallel(jobs, return_as="generator_unordered", batch_size=1)(missing):
        done[tuple(fit["key"])] = fit
        with path.open("a") as file:
            file.write(json.dumps(fit) + "\n")
    return pd.DataFrame([done[key] for key in wanted])


def _keyed(measure: Callable[..., dict], key: tuple) -> dict:
    return {"key": key} | measure(*key)
