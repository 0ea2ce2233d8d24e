"""Stand-ins that hold a step on the CPU or the meta device to the rules of a CUDA graph."""

from contextlib import contextmanager, nullcontext
from unittest.mock import Mock, patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from fewlabel.nn.training import capture


def tensors_in(*nested):
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, torch.Tensor)]


def address(tensor):
    return tensor.untyped_storage().data_ptr()


class RecordedGraph(TorchDispatchMode):
    """A CUDAGraph for the CPU: a replay repeats the recorded operations on the recorded memory.

    So Python values are frozen, and a tensor that was replaced is no longer seen.
    """

    def __init__(self):
        super().__init__()
        self.calls, self.known, self.before = [], set(), []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if function.is_view or torch.Tag.inplace_view in function.tags:  # These launch nothing.
            return function(*arguments, **options or {})
        return self.record(function, *arguments, **options or {})

    def record(self, function, *arguments, **options):
        for tensor in tensors_in(arguments, options):
            if address(tensor) not in self.known:
                self.known.add(address(tensor))
                self.before.append((tensor.untyped_storage(), tensor.untyped_storage().clone()))
        result = function(*arguments, **options)
        self.known |= set(map(address, tensors_in(result)))
        frozen = tree_map_only(torch.Tensor, torch.Tensor.detach, (arguments, options, result))
        self.calls.append((function, *frozen))
        return result

    @contextmanager
    def capturing(self, stream):
        """A real capture computes nothing, so this one is undone. Both record random rewinds."""
        random, get, put = torch.get_rng_state(), torch.get_rng_state, torch.set_rng_state

        def noted(function):
            def call(*arguments):
                result = function(*arguments)
                self.calls.append((function, arguments, {}, result))
                return result

            return call

        with patch.multiple(torch, get_rng_state=noted(get), set_rng_state=noted(put)), self:
            yield
        for storage, saved in self.before:
            storage.copy_(saved)
        put(random)

    @torch.no_grad()
    def replay(self):
        for function, arguments, options, kept in self.calls:
            fresh = function(*arguments, **options)
            for old, new in zip(tensors_in(kept), tensors_in(fresh), strict=True):
                assert old.shape == new.shape, f"{function} changed its shape"
                if address(old) != address(new):
                    old.copy_(new)


def capture_without_a_gpu(monkeypatch):
    """Make the setting `capture` use a `RecordedGraph`."""
    monkeypatch.setattr(capture, "can_capture_on", lambda device: True)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedGraph)
    monkeypatch.setattr(torch.cuda, "graph", RecordedGraph.capturing)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    for name in ("Stream", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, Mock)


class MetaKernels(TorchDispatchMode):
    """Supplies the kernels that a GPU has and the meta device lacks."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        name = function.overloadpacket.__name__
        if name == "_sample_dirichlet":
            return torch.empty_like(arguments[0])
        return None if name.startswith("_fused_") else function(*arguments, **options or {})


@contextmanager
def device_only():
    """Fail on whatever involves the host, when the training device is meta."""
    with MetaKernels(), NoHostOperations(), NoHostData():
        yield


class NoHostOperations(TorchDispatchMode):
    """Fails on an operation that reads values back, or has a tensor on the host."""

    # These wait for a GPU to check their input, though the meta device lets them pass.
    CHECKING = ("multinomial", "_linalg_check_errors", "_assert_async")

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        name = function.overloadpacket.__name__
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*function.tags}
        if name.startswith("index"):  # Only a mask gives a shape that depends on values.
            waits = any(index.dtype == torch.bool for index in tensors_in(arguments[1]))
        waits = waits or name in self.CHECKING
        assert not waits, f"{function} waits for the device"
        result = function(*arguments, **options or {})
        on_host = [each for each in tensors_in(arguments, options, result) if not each.is_meta]
        assert not on_host, f"{function} uses a tensor on the host"
        return result


class NoHostData(TorchFunctionMode):
    """Fails on a tensor made from Python data, which a GPU would copy from the host."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        name = getattr(function, "__name__", "")
        is_index = name in ("__getitem__", "__setitem__")
        index = arguments[1] if is_index and isinstance(arguments[1], tuple) else arguments[1:2]
        has_list = is_index and any(isinstance(part, list) for part in index)
        assert name not in ("tensor", "as_tensor", "new_tensor"), f"{name} copies from the host"
        assert not has_list, "a list as an index copies from the host"
        return function(*arguments, **options or {})
