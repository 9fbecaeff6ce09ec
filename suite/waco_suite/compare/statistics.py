"""The ratio of NEW's time to OLD's, and the rule that judges it. Ratios are handled as logarithms."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.special import chdtri, stdtr, stdtrit

Verdict = Literal["slower", "faster", "small", "same", "unclear"]

LEVEL = 0.01
"""The chance of any false "slower" in a whole comparison, before the size threshold lowers it further."""
_CLEAR = 0.001
"""The p-value under which a change below the threshold is called small, and not none."""
SHORTEST_TUNING = 0.02
"""Shorter tuning counts as this many seconds, so that a millisecond's noise is no regression."""
_LEAST_ERROR = 1e-3

FEWEST_PAIRS = 4
FIRST_TEST = 8
DEFAULT_PAIRS = 24
_PAIRS_BETWEEN_TESTS = 4

# Standard deviations of log(NEW / OLD), as measured between runs of the demo on a busy shared host.
ASSUMED_SCATTER = 0.25
ANCHORED_SCATTER = 0.07
_FEWEST_ANCHORED_GAPS = 6
_LEAST_SCATTER = 0.02
# As multiples of the scatter: a whole run's being slow, and a tuner's luck in its choice.
_SHIFT, _LUCK, _ANCHORED_LUCK = 0.75, 1.0, 2.5

_MEDIAN_GAP = 0.954  # Between two normal values, in standard deviations.
_MEDIAN_EFFICIENCY = 0.37


@dataclass(frozen=True)
class Change:
    """An estimate with its standard error, and the degrees of freedom of that error."""

    centre: float
    error: float
    freedom: float = math.inf

    def __post_init__(self) -> None:
        # Samples that agree exactly, as equal schedules do, still don't make an estimate exact.
        object.__setattr__(self, "error", max(self.error, _LEAST_ERROR))

    @staticmethod
    def from_pairs(pairs: Sequence[tuple[float, float]]) -> "Change":
        """From independent (OLD, NEW) times: the mean without the outer fifths, and Tukey's error for it."""
        logs = np.sort([math.log(new / old) for old, new in pairs])
        count, cut = len(logs), len(logs) // 5
        kept = logs[cut : count - cut]
        if count < 2:
            return Change(float(kept.mean()), math.inf)
        variance = np.clip(logs, kept[0], kept[-1]).var() * count / (len(kept) * (len(kept) - 1))
        return Change(float(kept.mean()), math.sqrt(variance), len(kept) - 1)

    @property
    def ratio(self) -> float:
        return math.exp(self.centre)

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%, with no correction for the number of cases."""
        reach = float(stdtrit(self.freedom, 0.975)) * self.error
        return math.exp(self.centre - reach), math.exp(self.centre + reach)

    @property
    def p_value(self) -> float:
        """The chance that unchanged code moves this far in this direction."""
        return float(stdtr(self.freedom, -abs(self.centre) / self.error))


def mean_pair(pairs: Iterable[tuple[float, float]]) -> tuple[float, float]:
    """The geometric mean of each side."""
    old, new = np.exp(np.log(list(pairs)).mean(axis=0)).tolist()
    return old, new


def judge(change: Change, threshold: float, tests: int) -> Verdict:
    """A change must pass both the threshold, such as 0.05, and a test corrected for so many `tests`.

    "same" is a claim too: the estimate is within the threshold, and the interval rules out twice as much.
    So is "small", where the change is clear all the same.
    """
    if abs(change.centre) > math.log1p(threshold) and change.p_value * tests < LEVEL:
        return "slower" if change.centre > 0 else "faster"
    return _harmless(change, threshold) if rules_out(change, threshold) else "unclear"


def _harmless(change: Change, threshold: float) -> Verdict:
    return "small" if change.p_value < _CLEAR and abs(change.centre) <= math.log1p(threshold) else "same"


def rules_out(change: Change, threshold: float) -> bool:
    return change.ratio <= 1 + threshold and change.interval[1] <= 1 + 2 * threshold


def detectable(change: Change, tests: int) -> float:
    """The least true slowdown, such as 0.03, that is significant nine times in ten at this precision."""
    reach = stdtrit(change.freedom, 1 - LEVEL / tests) + stdtrit(change.freedom, 0.9)
    return math.expm1(reach * change.error)


def testing_points(most: int) -> list[int]:
    """The counts of pairs at which a change is tested. Each is one more chance of a false alarm."""
    return [*range(FIRST_TEST, most, _PAIRS_BETWEEN_TESTS), most]


@dataclass
class SequentialTest:
    """One aspect of one case, among `questions` in the whole comparison. It takes at most `most` pairs."""

    threshold: float
    questions: int
    most: int
    pairs: list[tuple[float, float]] = field(default_factory=list)

    @property
    def change(self) -> Change:
        return Change.from_pairs(self.pairs)

    @property
    def verdict(self) -> Verdict:
        points = testing_points(self.most)
        if len(self.pairs) in points:
            return judge(self.change, self.threshold, self.questions * len(points))
        settled = len(self.pairs) >= FEWEST_PAIRS and rules_out(self.change, self.threshold)
        return _harmless(self.change, self.threshold) if settled else "unclear"

    @property
    def open(self) -> bool:
        """Whether to measure another pair: to settle a doubt, or to confirm what looks like a change."""
        if len(self.pairs) >= self.most:
            return False
        if self.verdict == "same":
            return abs(self.change.centre) > math.log1p(self.threshold) / 3 and self.change.p_value < 0.1
        if self.verdict == "small":
            return self.change.interval[1] > 1 + self.threshold
        return self.verdict == "unclear"


@dataclass
class SideTest(SequentialTest):
    """On which side of the threshold a change lies: "slower" is above it, and "same" below."""

    @property
    def verdict(self) -> Verdict:
        if len(self.pairs) < FEWEST_PAIRS:
            return "unclear"
        excess = replace(self.change, centre=self.change.centre - math.log1p(self.threshold))
        if excess.p_value * self.questions >= LEVEL:
            return "unclear"
        return "slower" if excess.centre > 0 else "same"

    @property
    def open(self) -> bool:
        return len(self.pairs) < self.most and self.verdict == "unclear"


@dataclass(frozen=True)
class Drift:
    """How far times move between runs of the same code. `scatter` is the part that differs by matrix."""

    scatter: float
    luck: float = _LUCK

    @staticmethod
    def estimate(groups: Iterable[Sequence[float]], *, anchored: bool = False) -> "Drift":
        """From the log ratios of groups that a real change would move alike.

        The scatter of a busy shared host is assumed, or what is left of it in `anchored` ratios. It is raised
        to what these runs show, and lowered only as far as they prove with 99% confidence.
        """
        assumed, luck = (ANCHORED_SCATTER, _ANCHORED_LUCK) if anchored else (ASSUMED_SCATTER, _LUCK)
        gaps = [abs(one - other) for group in groups for one, other in itertools.pairwise(group)]
        # Among few gaps, one matrix's real change would pass for scatter. Anchors tell of a busy host.
        if len(gaps) < (_FEWEST_ANCHORED_GAPS if anchored else 1):
            return Drift(assumed, luck)
        seen, freedom = float(np.median(gaps)) / _MEDIAN_GAP, _MEDIAN_EFFICIENCY * len(gaps)
        most = seen * math.sqrt(freedom / chdtri(freedom, 0.99))
        return Drift(max(_LEAST_SCATTER, seen, min(assumed, most)), luck)

    def variance(self, matrices: int = 1, *, chosen_apart: bool = False) -> float:
        """Of the mean log ratio over so many matrices. The shift of a whole run doesn't average out."""
        return self.scatter**2 * (_SHIFT**2 + (1 + chosen_apart * self.luck**2) / matrices)
