"""What a CUDA graph needs of a step. Without a GPU, the stand-ins of `cuda_graphs` check it."""

from dataclasses import dataclass, replace
from importlib import import_module
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from cuda_graphs import MetaKernels, capture_without_a_gpu, device_only
from learners import trainer

from fewlabel import FewLabelError, methods
from fewlabel.core import progress
from fewlabel.methods.catalog import all_methods
from fewlabel.nn.training import PseudoLabels, capture, data, loop
from fewlabel.nn.training import trainer as trainers
from fewlabel.nn.training.checkpoints import Checkpoints

SMALL = {"steps": 8, "batch_size": 4, "unlabeled_batch_size": 4, "precision": "float32"}
EVERY_METHOD = [
    method()
    for method in all_methods().values()
    if issubclass(method, methods.TrainedMethod)
    and (method.prefers == "usual" or method is methods.Distillation)
]
VARIANTS = [
    methods.FixMatch(align=True, optimizer="sgd", target_pass="separate"),
    methods.UDA(tsa="log"),
    methods.VAT(reverse_kl=True),
    methods.Adversarial(attack="pgd", attack_steps=2),
]
CASES = [
    pytest.param(method, kind, None, id=f"{method.name}-{kind}")
    for method in EVERY_METHOD + VARIANTS
    for kind in ("image", "table")
    if (method.name, kind) != ("s4l", "table")
] + [
    pytest.param(methods.VAT(stochastic_depth=0.5, whiten=True), "image", network, id=network)
    for network in ("wrn-10-1", "convnet-wide")
]


@pytest.fixture
def graphs(monkeypatch):
    """Real CUDA graphs if the tests see a GPU, and else recorded ones."""
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    if not torch.cuda.is_available():
        capture_without_a_gpu(monkeypatch)


def started(method, kind, network=None, **settings):
    """A state in which every loss has an effect from the first step on."""
    source = trainer(kind, network)
    method = replace(method, **SMALL | settings)
    if hasattr(method, "threshold"):
        method.threshold = 0.1
    targets = np.random.default_rng(0).dirichlet(np.ones(source.classes), len(source.inputs))
    pseudo_labels = PseudoLabels(targets, np.arange(len(targets)))
    return source.initial_state(method, "test", pseudo_labels=pseudo_labels)


def outcome(state, checkpoints=None):
    loop.run(state, checkpoints)
    curve = state.recorder.curve
    return state.parts.state_dict() | {"curve": torch.tensor(curve.loss + curve.mask_rate)}


def assert_same(actual, expected):
    tolerance = 1e-4 if torch.cuda.is_available() else 0  # A GPU adds in no fixed order.
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance)


def assert_capture_changes_nothing(method, kind, network=None, **settings):
    expected = outcome(started(method, kind, network, **settings))
    state = started(method, kind, network, capture=True, **settings)
    assert not state.is_warm
    assert_same(outcome(state), expected)


@pytest.mark.gpu
@pytest.mark.parametrize(("method", "kind", "network"), CASES)
def test_replayed_steps_train_what_ordinary_ones_do(method, kind, network, graphs):
    assert_capture_changes_nothing(method, kind, network)


@pytest.mark.gpu
def test_a_pretrained_network_can_be_captured_in_bfloat16(tiny_image, graphs):
    network = str(tiny_image())
    assert_capture_changes_nothing(methods.Transfer(), "image", network, precision="bfloat16")


@pytest.mark.gpu
@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_a_captured_run_resumes_to_the_same_weights(optimizer, graphs, tmp_path):
    def fresh(**settings):
        return started(methods.FlexMatch(optimizer=optimizer), "table", steps=14, **settings)

    expected, stopped = outcome(fresh()), fresh(capture=True)
    for _ in range(6):
        stopped.advance()
    stopped.recorder.read(6)
    checkpoints = Checkpoints(tmp_path, "fit", resume=True)
    checkpoints.save("test 14", stopped.checkpoint())
    resumed = outcome(fresh(capture=True), checkpoints)
    del resumed["curve"], expected["curve"]  # It was read at other steps.
    assert_same(resumed, expected)


@dataclass
class Faulty(methods.Supervised):
    fault: object = None

    def loss(self, step):
        return {"labeled": self.fault(step) * super().loss(step)["labeled"]}


@pytest.mark.parametrize(
    "fault",
    [lambda step: 1 + float(step.progress), lambda step: 1 + step.drawn_labeled.float().mean()],
    ids=["python value", "replaced tensor"],
)
def test_the_replay_notices_what_a_graph_would_freeze(fault, graphs):
    with pytest.raises(AssertionError, match="not equal"):
        assert_capture_changes_nothing(Faulty(fault=fault), "table")


def step_on_meta(method, kind, network, monkeypatch):
    """Capture the second step on the meta device, which stands for a GPU that holds no values."""
    capture_without_a_gpu(monkeypatch)
    monkeypatch.setattr(capture, "WARM_UP_STEPS", 1)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Mock)
    monkeypatch.setattr(torch.cuda, "stream", lambda stream: MetaKernels())
    monkeypatch.setattr(torch.cuda, "graph", lambda graph, stream: device_only())
    monkeypatch.setattr(trainers, "training_device", lambda: torch.device("meta"))
    optimizers = import_module("torch.optim.optimizer")
    monkeypatch.setattr(optimizers, "_get_fused_kernels_supported_devices", lambda: ["meta"])
    given = {"epsilon": 0.1} if hasattr(method, "epsilon") else {}
    state = started(method, kind, network, capture=True, steps=100, **given)
    for _ in range(2):
        state.advance()
    return state


@pytest.mark.parametrize(("method", "kind", "network"), CASES)
def test_a_step_leaves_the_host_out(method, kind, network, monkeypatch):
    state = step_on_meta(method, kind, network, monkeypatch)
    assert state.is_warm
    assert state.data.network.head[1].weight.grad.is_meta


@pytest.mark.parametrize(
    "fault",
    [
        lambda step: float(step.progress),
        lambda step: step.labels[step.labels > 0].sum(),
        lambda step: step.labels.unique().sum(),
        lambda step: torch.rand(()),
        lambda step: step.labels.new_tensor([1, 2]).sum(),
        lambda step: step.labels[[0, 1]].sum(),
    ],
    ids=["read", "mask", "shape", "host draw", "copy", "list"],
)
def test_the_meta_device_notices_the_host(fault, monkeypatch):
    faults = iter([lambda step: 1, fault])
    with pytest.raises(AssertionError, match=r"waits for the device|the host"):
        step_on_meta(Faulty(fault=lambda step: next(faults)(step)), "table", None, monkeypatch)


@pytest.mark.parametrize(
    ("kind", "settings", "reason"),
    [("text", {}, "differ in length"), ("table", {"weak": torch.neg}, "your own augmentation")],
)
def test_what_cannot_be_captured_trains_as_usual(kind, settings, reason, graphs, monkeypatch):
    monkeypatch.setattr(progress, "notice", (notices := []).append)
    found = outcome(started(methods.PiModel(), kind, capture=True, **settings))
    assert reason in notices[0]
    assert_same(found, outcome(started(methods.PiModel(), kind, **settings)))


def test_a_failed_capture_names_its_cause_and_the_way_out(graphs):
    def fault(step):
        if step.index == capture.WARM_UP_STEPS:
            raise RuntimeError("operation not permitted when stream is capturing")
        return 1

    with pytest.raises(FewLabelError, match=r"not permitted.*capture=false"):
        outcome(started(Faulty(fault=fault), "table", capture=True))


def test_a_network_is_compiled_whole_however_many_batch_sizes_it_meets(monkeypatch):
    compiled, real = [], torch.compile

    def backend(graph, inputs):
        compiled.append(sum(node.target is torch.conv2d for node in graph.graph.nodes))
        return graph

    monkeypatch.setattr(
        torch, "compile", lambda f, options, **kept: real(f, backend=backend, **kept)
    )
    monkeypatch.setattr(torch._dynamo.config, "recompile_limit", 1)
    for size in (4, 5):
        outcome(
            started(methods.FixMatch(), "image", "wrn-10-1", compile=True, batch_size=size, steps=2)
        )
    assert compiled == [9, 9]  # all of its convolutions, in one graph for each size


def test_rows_that_do_not_fit_a_gpu_stay_in_memory(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (150, 1000))
    assert data.to_device(np.zeros(100, np.uint8), torch.device("cuda")).device.type == "cpu"
