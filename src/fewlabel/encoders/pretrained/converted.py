"""A model on ONNX Runtime: converted once, in int8 if that keeps its vectors, and cached."""

import os
import platform
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.encoders.pretrained.cache import cache_path, read_checked, write_checked
from fewlabel.encoders.pretrained.engine import usable_cpus

Forward = Callable[..., np.ndarray]  # takes the input, and any others by name

# Common models reach 0.99 on the probes; outliers and saturation fall well short of this.
LEAST_COSINE = 0.98
# More tokens than this in a batch no longer fit the CPU's cache.
TOKENS_PER_BATCH = 512


class ConvertedModel:
    """The base of engines on ONNX Runtime. They say how to build the graph and how to probe it."""

    def __init__(self, identity: tuple) -> None:
        self._identity = identity
        self._lock = threading.Lock()
        self._forward: Forward | None = None

    def build(self, int8: bool) -> bytes:
        """The serialized ONNX graph, in int8 or float32."""
        raise NotImplementedError

    def probe(self, forward: Forward) -> np.ndarray:
        """Encode a few fixed, unlike rows."""
        raise NotImplementedError

    @property
    def workers(self) -> int:
        return usable_cpus()

    @cached_property
    def precision(self) -> str:
        """The precision to run in: int8 if that keeps the probes' vectors here, or else float32."""
        if recorded := read_checked(self._path(".precision")):
            return recorded.decode()
        exact = self.probe(_start(self.build(int8=False)))
        graph = self.build(int8=True)
        forward = _start(graph)
        precision = "int8" if agreement(exact, self.probe(forward)) >= LEAST_COSINE else "float32"
        if precision == "int8":
            write_checked(self._path(".int8"), graph)
            self._forward = forward
        write_checked(self._path(".precision"), precision.encode())
        return precision

    def forward(self, inputs: np.ndarray, **others: np.ndarray) -> np.ndarray:
        """Run the graph, which is loaded on the first call."""
        with self._lock:
            self._forward = self._forward or self._load()
        return self._forward(inputs, **others)

    def start_uncached(self, precision: str) -> None:
        """Build the graph without caching it, for weights that only one fit uses."""
        self.precision, self._forward = precision, _start(self.build(int8=precision == "int8"))

    def _load(self) -> Forward:
        path = self._path(f".{self.precision}")
        if (graph := read_checked(path)) is None:
            write_checked(path, graph := self.build(int8=self.precision == "int8"))
        return _start(graph)

    def _path(self, suffix: str) -> Path:
        # int8 can saturate on one CPU and not on another, and machines may share a cache.
        config: Any = np.show_config(mode="dicts")
        cpu = platform.machine(), config.get("SIMD Extensions", {}).get("found")
        return cache_path("models", (self._identity, cpu), suffix)


def agreement(exact: np.ndarray, rounded: np.ndarray) -> float:
    """The mean cosine of two sets of vectors, centered so that their mean hides no damage."""
    center = exact.mean(axis=0)
    exact, rounded = exact - center, rounded - center
    lengths = np.linalg.norm(exact, axis=1) * np.linalg.norm(rounded, axis=1)
    return float(np.mean((exact * rounded).sum(axis=1) / np.maximum(lengths, 1e-30)))


def _start(graph: bytes) -> Forward:
    # By default the runtime reports its use to its maker. The variable counts only before the
    # first import, and the call covers a program that imported it earlier.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # One batch a thread scales better than threads within a batch, and always sums in one order.
    options.intra_op_num_threads = 1
    # The runtime's further fusions are slower on these graphs.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.enable_mem_pattern = False  # It keeps a plan for each shape of batch.
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return lambda inputs, **others: session.run(None, {"input": inputs, **others})[0]
