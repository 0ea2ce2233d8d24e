import numpy as np
import pytest
import torch
from learners import trainer
from torch.utils._python_dispatch import TorchDispatchMode

from fewlabel.methods import Student, TrainedMethod
from fewlabel.methods.catalog import all_methods
from fewlabel.nn.training import data
from fewlabel.nn.training import trainer as trainers

ON_PICTURES = [
    method
    for name, method in all_methods().items()
    if issubclass(method, TrainedMethod)
    and method.prefers == "usual"
    and not issubclass(method, Student)
]
# Their results' sizes or values are needed on the host.
WAITING = {"_local_scalar_dense", "nonzero", "bincount", "multinomial", "masked_select", "unique"}


class NoWaiting(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if any(getattr(argument, "is_meta", False) for argument in arguments):
            assert function.overloadpacket.__name__ not in WAITING
        return function(*arguments, **options or {})


@pytest.mark.parametrize("method", ON_PICTURES, ids=lambda method: method.name)
def test_a_step_reads_nothing_back_from_its_device(method, monkeypatch):
    """The meta device holds no values, so whatever would wait for a GPU fails on it."""
    monkeypatch.setattr(trainers, "training_device", lambda: torch.device("meta"))
    given = {"epsilon": 0.1} if hasattr(method, "epsilon") else {}
    settings = method(steps=100, optimizer="sgd", precision="float32", batch_size=4, **given)
    learner = trainer("image").initial_state(settings, "test")
    with NoWaiting():
        learner.advance()
    assert learner.data.network.head[1].weight.grad.is_meta


def test_rows_that_do_not_fit_a_gpu_stay_in_memory(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (150, 1000))
    assert data.to_device(np.zeros(100, np.uint8), torch.device("cuda")).device.type == "cpu"
