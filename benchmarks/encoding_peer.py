"""Times one of sentence-transformers' own back ends, for `encoding.py`, in the peer's environment.

Reads a job as JSON from standard input, and prints a line of JSON for each variant. The ONNX and
OpenVINO extras of sentence-transformers cannot be installed together, or beside fewlabel. For
OpenVINO, uninstall `openvino-telemetry`, which it runs without, or run `opt_in_out --opt_out`.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stdout

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1"}

import numpy as np
from sentence_transformers import SentenceTransformer, export_dynamic_quantized_onnx_model

CALIBRATION_ROWS = 64


def variants(job: dict, folder: str) -> Iterator[tuple[str, SentenceTransformer]]:
    backend = job["backend"]
    model = SentenceTransformer(job["model"], device="cpu", backend=backend)
    model.save_pretrained(folder)
    if backend == "onnx":
        export_dynamic_quantized_onnx_model(model, "avx512_vnni", folder)
        file = "onnx/model_qint8_avx512_vnni.onnx"
    else:
        yield "OpenVINO", model
        file = quantized_for_openvino(model, job["calibration"][:CALIBRATION_ROWS], folder)
    quantized = SentenceTransformer(folder, backend=backend, model_kwargs={"file_name": file})
    yield f"{'ONNX' if backend == 'onnx' else 'OpenVINO'} int8", quantized


def quantized_for_openvino(model: SentenceTransformer, texts: list[str], folder: str) -> str:
    """As `export_static_quantized_openvino_model`, but on our texts instead of a download."""
    import nncf
    import openvino

    graph = openvino.Core().read_model(f"{folder}/openvino/openvino_model.xml")
    rows = [dict(model.tokenizer([t], return_tensors="np", truncation=True)) for t in texts]
    graph = nncf.quantize(graph, nncf.Dataset(rows), model_type=nncf.ModelType.TRANSFORMER)
    file = "openvino/openvino_model_qint8_quantized.xml"
    openvino.save_model(graph, f"{folder}/{file}")
    return file


def main() -> None:
    job, out = json.load(sys.stdin), sys.stdout
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        for name, model in variants(job, folder):
            model.max_seq_length = job["size"]
            for title, texts in job["sets"].items():
                first = model.encode(texts[: job["warm_up"]])
                start = time.perf_counter()
                rest = model.encode(texts[job["warm_up"] :])
                rate = len(rest) / (time.perf_counter() - start)
                vectors = np.concatenate([first, rest]).tolist()
                found = {"set": title, "engine": name, "rate": rate, "vectors": vectors}
                print(json.dumps(found), file=out)


if __name__ == "__main__":
    main()
