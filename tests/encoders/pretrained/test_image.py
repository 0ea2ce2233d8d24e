import io

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images
from sklearn.preprocessing import normalize

from fewlabel.core.errors import FewLabelError
from fewlabel.encoders.pretrained import image, image_model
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
        ("clip", "AutoModel", 48, TorchImage),
        ("siglip", "AutoModel", 32, TorchImage),
    ],
)
def test_models_match_transformers(tiny_image, pictures, architecture, head, side, engine):
    folder = tiny_image(architecture, head)
    model = image_model(f"{folder}:{side}")
    vectors = model.encode(pictures)
    assert isinstance(image.image_engine(model)[0], engine)
    np.testing.assert_allclose(vectors, peer(folder, pictures, side), atol=1e-4)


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
