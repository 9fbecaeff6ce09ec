"""What a family is, what it may know (the expression's shape and the vector unit), and its common knobs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from waco_kernels.notation.problem import Problem
from waco_kernels.schedule.nest import row_index
from waco_kernels.schedule.value import INNER, OUTER, PARALLEL, SERIAL, Axis, Loop, Part, Rule, Schedule
from waco_kernels.space.knobs import Knob, knob
from waco_kernels.targets.units import VectorUnit

Settings = dict[str, str]


def stored_order(problem: Problem) -> tuple[str, ...]:
    """The sparse operand's indices: the row, the output's others, and then the summed ones."""
    expression = problem.expression
    row = row_index(expression)
    sparse = expression.indices[: problem.order]
    return tuple(sorted(sparse, key=lambda index: (index != row, expression.is_summed(index))))


@dataclass(frozen=True)
class Frame:
    problem: Problem
    unit: VectorUnit

    @cached_property
    def sparse(self) -> tuple[str, ...]:
        return stored_order(self.problem)

    @cached_property
    def dense(self) -> tuple[str, ...]:
        """The dense indices. The last suits vectors best: the most operands are contiguous along it."""
        expression = self.problem.expression
        lasts = [each.indices[-1] for each in (*expression.dense_accesses, expression.output) if each.indices]
        return tuple(sorted(expression.dense_indices, key=lasts.count))

    @property
    def vector(self) -> int:
        return self.unit.bytes // self.problem.dtype.itemsize

    @property
    def owns_rows(self) -> bool:
        """Whether each row has results of its own, and sums over all the other sparse indices or none."""
        expression = self.problem.expression
        summed = [expression.is_summed(index) for index in self.sparse]
        return expression.sparse_output or (not summed[0] and all(summed[1:]))


@dataclass(frozen=True)
class Family:
    """`favourites` are settings worth measuring when no model can choose."""

    name: str
    weight: float
    knobs: tuple[Knob, ...]
    build: Callable[[Frame, Settings], Schedule]
    favourites: tuple[str, ...] = ()
    slow_packing: float = 0.0  # Seconds a nonzero, beyond the usual few nanoseconds.

    @cached_property
    def values(self) -> dict[str, tuple[str, ...]]:
        return {knob.name: knob.values for knob in self.knobs}


THREADS = knob("threads", "static*12 dynamic*2 half*0.3 one")
BITS = knob("bits", "16*9 32")
_HALF = Fraction(1, 2)


def outer(index: str) -> Axis:
    return Axis(index, OUTER)


def inner(index: str) -> Axis:
    return Axis(index, INNER)


def divided(settings: Settings, axis: Axis) -> Loop:
    """The loop that the threads divide."""
    return Loop(axis, SERIAL if settings["threads"] == "one" else PARALLEL)


def counted(axis: Axis, role: str, count: int | str) -> Loop:
    return Loop(axis, role, int(count)) if int(count) > 1 else Loop(axis)


def chunk(settings: Settings, iterations: int) -> int:
    return iterations if settings["threads"] == "dynamic" else 0


def order(settings: Settings) -> Rule:
    name, _, number = settings.get("order", "none").partition(":")
    return Rule(name, int(number)) if number else Rule()


def schedule(settings: Settings, *parts: Part) -> Schedule:
    return Schedule(parts, _HALF) if settings["threads"] == "half" else Schedule(parts)
