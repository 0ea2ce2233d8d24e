"""Trains a small multilayer perceptron on soft targets, with input noise.

It is written in NumPy since importing torch would take as long as the training, and
scikit-learn's perceptron takes neither soft targets nor noise.
"""

import itertools
import time

import numpy as np
from scipy.special import softmax

_BATCH_ROWS, _WEIGHT_DECAY, _WARMUP = 128, 0.02, 0.05
_LEARNING_RATE = 8e-3


def train_mlp(
    vectors: np.ndarray,
    probabilities: np.ndarray,
    extra: np.ndarray,
    noise: np.ndarray,
    width: int,
    steps: int,
    deadline: float,
    seed: int,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The weights and biases of a network with two hidden layers, trained by AdamW.

    Parameters
    ----------
    vectors : the inputs, shape (rows, features).
    probabilities : the first outputs learn these by cross-entropy, shape (rows, classes).
    extra : any further outputs learn these by squared error, shape (rows, outputs).
    noise : the standard deviation of the Gaussian noise on each feature.
    deadline : if the steps would run past it, the schedule is compressed to end there.
    """
    rng, classes = np.random.default_rng(seed), probabilities.shape[1]
    sizes = [vectors.shape[1], width, width, classes + extra.shape[1]]
    shapes = [(before + 1, after) for before, after in itertools.pairwise(sizes)]  # with the bias
    # All layers are views of one array, so that the optimizer takes few calls.
    parameters, gradient, mean, square = np.zeros((4, sum(a * b for a, b in shapes)), np.float32)
    layers, gradients = (_views(flat, shapes) for flat in (parameters, gradient))
    for layer in layers:
        layer[:-1] = rng.standard_normal(layer[:-1].shape) / np.sqrt(len(layer))
    gain = np.float32(np.sqrt(vectors.shape[1]))  # Features have a length of about 1.
    vectors = vectors.astype(np.float32) * gain
    noises = rng.standard_normal((2048, len(noise)), np.float32) * (gain * noise).astype(np.float32)

    start = time.monotonic()
    for step in range(1, steps + 1):
        done = max(step / steps, (time.monotonic() - start) / max(deadline - start, 0.5))
        if done > 1:
            break
        rows = rng.integers(len(vectors), size=_BATCH_ROWS)
        values = [vectors[rows] + noises[rng.integers(len(noises), size=_BATCH_ROWS)]]
        for layer in layers[:-1]:
            values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0))
        error = values[-1] @ layers[-1][:-1] + layers[-1][-1]
        error[:, :classes] = softmax(error[:, :classes], axis=1) - probabilities[rows]
        error[:, classes:] = 0.1 * (error[:, classes:] - extra[rows])
        for depth in reversed(range(len(layers))):
            np.matmul(values[depth].T, error, out=gradients[depth][:-1])
            gradients[depth][-1] = error.sum(axis=0)
            if depth:
                error = error @ layers[depth][:-1].T * (values[depth] > 0)

        rate = _LEARNING_RATE * min(done / _WARMUP, 1 - done)
        gradient += 1e-6  # A dead unit's moments would decay into slow subnormal numbers.
        mean += 0.1 * (gradient - mean)
        square += max(0.01, 1 / step) * (gradient * gradient - square)
        parameters *= 1 - rate * _WEIGHT_DECAY
        parameters -= rate * mean / (np.sqrt(square) + 1e-3)
    layers[0][:-1] *= gain
    return [layer[:-1].copy() for layer in layers], [layer[-1].copy() for layer in layers]


def _views(flat: np.ndarray, shapes: list[tuple[int, int]]) -> list[np.ndarray]:
    parts = np.split(flat, np.cumsum([a * b for a, b in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
