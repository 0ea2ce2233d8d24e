"""A study from start to end."""

import json
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import nullcontext
from itertools import zip_longest
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.core.scratch import spans
from fewlabel.core.wording import counted, listed
from fewlabel.encoders import choose_encoders, encode
from fewlabel.encoders.pretrained import ImageModel, TextModel
from fewlabel.encoders.pretrained.device import has_gpu
from fewlabel.methods import Method
from fewlabel.studies.corpus import Corpus
from fewlabel.studies.designs import Design, Draw
from fewlabel.studies.entrants import Entrant, StudySetup, unlike_baselines
from fewlabel.studies.fits import Fit, Result, Runner
from fewlabel.studies.outputs import RESULTS, Study, claim
from fewlabel.studies.scores import Scores
from fewlabel.studies.summaries import Findings, Summary
from fewlabel.studies.tuning import Search, tune, with_settings

KINDS = ("compare", "labels", "unlabeled", "mismatch", "validation")
_TRIALS = 10
Sizes = int | Sequence[int]


class _Outcome(NamedTuple):
    fit: Fit
    result: Result
    search: Search | None  # that chose the fit's settings


def study(
    kind: str,
    data: Any,
    y: Any = None,
    *,
    out: str | os.PathLike,
    test: Any = None,
    methods: Sequence[str | Method] = ("auto",),
    seeds: Sizes = 3,
    labels: Sizes = (),
    pool: Sizes = (),
    validation: Sizes = (),
    trials: int | None = None,
    known: Sequence[Any] = (),
    network: Any = None,
    transfer_network: str | None = None,
    encoder: Any = None,
    effort: str = "fast",
    settings: Sequence[str] = (),
    unlabeled: Any = None,
    label: str = "label",
    inputs: Sequence[str] | None = None,
    group: Any = None,
    roles: Sequence[str] | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
    verbose: bool = False,
) -> Study:
    """Hide labels of a labeled set, fit each method on the same draws, and compare them.

    Parameters
    ----------
    kind : {"compare", "labels", "unlabeled", "mismatch", "validation"}
        The question to answer.
    data : path, str or X
        A file, a folder, the name of a published set, or rows as `FewLabelClassifier` takes them.
    y : array-like, optional
        The labels, if `data` holds rows.
    out : path
        The folder to write, or to resume in.
    test : path or (X, y), optional
        By default the set's own test rows, or else a random fifth of the rows.
    methods : sequence of str or Method
        Their baselines are added.
    seeds : int or sequence of int
        How many draws of labels, or their seeds.
    labels, pool, validation : int or sequence of int
        The numbers of labeled, unlabeled and validation rows. Only the one that `kind` varies takes
        several.
    trials : int, optional
        For "compare": tuning trials for each method, 10 by default.
    known : sequence
        For "mismatch": the classes that are labeled and tested.
    network, encoder, effort : object
        As for `FewLabelClassifier`.
    transfer_network : str, optional
        The model for methods that need a pretrained one.
    settings : sequence of str
        Entries of the form KEY=VALUE, or METHOD.KEY=VALUE for one method.
    unlabeled, label, inputs, roles, encoding : object
        For files, as the options of `fewlabel fit`.
    group : str or array-like, optional
        A column, or a value for each row. Rows of one group stay on one side of the test split.
    jobs : int, optional
        Fits at once. By default one a core, or one with a GPU.
    verbose : bool
        Show notes and progress bars.

    Returns
    -------
    Study
        The finding and the results, which are also written to `out`.
    """
    if kind not in KINDS:
        raise FewLabelError(f"There is no study {kind!r}. Choose from {', '.join(KINDS)}.")
    is_count = isinstance(seeds, Integral)
    seeds = range(_sizes("seeds", seeds)[0]) if is_count else _sizes("seeds", seeds, 0)
    methods, settings, known = map(_listed, (methods, settings, known))
    for option, is_given, kinds in (
        ("known", known, ["mismatch"]),
        ("validation", _listed(validation), ["compare", "validation"]),
        ("trials", trials is not None, ["compare"]),
        ("unlabeled", unlabeled is not None, [each for each in KINDS if each != "mismatch"]),
    ):
        if is_given and kind not in kinds:
            raise FewLabelError(f"The study {kind} has no use for --{option}. Leave it out.")
    trials = _TRIALS if trials is None else trials
    if not (seeds and methods and _sizes("trials", trials)) or jobs == 0:
        raise FewLabelError("A study needs at least one seed, method and job.")
    with progress.shown() if verbose else nullcontext():
        corpus = Corpus.of(data, y, test, unlabeled, label, inputs, group, roles, encoding)
        progress.notice(*corpus.train.notes, *corpus.notes)
        sizes = _sizes("labels", labels), _sizes("pool", pool), _sizes("validation", validation)
        design = Design(corpus.train, *sizes, known)
        setup = StudySetup(
            corpus.train.inputs, network, transfer_network, encoder, effort, settings
        )
        entrants = setup.entrants(methods, with_transfer=kind == "compare")
        if kind == "validation" and len(entrants) < 2:
            raise FewLabelError("The study validation tells methods apart. Give a second --method.")
        ceilings = setup.ceilings(entrants) if kind == "compare" else []
        fits = [
            Fit(e, draw) for seed in seeds for draw in design.draws(kind, seed) for e in entrants
        ]
        runner = Runner(corpus.train, corpus.test, Path(out), jobs or (1 if has_gpu() else -1))
        everything = Draw(seeds[0], len(corpus.train.labeled), corpus.train.labeled, np.arange(0))
        tops = [Fit(ceiling, everything) for ceiling in ceilings]
        outcomes = _run(runner, design, fits, tops, trials if ceilings else 1)

    scored = corpus.scored(design.known_classes() if kind == "mismatch" else None)
    scores, rows = Scores(), []
    for fit, result, search in outcomes:
        if not result.failure:
            right = (corpus.truth == result.test)[scored]
            scores.add(fit.entrant.name, fit.draw.x, fit.draw.seed, right)
        chosen = search.best() if search else {}
        rows.append(_row(fit, result, None if result.failure else right.mean(), chosen))
        if kind == "mismatch":
            rows[-1]["mismatch"] = fit.draw.x if fit.entrant.needs_pool else 0.0
    searches = [each.search for each in outcomes if each.search]
    tried = [_row(s.fit, r, score, values) for s in searches for values, score, r in s.trials]

    findings = Findings(scores, [each for each in entrants if each.name in scores.right])
    if not findings.entrants:
        summary = Summary(f"Every fit failed. The first: {outcomes[0].result.failure}", [], [])
    elif kind == "validation":
        checks = _right_on_checked(corpus, outcomes)
        summary = findings.validation(checks, design.validation_sizes(len(fits[0].draw.checked)))
    else:
        summary = findings.compare(ceilings) if kind == "compare" else getattr(findings, kind)()
    notes = _notes(corpus, design, kind, len(seeds), int(scored.sum()), outcomes)
    notes += unlike_baselines(entrants)
    table = pd.DataFrame(rows).drop_duplicates(ignore_index=True)
    found = Study(kind, corpus.name, summary, table, pd.DataFrame(tried), notes)
    if findings.entrants or not (runner.folder / RESULTS).exists():
        found.write(runner.folder)
    if not findings.entrants:
        raise FewLabelError(found.finding)
    return found


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _sizes(name: str, given: Any, least: int = 1) -> list[int]:
    sizes = _listed(given)
    if not all(isinstance(size, Integral) and least <= int(size) < 2**32 for size in sizes):
        raise FewLabelError(f"{name} takes whole numbers from {least} up, not {given!r}.")
    return list(dict.fromkeys(map(int, sizes)))


def _run(
    runner: Runner, design: Design, fits: list[Fit], ceilings: list[Fit], trials: int
) -> list[_Outcome]:
    """A tuned method is fitted once more, with its best settings and the validation labels too."""
    trial_fits = [Fit(f.entrant, design.for_tuning(f.draw), False) for f in fits if trials > 1]
    with progress.hidden():
        found = [Search.of(fit, runner.train) for fit in trial_fits]
    searches = [search if search.centers else None for search in found] or [None] * len(fits)
    tuned = [search for search in searches if search]
    keys = {runner.key(fit) for fit in (*fits, *ceilings)}
    total, done = len(keys) + trials * len(tuned), sum(map(bool, map(runner.stored, keys)))
    claim(runner.folder)
    tuning = f", {trials * len(tuned):,} of them tuning trials" if tuned else ""
    resumed = f" Those that {runner.folder} holds already are not run again." if done else ""
    progress.notice(f"This study runs {counted(total, 'fit')}{tuning}.{resumed}")
    _encode_once(runner, [*fits, *ceilings])
    try:
        with progress.bar("Fitting", total) as advance:
            tune(tuned, trials, runner, advance)
            pairs = zip(fits, searches, strict=True)
            fits = [with_settings(fit, s.best()) if s else fit for fit, s in pairs] + ceilings
            results = runner.run(fits, advance)
            return [_Outcome(*each) for each in zip_longest(fits, results, searches)]
    except BrokenExecutor:
        raise FewLabelError(
            "A worker was killed, most likely for lack of memory. The finished fits are kept. "
            "Run the same command again, with fewer --jobs."
        ) from None


def _encode_once(runner: Runner, fits: list[Fit]) -> None:
    """Into the cache, with all cores, so that no two workers encode the same rows."""
    frozen = [fit for fit in fits if _reads_features(fit.entrant)]
    if not frozen:
        return
    train, named = runner.train, frozen[0].entrant.settings.encoders
    encoders = choose_encoders(train.inputs, frozen[0].draw.labeled, named)
    slow = [e for e in encoders if isinstance(getattr(e, "model", None), TextModel | ImageModel)]
    parts = [np.r_[fit.draw.labeled, fit.pool, fit.draw.checked] for fit in frozen]
    used = np.unique(np.concatenate(parts))
    for inputs in (train.inputs.take(used), runner.test) if slow else ():
        with progress.bar("Encoding", len(inputs)) as advance:
            for span in spans(len(inputs), 8192):
                with progress.part(advance, span.stop - span.start):
                    encode(slow, inputs.take(np.arange(span.start, span.stop)))


def _reads_features(entrant: Entrant) -> bool:
    settings = entrant.settings
    return not settings.trains_a_network or str(settings.network).startswith(("mlp", "head"))


def _row(
    fit: Fit, result: Result, accuracy: float | None, chosen: dict[str, Any]
) -> dict[str, Any]:
    return {
        "method": fit.entrant.name,
        "seed": fit.draw.seed,
        "accuracy": accuracy,
        "labels": len(fit.draw.labeled),
        "unlabeled": len(fit.pool),
        "seconds": round(result.seconds, 2),
        "settings": json.dumps(chosen) if chosen else "",
        "failure": result.failure,
    }


def _right_on_checked(corpus: Corpus, outcomes: list[_Outcome]) -> dict[int, dict[str, np.ndarray]]:
    right: dict[int, dict[str, np.ndarray]] = {}
    for fit, result, _ in outcomes:
        if not result.failure:
            truth = corpus.train.labels[fit.draw.checked]
            right.setdefault(fit.draw.seed, {})[fit.entrant.name] = truth == result.checked
    return right


def _notes(
    corpus: Corpus, design: Design, kind: str, seeds: int, scored: int, outcomes: list[_Outcome]
) -> list[str]:
    notes = [f"{counted(seeds, 'draw')} of labels, tested on {counted(scored, 'row')}."]
    notes += corpus.notes
    if seeds == 1:
        notes += ["With one draw, the intervals leave out the luck of the labels and of training."]
    if search := next((each.search for each in outcomes if each.search), None):
        notes.append(
            f"Each method with settings to tune got {len(search.trials):,} trials on "
            f"{len(search.fit.draw.checked):,} of the labels, and was then fitted on all of them."
        )
    pools = [len(each.fit.draw.pool) for each in outcomes]
    if kind == "mismatch":
        known = listed(corpus.train.classes[design.known_classes()])
        notes.append(f"Labeled and tested: {known}. Every pool has {counted(pools[0], 'row')}.")
    elif max(pools) < max(design.pools, default=0):
        notes.append(f"The rows allow a pool of only {max(pools):,}.")
    failed = {(fit.entrant.name, result.failure) for fit, result, _ in outcomes if result.failure}
    return notes + [f"Left out, since fits of {name} failed: {why}" for name, why in sorted(failed)]
