"""The functions that users call. They check their arguments, and leave the work to the search."""

import os
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from waco.operator import Operator
from waco.search.plans import planned_search
from waco.search.tuner import search
from waco_kernels.errors import InputError
from waco_kernels.kernel import build
from waco_kernels.notation.problem import Problem
from waco_kernels.notation.symbolic import Symbol
from waco_kernels.packing.sparse import Sparse
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.families.plain import plain_schedule
from waco_kernels.schedule.space import Space
from waco_kernels.schedule.text import read
from waco_kernels.schedule.value import Schedule


def tune(
    A: Any,
    operation: str | Symbol = "spmv",
    *,
    width: int | None = None,
    threads: int | None = None,
    measure: int = 10,
    budget: float | None = None,
    calls: int | None = None,
    cache: bool = True,
    model: str | os.PathLike[str] | None = None,
) -> Operator:
    """Find a fast format and schedule for the SciPy sparse array `A`.

    `operation` is "spmv", "spmm", "sddmm", "mttkrp", index notation or an expression of symbols, and `width`
    the extent of its dense indices. `measure` finalists are timed; with 0 the model alone chooses. Tuning
    stops within about `budget` seconds, and within what it expects to save over so many `calls`. Unless
    `cache` is false, the choice is stored for this pattern and machine. `model` replaces the shipped one.
    """
    if not isinstance(measure, Integral) or measure < 0:
        raise InputError(f"measure must be a whole number, 0 or more, not {measure!r}")
    for name, value in (("budget", budget), ("calls", calls)):
        if value is not None and not (isinstance(value, Real) and value >= 0):
            raise InputError(f"{name} must be a number, 0 or more, not {value!r}")
    sparse, problem, target = _pose(A, operation, width, threads)
    path = None if model is None else Path(model)
    find = planned_search if cache else search
    tuning = find(sparse, problem, target, measure=int(measure), model=path, budget=budget, calls=calls)
    return Operator(sparse, problem, tuning.schedule, tuning.call)


def compile(
    A: Any,
    operation: str | Symbol = "spmv",
    *,
    schedule: Schedule | str | None = None,
    width: int | None = None,
    threads: int | None = None,
) -> Operator:
    """Build the operator for a schedule or its text, with no search. The default is plain CSR."""
    sparse, problem, target = _pose(A, operation, width, threads)
    if schedule is None:
        schedule = plain_schedule(problem)
    elif isinstance(schedule, str):
        schedule = read(schedule)
    elif not isinstance(schedule, Schedule):
        raise InputError(f"expected a schedule or its text, not {type(schedule).__name__}")
    return Operator(sparse, problem, schedule, build(sparse, problem, schedule, target).call)


def space(
    A: Any, operation: str | Symbol = "spmv", *, width: int | None = None, threads: int | None = None
) -> Space:
    """The schedules that the tuner chooses among. Its public method is `sample(count, seed=0)`."""
    return Space(*_pose(A, operation, width, threads))


def _pose(
    A: Any, operation: str | Symbol, width: int | None, threads: int | None
) -> tuple[Sparse, Problem, Target]:
    if not isinstance(operation, str | Symbol):
        raise InputError(f"expected an operation's name, index notation or symbols, not {operation!r}")
    sparse = Sparse.from_scipy(A)
    stated = operation.expression() if isinstance(operation, Symbol) else operation
    return sparse, Problem.create(stated, sparse.order, sparse.values.dtype, width), Target.detect(threads)
