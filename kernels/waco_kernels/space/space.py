"""The schedules worth considering for one matrix, derived from the expression and the target."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from functools import cached_property

from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.packed import measure
from waco_kernels.runtime.target import Target
from waco_kernels.schedule import rules
from waco_kernels.schedule.nest import Nest, nests
from waco_kernels.schedule.value import LONG, Schedule
from waco_kernels.space.choices import as_choice, choices_of, read_settings
from waco_kernels.space.families.frame import Frame
from waco_kernels.space.knobs import Choice, Knob
from waco_kernels.space.work import counted_work
from waco_kernels.tensor.sparse import Sparse

MOST_WORK = 50  # Times that of CSR.
_ALWAYS_ALLOWED = 100_000  # Steps, so that a tiny matrix keeps the whole space.
PATIENCE = 2000  # Draws in a row that bring nothing new, after which the space counts as exhausted.


class Space:
    def __init__(self, sparse: Sparse, problem: Problem, target: Target) -> None:
        self._sparse, self._problem, self._target = sparse, problem, target
        self._choices = choices_of(problem, target.unit, target.threads > 1)
        self._families = self._choices.families
        self._admitted: dict[Schedule, bool] = {}

    def sample(self, count: int, seed: int = 0) -> list[Schedule]:
        """Distinct schedules, each of which compiles for this matrix; fewer only if the space is smaller."""
        return [self.build(choice) for choice in self.choices(count, seed)]

    @cached_property
    def knobs(self) -> tuple[Knob, ...]:
        values: dict[str, dict[str, None]] = {"family": dict.fromkeys(self._families)}
        for family in self._families.values():
            for knob in family.knobs:
                values.setdefault(knob.name, {}).update(dict.fromkeys(knob.values))
        return tuple(Knob(name, tuple(each)) for name, each in values.items())

    def choices(self, count: int, seed: int = 0, family: str | None = None) -> list[Choice]:
        """The first of the `draws` that are admitted and have distinct schedules."""
        draws, misses = self.draws(seed, family), 0
        found: dict[Schedule, Choice] = {}
        while len(found) < count and misses < PATIENCE:
            schedule = self.build(choice := next(draws))
            misses += 1
            if schedule not in found and self.admits(schedule):
                found[schedule], misses = choice, 0
        return list(found.values())

    def draws(self, seed: int = 0, family: str | None = None) -> Iterator[Choice]:
        """Choices without end, drawn more often where good ones tend to be. The matrix may not admit them."""
        generator = random.Random(int(seed))
        families = list(self._families.values()) if family is None else [self._families[family]]
        while True:
            (drawn,) = generator.choices(families, [each.weight for each in families])
            settings = {
                knob.name: generator.choices(knob.values, knob.weights or None)[0] for knob in drawn.knobs
            }
            yield as_choice(drawn, settings)

    def shortlist(self) -> list[Choice]:
        """A few varied choices that often win, plain CSR first. The matrix may not admit them all."""
        return [
            as_choice(family, read_settings(favourite))
            for family in self._families.values()
            for favourite in family.favourites
        ]

    def neighbours(self, choice: Choice) -> list[Choice]:
        """The choices that differ in one knob. The matrix may not admit them all."""
        family, settings = self._choices.read(choice)
        return [
            as_choice(family, settings | {knob.name: value})
            for knob in family.knobs
            for value in knob.sampled
            if value != settings[knob.name]
        ]

    def build(self, choice: Choice) -> Schedule:
        return self._choices.build(choice)

    def fitted(self, choice: Choice) -> Schedule:
        """Its schedule, less a part for long rows if the matrix has none: that would only cost time."""
        schedule = self.build(choice)
        lengths = [part.rows.number for part in schedule.parts if part.rows.name == LONG]
        if not lengths or self._sparse.longest_row >= min(lengths):
            return schedule
        return self.build(tuple((knob, "none" if knob == "long" else value) for knob, value in choice))

    def slow_packing(self, choice: Choice) -> float:
        """The seconds a nonzero that packing it takes beyond the usual."""
        family = self._families.get(choice[0][1])
        return family.slow_packing if family else 0.0

    @property
    def row_length(self) -> float:
        """The nonzeros that an average result adds up, for a product with no dense index."""
        return self._sparse.nnz / max(1, self._problem.extents(self._sparse.shape)[self.frame.sparse[0]])

    @property
    def frame(self) -> Frame:
        return self._choices.frame

    def is_legal(self, schedule: Schedule) -> bool:
        return rules.is_legal(nests(schedule, self._problem, self._sparse.shape))

    def admits(self, schedule: Schedule) -> bool:
        """Whether it is legal, and within the caps on bytes and on counted work."""
        if schedule not in self._admitted:
            parts = nests(schedule, self._problem, self._sparse.shape)
            try:
                rules.check(parts)
                self._admitted[schedule] = all(map(_is_lean, parts)) or self._is_affordable(schedule, parts)
            except InputError:
                self._admitted[schedule] = False
        return self._admitted[schedule]

    def _is_affordable(self, schedule: Schedule, parts: list[Nest]) -> bool:
        shares = schedule.threads(self._target.threads)
        sizes, _ = measure(parts, self._sparse, shares, openmp=self._target.openmp)
        widths = math.prod(parts[0].sizes[index] for index in self._choices.frame.dense)
        csr = (self._sparse.nnz + parts[0].sizes[parts[0].row]) * max(1, widths)
        return sum(map(counted_work, parts, sizes)) <= max(MOST_WORK * csr, _ALWAYS_ALLOWED)


def _is_lean(nest: Nest) -> bool:
    """Whether it is within both caps on any matrix: it searches nothing, and is dense only over rows."""
    levels = [level for level in nest.part.levels if not level.traits.singleton]
    dense = [level for level in levels if level.traits.full]
    if nest.padded or any(level.axis not in nest.walked for level in levels):
        return False
    return (
        dense == levels[: len(dense)]
        and all(level.axis.index == nest.row for level in dense)
        and nest.splits.get(nest.row, 0) <= 256
    )
