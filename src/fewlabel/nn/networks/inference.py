"""Runs trained networks in evaluation mode and full precision."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fewlabel.core.errors import FewLabelError
from fewlabel.core.matrices import PADDING
from fewlabel.encoders.pretrained.device import has_gpu
from fewlabel.encoders.pretrained.quiet import first_line
from fewlabel.nn.networks.base import Network, as_input
from fewlabel.nn.networks.build import build
from fewlabel.nn.networks.spec import NetworkSpec

_VALUES_AT_ONCE, _TOKENS_AT_ONCE = 250_000, 4000


def weights_of(network: Network, fixed: set[str]) -> dict[str, np.ndarray]:
    """Return a copy of the network's weights as arrays, except those named in `fixed`."""
    state = network.state_dict().items()
    return {name: value.cpu().numpy().copy() for name, value in state if name not in fixed}


def put_weights(network: Network, weights: dict[str, np.ndarray], kept: set[str]) -> None:
    """Load weights into a network. Any that is not given must be named in `kept`."""
    own = {name: value for name, value in network.state_dict().items() if name in kept}
    network.load_state_dict(own | {name: torch.tensor(value) for name, value in weights.items()})


def restored(spec: NetworkSpec, weights: dict[str, np.ndarray]) -> Network:
    """Build a spec's network with saved weights, in evaluation mode, on a GPU if any."""
    with torch.random.fork_rng(devices=[]):
        network = build(spec)
    try:
        put_weights(network, weights, network.fixed())
    except RuntimeError as error:
        raise FewLabelError(
            f"The saved weights do not fit {spec.label} ({first_line(error).rstrip(':')}). "
            "Use the network that was trained, or fit again."
        ) from error
    return network.to("cuda" if has_gpu() else "cpu").eval()


def features_and_scores(networks: Sequence[Network], batch: Tensor) -> tuple[Tensor, Tensor]:
    """The last network's features, and the log of the networks' mean probabilities."""
    features = [network.features(network.embed(batch)) for network in networks]
    logits = [network.head(last) for network, last in zip(networks, features, strict=True)]
    return features[-1], mean_log_probabilities(logits)


def mean_log_probabilities(logits: Sequence[Tensor]) -> Tensor:
    """Return the log of the mean of several networks' probabilities."""
    return torch.stack(list(logits)).log_softmax(2).logsumexp(0) - math.log(len(logits))


@torch.inference_mode()
def outputs(networks: Sequence[Network], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `features_and_scores` for any number of transformed rows, computed in batches."""
    order, at_once = np.arange(len(rows)), _VALUES_AT_ONCE
    if rows.dtype.kind == "i":
        order, at_once = (rows != PADDING).sum(axis=1).argsort(kind="stable"), _TOKENS_AT_ONCE
    device = next(networks[0].parameters()).device
    features, scores = [], []
    for some in np.array_split(order, min(len(rows), 1 + rows.size // at_once)):
        batch = as_input(torch.from_numpy(rows[some]).to(device))
        last, logs = features_and_scores(networks, batch)
        features.append(last.cpu())
        scores.append(logs.cpu())
    back = order.argsort()
    return torch.cat(features).numpy()[back], torch.cat(scores).numpy()[back]
