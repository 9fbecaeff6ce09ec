"""Which schedules of one pattern are worth a measurement."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from waco_kernels.errors import InputError
from waco_kernels.schedule.value import Schedule
from waco_kernels.space.knobs import Choice
from waco_kernels.space.space import PATIENCE, Space

_LEADERS = 3
_THREADS: dict[str | None, float] = {"static": 8, "dynamic": 3}

# Of a round: a reason, its candidates, and the most that it adds.
_Part = tuple[str, Callable[[], Iterable[Choice]], int]


@dataclass(frozen=True)
class Banked:
    """The schedules that need no compiler, those that a tuner scores, and the share that may lie outside."""

    holds: Callable[[Schedule], bool]
    listed: Sequence[Choice]
    explore: float = 0.0


@dataclass
class Planner:
    """Rounds of new choices, each with its reason, until `seconds` holds `count` or the space runs out.

    The caller enters each round's results in `seconds` before it asks for the next. With a `family`,
    every choice is of that family. With `banked`, the whole space gives only its share, and what the
    bank can't fill. A banked choice may be one that the space doesn't admit, which the caller leaves out.
    """

    space: Space
    seconds: Mapping[Choice, float | None]
    count: int
    seed: int
    predicted: Sequence[Choice] = ()
    family: str | None = None
    banked: Banked | None = None

    def __iter__(self) -> Iterator[dict[Choice, str]]:
        self._shuffler, self._taken = random.Random(self.seed), set(map(self._build, self.seconds))
        if self.banked and self.banked.explore < 1:
            yield from self._rounds(self.banked)
        yield from self._rounds(None)

    def _rounds(self, banked: Banked | None) -> Iterator[dict[Choice, str]]:
        count, missing = self.count, self.count - len(self.seconds)
        # Times compare best within one race, so all that needs no earlier result shares a round.
        drawn: _Part = ("random", self._draws, count)
        guided: _Part = ("model", lambda: self.predicted, (missing + 2) // 3)
        opening = [guided, ("shortlist", self.space.shortlist, count), drawn]
        closing = [("neighbour", self._neighbours, missing // 5), drawn]
        if fresh := self._round(opening, count - missing // 5, banked):
            yield fresh
        while fresh := self._round(closing, count, banked):
            yield fresh

    def _round(self, parts: Sequence[_Part], total: int, banked: Banked | None) -> dict[Choice, str]:
        fresh: dict[Choice, str] = {}
        for reason, candidates, most in parts:
            held = len(self.seconds) + len(fresh)
            if places := range(held, min(held + most, total)):
                anywhere = iter(candidates())
                within = anywhere
                if banked and reason == "random":
                    within = self._banked(banked.listed)
                elif banked and reason == "neighbour" and len(banked.listed) > total and not banked.explore:
                    within = filter({*banked.listed}.__contains__, anywhere)  # A tuner would score no others.
                fresh |= dict.fromkeys(self._fill(places, anywhere, within, banked), reason)
        return fresh

    def _fill(
        self, places: range, anywhere: Iterator[Choice], within: Iterator[Choice], banked: Banked | None
    ) -> Iterator[Choice]:
        """The places that are open to the whole space are spread evenly, so every reason has its share."""
        for place in places:
            is_open = not banked or round((place + 1) * banked.explore) > round(place * banked.explore)
            holds = None if is_open or not banked else banked.holds
            tried = itertools.islice(within if holds else anywhere, PATIENCE)
            if (choice := next((each for each in tried if self._take(each, holds)), None)) is None:
                return
            yield choice

    def _take(self, choice: Choice, holds: Callable[[Schedule], bool] | None) -> bool:
        schedule = self._build(choice) if self.family in (None, choice[0][1]) else None
        if schedule is None or schedule in self._taken or (holds and not holds(schedule)):
            return False
        # Admitting costs a pass over the nonzeros. Banked formats are nearly always admitted, and their work
        # follows their bytes, which the packer limits anyway.
        if admitted := holds is not None or self.space.admits(schedule):
            self._taken.add(schedule)
        return admitted

    def _draws(self) -> Iterator[Choice]:
        return self.space.draws(self._shuffler.getrandbits(32), self.family)

    def _banked(self, listed: Sequence[Choice]) -> Iterator[Choice]:
        """The listed choices, each the sooner the likelier its threads; their neighbours; and any draw."""
        own = [choice for choice in listed if self.family in (None, choice[0][1])]
        own.sort(key=lambda choice: self._shuffler.expovariate(_THREADS.get(dict(choice).get("threads"), 1)))
        yield from own
        for choice in own:
            yield from self.space.neighbours(choice)
        yield from self._draws()

    def _neighbours(self) -> list[Choice]:
        timed = sorted((time, one) for one, time in self.seconds.items() if time and self._build(one))
        # The faster a leader, the likelier its neighbours come first.
        keyed = [
            (self._shuffler.random() * rank, neighbour)
            for rank, (_, leader) in enumerate(timed[:_LEADERS], start=1)
            for neighbour in self.space.neighbours(leader)
        ]
        return [neighbour for _, neighbour in sorted(keyed)]

    def _build(self, choice: Choice) -> Schedule | None:
        """None where the space refuses a choice, as it may one from a model or from an older collection."""
        try:
            return self.space.build(choice)
        except InputError:
            return None
