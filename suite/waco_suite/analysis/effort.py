"""What tuning costs: its time against the calls that it speeds up, and measurements against speed found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from waco_suite.analysis.cases import CaseResults
from waco_suite.analysis.statistics import TIE, typical

_LEAST_SECONDS = 1e-6  # A set-up of zero would make the geometric mean zero.


@dataclass(frozen=True)
class Cost:
    """Geometric means over the matrices, in calls of another method. `search` is set-up without packing."""

    set_up: float
    search: float
    call: float

    def total(self, calls: Any) -> Any:
        return self.set_up + calls * self.call

    def overtakes(self, other: "Cost") -> float:
        """The calls from which its total stays the lower: infinite if its call is no faster."""
        if self.call >= other.call:
            return math.inf
        return max(0.0, (self.set_up - other.set_up) / (other.call - self.call))


def costs(case: CaseResults, methods: Sequence[str], unit: str, among: pd.Index) -> dict[str, Cost]:
    one_call = case.seconds[unit][among]

    def in_calls(seconds: pd.Series) -> float:
        return typical(seconds.fillna(0).clip(lower=_LEAST_SECONDS) / one_call)

    found = {}
    for method in methods:
        rows = case.rows[method].loc[among]
        packing = rows.phases.map(lambda phases: phases.get("pack", 0.0))
        set_up, search = in_calls(rows.setup_seconds), in_calls(rows.setup_seconds - packing)
        found[method] = Cost(set_up, search, typical(rows.seconds / one_call))
    return found


@dataclass(frozen=True)
class Search:
    """`best[n]` is the seconds of the best schedule after n + 1 measurements; infinite before the first."""

    matrix: str
    best: np.ndarray

    def needed(self, seconds: float) -> float:
        """The measurements after which it ties with that time, or infinity."""
        reached = np.flatnonzero(self.best <= TIE * seconds)
        return float(reached[0] + 1) if len(reached) else np.inf


@dataclass(frozen=True)
class Effort:
    """Measurements to reach another tuner's final speed. Both are medians, and `needed` may be infinite."""

    searches: int
    reached: int
    needed: float
    spent: float


def searches(rows: pd.DataFrame) -> dict[str, list[Search]]:
    """By method, one for each matrix and seed of one case.

    A trace's least time is lucky, and was taken at another moment. So each trace is scaled to end at the
    time that its winner then took in the race.
    """
    found: dict[str, list[Search]] = {}
    traced = rows[rows.ok & (rows.trace.map(len) > 0)]
    for row in traced[["method", "matrix", "trace", "seconds"]].itertuples():
        best = np.minimum.accumulate(np.nan_to_num(np.asarray(row.trace, float), nan=np.inf))
        if 0 < best[-1] < np.inf:
            found.setdefault(row.method, []).append(Search(row.matrix, best * row.seconds / best[-1]))
    return found


def effort_to_reach(made: list[Search], goals: pd.Series) -> Effort | None:
    """Over the searches whose matrix has a goal, in seconds."""
    seconds = goals.dropna().to_dict()
    made = [each for each in made if each.matrix in seconds]
    if not made:
        return None
    needed = np.array([each.needed(seconds[each.matrix]) for each in made])
    spent = float(np.median([len(each.best) for each in made]))
    return Effort(len(made), int(np.isfinite(needed).sum()), float(np.median(needed)), spent)


def speed_curve(made: list[Search], goals: pd.Series) -> pd.Series:
    """Geometric-mean speed over the goal's, by measurements spent, from when every search has a result."""
    seconds = goals.to_dict()
    made = [each for each in made if each.matrix in seconds]
    if not made:
        return pd.Series([], dtype=float)
    longest = max(len(each.best) for each in made)
    speeds = pd.DataFrame(
        [seconds[each.matrix] / np.pad(each.best, (0, longest - len(each.best)), "edge") for each in made],
        index=[each.matrix for each in made],
        columns=range(1, longest + 1),
    )
    speeds = speeds.loc[:, (speeds > 0).all()]
    # Seeds first, so that a matrix on which one of them failed counts no less.
    return np.exp(np.log(speeds).groupby(level=0).mean()).apply(typical)
