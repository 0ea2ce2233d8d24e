"""Starting points for the word LSTM: vectors from a file, and predicting the next word."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from fewlabel.nn.networks.lstm import WordLSTM
from fewlabel.nn.networks.transforms import WordTransform
from fewlabel.nn.networks.word_vectors import read_word_vectors
from fewlabel.nn.training.data import TrainData
from fewlabel.nn.training.objective import Memory, Objective, Terms
from fewlabel.nn.training.step import Step


@torch.no_grad()
def start_from_vectors(network: WordLSTM, transform: WordTransform, path: Path) -> None:
    """Initialize the LSTM's embeddings from the word vectors in the file at `path`."""
    found = read_word_vectors(path, transform.words, network.table.shape[1])
    vectors = torch.from_numpy(np.array(list(found.values()))).to(network.table.device)
    # On the scale of the words that the file lacks, which stay random.
    scale = network.table.std() / vectors.std().clamp(min=1e-12)
    network.table[list(found)] = (vectors - vectors.mean(0)) * scale


@dataclass(kw_only=True)
class LanguageModel(Objective):
    """The objective of next-word prediction, which pretrains the LSTM on all rows."""

    def memory(self, data: TrainData) -> Memory:
        network = data.network
        words = len(network.table)
        # Words are numbered by frequency, so the rare ones can share cheap outputs.
        cutoffs = [cutoff for cutoff in (500, 3000) if cutoff < words - 1] or [words - 1]
        return {"words": nn.AdaptiveLogSoftmaxWithLoss(network.lstm.hidden_size, words, cutoffs, 2)}

    def loss(self, step: Step) -> Terms:
        view = step.embedded(step.unlabeled)
        with step.autocast():
            states, _ = step.network.lstm(view.values)
        following = step.unlabeled[:, 1 : states.shape[1]]
        present = following >= 0
        if not present.any():
            return {"next word": 0 * states.float().sum()}
        output = step.memory.words(states[:, :-1][present].float(), following[present])
        return {"next word": output.loss}
