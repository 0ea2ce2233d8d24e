"""From sources with some targets to a model and a text for every row."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np

from fewlabel.core import processes
from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import counted, listed, shortened
from fewlabel.data import Inputs, content_fingerprints, row_fingerprints
from fewlabel.data.pairs import Pairs
from fewlabel.encoders.pretrained.quiet import quietly
from fewlabel.evaluation.assessment import Assessment, Basis
from fewlabel.evaluation.folds import tie_together
from fewlabel.evaluation.text_metrics import TextMetrics, assess_outputs, require_libraries
from fewlabel.fitting.context import FitContext, FitResult
from fewlabel.fitting.generation_budget import within_limit
from fewlabel.methods import LabelsOnly, NoisySelfTraining
from fewlabel.model.seq2seq import Outputs, Seq2SeqModel, word_hashes
from fewlabel.nn.networks.decoding import Decoding
from fewlabel.nn.networks.seq2seq import Seq2Seq
from fewlabel.nn.training.seq2seq import Seq2SeqTrainer, TeacherForcing

DEFAULT_MODEL = "google/flan-t5-small"
PLENTY, _MOST_HELD = 100, 300  # targets, from which a fifth are kept back for the verdict
_SUMMARY_RATIO = 0.4  # of a target's words to its source's
_MOST_UNSPELLED = 0.02  # of the targets' tokens
_EXAMPLES, _EXAMPLE_LENGTH = 8, 400


def fit_generator(pairs: Pairs, context: FitContext) -> FitResult:
    """Fit a text-to-text model by noisy self-training, and write the missing targets.

    Parameters
    ----------
    pairs : Pairs
        The sources, of which some have a target.
    context : FitContext

    Returns
    -------
    FitResult
        With a `Seq2SeqModel`, its `Outputs`, in which given targets are kept, and `TextMetrics`.
    """
    require_libraries()
    processes.require_same(lambda: context.digest(row_fingerprints(pairs.inputs)))
    method, seed = context.config.method, context.config.seed
    assert isinstance(method, NoisySelfTraining)
    start = Seq2Seq.named(str(context.config.network or DEFAULT_MODEL))
    if method.language or hasattr(start.feed.tokenizer, "src_lang"):
        start = start.between(
            method.language, method.target_language, "language and target_language"
        )
    sources = np.array(pairs.inputs.joined_texts(), dtype=object)
    fingerprints = row_fingerprints(pairs.inputs)
    held_out, units = _kept_back(pairs, method, context)
    taught, blank = np.setdiff1d(pairs.labeled, held_out), np.flatnonzero(pairs.targets == "")
    new = sorted(set(sources[blank]) - {"", *sources[pairs.labeled]})

    method = method.filled(len(taught), len(new))
    real = method.on_real_pairs(sources[taught].tolist(), pairs.targets[taught].tolist())
    longest, notes = _measured_targets(start, real.targets)
    decoding = Decoding(min(int(1.25 * longest) + 2, start.feed.model.size), method.beams)
    checkpoints = context.checkpoints_for(fingerprints, held_out, repr(pairs.targets.tolist()))
    trainer, to_write = (
        Seq2SeqTrainer(seed, checkpoints),
        len(blank) + 2 * (len(held_out) + context.test_rows),
    )
    cut = processes.on_first(
        partial(within_limit, method, start, real, decoding, to_write, context, trainer)
    )
    if cut != method:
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

    model = Seq2SeqModel(
        pairs.inputs.schema,
        method.prefix,
        replace(decoding, is_final=True),
        method.metric or _metric(real),
        writer,
        baseline if method.rounds else None,
        np.unique(word_hashes(" ".join(real.sources + pool))),
        np.unique(fingerprints[taught]),
    )
    why = f"No target was kept back for checking. That takes {PLENTY}, and groups that are small."
    overlap = TextMetrics(Assessment("none", notes=[] if method.holdout is False else [why]))
    if len(held_out):
        overlap = assess_generator(
            model,
            model.baseline_model,
            pairs.inputs.take(held_out),
            pairs.targets[held_out],
            units,
            "cross-validation",
            [],
        )
        notes.append(
            f"{counted(len(held_out), 'target')} were kept out of training, for the verdict. "
            "To train on them too, use --set holdout=false."
        )
    outputs = Outputs(pairs.targets.copy(), np.ones(len(sources)), np.zeros(len(sources), bool))
    for name, values in vars(model.predict(pairs.inputs.take(blank))).items():
        getattr(outputs, name)[blank] = values
    return FitResult(
        model=model,
        predictions=outputs,
        baseline_name=LabelsOnly.name,
        shift=None,
        assessment=overlap,
        notes=notes,
        curves=[asdict(curve) for curve in trainer.curves],
        checkpoints=checkpoints,
    )


def assess_generator(
    model: Seq2SeqModel,
    baseline: Seq2SeqModel | None,
    inputs: Inputs,
    targets: np.ndarray,
    units: np.ndarray,
    basis: Basis,
    notes: list[str],
) -> TextMetrics:
    """Score a model and any baseline against `targets`, and keep a few examples.

    Rows with equal `units` are resampled together. `basis` and `notes` go into the verdict.
    """
    own = model.predict(inputs).texts.tolist()
    other = baseline.predict(inputs).texts.tolist() if baseline else None
    found = assess_outputs(model.metric, targets.tolist(), own, other, units, basis, notes)
    texts = {"source": inputs.joined_texts(), "target": targets, "output": own, "baseline": other}
    examples = [
        {
            name: None if column is None else shortened(column[row], _EXAMPLE_LENGTH)
            for name, column in texts.items()
        }
        for row in np.sort(np.random.default_rng(0).permutation(len(own))[:_EXAMPLES])
    ]
    return replace(found, examples=examples)


def _measured_targets(writer: Seq2Seq, targets: list[str]) -> tuple[int, list[str]]:
    """The most tokens of any, and a note on what the model cannot write."""
    tokenizer = writer.feed.tokenizer
    with quietly():
        tokens = tokenizer(text_target=targets)["input_ids"]
    share = sum(row.count(tokenizer.unk_token_id) for row in tokens) / sum(map(len, tokens))
    notes = []
    if share:
        letters = sorted(set("".join(targets)))
        spelled = zip(letters, tokenizer(text_target=letters)["input_ids"], strict=True)
        lost = listed([letter for letter, row in spelled if tokenizer.unk_token_id in row])
        notes = [f"{writer.feed.model.name} cannot write some of the targets' characters: {lost}."]
    if share > _MOST_UNSPELLED:
        raise FewLabelError(f"{notes[0]} Name a --network that knows their language.")
    return max(map(len, tokens)), notes


def _kept_back(
    pairs: Pairs, method: NoisySelfTraining, context: FitContext
) -> tuple[np.ndarray, np.ndarray]:
    """The rows for the verdict, and their units. Equal sources and groups stay together."""
    labeled = pairs.labeled
    keys = [content_fingerprints(pairs.inputs.take(labeled))]
    units = tie_together(*keys, *([] if pairs.groups is None else [pairs.groups[labeled]]))
    usual = len(labeled) >= PLENTY and not context.test_rows
    wanted = min(len(labeled) // 5, _MOST_HELD) * (
        usual if method.holdout is None else method.holdout
    )
    order = np.random.default_rng(context.config.seed).permutation(units.max() + 1)
    sizes = np.bincount(units)[order]
    order, sizes = order[sizes <= wanted], sizes[sizes <= wanted]
    kept = np.isin(units, order[sizes.cumsum() <= wanted])
    return labeled[kept], units[kept]


def _metric(real: TeacherForcing) -> str:
    sources, targets = ([len(t.split()) for t in texts] for texts in (real.sources, real.targets))
    is_short = np.median(targets) < _SUMMARY_RATIO * np.median(sources)
    return "rouge" if is_short and np.median(targets) > 2 else "bleu"
