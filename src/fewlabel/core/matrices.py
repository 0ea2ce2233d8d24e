"""Small row-wise operations on matrices."""

import numpy as np

PADDING = -1  # fills up rows of token numbers


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    """Scale each row to length 1. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None]
    return matrix / np.maximum(lengths, 1e-12)


def typical_length(matrix: np.ndarray) -> float:
    """The root mean square of the rows' lengths, or 1 if all are zero."""
    return float(np.linalg.norm(matrix) / np.sqrt(len(matrix))) or 1.0


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    """Encode class indices as rows of zeros and ones, of shape (rows, classes)."""
    return (labels[:, None] == np.arange(classes)).astype(np.float32)
