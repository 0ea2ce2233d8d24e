import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from fewlabel.core.errors import FewLabelError
from fewlabel.core.stored import flatten, rebuild
from fewlabel.encoders.pretrained import image_model, text_model


@pytest.fixture
def folder(tiny_text, tmp_path):
    return shutil.copytree(tiny_text(), tmp_path / "mine")


def test_a_bundled_model_outlives_its_folder_and_moves(folder, texts, tmp_path, monkeypatch):
    for name in ("private.txt", "private.json", "private.bin"):
        (folder / name).write_text("[]")
    model = text_model(str(folder))
    expected = model.encode(texts)
    tree, arrays = flatten(model.bundle(tmp_path / "saved"))
    assert str(tmp_path) not in json.dumps(tree)
    shutil.rmtree(folder)
    moved = (tmp_path / "saved").rename(tmp_path / "moved")
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path / "another"))
    loaded = rebuild(tree, arrays).located(moved)
    np.testing.assert_array_equal(loaded.encode(texts), expected)
    assert loaded.label == model.label
    assert not list(moved.rglob("private.*"))


def test_a_folder_is_known_by_its_content(folder, tiny_text):
    before = text_model(str(folder))
    assert before.revision == text_model(str(tiny_text())).revision
    shutil.copy(tiny_text("roberta") / "model.safetensors", folder)
    assert text_model(str(folder)).revision != before.revision
    with pytest.raises(FewLabelError, match="has changed"):
        before.encode(["a"])


def test_a_stored_model_cannot_leave_its_folder(folder, tmp_path):
    model, saved = text_model(str(folder)), tmp_path / "saved"
    bundled = model.bundle(saved)
    (saved / bundled.folder / "vocab.txt").symlink_to(folder / "config.json")
    for outside in (model, replace(model, folder="../mine"), bundled):
        with pytest.raises(FewLabelError, match="outside its folder"):
            outside.located(saved)


def test_the_wrong_sort_is_refused(tiny_text, tiny_image, tmp_path):
    with pytest.raises(FewLabelError, match="not a text model"):
        text_model(str(tiny_image()))
    with pytest.raises(FewLabelError, match="not an image model"):
        image_model(str(tiny_text()))
    with pytest.raises(FewLabelError, match="not a model"):
        text_model(str(tmp_path))


def test_pickled_weights_are_refused(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(FewLabelError, match="only safetensors"):
        text_model(str(folder))


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("modules.json", [{"type": "custom.Encoder", "path": ""}]),
        ("modules.json", [{"type": "sentence_transformers.models.Transformer", "path": ".."}]),
        ("sentence_bert_config.json", {"tokenizer_name_or_path": "../other"}),
        ("adapter_config.json", {"base_model_name_or_path": "../other"}),
    ],
)
def test_code_and_files_from_elsewhere_are_refused(folder, file, content):
    (folder / file).write_text(json.dumps(content))
    with pytest.raises(FewLabelError, match="never loads"):
        text_model(str(folder))


def test_a_models_own_code_is_not_run(folder, tmp_path, capfd):
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "custom", "auto_map": classes}))
    capfd.readouterr()
    with pytest.raises(FewLabelError, match="--encoder tfidf"):
        text_model(str(folder)).encode(["a"])
    assert not (tmp_path / "ran").exists()
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("file", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_damaged_model_gets_a_message(folder, file):
    (folder / file).write_bytes((folder / file).read_bytes()[:100])
    with pytest.raises(FewLabelError, match="again"):
        text_model(str(folder)).encode(["a"])
