import numpy as np
import pandas as pd
import pytest
from samples import TOPICS, blobs, hide, tickets

from fewlabel import FewLabelClassifier, FewLabelError, load
from fewlabel.data import dataset_from_source, read_classes, read_source
from fewlabel.data.labels.classes import words_of
from fewlabel.fitting.teachers.reliability import is_reliable
from fewlabel.methods import Auto, LabelsOnly

DESCRIBED = {name: " ".join(words.split()[:4]) for name, words in TOPICS.items()}


def fit(texts, labels=None, method="auto", classes=DESCRIBED):
    return FewLabelClassifier(method, encoder="tfidf", classes=classes).fit(texts, labels)


def test_descriptions_alone_train_and_the_pool_finds_the_words_that_they_lack(tmp_path):
    frame, truth = tickets()
    fitted = fit(frame["text"])
    assert (fitted.transduction_ == truth).mean() > 0.97
    assert fitted.report_["verdict"]["basis"] == "none"
    assert "0 labeled" in fitted.report_.html()
    fitted.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(frame["text"]), truth)
    unnamed = [" ".join(words.split()[4:]) for words in TOPICS.values()]
    assert fitted.predict(unnamed).tolist() == list(TOPICS)


@pytest.mark.parametrize("method", ["auto", "labels-only"])
def test_a_listed_class_needs_no_label(method):
    frame, truth = tickets()
    fitted = fit(frame["text"], frame["label"].where(truth != "login"), method)
    assert (fitted.transduction_ == truth)[truth == "login"].mean() > 0.8


def test_classes_may_come_from_the_label_column():
    frame, _ = tickets()
    assert fit(frame["text"], classes=frame["label"].unique()).classes_.tolist() == list(TOPICS)


def test_labels_only_gains_from_names_too():
    frame, truth = tickets(per_class=1)
    short = [" ".join(text.split()[:6]) for text in frame["text"]]
    named, bare = (fit(short, frame["label"], LabelsOnly(names=on)) for on in (True, False))
    assert named.score(short, truth) > bare.score(short, truth) + 0.1


def test_misleading_names_change_nothing_and_the_report_says_so():
    frame, _ = tickets()
    shuffled = dict(zip(DESCRIBED, np.roll(list(DESCRIBED.values()), 1), strict=True))
    misled, bare = (
        fit(frame["text"], frame["label"], Auto(names=on), shuffled) for on in (True, False)
    )
    np.testing.assert_array_equal(misled.transduction_, bare.transduction_)
    assert "not used" in str(misled.report_)


def test_one_unfit_name_is_dropped_and_the_others_kept():
    labels = np.repeat(np.arange(6), 10)
    scores = np.random.default_rng(0).normal(size=(60, 6))
    scores[np.arange(60), labels] += np.where(labels == 2, -0.5, 2)
    assert np.flatnonzero(~is_reliable(scores, labels, np.ones(6, bool), 1)).tolist() == [2]


def test_names_work_for_pairs_and_for_texts_in_a_table():
    frame, truth = tickets()
    pairs = [("hello there", text) for text in frame["text"]]
    table = frame[["text"]].assign(amount=np.random.default_rng(0).normal(size=len(frame)))
    for rows in (pairs, table):
        for labels in (None, frame["label"]):
            assert (fit(rows, labels).transduction_ == truth).mean() > 0.9


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("MeanOfTransportation", "mean of transportation"),
        ("card_not_working", "card not working"),
        ("猫", "猫"),
        *((code, "") for code in ("0", "A", "class_1", "LABEL_0", "Group B", 3, True)),
    ],
)
def test_a_name_is_read_as_words_unless_it_is_a_code(name, words):
    assert words_of(name) == words


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("classes.txt", "billing: about money\n\nlogin\n"),
        ("classes.txt", "Class\r\nbilling:about money\r\nlogin:\r\n"),
        ("classes.csv", "\ufeffLabel;Description\nbilling;about money\n;\nlogin ;\n"),
        ("classes.jsonl", '{"class": "billing", "description": "about money"}\n{"class": "login"}'),
    ],
)
def test_a_list_of_classes_is_read_as_people_write_it(name, content, tmp_path):
    (tmp_path / name).write_bytes(content.encode())
    assert read_classes(tmp_path / name) == {"billing": "about money", "login": ""}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("billing,about money\nlogin,passwords\n", "no column 'class'"),
        ("class,meaning\nbilling,money\nlogin,passwords\n", "'meaning'"),
        ("class\nbilling\nBilling\n", "twice"),
    ],
)
def test_a_list_that_would_lose_something_is_refused(content, message, tmp_path):
    (tmp_path / "classes.csv").write_text(content)
    with pytest.raises(FewLabelError, match=message):
        read_classes(tmp_path / "classes.csv")


def test_listed_classes_meet_the_labels_in_any_spelling_and_type(tmp_path):
    frame, _ = tickets(12)
    frame.assign(label=pd.array([0, 1] + [None] * 10, "Int64")).to_parquet(tmp_path / "a.parquet")
    dataset = dataset_from_source(
        read_source(tmp_path / "a.parquet"), classes={"1": "x y", "2": "z"}
    )
    assert (dataset.classes.tolist(), dataset.wordings) == ([0, 1, 2], ["", "x y", "z"])
    frame.to_csv(tmp_path / "a.csv", index=False)
    dataset = dataset_from_source(read_source(tmp_path / "a.csv"), classes={"LOGIN": "x y"})
    assert dataset.wordings == ["billing", "login: x y", "shipping"]


def test_a_class_that_nothing_can_teach_is_refused():
    frame, _ = tickets()
    with pytest.raises(FewLabelError, match="in words"):
        fit(frame["text"], classes=["A", "B"])
    for method in ("poisson", "vat"):
        with pytest.raises(FewLabelError, match="no label for 'billing'"):
            fit(frame["text"], method=method)
    vectors, truth = blobs()
    with pytest.raises(FewLabelError, match="Only texts"):
        FewLabelClassifier(classes=[0, 1, 2, 3]).fit(vectors, hide(truth, 3))


def test_a_handful_of_texts_is_enough_though_every_term_is_rare():
    texts = ["please refund my invoice", "I forgot my password", "wrong charge on the invoice"]
    classes = {"billing": "invoice refund charge", "login": "password account"}
    model = FewLabelClassifier(encoder="tfidf", classes=classes).fit(texts)
    assert list(model.predict([*texts, "reset password"])) == ["billing", "login"] * 2
