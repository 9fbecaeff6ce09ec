"""One case in one pair of processes: tune, take turns at being timed, and check the results."""

import math
import os
import random
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from waco_baselines.own import MethodFile
from waco_baselines.own.libraries import library_hashes
from waco_kernels.measure import timer
from waco_kernels.measure.operands import seeded_operands, seeded_values
from waco_kernels.measure.reference import Reference
from waco_kernels.notation.problem import Problem
from waco_kernels.tensor.sparse import Sparse
from waco_suite.compare.strays import OwnLibraries, packages_installed_from
from waco_suite.store.records import Case
from waco_suite.workers.rounds import Timed, take_turns
from waco_suite.workers.supervisor import Worker, worker_environment
from waco_suite.workers.verification import REMEMBERS, remembers

_STEPS = {"load": "loading", "tune": "tuning", "build": "building", "time": "timing"}
_STEPS |= dict.fromkeys(("check", "check_again", "time_scaled", "libraries"), "checking")

# Where arrays fall in the caches moves a kernel by a few percent, so each process tries several places.
_PLACEMENTS = 3
_ROUNDS = 2, 6  # The fewest and the most.
_PLACEMENT_SECONDS = 0.3


@dataclass(frozen=True)
class Side:
    """The code in the folder `code`, which holds `waco` or else the user's `method_file`.
    With no folder, it is the installed `waco`.

    Each side has its own kernel `cache`, since a change to how kernels are built may leave their keys alone.
    `packages` holds what its build installed. A `borrowed` method file is the working tree's.
    `libraries` gathers the hashes of those that its workers load.
    """

    code: Path | None
    cache: Path
    method_file: MethodFile | None = None
    own_libraries: OwnLibraries | None = None
    packages: Path | None = None
    borrowed: bool = False
    libraries: dict[str, str] = field(default_factory=dict)

    def cached_files(self) -> int:
        return sum(len(files) for _, _, files in os.walk(self.cache))


class Failure(Exception):
    """The worker raised, crashed, hung or gave a wrong result."""

    def __init__(self, worker: "SideWorker", cause: str) -> None:
        super().__init__(cause)
        self.worker = worker


class SideWorker(Worker):
    """Between requests the process is stopped, because idle OpenMP threads spin on the other side's cores."""

    def __init__(self, side: Side, threads: int, timeout: float, environment: Mapping[str, str]) -> None:
        variables = {**worker_environment(threads), **environment, "WACO_CACHE_DIR": str(side.cache)}
        super().__init__(Path(__file__).with_name("worker.py"), variables, side.code)
        self.side, self._timeout = side, timeout
        working_tree = side.own_libraries and side.own_libraries.working_tree
        copies = working_tree and packages_installed_from(working_tree)
        self.send(
            ("start", (timer.__file__, side.code, side.method_file, working_tree, side.packages, copies))
        )

    def await_start(self) -> None:
        self._answer()

    def ask(self, request: str, *arguments: object) -> Any:
        """Call the worker's method of that name."""
        self.resume(_STEPS[request])
        self.send((request, arguments))
        return self._answer()

    def check_libraries(self) -> None:
        """A stray library is the user's mistake, and no fault of a revision's."""
        if self.side.own_libraries:
            self.side.own_libraries.check_loaded(loaded := self.ask("libraries"))
            self.side.libraries.update(library_hashes(loaded))

    def _answer(self) -> Any:
        outcome = self.receive(self._timeout)
        self.pause()
        error, value = outcome.value or (outcome.detail, None)
        if error:
            raise Failure(self, f"while {outcome.step or 'starting'}: {error}")
        return value


Arm = tuple[SideWorker, str | None]
"""A worker and a schedule. None is plain CSR, or the call that the user's own method prepared."""


@dataclass(frozen=True)
class Tuned:
    """`seconds` is None if kernels were compiled, as that time says more of the cache than of the code."""

    schedule: str
    seconds: float | None


class PairedTiming:
    def __init__(self, pattern: Sparse, case: Case, seed: int) -> None:
        problem = Problem.parse(case.op, dtype=case.dtype)
        sparse = seeded_values(pattern, problem.dtype, seed)
        operands = seeded_operands(problem, sparse, seed)
        self._task = (sparse.to_scipy(), case.op, case.threads, operands, problem.output_shape(sparse))
        self._reference = Reference(problem, sparse, operands)
        self._new_values = seeded_operands(problem, sparse, seed + 1)
        self._new_reference = Reference(problem, sparse, self._new_values)
        self.bytes = sum(array.nbytes for array in (*sparse.coordinates, sparse.values, *operands))
        self.bytes += math.prod(problem.output_shape(sparse)) * problem.dtype.itemsize
        self._shuffler = random.Random(f"{seed} {case} {pattern.shape}")

    def load(self, worker: SideWorker) -> bool:
        """Whether the worker's method supports the case."""
        return worker.ask("load", *self._task)

    def tune(self, worker: SideWorker) -> Tuned:
        cached = worker.side.cached_files()
        schedule, seconds, result = worker.ask("tune")
        worker.check_libraries()
        _verify(worker, self._reference, result)
        return Tuned(schedule, seconds if worker.side.cached_files() == cached else None)

    def race(self, arms: Sequence[Arm]) -> dict[Arm, list[float]]:
        """The verified seconds of each arm's call, round by round."""
        times: dict[Arm, list[float]] = {arm: [] for arm in arms}
        workers = dict.fromkeys(worker for worker, _ in times)
        budget = _PLACEMENT_SECONDS * max(1, len(workers) / 2)
        for _ in range(_PLACEMENTS):
            for worker in workers:
                worker.ask("build", [schedule for owner, schedule in times if owner is worker])
            rounds = take_turns(times, _take_turn, self._shuffler, *_ROUNDS, budget)
            for arm, samples in rounds.items():
                times[arm] += (sample.seconds for sample in samples)
        for worker, schedule in times:
            _verify(worker, self._reference, worker.ask("check", schedule))
            _verify(worker, self._new_reference, worker.ask("check_again", schedule, self._new_values))
            if remembers(partial(worker.ask, "time_scaled", schedule)):
                raise Failure(worker, f"wrong result: {REMEMBERS}")
        return times


def _take_turn(arm: Arm) -> Timed:
    worker, schedule = arm
    return worker.ask("time", schedule)


def _verify(worker: SideWorker, reference: Reference, result: np.ndarray) -> None:
    if mismatch := reference.mismatch(result):
        raise Failure(worker, f"wrong result: {mismatch}")


def paired(old: Sequence[float], new: Sequence[float]) -> tuple[float, float]:
    """OLD's median, and that times the median ratio within a round, from which slow spells cancel."""
    logs = [math.log(after / before) for before, after in zip(old, new, strict=True)]
    return statistics.median(old), statistics.median(old) * math.exp(statistics.median(logs))
