"""One case's times along a line of commits, and where their level changes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

_LEAST_NOISE = 0.003
# Times the variance and the logarithm of the count. Schwarz's criterion has 2, for a noise that is known.
_PENALTY = 3


@dataclass(frozen=True)
class Series:
    """`levels` is the logarithm of each commit's time over the anchor's, and `errors` its standard error."""

    levels: pd.Series
    errors: pd.Series

    @staticmethod
    def from_times(times: pd.DataFrame, order: Sequence[str]) -> "Series":
        """From rows with a `commit`, a `batch`, its `seconds` and the `anchor`'s."""
        logs = np.log(times.seconds / times.anchor)
        # The luck of the anchor's process is shared by its whole batch, so it is no noise between commits.
        residuals = (logs - logs.groupby(times.commit).transform("mean")).groupby(times.batch)
        logs -= residuals.transform("median").where(residuals.transform("size") > 2, 0.0)
        levels = logs.groupby(times.commit).agg(_midmean)
        errors = logs.groupby(times.commit).sem().fillna(0.0)
        timed = [commit for commit in order if commit in levels.index]
        return Series(levels[timed], errors[timed])

    @property
    def noise(self) -> float:
        """Of one commit's level."""
        return max(_LEAST_NOISE, float(self.errors.quantile(0.75)))

    @cached_property
    def smoothed(self) -> pd.Series:
        """Each commit's level as the mean between two change points."""
        import ruptures

        if len(self.levels) < 2:
            return self.levels
        cost = ruptures.costs.CostL2()
        cost.min_size = 1  # One commit may be slow, and the next mend it.
        search = ruptures.Pelt(custom_cost=cost, min_size=1, jump=1).fit(self.levels.to_numpy())
        ends = search.predict(pen=_PENALTY * self.noise**2 * math.log(len(self.levels)))
        stretch = np.searchsorted(ends, np.arange(len(self.levels)), side="right")
        return self.levels.groupby(stretch).transform("mean")

    def jumps(self, least: float) -> list[tuple[str, str]]:
        """The neighbours at a change point that differ by more than that share."""
        pairs = pairwise(self.levels.index)
        return [
            pair
            for pair in pairs
            if _apart(self.smoothed, *pair, least / 2) and _apart(self.levels, *pair, least)
        ]

    def slopes(self, steps: Sequence[tuple[str, str]], least: float) -> list[tuple[str, str]]:
        """The ends of the stretches between the steps in which the level moves by more than that share."""
        if self.levels.empty:
            return []
        ends = [self.levels.index[0], *(commit for step in steps for commit in step), self.levels.index[-1]]
        neighbours, stretches = set(pairwise(self.levels.index)), zip(ends[::2], ends[1::2], strict=True)
        return [pair for pair in stretches if pair not in neighbours and _apart(self.smoothed, *pair, least)]


@dataclass(frozen=True)
class Commit:
    """`failure` says why it has no time."""

    commit: str
    subject: str
    failure: str = ""


@dataclass(frozen=True)
class Mark:
    """A change between two commits that their own, fresh times bore out."""

    before: str
    after: str
    ratio: float
    gradual: bool


@dataclass(frozen=True)
class Line:
    """What a figure shows of one matrix. `title` names the case, and what of it is timed."""

    title: str
    matrix: str
    series: Series
    threshold: float
    marks: Sequence[Mark]


def _apart(levels: pd.Series, before: str, after: str, least: float) -> bool:
    return bool(abs(levels[after] - levels[before]) > math.log1p(least))


def _midmean(logs: pd.Series) -> float:
    cut = len(logs) // 4
    return float(np.sort(logs)[cut : len(logs) - cut].mean())
