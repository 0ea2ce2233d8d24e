"""A picture-and-text model, such as SigLIP or CLIP, as a zero-shot teacher of pictures."""

import numpy as np
from scipy.special import expit, softmax

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import listed
from fewlabel.data import Dataset
from fewlabel.data.labels.classes import wordings_of
from fewlabel.encoders.image import ImageEncoder
from fewlabel.encoders.pretrained import image_model
from fewlabel.encoders.pretrained.defaults import PICTURE_AND_TEXT_MODEL
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.teachers.base import Teacher
from fewlabel.fitting.teachers.costly import DEFAULT_ROWS

_REST = "something else"  # what a class is compared with, where it is judged alone
_INVERSE_TEMPERATURE = 100.0  # about what these models learn


class ZeroShotPictures(Teacher):
    """Scores a class by how similar a picture is to a caption with its wording.

    The feature cache keeps the pictures' vectors, so other classes need no new pass over them.
    """

    def __init__(self, given: str, dataset: Dataset, context: FitContext) -> None:
        self.wordings = wordings_of(dataset.classes, context.config.classes or {})
        if (rest := context.config.objective(dataset).rest) is not None:
            self.wordings[rest] = _REST
        if lacking := [
            name for name, w in zip(dataset.classes, self.wordings, strict=True) if not w
        ]:
            raise FewLabelError(
                f"The teacher {given} needs each class in words, but {listed(lacking)} says "
                "nothing. Describe the classes with --classes."
            )
        model = image_model(given)
        if not model.reads_captions:
            raise FewLabelError(
                f"{given} cannot teach pictures, since it is no CLIP or SigLIP model with a text "
                f"tower. Name one such as {PICTURE_AND_TEXT_MODEL}."
            )
        self.name, self.most_rows = model.label, context.config.teacher_rows or DEFAULT_ROWS
        self.encoder, self.inputs = ImageEncoder(model), dataset.inputs
        self.is_multilabel = dataset.is_multilabel

    def scores(self, rows: np.ndarray) -> np.ndarray:
        wordings = [*self.wordings, _REST] if self.is_multilabel else self.wordings
        names = self.encoder.encode_names(wordings).values
        pictures = self.encoder.encode(self.inputs.take(rows))[0].values
        # Not centered on these rows, which would hand a large class's pictures to the others.
        logits = _INVERSE_TEMPERATURE * pictures @ names.T
        if self.is_multilabel:
            return expit(logits[:, :-1] - logits[:, -1:])
        return softmax(logits, axis=1)
