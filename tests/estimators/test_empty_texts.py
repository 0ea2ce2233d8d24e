"""Empty texts teach nothing and get no prediction."""

import numpy as np
import pandas as pd
import pytest

from fewlabel import FewLabelClassifier, FewLabelError
from fewlabel.data.pairs import pairs_from_python
from fewlabel.methods import Supervised

TEXTS = [f"{topic} number {row}" for row in range(12) for topic in ("late parcel", "wrong bill")]
LABELS = ["parcel", "bill"] * 4 + [None] * 16


@pytest.mark.parametrize("kind", ["counts", "embeddings", "trained"])
def test_empty_texts_change_nothing_and_get_no_prediction(kind, tiny_text):
    def fitted(texts, labels):
        method = Supervised(steps=4) if kind == "trained" else "auto"
        encoder = str(tiny_text()) if kind == "embeddings" else "tfidf"
        return FewLabelClassifier(method, encoder=encoder, effort="fast").fit(texts, labels)

    with pytest.warns(UserWarning, match="No prediction for 3 rows whose text is empty"):
        model = fitted([*TEXTS, None, " ", ""], [*LABELS, "bill", None, None])
    assert [label is None for label in model.transduction_] == [False] * 24 + [True] * 3
    with pytest.warns(UserWarning, match="1 row whose text is empty"):
        assert model.predict(["", TEXTS[0]])[0] is None
    clean = fitted(TEXTS, LABELS)
    np.testing.assert_allclose(model.predict_proba(TEXTS), clean.predict_proba(TEXTS), atol=1e-4)


def test_a_row_with_other_inputs_is_still_a_row():
    frame = pd.DataFrame({"text": TEXTS, "amount": np.tile([1.5, 9.5], 12)})
    model = FewLabelClassifier(encoder="tfidf", effort="fast").fit(frame, LABELS)
    with pytest.warns(UserWarning, match="1 row whose text is empty"):
        found = model.predict(pd.DataFrame({"text": ["", ""], "amount": [9.5, None]}))
    assert [label is None for label in found] == [False, True]


def test_a_class_with_only_empty_texts_is_named():
    with pytest.raises(FewLabelError, match="Every labeled text of 'lost' is empty"):
        FewLabelClassifier(encoder="tfidf").fit([*TEXTS, ""], [*LABELS, "lost"])


def test_a_target_without_a_source_is_left_out():
    pairs = pairs_from_python(["a source", ""], ["its target", "no source"])
    assert pairs.labeled.tolist() == [0]
    assert "Left out 1 target whose source text is empty." in pairs.notes
