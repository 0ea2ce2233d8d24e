import numpy as np
import pandas as pd
import pytest
import sacrebleu
import torch
import transformers
from learners import close
from sklearn.base import clone

from fewlabel import FewLabelClassifier, FewLabelError, FewLabelGenerator, load
from fewlabel.data.pairs import pairs_from_python
from fewlabel.evaluation.text_metrics import assess_outputs
from fewlabel.methods import NoisySelfTraining
from fewlabel.nn.augment.text import WordNoise
from fewlabel.nn.networks.decoding import Decoding
from fewlabel.nn.networks.seq2seq import Seq2Seq
from fewlabel.nn.networks.seq2seq_network import GenerationEngine
from fewlabel.nn.training.seq2seq import Seq2SeqTrainer

QUICK = {"steps": 120, "guessed_steps": 40, "batch_size": 12, "learning_rate": 1e-2, "beams": 2}


def summaries(rows, seed=0):
    """A text repeats one of six letters among digits, and its summary is that letter, thrice."""
    rng = np.random.default_rng(seed)
    letters = rng.choice(list("abcdef"), rows)
    texts = [" ".join(rng.permutation([*[c] * 4, *rng.choice(list("0123"), 5)])) for c in letters]
    return texts, [f"{letter} {letter} {letter}" for letter in letters]


@pytest.mark.parametrize("architecture", ["t5", "bart"])
def test_summaries_are_learned_scored_by_rouge_and_saved(architecture, tiny_writer, tmp_path):
    texts, targets = summaries(200)
    generator = FewLabelGenerator(NoisySelfTraining(**QUICK), network=tiny_writer(architecture))
    fitted = clone(generator).fit(texts, targets[:120] + [None] * 80)
    assert fitted.transduction_[:120].tolist() == targets[:120]
    assert (fitted.transduction_ == targets).mean() > 0.95
    report = fitted.report_
    assert [score["name"] for score in report["scores"]] == ["ROUGE-L", "ROUGE-1", "ROUGE-2"]
    assert (report["verdict"]["checked"], report["baseline"]) == (24, "labels-only")
    assert report["checked_examples"][0]["source"] in report.html()
    new, wanted = summaries(20, seed=1)
    assert fitted.score(new, wanted) > 0.9
    fitted.save(tmp_path / "model")
    assert load(tmp_path / "model").predict(new).tolist() == fitted.predict(new).tolist()


def test_a_fresh_student_learns_clean_guesses_and_no_held_out_row(tiny_writer, monkeypatch):
    stages, train = [], Seq2SeqTrainer.train

    def spy(self, start, objective, name):
        stages.append((start, objective, train(self, start, objective, name)))
        return stages[-1][2]

    monkeypatch.setattr(Seq2SeqTrainer, "train", spy)
    texts, targets = summaries(60)
    method = NoisySelfTraining(steps=5, guessed_steps=2, holdout=True, prefix="z ", beams=1)
    fitted = FewLabelGenerator(method, network=tiny_writer())
    fitted.fit(texts + texts[:30], targets[:30] + [""] * 60)
    (_, real, teacher), (fresh, guessed, student), (start, again, _) = stages
    assert (fresh.weights, start, again) == ({}, student, real)
    assert (real.word_noise, guessed.word_noise) == (WordNoise(), WordNoise(0.2, 0.2, 3))
    assert (len(real.sources), set(guessed.sources)) == (24, set(texts[30:]))
    clean = teacher.generate([f"z {text}" for text in guessed.sources], fitted.model_.decoding)
    assert guessed.targets == clean.texts


def test_word_noise_keeps_its_promises():
    rng, words = np.random.default_rng(0), [str(number) for number in range(40)]
    text = " ".join(words)
    assert WordNoise()("a  b", "_", rng) == "a  b"
    moves = [np.array(WordNoise(shuffle=3)(text, "_", rng).split(), int) - range(40) for _ in words]
    assert np.abs(moves).max() == 2
    assert all(WordNoise(drop=0.95)("a b", "_", rng) for _ in range(50))
    noised = WordNoise(0.2, 0.25)(" ".join(words * 200), "_", rng).split()
    close(torch.tensor([len(noised) / 8000, noised.count("_") / len(noised)]), [0.8, 0.25], 0.02)


def test_sampling_follows_the_model_and_not_the_batch(tiny_writer, monkeypatch, tmp_path):
    writer = Seq2Seq.named(str(tiny_writer()))
    prompts = ["a b".replace(" ", " " * (1 + i % 40)) + " " * (i // 40) for i in range(800)]
    decoding = Decoding(1, temperature=0.7, is_final=True)
    written = writer.generate(prompts, decoding)
    network = writer.network().eval()
    logits = network.logits(network.tokens(text=["a b"]), torch.tensor([[1]]))[0, 0].detach()
    for token in (logits[3:].topk(3).indices + 3).tolist():
        is_it = np.array(written.texts) == writer.feed.tokenizer.decode(token)
        assert is_it.mean() == pytest.approx((logits / 0.7).softmax(0)[token].item(), abs=0.05)
        close(torch.tensor(written.confidence[is_it]), logits.softmax(0)[token].item(), 1e-4)
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path))
    assert writer.generate(prompts[50:70], decoding).texts == written.texts[50:70]


def test_scores_are_sacrebleus_and_their_intervals_are_paired():
    rng = np.random.default_rng(0)
    targets = [" ".join(rng.choice(["der", "Hund", "läuft", "heim", "."], 9)) for _ in range(60)]
    better = [text[: rng.integers(20, 40)] for text in targets]
    worse = [text[:-4] for text in better]
    found = assess_outputs("bleu", targets, better, worse, np.arange(60), "test", [])
    for score, peer in zip(
        found.scores, (sacrebleu.corpus_chrf, sacrebleu.corpus_bleu), strict=True
    ):
        own, other = (peer(texts, [targets]).score / 100 for texts in (better, worse))
        assert (score.own.estimate, score.gain.estimate) == pytest.approx((own, own - other))
        assert np.ptp(score.gain.interval) < np.ptp(score.own.interval) / 2
    assert found.assessment.outcome == "helped"
    same = assess_outputs("rouge", ["кот спит дома"], ["кот дома"], None, [0], "test", [])
    assert [score.own.estimate for score in same.scores] == pytest.approx([0.8, 0.8, 0])
    assert same.scores[0].own.interval is None


def test_a_time_limit_cuts_the_steps_and_says_how_to_repeat(tiny_writer):
    texts, targets = summaries(30)
    generator = FewLabelGenerator(
        NoisySelfTraining(steps=10**6), network=tiny_writer(), time_limit=0.1
    )
    assert "--set steps=20 " in str(generator.fit(texts, targets[:20] + [None] * 10).report_)


def test_checkpoints_do_not_serve_a_fit_that_keeps_other_targets_back(
    tiny_writer, tmp_path, monkeypatch
):
    monkeypatch.setattr("fewlabel.nn.training.checkpoints.Checkpoints.discard", lambda self: None)
    texts, targets = summaries(30)
    method = NoisySelfTraining(steps=2, holdout=True, beams=1)
    generator = FewLabelGenerator(method, network=tiny_writer(), checkpoints=tmp_path, resume=True)
    generator.fit(texts, targets)
    with pytest.raises(FewLabelError, match="other rows or settings"):
        generator.fit(texts, targets, groups=np.arange(30) // 3)


def test_a_multilingual_model_is_told_its_languages(tmp_path):
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "▁", *"abcdef0123", "en"]
    codes = ["eng_Latn", "deu_Latn"]
    tokenizer = transformers.NllbTokenizer(
        vocab={token: i for i, token in enumerate(tokens + codes)},
        merges=[],
        additional_special_tokens=codes,
    )
    tokenizer.save_pretrained(tmp_path)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    sizes = {f"{side}coder_{k}": v for side in ("en", "de") for k, v in sizes.items()}
    config = transformers.M2M100Config(vocab_size=len(tokenizer), d_model=16, **sizes)
    transformers.M2M100ForConditionalGeneration(config).save_pretrained(tmp_path)
    method = NoisySelfTraining(steps=2, beams=1, language="eng_Latn", target_language="deu_Latn")
    fitted = FewLabelGenerator(method, network=tmp_path).fit(*summaries(6))
    engine = GenerationEngine(fitted.model_.writer.network, fitted.model_.decoding)
    assert engine.run(["a"])[0, 1] == tokenizer.convert_tokens_to_ids("deu_Latn")
    with pytest.raises(FewLabelError, match="eng_Latn"):
        fitted.set_params(method__language="en").fit(*summaries(6))


def test_whole_numbers_stay_whole_beside_blanks():
    assert pairs_from_python(["a", "b"], pd.Series([1, None])).targets.tolist() == ["1", ""]


def test_bad_input_is_refused(tiny_writer, tiny_text):
    texts, targets = summaries(4)
    for generator, rows, labels, message in [
        (FewLabelGenerator(network=tiny_writer()), texts, [None] * 4, "no target text"),
        (FewLabelGenerator(network=tiny_writer()), texts, ["привет"] * 4, "cannot write.*'в'"),
        (FewLabelGenerator(network=tiny_writer()), texts, targets[:3], "inconsistent"),
        (FewLabelGenerator(network=tiny_writer()), np.ones((4, 2)), targets, "must hold texts"),
        (FewLabelGenerator(network=tiny_text()), texts, targets, "cannot write text"),
        (FewLabelGenerator("vat"), texts, targets, "--task classify"),
        (FewLabelClassifier("noisy-self-training"), texts, targets, "--task generate"),
    ]:
        with pytest.raises(FewLabelError, match=message):
            generator.fit(rows, labels)
