"""How good a ranking of schedules is, by the times that one target measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np
from scipy.stats import rankdata

from waco_kernels.space.knobs import Choice

FINALISTS = 10


@dataclass(frozen=True)
class Times:
    """One matrix on one target. Only the schedules that worked are here, as a tuner passes over the rest."""

    flops: int
    fixed_csr: float
    seconds: Mapping[Choice, float]


def judge(times: Sequence[Times], costs: Sequence[np.ndarray]) -> dict[str, Any]:
    """The means over matrices. Each has a cost for each schedule, or several rows of them to average over.

    All is of the first choice, but for `best_of_ten`, `hit` and `correlation`.
    """
    each = [_judge(one, np.atleast_2d(cost)) for one, cost in zip(times, costs, strict=True)]
    means = {name: geometric_mean(one[name] for one in each) for name in ("gflops", "best_of_ten")}
    means |= {name: fmean(one[name] for one in each) for name in ("regret", "hit", "correlation")}
    speedups = [round(one["speedup"], 3) for one in each]
    return {name: round(mean, 4) for name, mean in means.items()} | {"speedups": speedups}


def _judge(times: Times, costs: np.ndarray) -> dict[str, float]:
    seconds = np.array(list(times.seconds.values()))
    # A schedule that a model can't score is one that it would never propose.
    costs = np.where(np.isnan(costs), np.inf, costs)
    ranked = seconds[np.argsort(costs, axis=1, kind="stable")]
    first, finalist = ranked[:, 0], ranked[:, :FINALISTS].min(axis=1)
    ours, true = (rankdata(one, axis=-1) - (len(seconds) + 1) / 2 for one in (costs, seconds))
    norms = np.linalg.norm(ours, axis=1) * np.linalg.norm(true)
    return {
        "gflops": geometric_mean(times.flops / first / 1e9),
        "speedup": geometric_mean(times.fixed_csr / first),
        "best_of_ten": geometric_mean(times.fixed_csr / finalist),
        "regret": fmean(1 - seconds.min() / first),
        "hit": fmean(finalist == seconds.min()),
        "correlation": fmean(ours @ true / np.where(norms, norms, 1)),
    }
