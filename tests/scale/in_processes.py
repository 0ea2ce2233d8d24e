"""Fits several methods, alone or under a launcher, and saves what each process ends with."""

import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from fewlabel.nn.networks.lstm import WordLSTM

sys.path.insert(0, str(Path(__file__).parents[1]))

import torch
from samples import blobs, hide, stripes, tickets

from fewlabel import FewLabelClassifier, FewLabelError, methods
from fewlabel.cli import main
from fewlabel.core import processes
from fewlabel.encoders.text import TextEncoder
from fewlabel.nn.networks.mlp import MLP
from fewlabel.nn.training import loop

RANK = int(os.environ.get("RANK", 0))
BRIEF = {"steps": 30, "batch_size": 5, "unlabeled_batch_size": 8, "precision": "float32"}
found = {"memory": {}, "passes": set(), "encoded": 0}


def watch(owner, name, note):
    original = getattr(owner, name)

    def watched(*given):
        result = original(*given)
        note(*given)
        return result

    setattr(owner, name, watched)


def note_training(learner, _):
    state = learner.memory.state_dict() | learner.data.network.state_dict()
    found["memory"][learner.recorder.curve.name] = {k: v.numpy() for k, v in state.items()}


def note_pass(network, rows):
    if network.training:
        found["passes"] |= {len(rows)} if isinstance(network, MLP) else set()
        if "RANK" not in os.environ:
            torch.randint(2**62, ())  # as a split pass draws for its dropout


def note_encoding(_, inputs):
    found["encoded"] += len(inputs)


watch(loop, "run", note_training)
watch(MLP, "features", note_pass)
watch(WordLSTM, "features", note_pass)
watch(TextEncoder, "encode", note_encoding)

vectors, truth = blobs(90, spread=4.0)
# Dropout alone has other random numbers in each process, so without it they compute what one does.
for name in ("FixMatch", "FreeMatch", "FlexMatch", "TemporalEnsembling", "VAT", "Adversarial"):
    method = getattr(methods, name)(**BRIEF, dropout=0.0)
    found[name] = FewLabelClassifier(method).fit(vectors, hide(truth, 3)).label_distributions_
pictures, kinds = stripes(24)
timed = FewLabelClassifier(methods.MeanTeacher(**BRIEF), time_limit=1000, checkpoints="progress")
found["pictures"] = timed.fit(pictures, hide(kinds, 3)).label_distributions_
rows, topics = tickets(60)
twice = methods.VAT(
    **BRIEF | {"steps": 4, "unlabeled_batch_size": 7}, pretrain_steps=2, dropout=0.0
)
classes = np.unique(topics, return_inverse=True)[1]
pretrained = FewLabelClassifier(twice, network="lstm").fit(list(rows["text"]), hide(classes, 3))
found["pretrained"] = pretrained.label_distributions_
try:
    FewLabelClassifier("linear").fit(vectors[RANK:], truth[RANK:])
except FewLabelError as error:
    found["unlike"] = str(error)

tickets(200)[0].to_csv(data := f"rows-{RANK}.csv", index=False)
for command in (f"fit {data} --out run --encoder tfidf", f"predict run {data} --out new.csv"):
    sys.argv[1:] = command.split()
    with suppress(SystemExit):
        main()
    with processes.together():  # The next command needs what the first process wrote.
        processes.on_first(lambda: None)
Path(f"found-{RANK}").write_bytes(pickle.dumps(found))
