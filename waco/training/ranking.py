"""The ranking loss, and the regret by which a model is chosen.

Arguments have one row for each pattern. A failed schedule took infinite seconds; NaN pads a short row.
"""

import torch
from torch import Tensor

from waco.training.examples import NEAR_TIE, pair_weights


def hinge_loss(costs: Tensor, seconds: Tensor) -> Tensor:
    """The mean over patterns of a pairwise hinge with margin 1, weighted towards the fast schedules."""
    hinge = torch.relu(1 + costs[:, :, None] - costs[:, None, :])
    return (torch.from_numpy(pair_weights(seconds.numpy())) * hinge).sum(dim=(1, 2)).mean()


def plain_hinge_loss(costs: Tensor, seconds: Tensor) -> Tensor:
    """The paper's loss: the same hinge, with every pair counting alike."""
    return _mean_over_pairs(torch.relu(1 + costs[:, :, None] - costs[:, None, :]), seconds, 1.0)


def misordered(costs: Tensor, seconds: Tensor) -> float:
    """The share of pairs, near ties apart, that the costs put the wrong way round. Chance gives a half."""
    return float(
        _mean_over_pairs((1 + (costs[:, :, None] - costs[:, None, :]).sign()) / 2, seconds, NEAR_TIE)
    )


def _mean_over_pairs(values: Tensor, seconds: Tensor, ratio: float) -> Tensor:
    faster = seconds[:, :, None] * ratio < seconds[:, None, :]
    return ((values * faster).sum(dim=(1, 2)) / faster.sum(dim=(1, 2)).clamp(min=1)).mean()


def regret(costs: Tensor, seconds: Tensor, count: int) -> float:
    """The mean share of the best measured speed that is lost by timing only the `count` cheapest."""
    cheapest = torch.where(seconds.isnan(), torch.inf, costs).argsort(dim=1, stable=True)[:, :count]
    return float(1 - _relative_speed(seconds).gather(1, cheapest).amax(dim=1).mean())


def cost_scale(costs: Tensor, seconds: Tensor, count: int = 16) -> float:
    """The slope of the log time against the cost, among the `count` cheapest of each pattern."""
    cheapest = torch.where(seconds.isfinite(), costs, torch.inf).argsort(dim=1)[:, :count]
    logs = seconds.gather(1, cheapest).log().nan_to_num(torch.nan, torch.nan)
    x, y = (one - one.nanmean(dim=1, keepdim=True) for one in (costs.gather(1, cheapest) + 0 * logs, logs))
    return float((x * y).nansum() / x.square().nansum().clamp(min=1e-9))


def _relative_speed(seconds: Tensor) -> Tensor:
    speed = (1 / seconds).nan_to_num(nan=0)
    return speed / speed.amax(dim=1, keepdim=True)
