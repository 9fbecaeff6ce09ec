"""The losses, and the regret by which a model is judged.

Arguments have one row for each pattern. A failed schedule took infinite seconds; NaN pads a short row.
"""

import torch
from torch import Tensor
from torch.nn import functional

from waco.training.examples import SMALL_ERROR, errors, focus

NEAR_TIE = 1.03  # Two timings closer than this could have come out either way.


def focused_loss(costs: Tensor, seconds: Tensor) -> Tensor:
    """The error of the log times, up to a constant, among the choices that are fast or are believed to be."""
    logs, weights = map(torch.from_numpy, focus(costs.detach().numpy(), seconds.numpy()))
    missed = errors(costs, logs, weights)
    sizes = functional.smooth_l1_loss(missed, torch.zeros_like(missed), reduction="none", beta=SMALL_ERROR)
    return (weights * sizes).sum(dim=1).mean()


def plain_hinge_loss(costs: Tensor, seconds: Tensor) -> Tensor:
    """The paper's loss: a hinge with margin 1, over all pairs alike."""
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
    return float(1 - relative_speed(seconds).gather(1, cheapest).amax(dim=1).mean())


def cost_scale(costs: Tensor, seconds: Tensor, count: int = 16) -> float:
    """The slope of the log time against the cost, among the `count` cheapest of each pattern."""
    cheapest = torch.where(seconds.isfinite(), costs, torch.inf).argsort(dim=1)[:, :count]
    logs = seconds.gather(1, cheapest).log().nan_to_num(torch.nan, torch.nan)
    x, y = (one - one.nanmean(dim=1, keepdim=True) for one in (costs.gather(1, cheapest) + 0 * logs, logs))
    return float((x * y).nansum() / x.square().nansum().clamp(min=1e-9))


def relative_speed(seconds: Tensor) -> Tensor:
    speed = (1 / seconds).nan_to_num(nan=0)
    return speed / speed.amax(dim=1, keepdim=True)
