import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from learners import close

from fewlabel import FewLabelClassifier, FewLabelError, load, methods
from fewlabel.data import Inputs
from fewlabel.data.io.side_files import RELATIONS, read_inference
from fewlabel.methods.catalog import all_methods
from fewlabel.methods.text import back_translation, synthetic_pairs
from fewlabel.methods.text.lmft import MaskedWords
from fewlabel.nn.networks.build import build
from fewlabel.nn.networks.decoding import Decoding
from fewlabel.nn.networks.seq2seq import Generated, Seq2Seq
from fewlabel.nn.training import loop
from fewlabel.nn.training.trainer import Trainer

TRUTH = np.arange(40) % 2
RANDOM = np.random.default_rng(0)
TEXTS = [
    " ".join(RANDOM.choice(list("wxyz" if c else "abcd"), RANDOM.integers(3, 7))) for c in TRUTH
]
NAMES = np.array(["bad", "good"])
LABELS = [*NAMES[TRUTH[:8]], *[None] * 32]
QUICK = {"steps": 25, "learning_rate": 3e-3, "precision": "float32"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("side")
    pairs = {"premise": TEXTS, "hypothesis": TEXTS[::-1], "label": np.resize(RELATIONS, 40)}
    pd.DataFrame(pairs).to_csv(folder / "pairs.csv", index=False)
    pd.DataFrame(pairs).set_axis(["text", "text_pair", "x"], axis=1).to_csv(folder / "two.csv")
    (folder / "corpus.txt").write_text("\n".join([*TEXTS[8:], *["m n o p"] * 30]))
    return folder


@pytest.fixture
def make(files, tiny_text, tiny_writer):
    inference = {"inference_file": str(files / "pairs.csv"), "pretrain_steps": 3}
    own = {
        "lmft": {"pretrain_steps": 3},
        "itft": inference,
        "prompt": {"words": "b,g", "template": "it {} a", "steps": 60},
        "entailment": inference,
        "sentaugment": {"corpus": str(files / "corpus.txt"), "neighbors": 10},
        "strata": inference
        | {"generator": str(tiny_writer()), "generator_steps": 30, "sources": 6, "rounds": 2}
        | {"threshold": 0.0},
    }
    return lambda name, **more: all_methods()[name](**QUICK | own[name] | more)


@pytest.fixture
def trainer(tiny_text):
    def make(head="AutoModelForMaskedLM", architecture="bert"):
        network = str(tiny_text(architecture, head))
        return Trainer(Inputs.of_texts(TEXTS), TRUTH[:8], 2, network, wordings=NAMES.tolist())

    return make


@pytest.mark.parametrize("paired", [False, True], ids=["texts", "pairs"])
@pytest.mark.parametrize(
    "name",
    # SentAugment retrieves with the default encoder.
    [
        "lmft",
        "itft",
        "prompt",
        "entailment",
        pytest.param("sentaugment", marks=pytest.mark.hub),
        "strata",
    ],
)
def test_each_method_learns_and_is_saved(name, paired, make, files, tiny_text, tmp_path):
    rows = [(text, text[:3]) for text in TEXTS] if paired else TEXTS
    more = {"corpus": str(files / "two.csv")} if paired and name == "sentaugment" else {}
    network = tiny_text("bert", "AutoModelForMaskedLM")
    fitted = FewLabelClassifier(make(name, **more), network=network).fit(rows, LABELS)
    if name != "entailment":  # Relating two texts is beyond a tiny, untrained model.
        assert fitted.score(rows, NAMES[TRUTH]) > 0.8
    fitted.save(tmp_path / "model")
    close(load(tmp_path / "model").predict_proba(rows), fitted.predict_proba(rows))


@pytest.mark.parametrize("architecture", ["bert", "distilbert", "roberta"])
def test_a_prompts_scores_are_the_language_models_at_the_gap(architecture, make, trainer):
    source, method = trainer(architecture=architecture), make("prompt")
    spec = source.spec(method, method._prompted(source))
    tokenizer = spec.feed.tokenizer
    peer = transformers.AutoModelForMaskedLM.from_pretrained(source.network).eval()
    found = build(spec).eval()(torch.tensor(source.rows(spec)[:6]).long())
    for text, scores in zip(TEXTS, found, strict=False):
        tokens = torch.tensor([tokenizer.encode(f"{text} it [MASK] a")])
        close(scores, peer(tokens).logits[0, -3, tokenizer.convert_tokens_to_ids(["b", "g"])], 1e-4)


def test_entailments_scores_are_the_inference_models_log_odds(make, trainer):
    source = trainer("AutoModelForSequenceClassification")
    method = make("entailment", inference_file=None, template="so {}")
    spec = source.spec(method, method._prompted(source))
    peer = transformers.AutoModelForSequenceClassification.from_pretrained(source.network).eval()
    found = build(spec).eval()(torch.tensor(source.rows(spec)[:6]).long())
    for text, scores in zip(TEXTS, found, strict=False):
        pairs = ([text] * 2, ["so bad", "so good"])
        tokens = spec.feed.tokenizer(*pairs, padding=True, return_tensors="pt")
        close(scores, peer(**tokens).logits.softmax(1)[:, 1].logit(), 1e-4)


def test_entailment_learns_yes_for_the_own_class_and_no_for_the_others(make, trainer):
    source, method = trainer(), make("entailment", word_dropout=0.0)
    source.classes, source.wordings = 3, ["bad", "good", "so so"]
    step = source.initial_state(method, "", method._prompted(source)).next_step()
    chances = step.network.eval()(step.labeled).sigmoid()
    terms, is_own = step.settings.loss(step), step.targets.bool()
    close(terms["entailed"], -chances[is_own].log().mean(), 1e-4)
    close(terms["not entailed"], -(1 - chances[~is_own]).log().mean(), 1e-4)


def test_masking_follows_berts_shares_and_spares_marks():
    torch.manual_seed(0)
    tokens = torch.tensor([[2, *[7] * 20, 3, -1]] * 2000)
    shown, chosen = MaskedWords(special=[2, 3]).hidden(tokens, mask=4, words=10_000)
    assert torch.equal(shown[~chosen], tokens[~chosen])
    assert not chosen[:, [0, -2, -1]].any()
    shares = [chosen[:, 1:-2], shown[chosen] == 4, shown[chosen] == 7]
    close(torch.stack([share.float().mean() for share in shares]), [0.15, 0.8, 0.1], 0.015)


@pytest.fixture
def starts(monkeypatch):
    """For each training: a weight of the tower before its first step, and its data."""
    seen, run = {}, loop.run

    def spy(learner, checkpoints):
        weights = dict(learner.data.network.named_parameters())
        weight = weights.get("tower.encoder.layer.0.output.dense.weight", torch.zeros(1))
        seen[learner.recorder.curve.name] = weight.detach().clone(), learner.data
        return run(learner, checkpoints)

    monkeypatch.setattr(loop, "run", spy)
    return seen


def test_every_round_of_strata_starts_from_the_base_and_labels_the_whole_pool(
    make, trainer, starts, monkeypatch, tmp_path
):
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path))
    make("strata", steps=2).train(trainer())
    stages = ["generator", "written pairs", "inference", "teacher", "student 1", "student 2"]
    assert list(starts) == stages
    assert not torch.equal(starts["written pairs"][0], starts["inference"][0])
    assert not torch.equal(starts["inference"][0], starts["teacher"][0])
    for weight, data in map(starts.get, stages[-2:]):
        assert torch.equal(weight, starts["teacher"][0])
        assert sorted(data.pseudo_labels.rows) == list(range(8, 40))
    assert (
        starts["student 1"][1].pseudo_labels.rows != starts["student 2"][1].pseudo_labels.rows
    ).any()

    starts.clear()
    monkeypatch.setattr("fewlabel.nn.networks.seq2seq_network.GenerationEngine.run", None)
    make("strata", steps=2, top_k=5).train(trainer())
    assert list(starts) == stages[3:]  # The rest came from the cache.
    first, second = (starts[stage][1].pseudo_labels.rows.tolist() for stage in stages[-2:])
    assert (len(first), len(set(second)), second[:5]) == (5, 10, first)

    starts.clear()
    make("strata", steps=2, unlabeled_batch_size=5).train(trainer())
    first, second = (set(starts[stage][1].pseudo_labels.rows) for stage in stages[-2:])
    assert len(first) == len(second) == 10 < len(first | second)  # only what a student reaches

    starts.clear()
    make("strata", steps=2, augment=False, inference_file=None, rounds=0).train(trainer())
    assert list(starts) == ["teacher"]


def test_the_baseline_of_strata_gets_the_real_pairs_too(make, tiny_text, starts):
    method = make("strata", steps=2, augment=False, rounds=1)
    FewLabelClassifier(method, network=tiny_text()).fit(TEXTS, LABELS)
    assert torch.equal(starts["supervised"][0], starts["teacher"][0])


def test_the_judge_labels_the_pairs_that_it_is_sure_of(tiny_text, monkeypatch, tmp_path):
    monkeypatch.setattr(synthetic_pairs, "has_bfloat16", lambda device: False)
    folder = tiny_text("bert", "AutoModelForSequenceClassification")
    peer = transformers.AutoModelForSequenceClassification.from_pretrained(folder).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer(TEXTS, TEXTS[::-1], padding=True, return_tensors="pt")
    peer.classifier.bias.data -= peer(**tokens).logits.detach().mean(0)  # Or one relation wins.
    peer.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    judge = synthetic_pairs.NLIFilter.named(str(tmp_path))
    probs = peer(**tokens).logits.softmax(1)[:, [1, 2, 0]].detach().numpy()
    chances, relations = probs.max(axis=1), probs.argmax(axis=1)
    threshold = np.sort(chances)[9:11].mean()
    pairs, kept = judge.kept(Inputs.of_texts(TEXTS, TEXTS[::-1]), threshold)
    assert pairs.texts["text"] == np.array(TEXTS)[chances > threshold].tolist()
    assert kept.tolist() == relations[chances > threshold].tolist()
    with pytest.raises(FewLabelError, match="Lower threshold"):
        judge.kept(pairs, 1.0)


def test_pairs_written_backward_are_swapped_back(tiny_writer, monkeypatch):
    monkeypatch.setattr(Seq2Seq, "generate", lambda _, prompts, *more: Generated(prompts, None))
    taught = Seq2Seq(Seq2Seq.named(str(tiny_writer())).feed, {"any": np.zeros(1)})
    pairs, relations = synthetic_pairs.generate_pairs(taught, ["t"], samples=4)
    assert relations.tolist() == [0, 1, 2] * 2  # The repeats are gone.
    assert pairs.texts["text"][:3] == pairs.texts["text_pair"][3:] == ["t"] * 3


def test_sentaugment_retrieves_the_texts_near_the_labels(make, trainer):
    source = trainer()
    source.encoders = ["tfidf"]
    found = make("sentaugment").retrieved(source).texts["text"]
    assert len(found) == 20
    assert set(found) <= set(TEXTS)


def test_an_inference_file_is_read_in_its_usual_spellings(tmp_path):
    path = tmp_path / "pairs.tsv"
    path.write_text("gold_label\tSentence1\tsentence2\nNeutral\ta\tb\n-\tc\td\n2\te\tf\n")
    pairs, relations = read_inference(path)
    assert (pairs.texts["text_pair"], relations.tolist()) == (["b", "f"], [1, 2])
    path.write_text("label\tpremise\thypothesis\nneutral\ta\tb\nmaybe\tc\td\n")
    with pytest.raises(FewLabelError, match="row 3"):
        read_inference(path)


@pytest.mark.parametrize("method", [methods.UDA, methods.FixMatch])
def test_the_strong_view_is_the_round_trip_sentence_by_sentence(
    method, trainer, starts, monkeypatch
):
    calls = []

    def translate(model, texts, source, target, temperature):
        calls.append((model, target, temperature))
        return [f"q {text}" for text in texts]

    monkeypatch.setattr(back_translation, "_translate", translate)
    chosen = method(back_translate=True, translator="there", back_translator="back", pivot="French")
    assert chosen.round_trip(["Hi all. go on", ""]) == ["q q Hi all. q q Go on", ""]
    assert calls == [("there", "French", 0.0), ("back", "English", 0.7)]

    source = trainer()
    chosen.set_params(steps=2, unlabeled_batch_size=4, word_dropout=0.0)
    paraphrases = chosen.paraphrases(source)
    assert sum(text.startswith("q q") for text in paraphrases.texts["text"]) == 8
    learner = source.initial_state(chosen, "", paraphrases=paraphrases)
    for learner.done in range(2):
        step = learner.next_step()
        assert torch.equal(step.strong_unlabeled().lengths, step.weak(step.unlabeled).lengths + 2)


def test_a_round_trip_that_loses_its_sentence_is_not_used(monkeypatch):
    written = ["The only way to bear this movie.", "They came in the first series.", ""]
    monkeypatch.setattr(back_translation, "_translate", lambda *arguments: written)
    text = "the only way to tolerate this film . norton is magnetic . a return to magic"
    kept = "The only way to bear this movie. norton is magnetic . a return to magic"
    assert methods.UDA().round_trip([text]) == [kept]


def test_a_generated_text_is_cut_by_its_own_prompts_length(tiny_writer):
    seq2seq, prompts = Seq2Seq.named(str(tiny_writer())), ["a b", "a b c d w x y z"]
    whole = seq2seq.generate(prompts, Decoding(30, temperature=1.0)).texts
    cut = seq2seq.generate(prompts, Decoding(30, temperature=1.0, length_ratio=1)).texts
    assert all(map(str.startswith, whole, cut))
    assert 0 < len(cut[0]) < len(cut[1]) < len(whole[1])


@pytest.mark.parametrize("method", [methods.UDA, methods.FixMatch])
def test_a_pretrained_network_that_tips_to_one_class_is_aligned(method, trainer):
    chosen, tipped = method(), torch.tensor([[3.0, 0.0], [1.0, 0.0]])
    state = trainer().initial_state(chosen, "")
    for _ in range(10):
        probs = state.objective.probs(state.next_step(), tipped)
    assert probs.argmax(1).tolist() == [0, 1]
    assert method(align=False).probs(state.next_step(), tipped).argmax(1).tolist() == [0, 0]


def test_strata_writes_the_same_pairs_for_any_seed(make, trainer):
    method, other = make("strata", generator_steps=0), trainer()
    other.seed = 1
    assert method.generated_pairs(trainer())[0].texts == method.generated_pairs(other)[0].texts


def test_back_translation_runs_with_real_models(tiny_writer):
    models = {"translator": str(tiny_writer("bart")), "back_translator": str(tiny_writer())}
    method = methods.UDA(back_translate=True, steps=40, unlabeled_batch_size=4, noise=0.0, **models)
    fitted = FewLabelClassifier(method, network="lstm-8-8").fit(TEXTS, LABELS)
    assert fitted.report_["training"][0]["steps"][-1] == 40


def test_what_cannot_work_is_refused(make, tiny_text):
    def refused(method, message, network=None, rows=TEXTS):
        with pytest.raises(FewLabelError, match=message):
            FewLabelClassifier(method, network=network or tiny_text()).fit(rows, LABELS)

    masked = tiny_text("bert", "AutoModelForMaskedLM")
    refused("itft", "inference_file")
    refused("sentaugment", "corpus=PATH")
    refused("lmft", "masked word")
    refused("entailment", "has not learned inference")
    refused("prompt", "'bad'.* will not do", masked)
    refused(make("prompt", template="none"), "gap", masked)
    refused(make("strata", generator=str(masked)), "cannot write text")
    refused(make("strata", threshold=0.5, inference_model=str(masked)), "apart")
    refused("strata", "text model", "mlp", RANDOM.normal(size=(40, 3)))
    refused(methods.UDA(back_translate=True), "reads texts", "mlp", RANDOM.normal(size=(40, 3)))
