"""What training reads: the measured choices of one pattern in one setting."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import log
from typing import TYPE_CHECKING

import numpy as np

from waco.model.sites import Sites

if TYPE_CHECKING:
    from waco_kernels.space.knobs import Choice

# Two timings closer than this could have come out either way.
NEAR_TIE = 1.03
# Past this ratio a pair gains no more weight, or hopeless schedules would drown the close calls.
_CLEAR_GAP = 1.5
# However slow a schedule is, ranking it above the best one must cost something.
_LEAST_SPEED = 0.05


@dataclass(frozen=True)
class Example:
    """Times are compared only within an example, so one never mixes machines, widths or dtypes."""

    sites: Sites
    inputs: Mapping[str, float]
    # Infinite for a choice that failed. At least one did not.
    seconds: Mapping[Choice, float]


def pair_weights(seconds: np.ndarray) -> np.ndarray:
    """How much it matters that the choice of a row ranks before that of a column. Fast pairs matter most.

    Along the last axis are one pattern's times, whose weights add up to one. NaN pads a short row.
    """
    with np.errstate(invalid="ignore"):
        logs, speed = np.log(seconds), np.nan_to_num(np.nanmin(seconds, -1, keepdims=True) / seconds)
        gap = logs[..., None, :] - logs[..., :, None]
    weight = speed[..., :, None] * np.sqrt(np.maximum(speed, _LEAST_SPEED))[..., None, :]
    weight = np.where(gap > log(NEAR_TIE), weight * np.clip(gap, 0, log(_CLEAR_GAP)), 0)
    return weight / np.maximum(weight.sum(axis=(-2, -1), keepdims=True), 1e-12)
