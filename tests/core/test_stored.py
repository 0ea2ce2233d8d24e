import json

import numpy as np
import pytest

from fewlabel.core.stored import flatten, rebuild
from fewlabel.model.scorers.base import LinearScorer, SumScorer


def test_a_shared_object_is_stored_once_and_stays_shared():
    part = LinearScorer(None, np.eye(2), np.ones(2))
    tree, arrays = flatten(SumScorer([part, part], [0.5, np.float32(2)]))
    rebuilt = rebuild(json.loads(json.dumps(tree)), arrays)
    assert len(arrays) == 2
    assert rebuilt.parts[0] is rebuilt.parts[1]
    assert rebuilt.weights == [0.5, 2.0]
    np.testing.assert_array_equal(rebuilt.parts[0].weights, np.eye(2))


def test_only_registered_types_are_stored_or_built():
    with pytest.raises(TypeError, match="no stored form"):
        flatten([object()])
    with pytest.raises(KeyError):
        rebuild({"objects": [{"type": "os.system", "fields": {}}], "root": None}, {})
