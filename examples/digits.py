"""Write scikit-learn's digits as a user's image folders: five labels a digit, and a test set.

The digits were collected and labeled by Alpaydin and Kaynak (UCI Machine Learning Repository).
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

LABELS_PER_CLASS = 5
TEST_ROWS = 400

out, digits = Path(sys.argv[1]), load_digits()
labeled = np.zeros(10, dtype=int)
for position, row in enumerate(np.random.default_rng(0).permutation(len(digits.target))):
    digit = digits.target[row]
    if position < TEST_ROWS:
        folder = out / "test" / str(digit)
    elif labeled[digit] < LABELS_PER_CLASS:
        folder = out / "digits" / str(digit)
        labeled[digit] += 1
    else:
        folder = out / "digits" / "unlabeled"
    folder.mkdir(parents=True, exist_ok=True)
    ink = (digits.images[row] * 255 / 16).astype(np.uint8)
    Image.fromarray(255 - ink).save(folder / f"{row:04}.png")
