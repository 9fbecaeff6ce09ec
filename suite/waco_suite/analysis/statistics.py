"""Geometric means of ratios, with intervals that allow for related matrices."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

CONFIDENCE = 0.95
_RESAMPLES = 4_000


@dataclass(frozen=True)
class Estimate:
    """One family says nothing of how families vary, so then there is no interval."""

    mean: float
    low: float | None
    high: float | None
    families: int


def geometric_mean(ratios: ArrayLike, families: ArrayLike) -> Estimate:
    """Each ratio counts once. The percentile bootstrap draws whole families, as relatives move together."""
    logs = np.log(np.asarray(ratios, float))
    names, family = np.unique(np.asarray(families, str), return_inverse=True)
    mean = float(np.exp(logs.mean()))
    if len(names) < 2:
        return Estimate(mean, None, None, len(names))
    draws = np.random.default_rng(0).integers(len(names), size=(_RESAMPLES, len(names)))
    means = np.bincount(family, logs)[draws].sum(axis=1) / np.bincount(family)[draws].sum(axis=1)
    low, high = np.exp(np.quantile(means, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]))
    return Estimate(mean, float(low), float(high), len(names))
