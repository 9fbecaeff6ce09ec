"""A host's side of the transfer plan: time the schedules of a few matrices in one worker."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from waco.model.inputs import pattern_inputs
from waco_baselines.fixed.fixed_csr import FixedCsr
from waco_kernels.errors import InputError
from waco_kernels.kernel import build
from waco_kernels.measure.objective import Objective
from waco_kernels.measure.operands import seeded_values
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.schedule import text
from waco_kernels.schedule.value import Schedule
from waco_kernels.space.knobs import Choice
from waco_kernels.tensor.sparse import Sparse
from waco_suite.collect.contexts import with_unit
from waco_suite.corpus.source import Source
from waco_suite.transfer.plan import DTYPE, SEED
from waco_suite.workers.probe import describe_target
from waco_suite.workers.rounds import median_seconds
from waco_suite.workers.supervisor import Outcome, run_each, worker_environment
from waco_suite.workers.verification import Call, Verifier, WrongResult

_CHECKED_PRODUCTS = 1 << 21
_LARGEST = 12_000_000
_FIXED = "FixedCSR"


@dataclass(frozen=True)
class TargetOptions:
    """The options that choose a target. What they leave out is each host's own."""

    unit: str = "native"
    threads: int | None = None
    compiler: str | None = None

    def target(self) -> Target:
        return with_unit(Target.detect(self.threads, self.compiler), self.unit)

    def describe(self) -> dict[str, Any]:
        """`departures` are the ways in which the target is not what this host would use by itself."""
        target, own = self.target(), Target.detect()
        differences = (
            (target.unit != own.unit, target.unit.name),
            (target.compiler.version != own.compiler.version, target.compiler.name),
            (target.threads != own.threads, f"{target.threads} thread{'s' * (target.threads > 1)}"),
        )
        return describe_target(target) | {
            "threads": target.threads,
            "vector_bytes": target.unit.bytes,
            "departures": [word for differs, word in differences if differs],
        }


@dataclass(frozen=True)
class Case:
    source: Source
    op: str
    schedules: Mapping[Choice, str]


@dataclass(frozen=True)
class Timed:
    """Each schedule's seconds and failure. FixedCSR is timed only on the matrices to be judged on."""

    case: Case
    pattern_hash: str
    results: Sequence[tuple[float | None, str | None]]
    fixed_csr: float | None = None
    statistics: Mapping[str, float] = field(default_factory=dict)


def time_cases(cases: Sequence[Case], target_options: TargetOptions, timeout: float) -> list[Timed]:
    """A crash or a hang fails every schedule of its case, and a fresh worker takes the other cases."""
    target = target_options.target()
    done: list[Timed] = []

    def receive(place: int, outcome: Outcome) -> None:
        if outcome.refusal or (outcome.status != "ok" and not outcome.step):
            outcome.result()
        case, failure = cases[place], f"{outcome.status}: {outcome.detail}"
        failed = [(None, failure)] * len(case.schedules)
        done.append(outcome.value or Timed(case, case.source.load().pattern_hash, failed))

    calls = {place: partial(_time_case, case, target) for place, case in enumerate(cases)}
    run_each(calls, timeout=timeout, environment=worker_environment(target.threads), receive=receive)
    return done


# These fill only in a worker, which ends with its few matrices.
_load, _parse = cache(lambda source: source.load()), cache(text.read)


def _time_case(case: Case, target: Target) -> Timed:
    pattern, problem = _load(case.source), Problem.parse(case.op, DTYPE)
    schedules = [*map(_parse, case.schedules.values())]
    if case.source.split != "train":
        if pattern.order != 2 or not pattern.nnz or pattern.nnz + sum(pattern.shape) > _LARGEST:
            raise InputError(
                f"{case.source.name} is empty, no matrix or too large: every schedule is held at once, so "
                f"its nonzeros, rows and columns may add up to {_LARGEST:,}"
            )
        results = _race(pattern, problem, target, schedules)
        return Timed(case, pattern.pattern_hash, *results, pattern_inputs(pattern))
    measured = Objective(pattern, problem, target, seed=SEED).measure(schedules)
    return Timed(case, pattern.pattern_hash, [(one.seconds, one.failure) for one in measured])


def _race(
    pattern: Sparse, problem: Problem, target: Target, schedules: Sequence[Schedule]
) -> tuple[list[tuple[float | None, str | None]], float]:
    """In the harness's rounds, with FixedCSR. A tuner's races are quicker, but twice as noisy."""
    sparse = seeded_values(pattern, problem.dtype, SEED)
    verifier = Verifier(problem, sparse, SEED, _CHECKED_PRODUCTS)
    calls, failures = {_FIXED: FixedCsr().prepare(sparse, problem, target).call}, {}
    for schedule in schedules:
        try:
            calls[str(schedule)] = build(sparse, problem, schedule, target).call
        except InputError as error:
            failures[str(schedule)] = str(error)

    def keep_right(check: Callable[[Call], object]) -> None:
        for name in list(calls):
            try:
                check(calls[name])
            except WrongResult as error:
                if name == _FIXED:
                    raise InputError(f"{_FIXED} gave a wrong result: {error}") from error
                failures[name] = f"wrong result: {error}"
                del calls[name]

    keep_right(verifier.check)
    timed = median_seconds(calls, verifier.operands, verifier.out, pattern.pattern_hash)
    verifier.renew()
    keep_right(verifier.check_again)
    seconds = {name: timed[name] for name in calls}
    return [(seconds.get(name), failures.get(name)) for name in map(str, schedules)], seconds[_FIXED]
