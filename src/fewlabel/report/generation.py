"""The facts of a text-to-text fit."""

import numpy as np

from fewlabel.core.wording import shortened
from fewlabel.data.pairs import Pairs
from fewlabel.fitting.config import FitConfig
from fewlabel.fitting.context import FitResult
from fewlabel.report.facts import FORMAT, overlap_facts
from fewlabel.report.privacy import short_name, without_paths
from fewlabel.report.report import Report

_EXAMPLES, _EXAMPLE_LENGTH = 6, 400


def build_generation_report(
    result: FitResult, pairs: Pairs, config: FitConfig, name: str | None = None
) -> Report:
    """Make the report of a text-to-text fit. `name` is that of the data."""
    model, outputs = result.model, result.predictions
    baseline = result.baseline_name if model.baseline else None
    sources, blank = pairs.inputs.joined_texts(), np.flatnonzero(pairs.targets == "")
    shown = np.sort(np.random.default_rng(config.seed).permutation(blank)[:_EXAMPLES])
    return Report(
        {
            "format": FORMAT,
            "task": "generate",
            "name": short_name(name) if name else None,
            "method": config.method.name if baseline else result.baseline_name,
            "baseline": baseline,
            **overlap_facts(result.assessment, baseline),
            "training": result.curves,
            "input": {
                "kind": "text",
                "rows": len(sources),
                "labeled": len(pairs.labeled),
                "unlabeled": len(blank),
                "unreadable": 0,
                "columns": [{"name": name, "role": "text"} for name in pairs.inputs.texts],
                "notes": [without_paths(note) for note in pairs.notes],
            },
            "encoders": [short_name(model.writer.feed.model.label)],
            "seed": int(config.seed),
            "notes": [without_paths(note) for note in outputs.notes(pairs.inputs) + result.notes],
            "examples": [
                {
                    "source": shortened(sources[row], _EXAMPLE_LENGTH),
                    "output": shortened(outputs.texts[row], _EXAMPLE_LENGTH),
                }
                for row in shown
            ],
        }
    )
