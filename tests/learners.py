"""Small trainers and steps, for tests of the loop and of methods' formulas."""

import numpy as np
import torch
from samples import blobs, stripes, tickets

from fewlabel.data import dataset_from_python
from fewlabel.nn.training.trainer import Trainer

NO_NOISE = {"noise": 0.0, "dropout": 0.0, "shift": 0.0, "word_dropout": 0.0, "strength": 0.0}


def trainer(kind="table", network=None, labeled=12, **options):
    rows, truth, usual = {
        "table": lambda: (*blobs(60, spread=5.0), "mlp"),
        "image": lambda: (stripes(24)[0][:, 4:20, 4:20], stripes(24)[1], "convnet-small"),
        "text": lambda: (_uneven(tickets(30)[0]["text"]), np.arange(30) % 3, "lstm-8-8"),
    }[kind]()
    dataset = dataset_from_python(rows, truth)
    network = usual if network is None else network
    return Trainer(
        dataset.inputs, dataset.labels[:labeled], len(dataset.classes), network, **options
    )


def _uneven(texts):
    return [" ".join(text.split()[row % 5 :]) for row, text in enumerate(texts)]


def learner(method, kind="table", network=None, warm=0):
    """Gives the method with its derived settings, and its learner after `warm` steps."""
    method.set_params(precision="float32", batch_size=6, unlabeled_batch_size=12)
    found = trainer(kind, network).initial_state(method, method.name)
    for _ in range(warm):
        found.advance()
    return found.objective, found


def spy_on_logits(step):
    """A list that receives the output of every pass that has a gradient, which it keeps."""
    seen = []

    def keep(module, inputs, logits):
        if logits.requires_grad:
            logits.retain_grad()
            seen.append(logits)

    step.network.head.register_forward_hook(keep)
    return seen


def close(actual, expected, tolerance=1e-5):
    actual, expected = (
        torch.as_tensor(value).detach().double().cpu() for value in (actual, expected)
    )
    torch.testing.assert_close(actual, expected.expand_as(actual), atol=tolerance, rtol=tolerance)
