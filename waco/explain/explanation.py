"""An explanation's facts, the timing of its break-even, and its text."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from waco.dispatch.matrix import is_matrix_product
from waco.dispatch.pattern import Decision
from waco.dispatch.state import OperatorState
from waco.explain import description
from waco_kernels.kernel import build
from waco_kernels.measure.operands import seeded_operands
from waco_kernels.measure.timer import batch_size, time_batch
from waco_kernels.runtime.launch import Call
from waco_kernels.schedule.nest import nests
from waco_kernels.space.families.plain import plain_schedule

_ROUNDS = 5
_CALIBRATED = " The model is calibrated to this machine."
_HOW = {
    "raced": "Chosen in a race of the finalists.",
    "predicted": "Chosen by the model alone, so nothing was raced.",
    "hurried": "The budget left no time for a race.",
    "stored": "Taken from the plan stored for this pattern. Tune with cache=False to search again.",
    "given": "The schedule was given, so there was no search.",
    "pickled": "The schedule came with the pickle, so there was no search.",
    "changed": "The search chose for values that were redundant. These are not, so they are stored apart.",
    "untuned": "Nothing was tuned.",
}


@dataclass(frozen=True)
class Finalist:
    schedule: str
    chosen: bool
    predicted_rank: int | None
    predicted_cost: float | None
    measured_rank: int | None
    seconds: float | None
    failure: str | None


@dataclass(frozen=True)
class Payoff:
    """One call against what it replaces, both timed just now."""

    seconds: float
    baseline: str
    baseline_seconds: float
    break_even_calls: int | None


@dataclass(frozen=True)
class Explanation:
    operation: str
    expression: str
    dtype: str
    shape: tuple[int, ...]
    nonzeros: int  # Stored entries, with symmetry expanded and repeats added up.
    stored_zeros: int
    listed_entries: int | None  # In the file, if there was one.
    row_lengths: dict[str, float]
    picture: list[str]
    schedule: str
    format: list[str]
    loops: list[str]
    threads: int
    stored_bytes: int | None
    how: str
    calibrated: bool
    finalists: list[Finalist]
    tune_seconds: float
    phases: dict[str, float]
    payoff: Payoff | None  # None where there is no compiler.

    def __str__(self) -> str:
        lengths = ", ".join(f"{name} {round(length, 1):,}" for name, length in self.row_lengths.items())
        sides = " x ".join(f"{side:,}" for side in self.shape)
        size = [] if self.stored_bytes is None else [f"It takes {self.stored_bytes:,} bytes."]
        sections = {
            "Pattern": [
                f"{sides}, {self.nonzeros:,} nonzeros; in a row: {lengths}",
                *self._count_lines(),
                *self.picture,
            ],
            "Schedule": [self.schedule],
            "Format": [*self.format, *size],
            f"Loops, on {self.threads} thread{'s' * (self.threads > 1)}": self.loops,
            "Finalists": [_HOW[self.how] + _CALIBRATED * self.calibrated, *self._finalist_lines()],
            "Break-even": list(self._payoff_lines()),
        }
        blocks = ("\n  ".join([title, *lines]) for title, lines in sections.items())
        return "\n\n".join([f"{self.expression}  ({self.dtype}, {self.operation})", *blocks])

    def _count_lines(self) -> Iterator[str]:
        if self.stored_zeros:
            yield f"That counts {self.stored_zeros:,} stored zeros."
        if self.listed_entries not in (None, self.nonzeros):
            yield f"The file lists {self.listed_entries:,} entries."

    def _finalist_lines(self) -> Iterator[str]:
        if self.finalists:
            yield "  predicted  measured       time  schedule"
        for each in self.finalists:
            ranks = f"{each.predicted_rank or '-':>9} {each.measured_rank or '-':>9}"
            time = "-" if each.seconds is None else _duration(each.seconds)
            failure = f"  ({each.failure})" if each.failure else ""
            yield f"{'*' if each.chosen else ' '} {ranks} {time:>10}  {each.schedule}{failure}"
        if any(each.chosen and each.measured_rank not in (None, 1) for each in self.finalists):
            yield "The closest raced again, and * won."

    def _payoff_lines(self) -> Iterator[str]:
        if (payoff := self.payoff) is None:
            yield "There is no C compiler, so SciPy computes every call and the schedule is not used."
            return
        phases = ", ".join(f"{name} {_duration(seconds)}" for name, seconds in self.phases.items())
        yield f"Setting up took {_duration(self.tune_seconds)}" + (f": {phases}." if phases else ".")
        yield (
            f"A call takes {_duration(payoff.seconds)}, and {_duration(payoff.baseline_seconds)} in "
            f"{payoff.baseline}: {payoff.baseline_seconds / payoff.seconds:.2f} times as long."
        )
        calls = payoff.break_even_calls
        yield "Tuning never pays here." if calls is None else f"Tuning pays after {calls:,} calls."


def explain(state: OperatorState) -> Explanation:
    problem, decision, pattern = state.problem, state.decision, state.matrix.pattern
    sparse = pattern.sparse
    parts = nests(decision.schedule, problem, sparse.shape)
    threads = pattern.team_size(problem, decision.schedule)
    lengths = np.diff(sparse.pointers) if sparse.shape[0] else np.zeros(1)
    return Explanation(
        operation=problem.label if problem.name else f"width {problem.width or 1}",
        expression=problem.expression.text,
        dtype=state.matrix.values.dtype.name,
        shape=sparse.shape,
        nonzeros=sparse.nnz,
        stored_zeros=int(np.count_nonzero(state.matrix.values == 0)),
        listed_entries=None,
        row_lengths={"fewest": int(lengths.min()), "mean": float(lengths.mean()), "most": int(lengths.max())},
        picture=description.picture(sparse),
        schedule=str(decision.schedule),
        format=list(description.format_lines(parts)),
        loops=list(description.loop_lines(parts, threads)),
        threads=threads,
        stored_bytes=decision.stored_bytes,
        how=decision.how,
        calibrated=decision.calibrated,
        finalists=_finalists(decision),
        tune_seconds=decision.seconds,
        phases=dict(decision.phases),
        payoff=None if problem in pattern.uncompiled else _payoff(state),
    )


def _finalists(decision: Decision) -> list[Finalist]:
    results, chosen = decision.standings.race, str(decision.schedule)
    seconds = {schedule: time for schedule, (time, _) in results.items() if time is not None}
    failures = {schedule: failure for schedule, (_, failure) in results.items()}
    scored = decision.standings.predicted.items()
    costs = {schedule: cost for schedule, cost in scored if schedule in results or not results}
    measured, predicted = (sorted(known, key=known.__getitem__) for known in (seconds, costs))
    return [
        Finalist(
            schedule,
            schedule == chosen,
            1 + predicted.index(schedule) if schedule in costs else None,
            costs.get(schedule),
            1 + measured.index(schedule) if schedule in seconds else None,
            seconds.get(schedule),
            failures.get(schedule),
        )
        for schedule in dict.fromkeys([*measured, *predicted, *results])
    ]


def _payoff(state: OperatorState) -> Payoff:
    """Against SciPy where it has the operation, and otherwise against this library's own plain CSR."""
    problem, matrix, pattern = state.problem, state.matrix, state.matrix.pattern
    sparse = pattern.sparse.with_values(matrix.values)
    operands = seeded_operands(problem, sparse, 0)
    tuned: Call
    baseline: Call
    if is_matrix_product(problem):
        name, csr, call = "SciPy's CSR", sparse.to_scipy(), state.call
        tuned, baseline = (lambda x, out: call(x)), (lambda x, out: csr @ x)
        out: Any = None
    else:
        plain = build(
            sparse.with_values(sparse.values.real), problem, plain_schedule(problem), pattern.policy.target
        )
        name, tuned, baseline = "plain CSR", matrix.calls(problem)[0], pattern.hosted(plain.call)
        out = tuned(*operands)
    batches = [(call, batch_size(call, operands, out)) for call in (tuned, baseline)]
    rounds = [[time_batch(call, operands, out, calls) for call, calls in batches] for _ in range(_ROUNDS)]
    seconds, baseline_seconds = map(statistics.median, zip(*rounds, strict=True))
    saved = baseline_seconds - seconds
    return Payoff(
        seconds, name, baseline_seconds, math.ceil(state.decision.seconds / saved) if saved > 0 else None
    )


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "us")
    return f"{seconds * scale:{',.0f' if seconds > 100 else '.3g'}} {unit}"
