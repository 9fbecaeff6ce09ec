"""What the studies of the tuner share: the patterns that they may use, and races like the benchmark's."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from waco.search.tuning import Tuning
from waco_baselines.method import Prepared
from waco_kernels.errors import InputError
from waco_kernels.kernel import Kernel, build
from waco_kernels.measure.reading import is_read_back, then_read
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.schedule import text
from waco_kernels.tensor.sparse import Sparse
from waco_suite.bench.race import Race
from waco_suite.corpus.held_out import refuse_held_out
from waco_suite.corpus.sources import Source, resolve
from waco_suite.options import count
from waco_suite.store.records import Case, Result
from waco_suite.workers.rounds import median_seconds
from waco_suite.workers.verification import Verifier

Trials = Annotated[int, count("Schedules measured in each search.", least=2)]
Maker = Callable[[Sparse, Problem, Target], Kernel | Tuning]


def matrices(arguments: Sequence[str]) -> list[Source]:
    """Studies guide the tuner's design, so the test split is closed to them."""
    sources = resolve(list(arguments))
    refuse_held_out(sources, "which only the quality study may use")
    if tensors := [source.name for source in sources if source.order != 2]:
        raise InputError(f"{tensors[0]} is a tensor, and this study is of SpMM")
    return sources


def digest(sources: Sequence[Source]) -> str:
    """Among a study's settings, it keeps a stopped study from going on with a file that has changed."""
    return hashlib.sha256("".join(source.load().pattern_hash for source in sources).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class _Entrant:
    name: str
    make: Maker
    description = ""
    peer = False

    def supports(self, problem: Problem) -> bool:
        return True

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        made = self.make(sparse, problem, target)
        return Prepared(made.call, {}, str(made.schedule), made.already_compiled)


def fixed(schedule: str) -> Maker:
    return lambda sparse, problem, target: build(sparse, problem, text.read(schedule), target)


def race(
    pattern: Sparse, problem: Problem, target: Target, makers: Mapping[str, Maker], seed: int = 0
) -> dict[str, Result]:
    """Every entrant is verified. One that fails ends the race, since a ratio needs both of its sides."""
    case = Case(problem.label, problem.dtype.name, target.threads)
    entrants = {name: partial(_Entrant, name, make) for name, make in makers.items()}
    results = Race(pattern, case, target, seed, lambda method, stage: None).run(entrants)
    if failed := [result for result in results if result.seconds is None]:
        raise RuntimeError(f"{failed[0].method}: {failed[0].detail}")
    return {result.method: result for result in results}


def race_twice(
    sparse: Sparse, problem: Problem, target: Target, schedules: Collection[str], seed: int
) -> tuple[str, dict[str, float]]:
    """The fastest of one race, and every time of another, so that the best owes nothing to luck."""
    verifier = Verifier(problem, sparse, seed)
    calls = {one: fixed(one)(sparse, problem, target).call for one in sorted(schedules)}
    for call in calls.values():
        verifier.check(call)
    timed = {one: then_read(call, target) if is_read_back(problem) else call for one, call in calls.items()}
    first, second = (median_seconds(timed, verifier.operands, verifier.out, f"{seed} {n}") for n in (1, 2))
    verifier.renew()
    for call in calls.values():
        verifier.check_again(call)
    return min(first, key=first.__getitem__), second
