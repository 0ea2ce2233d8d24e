"""What full effort adds for English texts, where the user named no encoder."""

import math
import time
from dataclasses import dataclass, field

from fewlabel.core import progress
from fewlabel.core.errors import FewLabelError
from fewlabel.data import Dataset, Inputs
from fewlabel.encoders import Encoder
from fewlabel.encoders.pretrained import WholeText, defaults, text_model
from fewlabel.encoders.text import TextEncoder
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.second_encoder import FEWEST_LABELS, SecondEncoder
from fewlabel.fitting.time_budget import encoding_seconds
from fewlabel.methods.blends import BlendMethod

_SHARE_OF_TIME = 0.5  # of a time limit, for encoding
_SETUP_SECONDS = 10  # to convert and load a model
_TIMED_ROWS = 47  # a prime, so that the forecast times other rows, which are not cached yet


def at_full_effort(
    encoders: list[Encoder], dataset: Dataset, context: FitContext
) -> tuple[list[Encoder], SecondEncoder | None, list[str]]:
    """The encoders with a larger one for English, any second one that was tried, and notes.

    A fit that may fine-tune spends its time on that instead.
    """
    config, method = context.config, context.config.method
    is_wanted = config.effort == "full" and not (config.encoders or dataset.is_multilabel)
    small = next((each for each in encoders if isinstance(each, TextEncoder)), None)
    if not (is_wanted and small and isinstance(method, BlendMethod)) or method.tune_below:
        return encoders, None, []
    if not defaults.ENGLISH_TEXT_MODEL.endswith(small.label):
        return encoders, None, []

    deadline = time.monotonic() + _SHARE_OF_TIME * context.budget.left
    loader = _Loader(
        dataset.inputs, context.test_rows, getattr(small.model, "whole", None), deadline
    )
    if (larger := loader.load(defaults.LARGER_TEXT_MODEL, mixed=True)) is None:
        return encoders, None, loader.notes
    if len(dataset.labeled) < FEWEST_LABELS or len(dataset.lacking):
        # So few labels cannot choose a second encoder. The small one is cheap, and errs elsewhere.
        return [*encoders, larger], None, []
    encoders = [larger if each is small else each for each in encoders]
    if (other := loader.load(defaults.SECOND_TEXT_MODEL)) is None:
        return encoders, None, loader.notes
    second = SecondEncoder.tried(other, [larger], dataset)
    return encoders, second, [second.note]


@dataclass
class _Loader:
    """Loads models that a fit can do without, as long as all can encode the rows in time."""

    inputs: Inputs
    test_rows: int
    whole: WholeText | None
    deadline: float
    notes: list[str] = field(default_factory=list)

    def load(self, name: str, mixed: bool = False) -> TextEncoder | None:
        reason = "the time limit is too short"
        try:
            if time.monotonic() + _SETUP_SECONDS < self.deadline:
                model = text_model(name, self.whole)
                encoder = TextEncoder(model.with_mixed_pooling() if mixed else model)
                if self.deadline < math.inf:
                    rows = len(self.inputs) + self.test_rows
                    self.deadline -= rows * encoding_seconds([encoder], self.inputs, _TIMED_ROWS)
                if time.monotonic() < self.deadline:
                    return encoder
        except FewLabelError as error:
            progress.warn(f"Going on without the encoder {name}. {error}")
            reason = "it could not be downloaded"
        self.notes.append(f"The encoder {name} was left out, since {reason}.")
        return None
