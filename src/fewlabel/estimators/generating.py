"""From sources with some targets to a model, a text for every row, and the report."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from fewlabel.core import progress
from fewlabel.data import content_fingerprints, row_fingerprints
from fewlabel.data.pairs import Pairs
from fewlabel.data.wording import counted
from fewlabel.estimators.job import Job
from fewlabel.estimators.writing_model import Outputs, WritingModel, word_hashes
from fewlabel.evaluation.assessment import Assessment
from fewlabel.evaluation.folds import tie_together
from fewlabel.evaluation.overlap import Overlap, require_libraries
from fewlabel.methods import LabelsOnly, NoisySelfTraining
from fewlabel.networks.writer import Decoding, Writer
from fewlabel.report import Report
from fewlabel.report.generation import build_generation_report
from fewlabel.training.writing import Imitation, WriterTrainer

DEFAULT_MODEL = "google/flan-t5-small"
PLENTY, _MOST_HELD = 100, 300  # targets, from which a fifth are kept back for the verdict
_SUMMARY_RATIO = 0.4  # of a target's words to its source's
_TRIAL_STEPS, _TRIAL_ROWS, _USED_SHARE = 5, 16, 0.85


@dataclass(frozen=True)
class GenerationFit:
    model: WritingModel
    outputs: Outputs  # a given target stands for itself
    report: Report
    discard_checkpoints: Callable[[], None]


def fit_generator(pairs: Pairs, job: Job, name: str | None = None) -> GenerationFit:
    progress.notice(*pairs.notes)
    require_libraries()
    method, seed = job.settings.method, job.settings.seed
    assert isinstance(method, NoisySelfTraining)
    start = Writer.named(str(job.settings.network or DEFAULT_MODEL))
    sources = np.array(pairs.inputs.joined_texts(), dtype=object)
    fingerprints = row_fingerprints(pairs.inputs)
    held, units = _kept_back(pairs, method, job)
    taught, blank = np.setdiff1d(pairs.labeled, held), np.flatnonzero(pairs.targets == "")
    new = sorted(set(sources[blank]) - {"", *sources[pairs.labeled]})

    method = method.filled(len(taught), len(new))
    real = method.on_real_pairs(sources[taught].tolist(), pairs.targets[taught].tolist())
    longest = max(map(len, start.feed.tokenizer(text_target=real.targets)["input_ids"]))
    decoding = Decoding(min(int(1.25 * longest) + 2, start.feed.model.size), method.beams)
    trainer = WriterTrainer(seed, job.checkpoints_for(fingerprints, repr(pairs.targets.tolist())))
    notes = []
    if (
        cut := _within_limit(
            method, start, real, decoding, len(blank) + 2 * len(held), job, trainer
        )
    ) != method:
        method, real = cut, replace(real, steps=cut.steps)
        notes.append(
            f"The time limit cut training short. To repeat this fit, use --set steps={cut.steps} "
            f"--set guessed_steps={cut.guessed_steps} --set pool={cut.pool}."
        )
    pool = [new[row] for row in np.random.default_rng(seed).permutation(len(new))[: method.pool]]
    writer = baseline = trainer.train(start, real, LabelsOnly.name)
    for round in range(1, method.rounds + 1):
        stage = f"student {round}" if method.rounds > 1 else "student"
        writer = method.student_of(writer, real, pool, decoding, trainer, stage)

    model = WritingModel(
        pairs.inputs.schema,
        method.prefix,
        replace(decoding, is_final=True),
        method.metric or _metric(real),
        writer,
        baseline if method.rounds else None,
        np.unique(word_hashes(" ".join(real.sources + pool))),
        np.unique(fingerprints[taught]),
    )
    why = f"Targets are kept back for checking only if there are at least {PLENTY} of them."
    overlap = Overlap(Assessment("none", notes=[why] * (method.holdout is None)))
    if len(held):
        overlap = model.assess(
            pairs.inputs.take(held), pairs.targets[held], units, "cross-validation", []
        )
        notes.append(
            f"{counted(len(held), 'target')} were kept out of training, for the verdict. "
            "To train on them too, use --set holdout=false."
        )
    outputs = Outputs(pairs.targets.copy(), np.ones(len(sources)), np.zeros(len(sources), bool))
    if len(blank):
        found = model.predict(pairs.inputs.take(blank))
        for field in ("texts", "confidence", "novel"):
            getattr(outputs, field)[blank] = getattr(found, field)
    report = build_generation_report(
        name=name,
        method=method.name if method.rounds else LabelsOnly.name,
        baseline=LabelsOnly.name if model.baseline else None,
        network=start.feed.model.label,
        pairs=pairs,
        outputs=outputs.texts,
        overlap=overlap,
        curves=[asdict(curve) for curve in trainer.curves],
        notes=notes,
        seed=seed,
    )
    discard = trainer.checkpoints.discard if trainer.checkpoints else lambda: None
    return GenerationFit(model, outputs, report, discard)


def _kept_back(pairs: Pairs, method: NoisySelfTraining, job: Job) -> tuple[np.ndarray, np.ndarray]:
    """The rows for the verdict, and their units. Equal sources and groups stay together."""
    labeled = pairs.labeled
    keys = [content_fingerprints(pairs.inputs.take(labeled))]
    units = tie_together(*keys, *([] if pairs.groups is None else [pairs.groups[labeled]]))
    usual = len(labeled) >= PLENTY and not job.has_test
    wanted = min(len(labeled) // 5, _MOST_HELD) * (
        usual if method.holdout is None else method.holdout
    )
    order = np.random.default_rng(job.settings.seed).permutation(units.max() + 1)
    sizes = np.bincount(units)[order]
    order, sizes = order[sizes <= wanted], sizes[sizes <= wanted]
    kept = np.isin(units, order[sizes.cumsum() <= wanted])
    return labeled[kept], units[kept]


def _metric(real: Imitation) -> str:
    sources, targets = ([len(t.split()) for t in texts] for texts in (real.sources, real.targets))
    is_short = np.median(targets) < _SUMMARY_RATIO * np.median(sources)
    return "rouge" if is_short and np.median(targets) > 2 else "bleu"


def _within_limit(
    method: NoisySelfTraining,
    start: Writer,
    real: Imitation,
    decoding: Decoding,
    rows_to_write: int,
    job: Job,
    trainer: WriterTrainer,
) -> NoisySelfTraining:
    """Shrinks the steps and the pool alike, by a short trial. A resumed run keeps the choice."""
    if job.clock.left == math.inf:
        return method
    checkpoints = trainer.checkpoints
    if checkpoints and checkpoints.resume and (chosen := checkpoints.load("plan")):
        return replace(method, **chosen[1])
    trial = WriterTrainer(trainer.seed)
    with progress.hidden():
        begun = time.monotonic()
        writer = trial.train(start, replace(real, steps=_TRIAL_STEPS), "trial")
        between = time.monotonic()
        setup, some = (
            between - begun - _TRIAL_STEPS * trial.step_seconds,
            real.sources[:_TRIAL_ROWS],
        )
        writer.write([method.prefix + source for source in some], replace(decoding, is_final=True))
    per_row = (time.monotonic() - between) / len(some)
    steps = method.steps + method.rounds * (method.steps + method.guessed_steps)
    fixed = rows_to_write * per_row + (2 + 3 * method.rounds) * max(setup, 0)
    flexible = steps * trial.step_seconds + method.rounds * method.pool * per_row
    share = min(1.0, (_USED_SHARE * job.clock.left - fixed) / flexible)
    if share <= 0:
        progress.notice(
            f"The time limit cannot be kept: writing for every row takes about {fixed:.0f} seconds."
        )
    sizes = {name: getattr(method, name) for name in ("steps", "guessed_steps", "pool")}
    plan: dict[str, Any] = {
        name: max(min(size, 20), int(share * size)) for name, size in sizes.items()
    }
    if checkpoints:
        checkpoints.save("plan", ({}, plan))
    return replace(method, **plan)
