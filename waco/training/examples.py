"""What training reads: the measured choices of one pattern in one setting."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import log
from typing import TYPE_CHECKING, Any

import numpy as np

from waco.model.sites import Sites

if TYPE_CHECKING:
    from waco_kernels.space.knobs import Choice

Array = Any

# In log time: the error below which the loss is quadratic, how quickly a choice's weight falls with its
# distance from the best, and the distance that a failure counts as.
SMALL_ERROR, _FOCUS, _HOPELESS = 0.05, 0.1, 1.5
_LEAST_WEIGHT = 0.03


@dataclass(frozen=True)
class Example:
    """Times are compared only within an example, so one never mixes machines, widths or dtypes."""

    sites: Sites
    inputs: Mapping[str, float]
    # Infinite for a choice that failed. At least one did not.
    seconds: Mapping[Choice, float]


def focus(costs: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log times over the best, and how much an error in each matters.

    Along the last axis are one pattern's choices, whose weights add up to one. NaN pads a short row.
    """
    present = ~np.isnan(seconds)
    logs = np.log(np.where(present, seconds, np.inf))
    best = logs.min(axis=-1, keepdims=True, initial=log(1e9))
    logs = np.minimum(logs - best, _HOPELESS)
    believed = costs - np.where(present, costs, np.inf).min(axis=-1, keepdims=True)
    weights = present * (np.exp(-np.minimum(logs, np.abs(believed)) / _FOCUS) + _LEAST_WEIGHT)
    weights /= weights.sum(axis=-1, keepdims=True)
    return logs.astype(np.float32), weights.astype(np.float32)


def errors(costs: Array, logs: Array, weights: Array) -> Array:
    """Of NumPy's arrays or torch's. The model needn't know a pattern's overall speed."""
    return costs - logs - (weights * (costs - logs)).sum(-1)[..., None]


def typical_error(costs: np.ndarray, seconds: np.ndarray) -> float:
    """The mean absolute error of the log times, by the weights of `focus`."""
    logs, weights = focus(costs, seconds)
    return float((weights * np.abs(errors(costs, logs, weights))).sum(axis=-1).mean())
