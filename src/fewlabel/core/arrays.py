"""A small array namespace, so that a model's computation is written once.

It runs on NumPy's arrays to predict, on torch's tensors for the gradients of attacks, and on the
values of an ONNX graph to export. All three share arithmetic, `@`, indexing, and the methods
`sum`, `argmin` and `clip`. The namespace has the rest. The array API standard would not do, since
it covers neither sparse matrices nor graphs under construction.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax

from fewlabel.core.matrices import unit_rows

Array = Any  # a NumPy array, a sparse matrix, a tensor, or a value of a graph


@dataclass(frozen=True)
class Namespace:
    """The functions that differ by the kind of array. The first seven are named as in NumPy."""

    exp: Callable[..., Array]
    where: Callable[..., Array]
    maximum: Callable[..., Array]
    amax: Callable[..., Array]
    prod: Callable[..., Array]
    hstack: Callable[..., Array]
    nan_to_num: Callable[..., Array]
    softmax: Callable[[Array], Array]  # of each row
    unit_rows: Callable[[Array], Array]
    float32: Callable[[Array], Array]
    float64: Callable[[Array], Array]
    constant: Callable[[np.ndarray, Array], Array]  # fitted values, to combine with that array
    scale_columns: Callable[[Array, Array], Array] = lambda x, factors: x * factors


_NUMPY = Namespace(
    *(np.exp, np.where, np.maximum, np.amax, np.prod, np.hstack, np.nan_to_num),
    softmax=lambda x: softmax(x, axis=1),
    unit_rows=unit_rows,
    float32=lambda x: x.astype(np.float32, copy=False),
    float64=lambda x: x.astype(np.float64, copy=False),
    constant=lambda values, like: values,
    scale_columns=lambda x, factors: x @ sparse.diags_array(factors),
)


def namespace(x: Array) -> Namespace:
    """The functions for arrays of this kind. Only a tensor makes it import torch."""
    if isinstance(x, np.ndarray) or sparse.issparse(x):
        return _NUMPY
    if hasattr(x, "namespace"):
        return x.namespace
    import torch

    return Namespace(
        *(torch.exp, torch.where, torch.maximum, torch.amax, torch.prod),
        *(torch.hstack, torch.nan_to_num),
        softmax=lambda x: x.softmax(1),
        unit_rows=torch.nn.functional.normalize,
        float32=torch.Tensor.float,
        float64=torch.Tensor.double,
        constant=lambda values, like: like.new_tensor(values),
    )
