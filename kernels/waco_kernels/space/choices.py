"""What each choice means for a problem and a vector unit. No matrix is needed for that."""

from functools import lru_cache

import numpy as np

from waco_kernels.errors import InputError
from waco_kernels.notation.expression import Expression
from waco_kernels.notation.problem import Problem
from waco_kernels.schedule.value import Schedule
from waco_kernels.space.families.dots import dot_families
from waco_kernels.space.families.frame import Family, Frame, Settings
from waco_kernels.space.families.jammed import jammed_families
from waco_kernels.space.families.paper import paper_family
from waco_kernels.space.families.plain import PLAIN
from waco_kernels.space.families.tensors import tensor_families
from waco_kernels.space.families.thin import THIN
from waco_kernels.space.families.turned import is_turned, turned_families
from waco_kernels.space.families.wide import wide_families
from waco_kernels.space.knobs import Choice
from waco_kernels.targets.units import UNITS, VectorUnit

_MOST_KEPT = 4096


class Choices:
    def __init__(self, problem: Problem, unit: VectorUnit, threaded: bool) -> None:
        self.frame = Frame(problem, unit)
        self.families, self._threaded = _families(problem.expression), threaded
        self.build = lru_cache(_MOST_KEPT)(self._build)

    def read(self, choice: Choice) -> tuple[Family, Settings]:
        """A knob that the choice doesn't name takes its default, so older choices keep their meaning."""
        settings = dict(choice)
        family = self.families.get(settings.pop("family", ""))
        known = family.values if family else {}
        if family is None or any(value not in known.get(name, ()) for name, value in settings.items()):
            raise InputError(f"this space has no choice {dict(choice)}")
        return family, {name: values[0] for name, values in known.items()} | settings

    def _build(self, choice: Choice) -> Schedule:
        family, settings = self.read(choice)
        if not self._threaded and "threads" in settings:
            settings["threads"] = "one"
        return family.build(self.frame, settings)


@lru_cache(maxsize=16)
def _families(expression: Expression) -> dict[str, Family]:
    """Which there are, and their knobs, depend on no width, dtype or vector unit."""
    problem = Problem(expression, np.dtype(np.float32), 1 if expression.dense_indices else None)
    frame = Frame(problem, UNITS["portable"])
    if problem.order > 2:
        tuned = tensor_families(frame)
    elif is_turned(problem):
        tuned = turned_families(frame)
    elif frame.dense:
        tuned = dot_families(frame) if expression.sparse_output else wide_families(frame)
        tuned += jammed_families(frame)
    else:
        tuned = THIN if frame.owns_rows else ()
    return {family.name: family for family in (PLAIN, *tuned, paper_family(frame))}


@lru_cache(maxsize=128)
def choices_of(problem: Problem, unit: VectorUnit, threaded: bool = True) -> Choices:
    """Shared among the tunings of one problem, which then build each schedule once."""
    return Choices(problem, unit, threaded)


def as_choice(family: Family, settings: Settings) -> Choice:
    return (
        ("family", family.name),
        *((knob.name, settings.get(knob.name, knob.values[0])) for knob in family.knobs),
    )


def read_settings(text: str) -> Settings:
    """From `across=4 threads=one`."""
    return dict(word.split("=") for word in text.split())
