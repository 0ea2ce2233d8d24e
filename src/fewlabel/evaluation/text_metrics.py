"""BLEU, chrF and ROUGE of a model's outputs and its baseline's, with paired bootstrap intervals."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fewlabel.core.extras import require
from fewlabel.encoders.pretrained.long_texts import UNSPACED
from fewlabel.evaluation.assessment import Assessment, Basis, Estimate
from fewlabel.evaluation.verdict import assess_on_test

_RESAMPLES = 1000
_FEWEST_FOR_INTERVALS = 10  # A bootstrap of fewer rows is far too sure.
_CHRF_ORDERS, _CHRF_BETA = 6, 2  # sacrebleu's defaults

# One function gives additive statistics for each output and its target. The other turns their sum
# into a score from 0 to 1. So a bootstrap sample needs no second pass over the texts.
Metric = tuple[Callable[[list[str], list[str]], np.ndarray], Callable[[np.ndarray], float]]


@dataclass(frozen=True)
class Score:
    """One metric's estimates for the model, for its baseline, and for their difference."""

    name: str
    own: Estimate
    baseline: Estimate = field(default_factory=Estimate)
    gain: Estimate = field(default_factory=Estimate)


@dataclass(frozen=True)
class TextMetrics:
    """The evaluation of a text-to-text model: its verdict, scores and example outputs."""

    assessment: Assessment  # its accuracy is of exact matches, and its gain the first score's
    scores: list[Score] = field(default_factory=list)
    examples: list[dict[str, str | None]] = field(default_factory=list)


def require_libraries() -> None:
    """Raise an error unless the `generate` extra is installed."""
    require("generate", "Generation", "sacrebleu", "rouge_score")


def metrics_of(kind: str, targets: list[str]) -> dict[str, Metric]:
    """The metrics of a `kind`, "bleu" or "rouge", by name. The first decides the verdict."""
    require_libraries()
    if kind == "rouge":
        return {f"ROUGE-{order}": _rouge(f"rouge{order}") for order in "L12"}
    unspaced = np.mean([bool(re.search(f"[{UNSPACED}]", text)) for text in targets]) > 0.5
    return {"chrF": (_chrf_statistics, _chrf), "BLEU": _bleu("char" if unspaced else "13a")}


def assess_outputs(
    kind: str,
    targets: list[str],
    outputs: list[str],
    baseline: list[str] | None,
    units: np.ndarray,
    basis: Basis,
    notes: list[str],
) -> TextMetrics:
    """Score a model's and its baseline's outputs, with paired bootstrap intervals.

    `units` has a number for each row. Rows with the same number are resampled together.
    """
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


def _bleu(tokenizer: str) -> Metric:
    from sacrebleu.metrics import BLEU

    bleu = BLEU(force=True, tokenize=tokenizer)

    def statistics(outputs: list[str], targets: list[str]) -> np.ndarray:
        rows = (bleu.corpus_score([o], [[t]]) for o, t in zip(outputs, targets, strict=True))
        return np.array([[*row.counts, *row.totals, row.sys_len, row.ref_len] for row in rows])

    def score(sums: np.ndarray) -> float:
        counts, totals, lengths = (part.tolist() for part in np.split(sums.astype(int), [4, 8]))
        return BLEU.compute_bleu(counts, totals, lengths[0], lengths[1], "exp").score / 100

    return statistics, score


def _chrf_statistics(outputs: list[str], targets: list[str]) -> np.ndarray:
    """For each row and order: the character n-grams of the output, of the target, and of both."""
    from sacrebleu.metrics.helpers import extract_all_char_ngrams

    rows = []
    for pair in zip(outputs, targets, strict=True):
        orders = zip(*(extract_all_char_ngrams(text, _CHRF_ORDERS) for text in pair), strict=True)
        # sacrebleu counts none of the output's n-grams where the target is too short to have any.
        rows.append([(o.total() if t else 0, t.total(), (o & t).total()) for o, t in orders])
    return np.reshape(rows, (len(rows), -1))


def _chrf(sums: np.ndarray) -> float:
    """chrF (Popović, 2015). sacrebleu has no public way to compute it from summed statistics."""
    orders = sums.reshape(-1, 3)
    written, wanted, shared = orders[orders[:, :2].all(axis=1)].T
    if not shared.any():
        return 0.0
    precision, recall = (shared / written).mean(), (shared / wanted).mean()
    return (1 + _CHRF_BETA**2) * precision * recall / (_CHRF_BETA**2 * precision + recall)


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
        return re.findall(rf"[{UNSPACED}]|[^\s!-/:-@\[-`{{-~{UNSPACED}]+", text.lower())
