"""Where the default encoders' time goes, and how near their products come to this CPU's rate.

All on one thread. The CPU's rate is the best of some large products, by the same runtime.
"""

import json
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

from fewlabel.encoders.pretrained import DEFAULT_IMAGE_MODEL, bert, image_model, text_model, vit
from fewlabel.encoders.pretrained.defaults import ENGLISH_TEXT_MODEL
from fewlabel.encoders.pretrained.files import read_settings
from fewlabel.encoders.pretrained.graph import Graph
from fewlabel.encoders.pretrained.weights import Weights

ROUNDS, SIDE = 30, 2048
PRODUCTS = ("MatMulIntegerToFloat", "MatMul", "Gemm", "MultiHeadAttention", "Conv")


def profile(graph: bytes, values: np.ndarray) -> tuple[Counter, Counter]:
    """Seconds for each kind of operator, and operations for the products with weights."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_profiling = 1, True
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = f"{folder}/profile"
        session = onnxruntime.InferenceSession(graph, options)
        for _ in range(ROUNDS):
            session.run(None, {"input": values})
        events = json.loads(Path(session.end_profiling()).read_text())
    seconds, operations = Counter(), Counter()
    for event in (event for event in events if event["name"].endswith("_kernel_time")):
        about = event["args"]
        seconds[about["op_name"]] += event["dur"] / 1e6
        if about["op_name"] == PRODUCTS[0]:
            (given,), (made,) = (about[f"{s}_type_shape"][0].values() for s in ("input", "output"))
            operations[about["op_name"]] += 2 * np.prod(given) * made[-1]
    return seconds, operations


def rate(seconds: Counter, operations: Counter) -> float:
    return operations[PRODUCTS[0]] / seconds[PRODUCTS[0]] / 1e9


def main() -> None:
    random, best = np.random.default_rng(0), 0.0
    for side in (SIDE // 4, SIDE // 2, SIDE):
        graph, square = Graph(int8=True), random.standard_normal((side, side), np.float32)
        product = graph.linear(graph.op("Flatten", graph.input, axis=2), (square, square[0]))
        large = graph.serialize(graph.op("Unsqueeze", product, [0]), input_rank=3)
        best = max(best, rate(*profile(large, square[None])))
    start = time.perf_counter()
    square @ square
    plain = 2 * SIDE**3 / (time.perf_counter() - start) / 1e9
    print(f"Large products: {best:.0f} billion operations a second in int8, {plain:.0f} in float32")

    text, image = text_model(ENGLISH_TEXT_MODEL), image_model(DEFAULT_IMAGE_MODEL)
    for model, build, shape in (
        (text, bert.build, (10, 48, 384)),
        (image, vit.build, (3, 3, image.size, image.size)),
    ):
        folder = model.checked_folder()
        graph = build(read_settings(folder / "config.json"), Weights(folder), model.size, True)
        seconds, operations = profile(graph, random.standard_normal(shape, np.float32))
        total, own = sum(seconds.values()), rate(seconds, operations)
        share = sum(seconds[kind] for kind in PRODUCTS) / total
        print(f"{model.label}: products take {share:.0%}, at {own:.0f} ({own / best:.0%})")
        print(", ".join(f"{kind} {part / total:.0%}" for kind, part in seconds.most_common(9)))


if __name__ == "__main__":
    main()
