"""One case inside a worker: prepare each method, check it, time them all, and check again."""

import os
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from waco_baselines.method import Method, Prepared
from waco_baselines.own.libraries import loaded_libraries
from waco_kernels.measure.limit import Limit, Work
from waco_kernels.measure.operands import valued
from waco_kernels.measure.reading import then_read
from waco_kernels.measure.timer import time_batch
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.build import compartment, compilations
from waco_kernels.runtime.launch import threads_obtained, wake_team
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse
from waco_suite.bench import instruments
from waco_suite.bench.anchor import Anchor
from waco_suite.operations.labels import read_problem
from waco_suite.operations.plugin import Plugin
from waco_suite.store.records import Case, Result, Sample
from waco_suite.workers.plugin_verification import PluginVerifier
from waco_suite.workers.rounds import Timed, interleave
from waco_suite.workers.supervisor import describe_error
from waco_suite.workers.verification import Call, Verifier, WrongResult

INAPPLICABLE = "inapplicable"
# How long a pool's idle threads may spin before they sleep.
_SPIN_SECONDS = 0.025
# A first call that is slower than this, and than twice a later one, did more than fill the caches.
_FIRST_CALL_SECONDS = 0.005
# Of a turn's calls, where each has a second batch whose output is read.
_UNREAD_SHARE = 0.6


@dataclass(frozen=True)
class _NoLimit:
    """Nobody knows how little of its arrays a plug-in operation must move."""

    work: Work
    seconds = None

    def sample(self) -> None:
        pass


class Race:
    """All methods get the very same operand and output arrays, and so the same alignment.

    `announce(method, stage)` comes before anything that could crash or hang, to lay the blame.
    A method whose `applies` turns the pattern down gets the status INAPPLICABLE. `pooled` gathers the
    methods that start threads beside the team's. Pools outlive a race, so a process's races share one set.
    """

    def __init__(
        self,
        pattern: Sparse,
        case: Case,
        target: Target,
        seed: int,
        announce: Callable[[str, str], None],
        cold: bool = False,
        pooled: set[str] | None = None,
        values: str = "seeded",
        plugin: Plugin | None = None,
    ) -> None:
        instruments.reset_peak_memory()
        self._case, self._target, self._seed, self._announce = case, target, seed, announce
        self._values, self._sparse = values, valued(pattern, values, case.dtype, seed)
        self._verifier: Verifier | PluginVerifier
        if plugin:
            self._sparse = plugin.matrix(self._sparse)
            self._verifier = PluginVerifier(plugin, plugin.problem(case.op, case.dtype), self._sparse, seed)
        else:
            self._verifier = Verifier(read_problem(case.op, case.dtype), self._sparse, seed)
        self._arrays = self._verifier.operands, self._verifier.out
        self._reads_back = self._verifier.out.ndim == 2
        self._read_seconds: dict[str, list[float]] = defaultdict(list)
        self._flush = instruments.make_flush(target) if cold else None
        self._pooled = set() if pooled is None else pooled
        self._own_team_ran = False
        self._prepared: dict[str, Prepared] = {}
        self._first_calls: dict[str, float] = {}
        self._results: dict[str, Result] = {}

    def run(self, methods: Mapping[str, Callable[[], Method]], apart: Collection[str] = ()) -> list[Result]:
        """Tuners draw on one space, and a later one would find the earlier ones' kernels compiled.

        So each of the methods `apart` meets only its own kernels in the compile cache.
        """
        for name, load in methods.items():
            with compartment(name) if name in apart else nullcontext():
                self._enter(name, load)
        self._announce("", "measuring the limit")
        limit = self._limit()
        batches = {name: partial(self._batch, name) for name in self._prepared}
        seed = f"{self._seed} {self._case} {self._sparse.shape}"
        cold, share = self._flush is not None, _UNREAD_SHARE if self._reads_back else 1.0
        anchor = Anchor(self._sparse, self._target)

        def between() -> None:
            self._announce("", "timing the limit and the anchor")
            limit.sample()
            anchor.sample()

        timed = interleave(batches, seed, cold=cold, turn=self._turn, between=between, share=share)
        for name, samples in timed.items():
            with self._blaming(name, "checking after timing"):
                self._verifier.check_recomputes(self._prepared[name].call)
            if name in self._prepared and instruments.can_count(instruments.CACHE_MISSES):
                self._count_misses(name, samples[-1].calls)
        self._announce("", "making new operands and their reference")
        self._verifier.renew()
        for name in list(self._prepared):
            self._conclude(name, anchor.added_to(timed[name]))
        for name in list(self._prepared):
            self._announce(name, "freeing what it prepared")
            del self._prepared[name]
        return [
            replace(
                result,
                flops=float(limit.work.flops),
                bytes=float(limit.work.bytes),
                limit_seconds=limit.seconds,
                threads_obtained=threads_obtained(self._case.threads),
                peak_memory_bytes=instruments.peak_memory_bytes(),
                process=os.getpid(),
            )
            for result in self._results.values()
        ]

    def _limit(self) -> Limit | _NoLimit:
        if isinstance(verifier := self._verifier, PluginVerifier):
            return _NoLimit(Work(round(verifier.flops), verifier.bytes, {}))
        return Limit(verifier.problem, self._sparse, *self._arrays, self._target, self._values == "seeded")

    def _enter(self, name: str, load: Callable[[], Method]) -> None:
        self._results[name] = Result(self._case, name, "ok")
        # Starts the launcher's two teams, which are then no method's own.
        threads_obtained(self._case.threads, False)
        threads_obtained(self._case.threads)
        before, known = _threads(), loaded_libraries()
        with self._blaming(name, "preparing"):
            self._prepare(name, load())
        if prepared := self._prepared.get(name):
            with self._blaming(name, "checking its first call"), instruments.ImportClock() as imports:
                with compilations() as compiled:
                    seconds = self._verifier.check(prepared.call, reads_output=prepared.reads_output)
                compiling = instruments.covered_seconds(compiled)
                self._first_calls[name] = seconds - imports.seconds - compiling
                self._update(name, compile_seconds=(self._results[name].compile_seconds or 0.0) + compiling)
            threads_obtained(self._case.threads)
            if _threads() > before:
                self._pooled.add(name)
            self._update(name, libraries={str(path): "" for path in loaded_libraries() - known})

    def _prepare(self, name: str, method: Method) -> None:
        # What an earlier method's packing found would shorten this one's tuning time.
        sparse = replace(self._sparse, derived={})
        with instruments.ImportClock() as imports, compilations() as compiled:
            began = time.perf_counter()
            if hasattr(method, "applies") and not method.applies(sparse):
                self._results[name] = Result(self._case, name, INAPPLICABLE)
                return
            # Only a method that supports a plug-in's problem is given one.
            prepared = method.prepare(sparse, cast(Problem, self._verifier.problem), self._target)
            seconds = time.perf_counter() - began - imports.seconds
        # What the cache holds depends on what ran before. Without the compiler's time it is warm for all.
        compiling, phases = instruments.covered_seconds(compiled), dict(prepared.phases)
        if "compile" in phases:
            phases["compile"] = max(0.0, phases["compile"] - compiling)
        self._update(
            name,
            tune_seconds=max(0.0, seconds - compiling),
            compile_seconds=compiling,
            schedule=prepared.schedule,
            phases=phases,
            notes=dict(prepared.notes),
            already_compiled=prepared.already_compiled,
            method_threads=prepared.threads,
            trace=prepared.trace,
            code=prepared.code() if callable(prepared.code) else prepared.code,
        )
        self._prepared[name] = replace(prepared, call=self._verifier.adapted(prepared.call))

    def _conclude(self, name: str, samples: list[Sample]) -> None:
        prepared = self._prepared[name]
        with self._blaming(name, "checking after timing"):
            self._verifier.check_again(prepared.call, reads_output=prepared.reads_output)
        if name not in self._prepared:
            return
        seconds = statistics.median(sample.seconds for sample in samples)
        if reads := self._read_seconds[name]:
            samples = [replace(each, read_seconds=read) for each, read in zip(samples, reads, strict=True)]
            self._update(name, read_seconds=statistics.median(reads))
        self._update(name, seconds=seconds, samples=tuple(samples))
        # Packing or compiling that waits for the first call, as a JIT compiler's does, is tuning too.
        if (extra := self._first_calls[name] - seconds) > max(seconds, _FIRST_CALL_SECONDS):
            tuning = (self._results[name].tune_seconds or 0.0) + extra
            self._update(name, tune_seconds=tuning, phases=self._results[name].phases | {"first call": extra})

    def _update(self, name: str, **fields: Any) -> None:
        self._results[name] = replace(self._results[name], **fields)

    def _turn(self, name: str, take: Callable[[], Timed]) -> Timed:
        with self._blaming(name, "timing"):
            if own := self._prepared[name].own_team and self._case.threads > 1:
                time.sleep(_SPIN_SECONDS)  # Or the call would borrow the OpenMP team of the method before.
            if not self._flush and name not in self._pooled:
                wake_team(self._case.threads, not own)
            switching, self._own_team_ran = own or self._own_team_ran, own
            if (switching or self._pooled) and not self._flush:
                # The last method's threads may still be spinning on the cores, or those may have gone idle.
                deadline = time.perf_counter() + _SPIN_SECONDS
                while time.perf_counter() < deadline:
                    time_batch(self._prepared[name].call, *self._arrays, 1)
            if (timed := take()) and self._reads_back:
                self._time_with_reading(name, timed[0])
            return timed
        return None

    def _time_with_reading(self, name: str, calls: int) -> None:
        # The batch's first call is to find the output as the others do: just read.
        target = replace(self._target, openmp=False) if self._prepared[name].own_team else self._target
        time_batch(then_read(lambda *operands, out: None, target), *self._arrays, 1)
        call = then_read(self._prepared[name].call, target)
        self._read_seconds[name].append(self._batch(name, calls, call))

    def _batch(self, name: str, calls: int, call: Call | None = None) -> float:
        self._announce(name, "timing")
        if self._flush:
            # Calling the method would warm the caches, so here the other threads are waited for.
            if self._pooled:
                time.sleep(_SPIN_SECONDS)
            self._flush()
            if name in self._pooled:
                time.sleep(_SPIN_SECONDS)
        return time_batch(call or self._prepared[name].call, *self._arrays, calls)

    def _count_misses(self, name: str, calls: int) -> None:
        """In a batch of its own, so that counting costs no timed call anything."""
        batch = partial(time_batch, self._prepared[name].call, *self._arrays)
        with self._blaming(name, "counting cache misses"):
            (self._flush or partial(batch, 1))()
            if (misses := instruments.count(instruments.CACHE_MISSES, partial(batch, calls))) is not None:
                self._update(name, cache_misses=misses / calls)

    @contextmanager
    def _blaming(self, name: str, stage: str) -> Iterator[None]:
        """The shared arrays are inspected before another method runs, so that damage has one suspect."""
        self._announce(name, stage)
        try:
            yield
        except Exception as error:
            self._prepared.pop(name, None)
            wrong = isinstance(error, WrongResult)
            detail = f"while {stage}: {error if wrong else describe_error(error)}"
            self._update(name, status="wrong" if wrong else "error", detail=detail)
        if damage := self._verifier.damage():
            # Nothing here can be trusted now; the caller starts the case again without this method.
            raise SpoiltInputs(damage)


class SpoiltInputs(Exception):
    """The method last announced wrote into memory that is not its own."""


def _threads() -> int:
    """Of this process. Only Linux tells."""
    return len(list(Path("/proc/self/task").glob("*")))
