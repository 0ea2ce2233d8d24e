import numpy as np
import pytest
import torch
from learners import close, learner, trainer
from samples import stripes

from fewlabel import FewLabelClassifier, FewLabelError, load
from fewlabel.data import dataset_from_python
from fewlabel.encoders.pretrained import image_model
from fewlabel.methods import VAT, Supervised
from fewlabel.nn.networks.base import Embedded
from fewlabel.nn.networks.build import build
from fewlabel.nn.networks.pictures import StochasticDepth
from fewlabel.nn.networks.spec import NetworkSpec, default_network, make_spec
from fewlabel.nn.networks.transforms import END, SEPARATOR, UNKNOWN, ImageTransform, WordTransform
from fewlabel.nn.networks.whitening import Whitening
from fewlabel.nn.training.defaults import with_defaults


def inputs_of(rows):
    return dataset_from_python(rows, np.arange(len(rows)) % 2).inputs


@pytest.mark.parametrize(
    ("name", "classes", "weights"),
    [
        ("wrn-28-2", 10, 1_467_610),
        ("convnet-13", 10, 3_121_802),
        ("efficientnet-b0", 1000, 5_288_548),
        ("efficientnet-b7", 1000, 66_347_960),
    ],
)
def test_published_networks_have_their_published_size(name, classes, weights):
    with torch.device("meta"):
        network = build(NetworkSpec(name, ImageTransform(3, 32, 32), classes))
        assert network.eval()(torch.zeros(2, 3, 32, 32)).shape == (2, classes)
    assert sum(weight.numel() for weight in network.parameters()) == weights


@pytest.mark.parametrize(
    "name", ["convnet-small", "convnet-wide", "convnet-13", "wrn-10-1", "efficientnet-b0"]
)
def test_picture_networks_train_on_the_smallest_pictures(name):
    inputs = inputs_of(np.random.default_rng(0).random((4, 8, 8)))
    blueprint = make_spec(name, inputs, 4, 2)
    rows = torch.tensor(blueprint.feed.read(inputs).rows) / 255
    assert rows.shape[1] == 1
    assert build(blueprint, 0.1, 0.2)(rows).isfinite().all()


def test_stochastic_depth_rises_with_depth_and_keeps_the_mean():
    network = build(NetworkSpec("wrn-16-1", ImageTransform(3, 32, 32), 10), stochastic_depth=0.3)
    drops = [module for module in network.modules() if isinstance(module, StochasticDepth)]
    close([drop.share for drop in drops], 0.3 * np.arange(1, 7) / 6)
    torch.manual_seed(0)
    ones = torch.ones(20_000, 1, 1, 1)
    close(drops[-1](ones).unique(), [0, 1 / 0.7])
    close(drops[-1](ones).mean(), 1, 0.02)
    assert torch.equal(drops[-1].eval()(ones), ones)


@pytest.mark.parametrize(("kind", "added"), [("damped", 0.1), ("full", 1e-5)])
def test_whitening_evens_out_all_but_the_faintest_directions(kind, added):
    torch.manual_seed(0)
    images, whitening = torch.rand(3000, 1, 4, 4).cumsum(3), Whitening(16, kind)
    before = torch.linalg.eigvalsh(whitening(images).flatten(1).T.cov())
    whitening.fit(images)
    after = torch.linalg.eigvalsh(whitening(images).flatten(1).T.cov())
    close(after, before / (before + added), 1e-3)


def test_pictures_are_whitened_before_they_are_shifted():
    _, found = learner(Supervised(whiten=True, zca="full", shift=0.2), "image")
    step = found.next_step()
    plain, shifted = (view(step.labeled).values for view in (step.embedded, step.weak))
    assert not torch.equal(plain, shifted)
    assert torch.isin(shifted, plain).all()


def test_a_stored_spec_that_names_no_whitening_normalizes_contrast():
    network = build(NetworkSpec("convnet-small", ImageTransform(1, 12, 12), 2, True))
    images = torch.rand(3, 1, 12, 12)
    close(network.embed(images / 2 + 0.1).values, network.embed(images).values, 1e-4)


def test_a_recipes_whitening_is_saved_with_the_model(tmp_path):
    rows, truth = stripes(24)
    method = VAT.from_recipe("paper", steps=2, batch_size=4, unlabeled_batch_size=4)
    fitted = FewLabelClassifier(method, network="convnet-wide:12").fit(rows, truth)
    fitted.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.model_.encoders[0].blueprint.zca == "full"
    close(loaded.predict_proba(rows), fitted.predict_proba(rows))


def test_the_wide_network_whitens_patches_and_keeps_those_filters():
    _, found = learner(Supervised(), "image", "convnet-wide", warm=2)
    network = found.data.network
    patches = network.body[0](network.standardized(network.embed(found.data.rows / 255)))
    components = patches.transpose(0, 1).flatten(1)[:4]
    close(components @ components.T / components.shape[1], torch.eye(4), 0.05)


def test_a_gpu_gets_the_wide_network_more_steps_and_larger_batches(monkeypatch):
    source = trainer("image")
    monkeypatch.setattr("fewlabel.nn.networks.spec.has_gpu", lambda: True)
    monkeypatch.setattr("fewlabel.nn.training.defaults.has_bfloat16", lambda device: True)

    def sizes(network, device, **settings):
        spec = source.spec(Supervised(), network)
        filled = with_defaults(Supervised(**settings), spec, 12, torch.device(device))
        return filled.steps, filled.unlabeled_batch_size, filled.capture, filled.compile

    assert default_network(source.inputs, (), "small") == "convnet-small"
    assert sizes(default_network(source.inputs, (), "usual"), "cuda") == (10_000, 448, False, False)
    assert sizes("convnet-wide:64", "cuda") == (10_000, 64, False, False)
    assert sizes("convnet-wide", "cpu") == (2000, 64, False, False)
    assert sizes("wrn-10-1", "cuda", steps=50_000) == (50_000, 64, False, False)


@pytest.mark.parametrize("pretrained", [False, True])
def test_padding_does_not_change_logits(pretrained, tiny_text):
    _, found = learner(Supervised(), "text", str(tiny_text()) if pretrained else None)
    network, rows = found.data.network.eval(), found.data.rows[:5].long()
    close(torch.cat([network(row[None]) for row in rows]), network(rows))


def test_the_word_table_is_standardized_by_frequency_without_padding():
    _, found = learner(Supervised(), "text", warm=3)
    tokens = found.data.rows[found.data.rows >= 0].long()
    found.data.network.table.data *= 100  # far above the floor under its variance
    used = found.data.network.standardized(tokens)
    close(used.mean(0), 0)
    close(used.var(0, correction=0), 1, 5e-3)


def test_texts_end_with_their_end_token_after_any_cut():
    feed = WordTransform.fit(
        inputs_of(["b a b", "Wait, b!"] * 5 + ["rare"]), length=3, vocabulary=10
    )
    assert feed.words[3 : feed.exported] == ["b", "a", "wait", "!"]
    assert feed.words[feed.exported :] == ["rare"]
    assert feed.read(inputs_of(["A new b b b", ""])).rows.tolist() == [
        [4, UNKNOWN, 3, END],
        [END, -1, -1, -1],
    ]
    assert feed.read(inputs_of([("a a", "b b")] * 2)).rows[0].tolist() == [4, SEPARATOR, 3, END]


def test_mixed_sequences_are_as_long_as_the_longer():
    rows = Embedded.joined([Embedded(torch.ones(1, n, 1), torch.tensor([n])) for n in (1, 3)])
    mixed = rows.mixed(torch.tensor([1, 0]), torch.tensor([0.75, 0.75]))
    assert mixed.lengths.tolist() == [3, 3]
    close(mixed.values[:, :, 0], [[1, 0.25, 0.25], [1, 0.75, 0.75]])


@pytest.mark.gpu
def test_word_vectors_come_from_a_file(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("3 2\nMy 1 0\nrefund 0 1\nmy 5 5\nelsewhere 9 9\n")
    source, method = trainer("text", "lstm-2-4"), Supervised(word_vectors=path)
    table, words = (
        source.initial_state(method, "").data.network.table,
        source.spec(method).feed.words,
    )
    difference = table[words.index("my")] - table[words.index("refund")]
    close(difference / difference[0], [1, -1])
    with pytest.raises(FewLabelError, match=r"Line 2 .* has 2 numbers.* have 8"):
        trainer("text").initial_state(method, "")


def test_the_language_model_learns_the_pool():
    source = trainer("text")
    Supervised(steps=1, pretrain_steps=60, learning_rate=0.03, precision="float32").train(source)
    assert source.curves[0].loss[-1] < source.curves[0].loss[0] - 0.4


@pytest.mark.parametrize("architecture", ["bert", "roberta", "distilbert"])
def test_a_text_model_gets_pairs_as_transformers_gives_them(tiny_text, architecture):
    pairs = [("one two", "three"), ("a", "longer text")]
    blueprint = make_spec(str(tiny_text(architecture)), inputs_of(pairs), 2, 2)
    network, feed = build(blueprint).eval(), blueprint.feed
    found = network.features(network.embed(torch.tensor(feed.read(inputs_of(pairs)).rows).long()))
    for pair, features in zip(pairs, found, strict=True):
        tokens = feed.tokenizer(
            *pair, return_tensors="pt", return_token_type_ids=architecture != "distilbert"
        )
        close(features, network.norm(network.tower(**tokens).last_hidden_state.mean(1))[0], 1e-4)


def test_a_vision_model_sees_pictures_as_its_encoder_does(tiny_image):
    pictures = list(np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8))
    folder = str(tiny_image("resnet"))
    blueprint = make_spec(folder, inputs_of(pictures), 2, 2)
    network, rows = build(blueprint).eval(), blueprint.feed.read(inputs_of(pictures)).rows
    expected = torch.nn.functional.layer_norm(
        torch.tensor(image_model(folder).encode(pictures)), [16]
    )
    close(network.features(network.embed(torch.tensor(rows) / 255)), expected, 1e-3)


def test_default_networks():
    texts, pictures = inputs_of(["the first text", "another one"]), inputs_of(np.zeros((2, 8, 8)))
    assert default_network(inputs_of(np.eye(2)), (), "usual") == "mlp"
    assert default_network(pictures, (), "usual") == "convnet-small"
    assert "dinov2" in default_network(pictures, (), "pretrained")
    assert "e5-small" in default_network(texts, (), "usual")
    assert default_network(texts, ["tfidf"], "usual") == "mlp"
