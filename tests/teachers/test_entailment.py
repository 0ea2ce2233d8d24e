import numpy as np
import pytest
from samples import orders, tagged_tickets, tickets

import fewlabel
from fewlabel import FewLabelError
from fewlabel.fitting.teachers.entailment import HYPOTHESIS, MOST_CLASSES, Entailment
from fewlabel.methods import Auto

TEXTS = ["my card is lost", "where is the parcel", "", "a [SEP] b " * 500]


@pytest.fixture
def judge(tiny_text):
    return str(tiny_text("bert", "AutoModelForSequenceClassification"))


def test_scores_are_those_of_the_zero_shot_pipeline_and_are_cached(teacher_of, judge, monkeypatch):
    from transformers import AutoModelForSequenceClassification, pipeline

    monkeypatch.setattr("fewlabel.fitting.teachers.entailment.has_bfloat16", lambda device: False)
    classes = {"bank_card": "", "post": "letters"}
    scores = teacher_of(TEXTS, None, judge, classes)[0].scores(np.arange(4))
    wordings = ["bank card", "post: letters"]
    model = AutoModelForSequenceClassification.from_pretrained(judge)
    model.config.label2id = {"entailment": 1}
    zero_shot = pipeline("zero-shot-classification", model, tokenizer=judge, device="cpu")
    found = zero_shot(TEXTS[0], wordings, hypothesis_template=HYPOTHESIS)
    expected = [found["scores"][found["labels"].index(wording)] for wording in wordings]
    np.testing.assert_allclose(scores[0], expected, atol=1e-4)
    assert np.isfinite(scores).all(axis=1).tolist() == [True, True, False, True]

    monkeypatch.setattr(Entailment, "prepare", None)
    again = teacher_of(TEXTS[::-1], None, judge, classes)[0].scores(np.arange(4))
    np.testing.assert_array_equal(again, scores[::-1])


def test_of_many_classes_only_the_closest_are_tried(judge, monkeypatch):
    words = ["apple", "bread", "cheese", "dates", "eggs", "flour", "grapes", "honey"]
    tried, answer = {}, Entailment.answer

    def recorded(self, row):
        tried[row] = dict(found := answer(self, row))
        return found

    monkeypatch.setattr(Entailment, "answer", recorded)
    frame = tickets(60)[0].assign(text=[f"{words[row % 8]} {row}" for row in range(60)], label=None)
    fewlabel.fit(
        frame,
        classes=words,
        teacher=judge,
        teacher_rows=15,
        encoder="tfidf",
        method=Auto(candidates="linear,poisson"),
    )
    assert 10 <= len(tried) <= 15
    assert all(len(scores) == MOST_CLASSES and row % 8 in scores for row, scores in tried.items())


def test_one_class_is_scored_against_the_rest(teacher_of, judge):
    teacher, _ = teacher_of(TEXTS, ["card", None, None, None], judge, positive="card")
    np.testing.assert_allclose(teacher.scores(np.arange(2)).sum(axis=1), 1, atol=1e-4)


def test_what_an_entailment_model_cannot_do_is_refused(teacher_of, judge, tiny_text):
    with pytest.raises(FewLabelError, match="no entailment model"):
        teacher_of(TEXTS, None, str(tiny_text()), ["card", "post"])
    with pytest.raises(FewLabelError, match="each class in words"):
        teacher_of(TEXTS, None, judge, [0, 1])
    with pytest.raises(FewLabelError, match="cannot read table input"):
        teacher_of(orders(40)[0].drop(columns="city"), None, judge, ["web", "store"])


def test_with_several_labels_a_row_each_is_judged_by_itself(judge):
    frame, _ = tagged_tickets(30, 12)
    scores, answer = [], Entailment.answer
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Entailment, "answer", lambda *a: scores.append(answer(*a)) or scores[-1])
        fewlabel.fit(frame, encoder="tfidf", teacher=judge, teacher_rows=20)
    assert scores
    assert all(abs(sum(score for _, score in each) - 1) > 1e-4 for each in scores)
