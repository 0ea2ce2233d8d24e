"""Runs a transformer on sequences of any length, by splitting them into chunks that fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

_TOKENS_AT_ONCE = 2048

# From embedded rows and a mask of their real tokens to a Hugging Face model's output.
Run = Callable[[Tensor, Tensor], Any]


def in_chunks(
    run: Run, values: Tensor, lengths: Tensor, before: int, after: Tensor, room: int, size: int
) -> Any:
    """Give what `run` would if it took rows of any length.

    The first `before` and the last `after` tokens of a row, such as special tokens and prompts,
    stand in each of its chunks, around at most `room` others, for at most `size` in all. A token's
    state is the mean over the chunks that hold it, and so is a row's pooler output.
    """
    rows, longest, width = values.shape
    places, present = _layout(lengths, before, after, room, size, longest)
    places, is_used = places.flatten(1)[:, :, None], present.any(2)
    chunks = values.gather(1, places.expand(-1, -1, width)).view(-1, present.shape[2], width)
    if torch.compiler.is_exporting():  # A graph's shapes cannot depend on values.
        is_first = torch.arange(present.shape[2]) == 0  # Attention to nothing would give NaN.
        output = run(chunks, present.flatten(0, 1) | is_first)
    else:
        output = _where_used(run, chunks, present.flatten(0, 1))

    weights = present.reshape(rows, -1, 1).float()
    states = output.last_hidden_state.reshape(rows, places.shape[1], -1) * weights
    sums = states.new_zeros(rows, longest, states.shape[2])
    sums = sums.scatter_add(1, places.expand_as(states), states)
    counts = states.new_zeros(rows, longest, 1).scatter_add(1, places, weights)
    merged = {"last_hidden_state": sums / counts.clamp(min=1)}
    if (pooled := output.get("pooler_output")) is not None:
        pooled = pooled.view(rows, is_used.shape[1], -1) * is_used[:, :, None]
        merged["pooler_output"] = pooled.sum(1) / is_used.sum(1, keepdim=True)
    return replace(output, **merged)


def _layout(
    lengths: Tensor, before: int, after: Tensor, room: int, size: int, longest: int
) -> tuple[Tensor, Tensor]:
    """Where in its row each token of each chunk stands, and which of them are real.

    Both have the shape (rows, chunks, tokens). A row's chunks have one length, so its last may
    overlap the one before it.
    """
    arange = partial(torch.arange, device=lengths.device)
    lengths, after = lengths[:, None, None], after[:, None, None]
    own = (lengths - before - after).clamp(min=0)
    count = ((own + room - 1) // room).clamp(min=1)
    share = (own + count - 1) // count
    sizes = lengths - own + share
    chunks = arange((longest + room - 1) // room)[:, None]
    tokens = arange(torch.sym_min(size, longest))
    starts = torch.minimum(chunks * share, own - share)
    shifts = torch.where(tokens < before + share, starts, own - share) * (tokens >= before)
    present = (tokens < sizes) & (chunks < count)
    return (tokens + shifts) * present, present


def _where_used(run: Run, chunks: Tensor, present: Tensor) -> Any:
    """Skip the empty chunks, and run the others a few at a time.

    Their activations are computed again for the gradient, so that memory stays that of short texts.
    """
    used = present.any(1).nonzero()[:, 0]
    outputs = [
        checkpoint(run, chunks[some], present[some], use_reentrant=False)
        for some in used.split(max(1, _TOKENS_AT_ONCE // chunks.shape[1]))
    ]
    merged = {}
    for name in ("last_hidden_state", "pooler_output"):
        if name in outputs[0]:
            found = torch.cat([output[name] for output in outputs])
            merged[name] = found.new_zeros(len(chunks), *found.shape[1:]).index_copy(0, used, found)
    return replace(outputs[0], **merged)
