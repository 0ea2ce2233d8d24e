"""The facts of a text-to-text fit."""

import numpy as np

from fewlabel.core.wording import shortened
from fewlabel.data.pairs import Pairs
from fewlabel.evaluation.text_metrics import TextMetrics
from fewlabel.report.facts import FORMAT, Facts, overlap_facts
from fewlabel.report.privacy import short_name, without_paths
from fewlabel.report.report import Report

_EXAMPLES, _EXAMPLE_LENGTH = 6, 400


def build_generation_report(
    *,
    name: str | None,
    method: str,
    baseline: str | None,
    network: str,
    pairs: Pairs,
    outputs: np.ndarray,
    overlap: TextMetrics,
    curves: list[Facts],
    notes: list[str],
    seed: int,
) -> Report:
    """Make the report of a text-to-text fit. `outputs` has a text for every row of `pairs`."""
    sources, blank = pairs.inputs.joined_texts(), np.flatnonzero(pairs.targets == "")
    shown = np.sort(np.random.default_rng(seed).permutation(blank)[:_EXAMPLES])
    return Report(
        {
            "format": FORMAT,
            "task": "generate",
            "name": short_name(name) if name else None,
            "method": method,
            "baseline": baseline,
            **overlap_facts(overlap, baseline),
            "training": curves,
            "input": {
                "kind": "text",
                "rows": len(sources),
                "labeled": len(pairs.labeled),
                "unlabeled": len(blank),
                "unreadable": 0,
                "columns": [{"name": name, "role": "text"} for name in pairs.inputs.texts],
                "notes": [without_paths(note) for note in pairs.notes],
            },
            "encoders": [short_name(network)],
            "seed": int(seed),
            "notes": [without_paths(note) for note in notes],
            "examples": [
                {
                    "source": shortened(sources[row], _EXAMPLE_LENGTH),
                    "output": shortened(outputs[row], _EXAMPLE_LENGTH),
                }
                for row in shown
            ],
        }
    )
