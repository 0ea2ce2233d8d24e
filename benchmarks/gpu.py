"""Training on a GPU: speed beside a plain PyTorch loop, and errors on CIFAR-10.

DATA is CIFAR-10 as published, or a folder with train.parquet and test.parquet. Each result is
printed and saved as it comes. The command stops within 9 minutes, and a rerun does what is missing.
Without a GPU it runs small, with no capture or compiling, which only shows that it works.
"""

import argparse
import faulthandler
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from plain_fixmatch import plain_step
from results_file import FOLDER, measured

from fewlabel.methods import FixMatch, TrainedMethod
from fewlabel.methods.catalog import all_methods
from fewlabel.nn.training.capture import WARM_UP_STEPS
from fewlabel.nn.training.devices import training_device
from fewlabel.nn.training.trainer import Trainer
from fewlabel.studies.corpus import Corpus
from fewlabel.studies.designs import Design

DEVICE = training_device()
IS_GPU = DEVICE.type == "cuda"
LIMIT_SECONDS = 520  # from the end of the imports
TABLE_SECONDS, QUICK_SECONDS = (90, 180) if IS_GPU else (12, 10)
BATCH, PARITY_STEPS = (64, 400) if IS_GPU else (2, 5)
SIZES = {"batch_size": BATCH, "unlabeled_batch_size": 7 * BATCH}
LABELS, ALL = (250, 4000), "all"
METHODS = ("supervised", "pi-model", "mean-teacher", "vat", "fixmatch")
# A loop is FixMatch's paper recipe on wrn-28-2, and is named by which of these it adds.
CHANGES = {"captured": {"capture": True}, "compiled": {"compile": True}}
CHANGES |= {"separate target": {"target_pass": "separate"}}


def steps_a_second(step: Callable[[], None], seconds: float) -> float:
    """Time the last two thirds of `seconds`. The first third empties a loader's queue."""
    for _ in range(WARM_UP_STEPS + 1 if IS_GPU else 1):
        step()
    for share in (1 / 3, 2 / 3):
        start, steps = time.perf_counter(), 0
        while time.perf_counter() - start < share * seconds:
            for _ in range(20 if IS_GPU else 1):
                step()
                steps += 1
            if IS_GPU:
                torch.cuda.synchronize()
    return steps / (time.perf_counter() - start)


class Cifar:
    """The measurements, on pictures that are decoded once. Each gives a row of results."""

    def __init__(self, data: str, capture: bool) -> None:
        corpus = Corpus.of(data, None, None, None, "label", None, None)
        (draw,) = Design(corpus.train, LABELS[-1:], [], [], []).draws("labels", seed=0)
        rows = np.r_[draw.labeled, draw.pool][: None if IS_GPU else 5000]
        tested = np.arange(len(corpus.truth) if IS_GPU else 200)
        self.capture, self.truth = capture and IS_GPU, corpus.truth[tested]
        inputs, labels = corpus.train.inputs.take(rows), corpus.train.labels[rows]
        self.trainer = Trainer(inputs, labels, len(corpus.train.classes), "convnet-wide")
        spec = self.trainer.spec(FixMatch())
        self.pictures, self.test = (
            self.trainer.rows(spec),
            spec.feed.read(corpus.test.take(tested)).rows,
        )

    def plain_speed(self) -> dict:
        pictures = [Image.fromarray(each.transpose(1, 2, 0)) for each in self.pictures[:10_000]]
        step = plain_step(pictures, self.trainer.labels[: LABELS[-1]], BATCH, DEVICE)
        return {"steps a second": steps_a_second(step, 9 if IS_GPU else 2)}

    def speed(self, loop: str) -> dict:
        state = self._with(LABELS[-1]).initial_state(self._paper(loop), loop, "wrn-28-2")
        return {"steps a second": steps_a_second(state.advance, 3 if IS_GPU else 2)}

    def parity(self, loop: str, seed: int) -> dict:
        method = replace(self._paper(loop), steps=PARITY_STEPS, ema=None)
        return self._error(replace(self._with(LABELS[-1]), seed=seed), method, "wrn-28-2")

    def quick_speed(self, name: str) -> dict:
        state = self._with(LABELS[0]).initial_state(self._quick(name), name)
        return {"steps a second": steps_a_second(state.advance, 1)}

    def quick_error(self, name: str, labels: int | str, steps: int) -> dict:
        return self._error(self._with(labels), replace(self._quick(name), steps=steps))

    def _with(self, labels: int | str) -> Trainer:
        return replace(
            self.trainer, labels=self.trainer.labels[: None if labels == ALL else labels]
        )

    def _paper(self, loop: str) -> FixMatch:
        method = FixMatch.from_recipe("paper", **SIZES, precision=None, compile=False)
        for change in loop.split(", ")[1:]:
            method.set_params(**CHANGES[change])
        return method

    def _quick(self, name: str) -> TrainedMethod:
        return all_methods()[name].from_recipe(
            "quick", **SIZES, capture=self.capture, compile=False
        )

    def _error(self, trainer: Trainer, method: TrainedMethod, network: str | None = None) -> dict:
        start = time.perf_counter()
        trained = trainer.train(method, method.name, network)
        seconds = time.perf_counter() - start
        predicted = trained.outputs(self.test)[1].argmax(1)
        return {"error": 100 * np.mean(predicted != self.truth), "seconds": seconds}


Results = Callable[..., pd.Series]  # from a measurement of `Cifar` and its arguments


def speeds(result: Results, loops: list[str]) -> None:
    plain = result("plain_speed")["steps a second"]
    print(f"\nFixMatch, wrn-28-2, {BATCH} + {7 * BATCH} pictures\nplain: {plain:.1f} steps/s")
    for loop in dict.fromkeys(loops):
        own = result("speed", loop)["steps a second"]
        print(f"{loop}: {own:.1f} steps/s, {own / plain:.2f} times")


def parity(result: Results, loops: list[str]) -> None:
    print(f"\nIts error in % after {PARITY_STEPS} steps on {LABELS[-1]} labels, seeds 0 to 2")
    for loop in dict.fromkeys(loops):
        errors = pd.Series([result("parity", loop, seed)["error"] for seed in range(3)])
        print(
            f"{loop}: {errors.round(1).tolist()}, mean {errors.mean():.1f}, sd {errors.std():.1f}"
        )


def equal_steps(result: Results, names: list[str], seconds: float) -> int:
    """How many steps a training of each of these methods can have, in `seconds` for all."""
    return max(1, int(seconds / sum(1 / result("quick_speed", n)["steps a second"] for n in names)))


def table(result: Results) -> None:
    steps = equal_steps(result, [*METHODS * len(LABELS), "supervised"], TABLE_SECONDS)
    print(f"\nError in % of convnet-wide with the recipe quick, after {steps} steps")
    for name, labels in [*((n, count) for count in LABELS for n in METHODS), ("supervised", ALL)]:
        print(f"{name}, {labels} labels: {result('quick_error', name, labels, steps)['error']:.1f}")


def quick(result: Results) -> None:
    """As under a fit's time limit, FixMatch shares its seconds with its supervised baseline."""
    steps = equal_steps(result, ["fixmatch", "supervised"], QUICK_SECONDS)
    print(f"\nThe same after {steps} steps")
    errors = []
    for name, labels in (("fixmatch", LABELS[0]), ("supervised", LABELS[0]), ("supervised", ALL)):
        fit = result("quick_error", name, labels, steps)
        errors.append(fit["error"])
        print(f"{name}, {labels} labels: {fit['error']:.1f} in {fit['seconds']:.0f} s")
    fixmatch, few, every = errors
    if IS_GPU:
        print(f"FixMatch closes {(few - fixmatch) / (few - every):.0%} of the gap to all labels")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("--no-capture", action="store_true", help="if capturing fails")
    parser.add_argument("--results", type=Path, help="default: a file in benchmarks/results")
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    faulthandler.dump_traceback_later(LIMIT_SECONDS, exit=True)  # It ends a stuck compiler too.
    cifar = Cifar(args.data, not args.no_capture)
    device = torch.cuda.get_device_name() if IS_GPU else "CPU"
    setup = f"{device}, torch {torch.__version__}, capture {'on' if cifar.capture else 'off'}"
    path = args.results or FOLDER / "gpu.jsonl"
    print(setup)

    def result(*key: object) -> pd.Series:
        def measure(_setup: str, name: str, *arguments: object) -> dict:
            return getattr(cifar, name)(*arguments)

        return measured(measure, [(setup, *key)], path, jobs=1).iloc[0]

    usual = "fewlabel"
    captured = f"{usual}, captured" if cifar.capture else usual
    fastest = f"{captured}, compiled" if cifar.capture else usual
    speeds(result, [usual, captured])
    table(result)
    quick(result)
    # Compiling comes last, as its time is the least certain.
    speeds(result, [fastest])
    parity(result, [usual, fastest])
    speeds(result, [f"{fastest}, separate target"])


if __name__ == "__main__":
    main()
