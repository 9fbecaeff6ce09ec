"""Time several calls against each other, in interleaved and shuffled rounds."""

import math
import random
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from waco_kernels.measure.timer import time_batch
from waco_suite.store.records import Sample

LEAST_BATCH_SECONDS = 1e-3
MOST_ROUNDS = 15
FEWEST_ROUNDS = 5
CASE_SECONDS = 1.0

Name = TypeVar("Name")
Batch = Callable[[int], float | None]
"""Makes that many calls and gives the seconds of one, or None if the method has failed."""
Timed = tuple[int, float] | None
"""A turn's calls and the seconds of one, or None if the method has failed."""


def interleave(
    batches: Mapping[str, Batch],
    seed: str,
    *,
    cold: bool = False,
    turn: Callable[[str, Callable[[], Timed]], Timed] = lambda name, take: take(),
    between: Callable[[], None] = lambda: None,
    share: float = 1.0,
) -> dict[str, list[Sample]]:
    """The samples of each method that never failed. `cold` batches are one call, with none to warm up.

    `turn` surrounds each of a method's turns with the caller's own steps, and `between` follows each round.
    Where those steps make calls too, the batches get only a `share` of the case's time.
    """
    calls = dict.fromkeys(batches, 1)

    def take(name: str) -> Timed:
        if timed := turn(name, partial(_time, batches[name], calls[name], cold)):
            calls[name] = timed[0]
        return timed

    budget = share * CASE_SECONDS
    return take_turns(batches, take, random.Random(seed), FEWEST_ROUNDS, MOST_ROUNDS, budget, between)


def median_seconds(
    calls: Mapping[str, Callable[..., object]], operands: Sequence[Any], out: np.ndarray, seed: str = ""
) -> dict[str, float]:
    """Of each call on the same arrays, with a warm cache."""
    timed = interleave({name: partial(time_batch, call, operands, out) for name, call in calls.items()}, seed)
    return {name: statistics.median(sample.seconds for sample in timed[name]) for name in calls}


def take_turns(
    names: Iterable[Name],
    take: Callable[[Name], Timed],
    shuffler: random.Random,
    fewest: int,
    most: int,
    budget: float,
    between: Callable[[], None] = lambda: None,
) -> dict[Name, list[Sample]]:
    """Rounds past the `fewest` are run only while the calls have taken less than `budget` seconds."""
    samples: dict[Name, list[Sample]] = {name: [] for name in names}
    spent = 0.0
    for number in range(most):
        if number >= fewest and spent > budget:
            break
        for place, name in enumerate(shuffler.sample(list(samples), len(samples))):
            if (timed := take(name)) is None:
                del samples[name]
                continue
            calls, seconds = timed
            samples[name].append(Sample(number, place, calls, seconds))
            spent += (calls + 1) * seconds
        between()
    return samples


def _time(batch: Batch, calls: int, cold: bool) -> Timed:
    # The method before this one has filled the caches with its own arrays, or let the threads sleep.
    if (seconds := batch(1)) is None:
        return None
    if cold:
        return 1, seconds
    while (seconds := batch(calls)) is not None:
        if calls * seconds >= LEAST_BATCH_SECONDS:
            return calls, seconds
        calls = math.ceil(1.3 * LEAST_BATCH_SECONDS / max(seconds, 1e-8))
    return None
