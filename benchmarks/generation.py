"""Noisy self-training of generation, beside plain self-training and the labels alone.

`addition` trains a small, random BART to add two numbers, as He et al. (2020) do. `multi30k` has
t5-small translate German to English; DATA holds multi30k_en_de with train.parquet and test.parquet.
"""

import argparse
import string
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from results_file import FOLDER, measured
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from fewlabel.evaluation.text_metrics import assess_outputs
from fewlabel.methods import NoisySelfTraining
from fewlabel.methods.catalog import method_from_text
from fewlabel.nn.networks.decoding import Decoding
from fewlabel.nn.networks.seq2seq import Seq2Seq
from fewlabel.nn.training.seq2seq import Seq2SeqTrainer

POOL = 4000
NO_NOISE = {"drop": 0.0, "blank": 0.0, "shuffle": 0.0}
# A number is a word, so the noise that is left swaps the two.
ADDITION = (
    "steps=1000 guessed_steps=1500 learning_rate=0.003 dropout=0.2 student_dropout=0.2 "
    "drop=0 blank=0 shuffle=100 beams=1"
)


def addition(args: argparse.Namespace, seed: int) -> dict:
    numbers = np.random.default_rng(seed).permutation(10_000)
    sources = [f"{number // 100:02} {number % 100:02}" for number in numbers]
    sums = numbers // 100 + numbers % 100
    method = method_from_text(NoisySelfTraining.name, [*ADDITION.split(), *args.set])
    real = method.on_real_pairs(sources[:250], [str(total) for total in sums[:250]])
    decoding, trainer, test = Decoding(4), Seq2SeqTrainer(seed), slice(-2000, None)
    with tempfile.TemporaryDirectory() as folder:
        writers = {"labels-only": trainer.train(untrained(folder, seed), real, "")}
        for name, variant in (("plain", replace(method, **NO_NOISE)), ("noisy", method)):
            pool = sources[250 : 250 + POOL]
            writers[name] = variant.student_of(
                writers["labels-only"], real, pool, decoding, trainer
            )
        errors = {}
        for name, writer in writers.items():
            texts = writer.generate(sources[test], decoding).texts
            found = [int("0" + text.replace(" ", "")) for text in texts]
            errors[f"{name} error"] = float(np.abs(found - sums[test]).mean())
    return errors


def untrained(folder: str, seed: int) -> Seq2Seq:
    marks = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    tokens = [*marks.values(), *string.digits]
    words = Tokenizer(models.WordLevel({token: i for i, token in enumerate(tokens)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Digits(individual_digits=True)]
    )
    words.post_processor = processors.TemplateProcessing("$A </s>", None, [("</s>", 1)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, **marks).save_pretrained(folder)
    sizes = {"layers": 1, "attention_heads": 4, "ffn_dim": 128}
    sizes = {f"{side}coder_{key}": size for side in ("en", "de") for key, size in sizes.items()}
    ids = {"pad_token_id": 0, "decoder_start_token_id": 0, "eos_token_id": 1}
    config = transformers.BartConfig(
        vocab_size=len(tokens), d_model=64, init_std=0.1, forced_eos_token_id=1, **ids, **sizes
    )
    torch.manual_seed(seed)
    transformers.BartForConditionalGeneration(config).save_pretrained(folder)
    return Seq2Seq.named(folder)


def multi30k(args: argparse.Namespace, seed: int) -> dict:
    """The columns are swapped, since t5-small knows English to German already."""
    folder = args.data / "multi30k_en_de"
    rows = pd.read_parquet(folder / "train.parquet").sample(frac=1, random_state=seed)
    test = rows[-400:] if args.tuning else pd.read_parquet(folder / "test.parquet")
    settings = ["prefix=translate German to English: ", "beams=1", *args.set]
    method = method_from_text(NoisySelfTraining.name, settings).filled(1000, POOL)
    real = method.on_real_pairs(rows["target"][:1000].tolist(), rows["source"][:1000].tolist())
    decoding, trainer = Decoding(48, method.beams), Seq2SeqTrainer(seed)
    writers = [trainer.train(Seq2Seq.named("google-t5/t5-small"), real, "")]
    pool = rows["target"][1000 : 1000 + POOL].tolist()
    writers.insert(0, method.student_of(writers[0], real, pool, decoding, trainer))
    prompts = [method.prefix + text for text in test["target"]]
    outputs = [writer.generate(prompts, decoding).texts for writer in writers]
    found = assess_outputs("bleu", test["source"].tolist(), *outputs, range(len(test)), "test", [])
    figures = {}
    for score in found.scores:
        named = {"labels-only": score.baseline.estimate, "noisy": score.own.estimate}
        named |= dict(zip(("gain from", "gain to"), score.gain.interval, strict=True))
        figures |= {f"{score.name} {name}": 100 * value for name, value in named.items()}
    return figures


def main() -> None:
    tasks = {"addition": (addition, [0, 1, 2]), "multi30k": (multi30k, [0])}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--tasks", nargs="+", default=list(tasks), choices=list(tasks))
    parser.add_argument("--seeds", nargs="+", type=int, help="default: those of each task")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    parser.add_argument("--tuning", action="store_true", help="score on part of the training set")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    for name in args.tasks:
        measure, seeds = tasks[name]
        results = FOLDER / f"{'-'.join([name, *args.set, *['tuning'] * args.tuning])}.jsonl"
        wanted = [(seed,) for seed in args.seeds or seeds]
        fits = measured(partial(measure, args), wanted, results, args.jobs).drop(columns="key")
        fits.loc["mean"] = fits.mean()
        print(f"\n{name}\n{fits.round(2).T.to_string()}")


if __name__ == "__main__":
    main()
