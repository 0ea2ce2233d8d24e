import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.preprocessing import normalize

from fewlabel.core.errors import FewLabelError
from fewlabel.encoders.pretrained import text, text_model
from fewlabel.encoders.pretrained.engine import serving
from fewlabel.encoders.pretrained.text_engines import OnnxText, TorchText

ODD_TEXTS = ["", "  ", "Capital Letters", "日本語 😀", " " * 900 + "late", "a [PAD] b [PAD]"]


def peer(folder, size=None):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(folder), device="cpu")
    model.max_seq_length = size or model.max_seq_length
    return model


def engine_of(model):
    return text.text_engine(model)[0]


@pytest.mark.usefixtures("float32")
@pytest.mark.parametrize(
    ("architecture", "head", "engine"),
    [
        ("bert", "AutoModel", OnnxText),
        ("bert", "AutoModelForMaskedLM", OnnxText),
        ("roberta", "AutoModel", OnnxText),
        ("xlm-roberta", "AutoModelForMaskedLM", OnnxText),
        ("distilbert", "AutoModel", OnnxText),
        ("mpnet", "AutoModel", OnnxText),
        ("electra", "AutoModel", TorchText),
    ],
)
def test_plain_encoders_match_sentence_transformers(tiny_text, texts, architecture, head, engine):
    folder = tiny_text(architecture, head)
    model = text_model(f"{folder}:150")
    vectors = model.encode(texts + ODD_TEXTS)
    assert isinstance(engine_of(model), engine)
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, peer(folder, 150).encode(texts + ODD_TEXTS), atol=2e-5)


@pytest.mark.usefixtures("float32")
def test_mixed_pooling_is_the_same_on_both_engines_and_cached_apart(tiny_text, texts):
    plain = text_model(f"{tiny_text()}:150")
    mixed, last = plain.with_mixed_pooling(), plain.encode(texts)
    on_torch = TorchText(mixed.checked_folder(), mixed.size, recipe=mixed.recipe).run(texts)
    np.testing.assert_allclose(mixed.encode(texts), on_torch, atol=1e-4)
    assert abs(on_torch - last).max() > 0.1


@pytest.mark.filterwarnings("ignore:Importing from")
@pytest.mark.usefixtures("float32")
@pytest.mark.parametrize(
    ("pooling", "dense", "engine"),
    [("cls", False, OnnxText), ("mean", False, OnnxText), ("max", True, TorchText)],
)
def test_a_model_keeps_its_modules_and_prompt(tiny_text, texts, tmp_path, pooling, dense, engine):
    from sentence_transformers import SentenceTransformer, models

    parts = [models.Transformer(str(tiny_text()), max_seq_length=12), models.Pooling(32, pooling)]
    parts += [models.Dense(32, 7)] * dense + [models.Normalize()]
    original = SentenceTransformer(
        modules=parts, prompts={"topic": "about "}, default_prompt_name="topic", device="cpu"
    )
    original.save(str(tmp_path / "model"), create_model_card=False)
    model = text_model(str(tmp_path / "model"))
    assert model.label == "model:12"
    short = [text[:5] for text in texts]
    np.testing.assert_allclose(model.encode(short), original.encode(short), atol=2e-5)
    assert isinstance(engine_of(model), engine)
    # Beside the prompt and two special tokens, a chunk has room for five letters.
    chunks = original.encode(["abc de", "fg hij", "k lmno"])
    np.testing.assert_allclose(model.encode(["abc de fg hij k lmno"])[0], chunks.mean(0), atol=2e-5)
    of_format_1 = replace(model, recipe=None, whole=None)
    np.testing.assert_allclose(of_format_1.encode(texts), original.encode(texts), atol=2e-5)


def test_int8_stays_close(tiny_text, texts):
    model = text_model(str(tiny_text()))
    ours, theirs = model.encode(texts), peer(tiny_text()).encode(texts)
    assert engine_of(model).precision == "int8"
    assert (normalize(ours) * normalize(theirs)).sum(axis=1).min() > 0.99


def test_a_model_that_int8_would_ruin_stays_in_float32(tiny_text, texts, tmp_path):
    original = peer(tiny_text())
    # One huge activation that nothing reads: harmless in float32, but it sets the int8 scale.
    for block in original[0].auto_model.encoder.layer:
        block.intermediate.dense.bias.data[0] = 1e4
        block.output.dense.weight.data[:, 0] = 0
    original.save(str(tmp_path / "model"), create_model_card=False)
    vectors = text_model(str(tmp_path / "model")).encode(texts)
    np.testing.assert_allclose(vectors, original.encode(texts), atol=2e-5)


@pytest.mark.parametrize("least_cosine", [0.0, 2.0], ids=["int8", "float32"])
def test_a_vector_is_the_same_in_any_batch(tiny_text, texts, monkeypatch, least_cosine):
    monkeypatch.setattr("fewlabel.encoders.pretrained.converted.LEAST_COSINE", least_cosine)
    monkeypatch.setattr("fewlabel.encoders.pretrained.converted.usable_cpus", lambda: 3)
    plain = text_model(str(tiny_text()))
    for model in (plain, plain.with_mixed_pooling()):
        together = model.encode(texts)
        with serving({}):  # without the cache
            np.testing.assert_array_equal(together, [model.encode([row])[0] for row in texts])


def test_no_rows_and_broken_unicode(tiny_text):
    model = text_model(str(tiny_text()))
    assert model.encode([]).shape == (0, 32)
    assert np.isfinite(model.encode(["half \ud83d"])).all()


@pytest.mark.parametrize("size", [0, 201])
def test_a_size_that_the_model_cannot_take_is_refused(tiny_text, size):
    with pytest.raises(FewLabelError, match="from 4 to 200"):
        text_model(f"{tiny_text()}:{size}")


def test_the_fast_path_is_silent_and_imports_no_torch(tiny_text, tiny_image):
    script = f"""
import sys, numpy
from fewlabel.encoders.pretrained import image_model, text_model
text_model({str(tiny_text())!r}).encode(["a text"])
image_model({str(tiny_image())!r}).encode([numpy.zeros((9, 9))])
print(sorted({{"torch", "transformers"}} & sys.modules.keys()))
"""
    without_gpu_tools = {**os.environ, "PATH": ""}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=without_gpu_tools
    )
    assert (done.stdout.strip(), done.stderr) == ("[]", "")


@pytest.mark.hub
def test_the_real_english_model(tmp_path, monkeypatch):
    texts = ["Where is my card?", "Where is my cash?", "Oil prices rose again.", *ODD_TEXTS]
    model = text_model("sentence-transformers/all-MiniLM-L6-v2:128")
    ours, theirs = model.encode(texts), peer(model.checked_folder(), 128).encode(texts)
    assert len(model.revision) == 40
    assert (ours * theirs).sum(axis=1).min() > 0.98
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path / "another"))
    np.testing.assert_array_equal(model.encode(texts[1:2])[0], ours[1])


def test_the_runtime_is_told_not_to_report_its_use(tiny_text, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    text_model(str(tiny_text())).encode(["hello"])
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
