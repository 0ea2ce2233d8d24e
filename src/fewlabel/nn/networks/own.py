"""A user's own torch module as a network."""

import copy

import torch
from torch import Tensor, nn

from fewlabel.core.errors import FewLabelError
from fewlabel.encoders.pretrained.quiet import first_line
from fewlabel.nn.networks.base import Embedded, Network


class OwnNetwork(Network):
    """A copy of a user's torch module, checked to map rows of `shape` to `classes` logits.

    Its features are its logits, since nothing else is known of it.
    """

    center: Tensor
    spread: Tensor

    def __init__(self, module: nn.Module, shape: tuple[int, ...], classes: int) -> None:
        super().__init__(classes, classes, dropout=0.0)
        self.head = nn.Identity()
        self.bounds = (0.0, 1.0) if len(shape) == 3 else None
        # Columns are perturbed as standard scores, and these give the module its units back.
        self.register_buffer("center", torch.zeros(shape[0] if len(shape) == 1 else 1))
        self.register_buffer("spread", torch.ones_like(self.center))
        wanted = (
            f"The network must take floats of shape {('rows', *shape)} "
            f"and return logits of shape {('rows', classes)}"
        ).replace("'", "")
        try:
            self.module = copy.deepcopy(module).float().cpu()
            with torch.no_grad():  # This also gives lazy layers their weights.
                logits = self.module.eval()(torch.zeros(2, *shape))
        except Exception as error:
            hint = " A table's constant and id columns are left out; an array keeps them all."
            failed = f"{wanted}, but a copy of it failed: {first_line(error)}."
            raise FewLabelError(failed + hint if len(shape) == 1 else failed) from error
        if not isinstance(logits, Tensor) or logits.shape != (2, classes):
            got = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise FewLabelError(f"{wanted}, but for 2 rows it returned {got}.")
        if not any(parameter.requires_grad for parameter in self.module.parameters()):
            raise FewLabelError("The network has no weights to train. Unfreeze some of them.")

    def features(self, embedded: Embedded) -> Tensor:
        return self.module(embedded.values * self.spread + self.center)
