import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images
from sklearn.preprocessing import normalize

from fewlabel.core.errors import FewLabelError
from fewlabel.encoders.pretrained import image, image_model, weights
from fewlabel.encoders.pretrained.image_engines import OnnxImage, TorchImage


def peer(folder, pictures, side):
    import torch
    from transformers import AutoImageProcessor, AutoModel

    size = {"height": side, "width": side}
    processor = AutoImageProcessor.from_pretrained(folder, size=size, do_center_crop=False)
    pixels = processor([Image.fromarray(picture) for picture in pictures], return_tensors="pt")
    model = AutoModel.from_pretrained(folder)
    with torch.inference_mode():
        if model.config.model_type in ("clip", "siglip"):
            output = model.get_image_features(**pixels, interpolate_pos_encoding=True)
            return output.pooler_output.numpy()
        if model.config.model_type == "resnet":
            return model(**pixels).pooler_output.flatten(1).numpy()
        states = model(**pixels, interpolate_pos_encoding=True).last_hidden_state
        return torch.cat([states[:, 0], states[:, 1:].mean(dim=1)], dim=1).numpy()


@pytest.mark.usefixtures("float32")
@pytest.mark.parametrize(
    ("architecture", "head", "side", "engine"),
    [
        ("dinov2", "AutoModel", 32, OnnxImage),
        ("dinov2", "AutoModel", 20, OnnxImage),
        ("vit", "AutoModelForImageClassification", 48, OnnxImage),
        ("deit", "DeiTForImageClassification", 32, TorchImage),
        ("resnet", "AutoModelForImageClassification", 40, TorchImage),
        ("clip", "AutoModel", 48, OnnxImage),
        ("siglip", "AutoModel", 32, OnnxImage),
        ("siglip", "AutoModel", 24, OnnxImage),
    ],
)
def test_models_match_transformers(tiny_image, pictures, architecture, head, side, engine):
    folder = tiny_image(architecture, head)
    model = image_model(f"{folder}:{side}")
    vectors = model.encode(pictures)
    assert isinstance(image.image_engine(model)[0], engine)
    np.testing.assert_allclose(vectors, peer(folder, pictures, side), atol=1e-4)


@pytest.mark.usefixtures("float32")
@pytest.mark.parametrize("architecture", ["clip", "siglip"])
@pytest.mark.parametrize("is_converted", [True, False])
def test_captions_match_transformers(tiny_image, monkeypatch, architecture, is_converted):
    import torch
    from transformers import AutoModel, AutoTokenizer

    folder, captions = tiny_image(architecture), ["a Cat", "dog", "far too long " * 9]
    if not is_converted:
        monkeypatch.setattr(weights, "_MOST_BYTES", 0)
    padded = {"padding": "max_length", "truncation": True, "max_length": 32}
    tokens = AutoTokenizer.from_pretrained(folder)([c.lower() for c in captions], **padded)
    with torch.inference_mode():
        peer = AutoModel.from_pretrained(folder).get_text_features(torch.tensor(tokens.input_ids))
    vectors = image_model(str(folder)).encode_captions(captions)
    np.testing.assert_allclose(vectors, peer.pooler_output, atol=1e-4)


def test_a_clip_model_of_format_1_keeps_its_exact_vectors(tiny_image, pictures):
    model = replace(image_model(str(tiny_image("clip"))), preprocessing=None)
    np.testing.assert_allclose(model.encode(pictures), peer(model.folder, pictures, 32), atol=1e-4)


def with_processor(model, target, name, **settings):
    """A copy of a model whose settings state nothing but these, so that the defaults count."""
    folder = shutil.copytree(model, target)
    content = {"image_processor_type": f"{name}ImageProcessor", **settings}
    (folder / "preprocessor_config.json").write_text(json.dumps(content))
    return folder


@pytest.mark.usefixtures("float32")
@pytest.mark.parametrize(
    ("architecture", "processor", "settings"),
    [
        ("vit", "ViT", {}),
        ("vit", "ViT", {"do_normalize": False, "resample": 3}),
        ("dinov2", "Bit", {}),
        ("vit", "DeiT", {}),
        ("clip", "CLIP", {}),
        ("siglip", "Siglip", {}),
        ("vit", "MobileViT", {}),
        ("resnet", "MobileViT", {"do_flip_channel_order": False}),
        ("resnet", "EfficientNet", {"image_std": [0.4, 0.5, 0.6], "resample": 0}),
        ("resnet", "EfficientNet", {"include_top": False, "rescale_offset": True}),
    ],
)
def test_pictures_are_prepared_as_by_the_models_processor(
    tiny_image, pictures, tmp_path, architecture, processor, settings
):
    folder = with_processor(tiny_image(architecture), tmp_path / "model", processor, **settings)
    vectors = image_model(f"{folder}:32").encode(pictures)
    np.testing.assert_allclose(vectors, peer(folder, pictures, 32), atol=2e-4, rtol=1e-4)


def test_a_model_of_format_1_keeps_its_own_preprocessing(tiny_image, pictures, tmp_path):
    folder = with_processor(tiny_image("resnet"), tmp_path / "new", "MobileViT")
    model = image_model(f"{folder}:32")
    model.encode(pictures)  # The cache must not serve these vectors to the other.
    as_then = with_processor(tiny_image("resnet"), tmp_path / "old", "ViT", resample=3)
    vectors = replace(model, preprocessing=None).encode(pictures)
    np.testing.assert_allclose(vectors, peer(as_then, pictures, 32), atol=1e-4)


@pytest.mark.parametrize("architecture", ["clip", "siglip"])
def test_a_classification_checkpoint_gives_its_vision_tower(tiny_image, pictures, architecture):
    import torch
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    folder = tiny_image(architecture, "AutoModelForImageClassification")
    pixels = AutoImageProcessor.from_pretrained(folder)(
        [Image.fromarray(picture) for picture in pictures], return_tensors="pt"
    )
    with torch.inference_mode():
        tower = AutoModelForImageClassification.from_pretrained(folder).vision_model
        states = tower(**pixels).last_hidden_state
    expected = torch.cat([states[:, 0], states[:, 1:].mean(dim=1)], dim=1)
    np.testing.assert_allclose(image_model(str(folder)).encode(pictures), expected, atol=1e-4)


def test_a_checkpoint_with_part_of_a_model_says_what_it_lacks(tiny_image, pictures, tmp_path):
    folder = shutil.copytree(tiny_image("clip"), tmp_path / "model")
    part = tiny_image("clip", "AutoModelForImageClassification") / "model.safetensors"
    shutil.copy(part, folder)
    with pytest.raises(FewLabelError, match="only part of a CLIPModel"):
        image_model(str(folder)).encode(pictures)


@pytest.mark.usefixtures("float32")
def test_torch_gives_the_vectors_of_the_fast_path(tiny_image, pictures):
    on_torch = TorchImage(tiny_image(), 32).run(pictures)
    np.testing.assert_allclose(image_model(str(tiny_image())).encode(pictures), on_torch, atol=1e-4)


@pytest.mark.parametrize("architecture", ["dinov2", "resnet"])
def test_a_vector_is_the_same_in_any_batch(
    tiny_image, pictures, tmp_path, monkeypatch, architecture
):
    model = image_model(str(tiny_image(architecture)))
    together = model.encode(pictures)
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path / "another"))
    np.testing.assert_array_equal(together, [model.encode([row])[0] for row in pictures])


def test_unreadable_pictures_get_nan_and_the_others_go_on(tiny_image, pictures, tmp_path):
    file = io.BytesIO()
    Image.fromarray(pictures[0]).save(file, "PNG")
    model = image_model(str(tiny_image()))
    vectors = model.encode([b"junk", pictures[0], None, file.getvalue(), tmp_path / "gone.png"])
    assert np.isnan(vectors[[0, 2, 4]]).all()
    assert np.isfinite(vectors[1]).all()
    np.testing.assert_array_equal(vectors[1], vectors[3])
    np.testing.assert_array_equal(model.encode([None]), np.full((1, 64), np.nan))


def test_the_size_is_the_models_own_unless_given(tiny_image):
    assert image_model(str(tiny_image())).size == 32
    with pytest.raises(FewLabelError, match="from 8 to 1024"):
        image_model(f"{tiny_image()}:4")


@pytest.mark.hub
def test_the_real_image_model():
    photos = load_sample_images().images
    model = image_model("facebook/dinov2-small:112")
    ours, theirs = model.encode(photos), peer(model.checked_folder(), photos, 112)
    assert (normalize(ours) * normalize(theirs)).sum(axis=1).min() > 0.98
