"""The functions that users call. They check their arguments, and leave the work to the search."""

import os
from time import perf_counter
from typing import Any

from waco.dispatch.matrix import PackedMatrix
from waco.dispatch.pattern import Decision, Policy, TunedPattern
from waco.dispatch.settings import Settings
from waco.dispatch.value_order import is_canonical
from waco.operator import Operator, make_operator
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.notation.symbolic import Symbol
from waco_kernels.runtime import machine
from waco_kernels.runtime.cache import make_named_folder
from waco_kernels.schedule import rules
from waco_kernels.schedule.nest import nests
from waco_kernels.schedule.text import read
from waco_kernels.schedule.value import Schedule
from waco_kernels.space.families.plain import plain_schedule
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse


def tune(
    A: Any,
    operation: str | Symbol = "spmv",
    *,
    width: int | None = None,
    reduce: str = "sum",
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

    For SpMV and SpMM, `reduce` is "sum", "mean", "max" or "min", over each row's stored entries.
    """
    settings = Settings(threads, measure, budget, calls, cache, model)
    sparse, problem = pose(A, operation, width, settings, reduce)
    policy = Policy(settings, settings.target(), raced=problem)
    return tuned_operator(sparse, problem, policy, is_canonical(A, sparse))


def compile(
    A: Any,
    operation: str | Symbol = "spmv",
    *,
    schedule: Schedule | str | None = None,
    width: int | None = None,
    reduce: str = "sum",
    threads: int | None = None,
) -> Operator:
    """Build the operator for a schedule or its text, with no search. The default is plain CSR."""
    settings = Settings(threads)
    sparse, problem = pose(A, operation, width, settings, reduce)
    if schedule is None:
        schedule = plain_schedule(problem)
    elif isinstance(schedule, str):
        schedule = read(schedule)
    elif not isinstance(schedule, Schedule):
        raise InputError(f"expected a schedule or its text, not {type(schedule).__name__}")
    make_named_folder()
    policy = Policy(settings, settings.target(), given=schedule)
    return given_operator(sparse, problem, policy, is_canonical(A, sparse))


def space(
    A: Any,
    operation: str | Symbol = "spmv",
    *,
    width: int | None = None,
    reduce: str = "sum",
    threads: int | None = None,
) -> Space:
    """The schedules that the tuner chooses among. Its public method is `sample(count, seed=0)`."""
    sparse, problem = pose(A, operation, width, reduce=reduce)
    return Space(sparse.with_values(sparse.values.real), problem, Settings(threads).target())


def pose(
    A: Any, operation: str | Symbol, width: int | None, settings: Settings | None = None, reduce: str = "sum"
) -> tuple[Sparse, Problem]:
    if not isinstance(operation, str | Symbol):
        raise InputError(f"expected an operation's name, index notation or symbols, not {operation!r}")
    if hasattr(A, "requires_grad"):
        raise InputError("expected a SciPy sparse array; for a tensor, use waco.torch.SparseMatrix")
    threads = settings.target().threads if settings else 1
    sparse = Sparse.from_scipy(A, threads, machine.is_pinned(threads))
    stated = operation.expression() if isinstance(operation, Symbol) else operation
    return sparse, Problem.create(stated, sparse.order, sparse.values.real.dtype, width).reduced(reduce)


def tuned_operator(sparse: Sparse, problem: Problem, policy: Policy, canonical: bool = True) -> Operator:
    return make_operator(PackedMatrix(TunedPattern(sparse, policy), sparse.values), problem, canonical)


def given_operator(sparse: Sparse, problem: Problem, policy: Policy, canonical: bool = True) -> Operator:
    """Unlike the kernels that it may need later, the first has the given schedule or is refused."""
    assert policy.given is not None
    rules.check(nests(policy.given, problem, sparse.shape))
    pattern, start = TunedPattern(sparse, policy), perf_counter()
    pattern.decisions[problem] = Decision(policy.given)
    operator = make_operator(PackedMatrix(pattern, sparse.values), problem, canonical)
    pattern.decisions[problem] = Decision(policy.given, seconds=perf_counter() - start)
    return operator
