"""How much of the change between two runs is the machine's, by the anchor that each timed in its rounds."""

from dataclasses import dataclass

import numpy as np

from waco_suite.store.runs import Run

_ERROR_OF_MEDIAN = 1.253 / 1.349  # Times the interquartile range, over the root of the count.
_ANCHORS = ["anchor_seconds", "serial_anchor_seconds"]
# No other kernel follows the machine exactly as the anchor does.
_UNCANCELLED = 0.35
# A shared machine's speed may change by half between rounds, which the anchor follows. What is beyond that is
# stalls, which it doesn't: as the spread of its own rounds, and as a method's median over its fast rounds.
_USUAL_SPREAD, _USUAL_EXCESS = 0.25, 0.5
_FEWEST_CALM = 5


@dataclass(frozen=True)
class Rounds:
    """Of one result, as logarithms. `anchors` are the team's and the serial one, if the run has them.

    `variance` is that of its median. The rest is of the calm rounds, the third in which it and the team's
    anchor were fastest: `anchored_variance` is that of its median ratio to the anchors, and `hindrance` is
    how much the other rounds raise its median. `unexplained` is the part of that which the anchor lacks.
    """

    variance: float
    anchors: tuple[float, ...] = ()
    anchored_variance: float = 0.0
    disturbance: float = 0.0
    hindrance: float = 0.0
    unexplained: float = 0.0


def summarise_rounds(run: Run, key: list[str]) -> dict[tuple, Rounds]:
    samples = run.tables["samples"].to_pandas()
    logs = np.log(samples[["seconds", *_ANCHORS]].to_numpy(float))
    return {name: _summary(*logs[places].T) for name, places in samples.groupby(key).indices.items()}


def _summary(own: np.ndarray, team: np.ndarray, serial: np.ndarray) -> Rounds:
    variance = _variance(own)
    if np.isnan(team + serial).any():
        return Rounds(variance)
    calm = np.argsort(own + team, kind="stable")[: max(_FEWEST_CALM, len(team) // 3)]
    hindrance, unexplained = (float(np.median(each) - np.median(each[calm])) for each in (own, own - team))
    own, team, serial = own[calm], team[calm], serial[calm]
    # Each is paired with the method round by round, and given as it would be beside the method's median.
    anchors = tuple(float(np.median(own) - np.median(own - each)) for each in (team, serial))
    spread = np.sort(team)[: max(1, len(team) - 1)].std()  # One stall moves no median.
    excess = np.median(own) - np.percentile(own, 10)
    disturbance = float(max(0.0, spread - _USUAL_SPREAD, excess - _USUAL_EXCESS))
    return Rounds(
        variance, anchors, _variance(own - (team + serial) / 2), disturbance, hindrance, unexplained
    )


def _variance(logs: np.ndarray) -> float:
    return float(_ERROR_OF_MEDIAN * np.ptp(np.percentile(logs, [25, 75]))) ** 2 / len(logs)


def machine_change(old: Rounds, new: Rounds, threads: int | None) -> tuple[float, float]:
    """The log ratio for a method of so many threads, if that is known, and its variance."""
    team, serial = (after - before for before, after in zip(old.anchors, new.anchors, strict=True))
    change = (team + serial) / 2 if threads is None else serial if threads == 1 else team
    unknown = ((team - serial) / 2) ** 2 if threads is None else 0.0
    doubt = unknown + (_UNCANCELLED * change) ** 2 + old.disturbance**2 + new.disturbance**2
    return change + new.hindrance - old.hindrance, doubt
