import numpy as np
import pytest
from samples import orders, tickets
from sklearn.feature_extraction.text import TfidfVectorizer

from fewlabel.data import dataset_from_python
from fewlabel.encoders import FeatureBlock, choose_encoders, encode, fit_preprocessors
from fewlabel.encoders.scaling import ColumnScaler
from fewlabel.encoders.text import Tfidf


def blocks_of(rows, *names):
    dataset = dataset_from_python(rows, np.arange(len(rows)) % 2)
    return encode(choose_encoders(dataset.inputs, dataset.labeled, names), dataset.inputs)


def test_columns_are_standardized_and_clipped_softly():
    values = np.c_[np.random.default_rng(0).normal(5, 3, 200), np.ones(200), np.full(200, np.nan)]
    scaler = ColumnScaler.fit(values, indicators=0)
    scores = (values[:, :1] - values[:, 0].mean()) / values[:, 0].std()
    expected = scores / np.sqrt(1 + (scores / 3) ** 2)
    np.testing.assert_allclose(scaler.scale(values), expected / np.sqrt((expected**2).mean()))
    gap, outlier = scaler.scale(np.array([[np.nan, 1, 1], [1e308, 1, 1]]))[:, 0]
    assert gap == 0
    assert outlier == pytest.approx(3 / scaler.length)


def test_tfidf_keeps_the_similarities_of_scikit_learns():
    texts = tickets(40)[0]["text"].tolist()
    block = FeatureBlock("tfidf", "counts", Tfidf().encode(texts))
    scaler = fit_preprocessors([block], 0)[0].scalers[0]
    peer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True)
    expected = peer.fit_transform(texts).toarray()
    expected -= expected.mean(axis=0)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    found = scaler.scale(block.values)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=0.05)


def test_a_table_and_its_text_are_viewed_together_and_apart():
    blocks = blocks_of(orders(150)[0].assign(note=tickets()[0]["text"]), "tfidf")
    views = fit_preprocessors(blocks, 0)
    assert [view.name for view in views] == ["", "without dates", "tfidf", "columns", "dates"]
    for view in views:
        assert (view.vectors(blocks) ** 2).sum(axis=1).mean() == pytest.approx(1)


def test_dates_keep_their_hour_even_if_one_batch_is_all_midnight():
    frame = orders()[0][["amount", "placed"]]
    dataset = dataset_from_python(frame, np.arange(200) % 2)
    _, encoder = choose_encoders(dataset.inputs, dataset.labeled, [])
    dataset.inputs.table.loc[0, "placed"] = np.datetime64("2024-03-06T15:00")
    first, midnights = (encoder.encode(dataset.inputs.take(np.array([row])))[0] for row in (0, 1))
    assert first.values[0, :4].tolist() == [1709737200, 3, 3, 15]
    assert midnights.values.shape == first.values.shape


def test_rows_of_unit_length_are_taken_as_embeddings():
    vectors = np.random.default_rng(0).normal(size=(20, 64))
    assert blocks_of(vectors)[0].form == "columns"
    assert blocks_of(vectors, "embeddings")[0].form == "embedding"
    assert blocks_of(vectors / np.linalg.norm(vectors, axis=1)[:, None])[0].form == "embedding"
