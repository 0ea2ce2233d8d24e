import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from fewlabel import FewLabelClassifier, load
from fewlabel.data import Inputs
from fewlabel.encoders.pretrained import WholeText, text_model
from fewlabel.encoders.text import Tfidf
from fewlabel.export import predict
from fewlabel.methods import Auto, Entailment, Prompt, Supervised
from fewlabel.nn.networks.build import build
from fewlabel.nn.networks.spec import make_spec

TOPICS = {
    "0": "invoice refund payment charge bank price receipt tax fee bill",
    "1": "football goal league coach match striker referee stadium team season",
    "2": "doctor fever hospital nurse vaccine patient surgery pain clinic illness",
}
FILLER = (
    "we have been meaning to write for some time and thought that this might be a good moment as "
    "there are several things which you may want to hear about before long so please read on"
)
OPENING = " ".join(np.random.default_rng(0).choice(FILLER.split(), 150))
BRIEF = {"steps": 3, "batch_size": 2, "unlabeled_batch_size": 2}


def documents(layout, count, seed=0, topic_words=12):
    """Texts, their classes, and labels for the first five of each class."""
    random, texts = np.random.default_rng(seed), []
    truth = np.resize(list(TOPICS), count)
    for name in truth:
        topic = " ".join(random.choice(TOPICS[name].split(), topic_words))
        filler = " ".join(random.choice(FILLER.split(), random.integers(150, 300)))
        texts.append(layout.format(shared=OPENING, topic=topic, filler=filler))
    return texts, truth, [*truth[:15], *[None] * (count - 15)]


@pytest.mark.parametrize(
    "encoder", ["tfidf", pytest.param("intfloat/e5-small-v2:128", marks=pytest.mark.hub)]
)
@pytest.mark.parametrize("layout", ["{shared} {topic}", "{topic}\n{shared}", "{filler} {topic}"])
def test_the_topic_is_found_wherever_it_stands(encoder, layout):
    texts, _, labels = documents(layout, 45)
    new, truth, _ = documents(layout, 30, seed=1)
    model = FewLabelClassifier(encoder=encoder, effort="fast").fit(texts, labels)
    assert np.mean(model.predict(new) == truth) >= 0.9


def test_shared_text_changes_no_prediction_even_after_loading(tiny_text, tmp_path):
    chances = []
    for layout in ("{topic}", "{shared}\n\n{topic}\n{shared}"):
        texts, _, labels = documents(layout, 30)
        model = FewLabelClassifier(encoder=tiny_text(), effort="fast").fit(texts, labels)
        model.save(tmp_path / "model")
        chances.append(load(tmp_path / "model").predict_proba(documents(layout, 15, seed=1)[0]))
    np.testing.assert_allclose(*chances, atol=1e-6)


def test_a_passage_that_marks_a_large_class_is_kept():
    texts = [f"{OPENING * (row >= 5)} number {row}" for row in range(100)]
    assert WholeText.fit(Inputs.of_texts(texts), np.arange(10)).read(texts) == texts
    assert WholeText.fit(Inputs.of_texts(texts), np.arange(5, 15)).read(texts[5:6]) == ["5"]


@pytest.mark.usefixtures("float32")
@pytest.mark.parametrize("architecture", ["roberta", "electra"])
def test_a_long_text_gets_the_mean_of_its_chunks(tiny_text, architecture):
    model = text_model(f"{tiny_text(architecture)}:6")
    chunks = model.encode(["ab cd", "e fg h", "h i jk"])  # The last overlaps, to be as long.
    np.testing.assert_allclose(model.encode(["ab cd e fg h i jk"])[0], chunks.mean(0), atol=1e-5)


def test_the_cap_keeps_both_ends_and_is_announced_once(caplog):
    encoder = Tfidf(WholeText())
    within = encoder.encode(["x " * 24_000 + ending for ending in ("goal", "fever")])
    assert (within[[0]] != within[[1]]).nnz
    assert not caplog.messages
    for _ in range(2):
        (read,) = WholeText().read([f"first {'x' * 10**6} middle {'x' * 10**6} last"])
    assert (read[:5], read[-4:], "middle" in read) == ("first", "last", False)
    assert ["50,000 characters" in message for message in caplog.messages] == [True]


def test_models_of_format_1_keep_their_cut_and_say_so(tiny_text, caplog):
    model = replace(text_model(f"{tiny_text()}:6"), recipe=None, whole=None)
    np.testing.assert_array_equal(*model.encode(["ab cd", "ab cd efg"]))
    counts = Tfidf().encode(["x " * 5000, "x " * 5000 + "late"])
    assert (counts[[0]] != counts[[1]]).nnz == 0
    assert "first 6 tokens" in caplog.text
    assert "first 10,000 characters" in caplog.text


def with_prompt(model, target, pooling="mean"):
    folder = shutil.copytree(model, target)
    parts = {"": "Transformer", "pooling": "Pooling"}
    settings = {
        "modules.json": [
            {"name": kind, "path": path, "type": f"sentence_transformers.models.{kind}"}
            for path, kind in parts.items()
        ],
        "pooling/config.json": {"pooling_mode": pooling, "embedding_dimension": 32},
        "config_sentence_transformers.json": {"prompts": {"q": "qr "}, "default_prompt_name": "q"},
    }
    (folder / "pooling").mkdir()
    for name, content in settings.items():
        (folder / name).write_text(json.dumps(content))
    return folder


@pytest.mark.usefixtures("float32")
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_a_network_starts_from_the_encoders_vectors(tiny_text, tmp_path, pooling):
    name = f"{with_prompt(tiny_text(), tmp_path / 'model', pooling)}:8"
    texts = ["ab", "ab cd", "ab cd e fg h ijkl"]
    blueprint = make_spec(name, Inputs.of_texts(texts), 3, 2)
    network, rows = build(blueprint).eval(), blueprint.feed.read(Inputs.of_texts(texts)).rows
    found = network.features(network.embed(torch.tensor(rows).long())).detach()
    expected = network.norm(torch.tensor(text_model(name).encode(texts)))
    # In a network, the prompt and the special tokens count once in a mean, not once a chunk.
    exact = slice(None if pooling == "cls" else 2)
    np.testing.assert_allclose(found[exact], expected[exact], atol=1e-4)
    assert torch.cosine_similarity(found, expected).min() > 0.9


@pytest.mark.parametrize("network", ["bert", "lstm-8-8"])
def test_a_network_learns_a_topic_that_comes_late(tiny_text, network):
    random = np.random.default_rng(0)
    truth = np.resize(["0", "1"], 60)
    length = 40 if network == "bert" else 120
    texts = [" ".join([*random.choice(list("abc"), length), *"xy"[int(y)] * 12]) for y in truth]
    network = f"{tiny_text()}:16" if network == "bert" else network
    method = Supervised(steps=80, batch_size=8, learning_rate=3e-3, dropout=0.0)
    model = FewLabelClassifier(method, network=network).fit(texts[:20], truth[:20])
    assert np.mean(model.predict(texts[20:]) == truth[20:]) >= 0.9


@pytest.mark.parametrize(
    ("network", "columns", "said"),
    [("bert", 1, "1,024 tokens"), ("bert", 2, "200 tokens of a pair"), ("lstm", 1, "1,024 words")],
)
def test_a_network_says_when_it_cuts_a_text(tiny_text, caplog, network, columns, said):
    inputs = Inputs.of_texts(*[["a b c " * 400, "a"]] * columns)
    make_spec(str(tiny_text()) if network == "bert" else network, inputs, 2, 2).feed.read(inputs)
    assert said in caplog.text


EXPORTS = {
    "tfidf": lambda text: {"encoder": "tfidf"},
    "tuned roberta": lambda text: {"method": Auto(tune_below=1.01), "encoder": text("roberta")},
    "electra": lambda text: {"encoder": text("electra"), "effort": "fast"},
    "network": lambda text: {"method": Supervised(**BRIEF), "network": text()},
    "prompt": lambda text: {
        "method": Prompt(**BRIEF, words="a,b,c"),
        "network": text("bert", "AutoModelForMaskedLM"),
    },
}


@pytest.mark.parametrize("case", EXPORTS)
def test_an_export_reads_long_texts_as_the_model_does(case, tiny_text, tmp_path, caplog):
    def model_of(*kind):
        return f"{with_prompt(tiny_text(*kind), tmp_path / 'encoder')}:32"

    texts, _, labels = documents("{shared} {topic}", 30)
    new = [*texts[20:24], "a", "a [PAD] b", OPENING, "x " * 30_000 + "goal"]
    model = FewLabelClassifier(**EXPORTS[case](model_of)).fit(texts, labels)
    model.export(tmp_path / "export")
    exported = predict.Model(tmp_path / "export")
    predict.announce_cut.cache_clear()
    found = [exported.predict(text)["confidence"] for text in new]
    assert "longer than this model reads" in caplog.text
    np.testing.assert_allclose(found, model.predict_proba(new).max(axis=1), atol=2e-3)


def test_entailment_ends_every_chunk_with_its_hypothesis(tiny_text):
    network = f"{tiny_text('bert', 'AutoModelForSequenceClassification')}:6"
    texts, labels = ["a b c d", "e f g h"] * 2, ["cat", "dog"] * 2
    model = FewLabelClassifier(Entailment(**BRIEF), network=network).fit(texts, labels)
    once, twice, other = model.predict_proba(["a b c d", "a b c d a b c d", "a b c d e f g h"])
    np.testing.assert_allclose(once, twice, atol=1e-5)
    assert np.abs(once - other).max() > 1e-5
