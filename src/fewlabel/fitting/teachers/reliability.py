"""How far a teacher can be trusted on each class, judged by labeled rows that it has not seen."""

import numpy as np

_ODD_ONE_OUT = 0.05  # the chance that a teacher knows nothing of a class, if it knows the others
_CLASS_VARIANCE = 0.15  # of the mean standard score of a class's rows, around what is expected


def is_reliable(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whether a teacher knows each class, by its standard scores for the labeled rows.

    If it does, a row's own class scores about as high as the best of so many chance scores. If it
    knows nothing, that class scores 0, and if it mixes the classes up a little less.
    """
    classes = scores.shape[1]
    counts = np.bincount(labels, minlength=classes)
    labeled, high = counts > 0, np.sqrt(np.log(classes))
    own = np.bincount(labels, scores[np.arange(len(labels)), labels], classes)
    means, variances = own[labeled] / counts[labeled], _CLASS_VARIANCE + 1 / counts[labeled]
    apt, meaningless, shuffled = (
        -((means - expected) ** 2) / (2 * variances) for expected in (high, 0, high / (1 - classes))
    )
    good, bad = apt + np.log(1 - _ODD_ONE_OUT), meaningless + np.log(_ODD_ONE_OUT)
    otherwise = np.logaddexp(meaningless.sum(), shuffled.sum()) - np.log(2)
    verdicts = np.ones(classes, dtype=bool)  # A class without a label has only its teachers.
    verdicts[labeled] = (good > bad) & (np.logaddexp(good, bad).sum() > otherwise)
    return verdicts
