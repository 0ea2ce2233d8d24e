"""Speed and accuracy of the pretrained encoders.

    python benchmarks/encoding.py speed DATA      # beside sentence-transformers and transformers
    python benchmarks/encoding.py backends DATA --onnx PYTHON --openvino PYTHON
    python benchmarks/encoding.py defaults DATA   # the comparison behind the default encoders

DATA holds <set>/train.parquet and <set>/test.parquet, with `text` or `image`, and `label`.
Each PYTHON has that extra of sentence-transformers: see encoding_peer.py.
"""

import argparse
import io
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from fewlabel.encoders.pretrained import ImageModel, TextModel, image_model, text_model
from fewlabel.encoders.pretrained.converted import agreement
from fewlabel.encoders.pretrained.defaults import ENGLISH_TEXT_MODEL
from fewlabel.encoders.pretrained.quiet import quietly

Encode = Callable[[list], np.ndarray]

LOADERS = {"text": text_model, "image": image_model}
SETS = {
    "speed": ["ag_news", "banking77", "cifar10"],
    "backends": ["ag_news", "banking77"],
    "defaults": ["ag_news", "dbpedia14", "sst2", "banking77", "cifar10", "fashion_mnist"],
}
# The first of each kind is the one that `speed` times.
CANDIDATES = {
    "text": [
        "sentence-transformers/all-MiniLM-L6-v2:128",
        "sentence-transformers/all-MiniLM-L12-v2:128",
        "intfloat/e5-small-v2:128",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2:128",
    ],
    "image": [
        "facebook/dinov2-small:112",
        "facebook/dinov2-small:168",
        "facebook/dinov2-small:224",
        "facebook/dinov2-base:112",
        "microsoft/resnet-50:128",
    ],
}
WARM_UP_ROWS = 8
LABELS_PER_CLASS = 5
DRAWS = 20
COMPARED_ROWS = 100


def read(path: Path, most_rows: int) -> tuple[str, list, np.ndarray]:
    frame = pd.read_parquet(path)
    frame = frame.sample(min(most_rows, len(frame)), random_state=0)
    labels = frame["label"].to_numpy(str)
    if "text" in frame:
        return "text", frame["text"].tolist(), labels
    return "image", [image["bytes"] for image in frame["image"]], labels


def timed(encode: Encode, rows: list) -> tuple[np.ndarray, float]:
    """Give the vectors, and rows a second once the model is loaded."""
    first = encode(rows[:WARM_UP_ROWS])
    start = time.perf_counter()
    rest = encode(rows[WARM_UP_ROWS:])
    return np.concatenate([first, rest]), len(rest) / (time.perf_counter() - start)


def probe(vectors: np.ndarray, labels: np.ndarray, known: np.ndarray) -> float:
    """Fit a linear model on the `known` rows and give its accuracy on the others, in percent."""
    features = normalize(vectors - vectors.mean(axis=0))
    model = LogisticRegression(C=10, max_iter=1000).fit(features[known], labels[known])
    return 100 * model.score(np.delete(features, known, axis=0), np.delete(labels, known))


def few_shot(vectors: np.ndarray, labels: np.ndarray) -> float:
    random = np.random.default_rng(10)
    classes = [np.flatnonzero(labels == name) for name in np.unique(labels)]
    draws = (
        np.concatenate([random.permutation(rows)[:LABELS_PER_CLASS] for rows in classes])
        for _ in range(DRAWS)
    )
    return float(np.mean([probe(vectors, labels, known) for known in draws]))


def plain_text(model: TextModel) -> Encode:
    from sentence_transformers import SentenceTransformer

    peer = SentenceTransformer(str(model.checked_folder()), device="cpu")
    peer.max_seq_length = model.size
    return peer.encode


def plain_image(model: ImageModel) -> Encode:
    import torch
    from transformers import AutoImageProcessor, AutoModel

    folder, size = model.checked_folder(), {"height": model.size, "width": model.size}
    peer = AutoModel.from_pretrained(folder)
    process = partial(
        AutoImageProcessor.from_pretrained(folder, size=size, do_center_crop=False),
        return_tensors="pt",
    )

    @torch.inference_mode()
    def encode(rows: list[bytes]) -> np.ndarray:
        vectors = []
        for start in range(0, len(rows), 32):
            images = [Image.open(io.BytesIO(row)).convert("RGB") for row in rows[start:][:32]]
            states = peer(**process(images)).last_hidden_state
            vectors.append(torch.cat([states[:, 0], states[:, 1:].mean(dim=1)], dim=1))
        return torch.cat(vectors).numpy()

    return encode


def speed(folder: Path, most_rows: int, encoders: list[str]) -> Iterator[dict]:
    kind, train, train_labels = read(folder / "train.parquet", most_rows)
    _, test, test_labels = read(folder / "test.parquet", most_rows // 2)
    rows, labels = train + test, np.concatenate([train_labels, test_labels])
    for name in encoders or CANDIDATES[kind][:1]:
        model = LOADERS[kind](name)
        ours, our_rate = timed(model.encode, rows)
        with quietly():
            peer = plain_text(model) if isinstance(model, TextModel) else plain_image(model)
        theirs, their_rate = timed(peer, rows)
        yield {
            "encoder": model.label,
            "rows/s": our_rate,
            "peer rows/s": their_rate,
            "ratio": our_rate / their_rate,
            "cosine": f"{(normalize(ours) * normalize(theirs)).sum(axis=1).mean():.4f}",
            "all labels": probe(ours, labels, np.arange(len(train))),
            "peer all labels": probe(theirs, labels, np.arange(len(train))),
            "5-shot": few_shot(ours, labels),
            "peer 5-shot": few_shot(theirs, labels),
        }


def backends(folders: list[Path], rows: int, name: str, pythons: dict[str, str]) -> Iterator[dict]:
    """Time the fast path beside the faster back ends of sentence-transformers."""
    model = text_model(name)
    model = replace(model, whole=None)  # It then cuts long texts, as the peers do.
    sets = {folder.name: read(folder / "train.parquet", rows)[1] for folder in folders}
    found = []
    for title, texts in sets.items():
        vectors, rate = timed(model.encode, texts)
        found.append({"set": title, "engine": "fewlabel", "rate": rate, "vectors": vectors})
    job = {"model": str(model.checked_folder()), "size": model.size, "warm_up": WARM_UP_ROWS}
    job |= {"sets": sets, "calibration": read(folders[0] / "test.parquet", rows)[1]}
    for backend, python in pythons.items():
        command = [python, Path(__file__).with_name("encoding_peer.py")]
        printed = subprocess.check_output(
            command, input=json.dumps(job | {"backend": backend}), text=True
        )
        found += [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    with quietly():
        plain = plain_text(model)
    exact = {title: plain(texts[:COMPARED_ROWS]) for title, texts in sets.items()}
    for each in found:
        vectors = normalize(each["vectors"][:COMPARED_ROWS])
        cosine = agreement(normalize(exact[each["set"]]), vectors)
        yield {
            "set": each["set"],
            "engine": each["engine"],
            "rows/s": each["rate"],
            "centered cosine to float32": f"{cosine:.3f}",
        }


def defaults(folder: Path, most_rows: int, encoders: list[str]) -> Iterator[dict]:
    kind, rows, labels = read(folder / "train.parquet", most_rows)
    for name in encoders or CANDIDATES[kind]:
        model = LOADERS[kind](name)
        vectors, rate = timed(model.encode, rows)
        result = {"encoder": model.label, "rows/s": rate, "5-shot": few_shot(vectors, labels)}
        if "dinov2" in name:
            class_token, _ = np.hsplit(vectors, 2)
            result["class token alone"] = few_shot(class_token, labels)
        yield result


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=list(SETS))
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--encoders", nargs="+", default=[], help="all of the sets' kind")
    parser.add_argument("--rows", type=int, default=1500, help="train rows of each set")
    parser.add_argument("--onnx", metavar="PYTHON")
    parser.add_argument("--openvino", metavar="PYTHON")
    args = parser.parse_args()

    measure = speed if args.what == "speed" else defaults
    with tempfile.TemporaryDirectory() as cold_cache:
        os.environ["FEWLABEL_CACHE"] = cold_cache
        if args.what == "backends":
            folders = [args.data / name for name in args.sets or SETS[args.what]]
            pythons = {name: getattr(args, name) for name in ("onnx", "openvino")}
            pythons = {name: python for name, python in pythons.items() if python}
            for name in args.encoders or [ENGLISH_TEXT_MODEL]:
                table = pd.DataFrame(backends(folders, args.rows, name, pythons))
                print(name, table.to_string(index=False, float_format="%.0f"), sep="\n", flush=True)
            return
        for name in args.sets or SETS[args.what]:
            table = pd.DataFrame(measure(args.data / name, args.rows, args.encoders))
            print(name, table.to_string(index=False, float_format="%.1f"), sep="\n", flush=True)


if __name__ == "__main__":
    main()
