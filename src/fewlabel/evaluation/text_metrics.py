"""BLEU, chrF and ROUGE of a model's outputs and its baseline's, with paired bootstrap intervals."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewlabel.core.extras import require
from fewlabel.evaluation.assessment import Assessment, Basis, Estimate
from fewlabel.evaluation.verdict import assess_on_test

_RESAMPLES = 1000
_FEWEST_FOR_INTERVALS = 10  # A bootstrap of fewer rows is far too sure.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"

# Statistics of each output and its target, and a score from 0 to 1 of their sum.
Metric = tuple[Callable[[list[str], list[str]], np.ndarray], Callable[[np.ndarray], float]]


@dataclass(frozen=True)
class Score:
    name: str
    own: Estimate
    baseline: Estimate = field(default_factory=Estimate)
    gain: Estimate = field(default_factory=Estimate)


@dataclass(frozen=True)
class TextMetrics:
    assessment: Assessment  # its accuracy is of exact matches, and its gain the first score's
    scores: list[Score] = field(default_factory=list)
    examples: list[dict[str, str | None]] = field(default_factory=list)


def require_libraries() -> None:
    require("generate", "Generation", "sacrebleu", "rouge_score")


def metrics_of(kind: str, targets: list[str]) -> dict[str, Metric]:
    """The one that decides the verdict comes first."""
    require_libraries()
    if kind == "rouge":
        return {f"ROUGE-{order}": _rouge(f"rouge{order}") for order in "L12"}
    from sacrebleu.metrics import BLEU, CHRF

    unspaced = np.mean([bool(re.search(f"[{_UNSPACED}]", text)) for text in targets]) > 0.5
    bleu = BLEU(force=True, tokenize="char" if unspaced else "13a")
    return {"chrF": _sacrebleu(CHRF()), "BLEU": _sacrebleu(bleu)}


def assess_outputs(
    kind: str,
    targets: list[str],
    outputs: list[str],
    baseline: list[str] | None,
    units: np.ndarray,
    basis: Basis,
    notes: list[str],
) -> TextMetrics:
    """Rows of one unit are resampled together."""
    _, units = np.unique(units, return_inverse=True)
    count = units.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    weights = np.vstack([np.ones(count), draws])[:, units]  # The first is the sample itself.

    def estimate(values: np.ndarray) -> Estimate:
        low, high = np.quantile(values[1:], [0.025, 0.975]).tolist()
        return Estimate(float(values[0]), (low, high) if count >= _FEWEST_FOR_INTERVALS else None)

    scores = []
    for name, (statistics, score) in metrics_of(kind, targets).items():
        own, *other = (
            np.array([score(sums) for sums in weights @ statistics(texts, targets)])
            for texts in filter(None, (outputs, baseline))
        )
        compared = (estimate(other[0]), estimate(own - other[0])) if other else ()
        scores.append(Score(name, estimate(own), *compared))

    def matches(texts: list[str]) -> np.ndarray:
        return np.array([a.split() == b.split() for a, b in zip(texts, targets, strict=True)], int)

    ones = np.ones(len(targets), dtype=int)
    exact = assess_on_test(ones, matches(outputs), matches(baseline) if baseline else None, 2, [])
    figures = (exact.accuracy, exact.baseline_accuracy, scores[0].gain)
    return TextMetrics(Assessment(basis, len(targets), *figures, notes=notes), scores)


def _sacrebleu(metric: Any) -> Metric:
    # The two steps of its corpus_score, which its own significance tests use apart too.
    return (
        lambda outputs, targets: np.array(metric._extract_corpus_statistics(outputs, [targets])),
        lambda sums: metric._compute_score_from_stats(sums.astype(int).tolist()).score / 100,
    )


def _rouge(name: str) -> Metric:
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer([name], tokenizer=_Words())

    def statistics(outputs: list[str], targets: list[str]) -> np.ndarray:
        pairs = zip(targets, outputs, strict=True)
        return np.array([(scorer.score(*pair)[name].fmeasure, 1) for pair in pairs])

    return statistics, lambda sums: sums[0] / sums[1]


class _Words:
    """The library's own tokenizer drops every letter outside ASCII."""

    def tokenize(self, text: str) -> list[str]:
        return re.findall(rf"[{_UNSPACED}]|[^\s!-/:-@\[-`{{-~{_UNSPACED}]+", text.lower())
