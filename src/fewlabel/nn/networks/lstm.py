"""The word LSTM of Miyato, Dai and Goodfellow (2017)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewlabel.core.matrices import PADDING
from fewlabel.nn.networks.base import Embedded, Network


class WordLSTM(Network):
    """An LSTM on standardized word embeddings, read at the end token (Miyato et al., 2017)."""

    frequency: Tensor

    def __init__(
        self, words: int, dimensions: int, hidden: int, length: int, classes: int, dropout: float
    ) -> None:
        super().__init__(128, classes, dropout=0.0)
        self.dropout = dropout
        # Only its standard scores are used, so words that start near 0 add no noise.
        self.table = nn.Parameter(0.003 * torch.randn(words, dimensions))
        self.register_buffer("frequency", torch.full((words,), 1 / words))
        self.lstm = nn.LSTM(dimensions, hidden, batch_first=True)
        self.top = nn.Sequential(nn.Linear(hidden, self.width), nn.ReLU())
        with torch.no_grad():
            # Gates that remember for up to a whole text from the start (Tallec and Ollivier, 2018).
            memory = torch.empty(hidden).uniform_(1, max(2, 2 * length)).log()
            self.lstm.bias_hh_l0[: 2 * hidden] = torch.cat([-memory, memory])
            self.lstm.weight_ih_l0.normal_(0, 0.5 / math.sqrt(dimensions))

    def adapt(self, rows: Tensor) -> None:
        counts = rows[rows != PADDING].bincount(minlength=len(self.table))
        self.frequency.copy_(counts / counts.sum())

    def standardized(self, tokens: Tensor) -> Tensor:
        """Without this, embeddings would grow until a perturbation no longer mattered."""
        mean = self.frequency @ self.table
        variance = (self.frequency @ self.table.square() - mean.square()).clamp(min=0)
        return (functional.embedding(tokens, self.table) - mean) * (variance + 1e-6).rsqrt()

    def embed(self, rows: Tensor) -> Embedded:
        rows, present = without_spare_padding(rows)
        # One mask for a whole sequence, drawn before any perturbation so that all passes share it.
        kept = self.table.new_ones(len(rows), 1, self.table.shape[1])
        kept = functional.dropout(kept, self.dropout, self.training)
        return Embedded(self.standardized(rows) * (kept * present[:, :, None]), present.sum(1))

    def features(self, embedded: Embedded) -> Tensor:
        assert embedded.lengths is not None
        states, _ = self.lstm(embedded.values)
        return self.top(states[torch.arange(len(states)), embedded.lengths - 1])


def without_spare_padding(tokens: Tensor) -> tuple[Tensor, Tensor]:
    """Tokens cut to the longest row, with 0 for padding, and a mask of those that are real."""
    present = tokens != PADDING
    longest = None if torch.compiler.is_exporting() else int(present.sum(1).max())
    return tokens[:, :longest].clamp(min=0), present[:, :longest]
