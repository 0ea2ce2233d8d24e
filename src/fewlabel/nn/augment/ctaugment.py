"""CTAugment (Berthelot et al., 2020): learns how far each operation can go and keep the label."""

import torch
from torch import Tensor, nn

from fewlabel.nn.augment.image_ops import CTAUGMENT, apply_each, cutout, deal_operations

BINS = 17
_LEAST_WEIGHT = 0.8  # of an operation's best bin

Policy = tuple[Tensor, Tensor]  # operations from `deal_operations`, and their bins


class CTAugment(nn.Module):
    """A strong augmentation that learns which magnitudes of each operation preserve the label.

    Parameters
    ----------
    strength : float
        Scales every magnitude.
    decay : float
        The decay of the moving average that scores each bin of magnitudes.
    """

    weights: Tensor

    def __init__(self, strength: float = 1.0, decay: float = 0.99) -> None:
        super().__init__()
        self.strength, self.decay = strength, decay
        self.register_buffer("weights", torch.ones(len(CTAUGMENT), BINS))

    def forward(self, images: Tensor) -> Tensor:
        changed = self._apply_policy(images, self.draw(len(images)))
        return cutout(changed, images.new_full((len(images),), 0.5 * self.strength))

    def draw(self, count: int) -> Policy:
        """Draw operations for `count` pictures, with magnitudes from the bins that score well."""
        weights = self.weights + (1 - self.decay)
        weights = weights * (weights >= _LEAST_WEIGHT * weights.amax(1, keepdim=True))
        choices = deal_operations(count, len(CTAUGMENT), weights.device)
        chances = weights[choices]
        # A race of exponential times is a weighted draw, with no check that waits for a GPU.
        return choices, (chances / torch.empty_like(chances).exponential_()).argmax(2)

    def probe(self, images: Tensor) -> tuple[Tensor, Policy]:
        """Change labeled pictures with bins drawn uniformly, for `update` to learn from."""
        choices = deal_operations(len(images), len(CTAUGMENT), images.device)
        policy = choices, torch.randint_like(choices, BINS)
        return self._apply_policy(images, policy), policy

    def update(self, policy: Policy, probabilities: Tensor, targets: Tensor) -> None:
        """Score the bins of a `probe` by how well the predictions matched the one-hot targets."""
        match = 1 - (probabilities - targets).abs().sum(1) / 2
        choices, bins = (part[: len(match)] for part in policy)
        cells = (choices * BINS + bins).flatten()
        matches = match[:, None].expand(choices.shape).flatten()
        weights = self.weights.view(-1)
        # A bin that was drawn several times takes that many steps toward their mean.
        draws = torch.zeros_like(weights).index_add_(0, cells, torch.ones_like(matches))
        means = torch.zeros_like(weights).index_add_(0, cells, matches) / draws.clamp(min=1)
        weights.lerp_(means, 1 - self.decay**draws)

    def _apply_policy(self, images: Tensor, policy: Policy) -> Tensor:
        choices, bins = policy
        levels = (bins + torch.rand(bins.shape, device=bins.device)) / BINS
        return apply_each(images, CTAUGMENT, choices, levels, self.strength)
