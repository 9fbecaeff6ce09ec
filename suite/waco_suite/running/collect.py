"""Collect samples: one fresh worker for each pattern, until all are measured or the time is up."""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from waco.model import load_model
from waco_kernels.errors import CompilerError, InputError
from waco_kernels.packing.sparse import Sparse
from waco_kernels.runtime.build import cache_folder
from waco_suite.corpus.augment import augment
from waco_suite.corpus.sources import Source
from waco_suite.running import run_job, worker_environment
from waco_suite.running.collect_contexts import Context, draw
from waco_suite.running.collect_job import Batch, CollectJob
from waco_suite.running.progress import Progress
from waco_suite.store.provenance import describe_machine, without_paths
from waco_suite.store.samples import Origin, Samples, Setting, Trial, merge_parts, read_samples, write_part

_MOST_WORKERS = 5


@dataclass(frozen=True)
class Request:
    contexts: tuple[Context, ...]
    # Whether each pattern gets one context for each operation, drawn at random, and not all of them.
    vary: bool = False
    family: str | None = None
    pools: int | None = None
    schedules: int = 40
    minutes: float = math.inf
    min_nnz: int = 0
    max_nnz: float = math.inf
    seed: int = 0
    augment: int = 0
    model: Path | None = None
    timeout: float = 120.0


@dataclass
class Tally:
    """What one call added, and what went wrong with whole patterns."""

    patterns: int = 0
    samples: int = 0
    failures: int = 0
    out_of_time: bool = False
    problems: list[str] = field(default_factory=list)


def collect(sources: Sequence[Source], request: Request, folder: Path, progress: Progress) -> Tally:
    if held_out := [source.name for source in sources if source.split == "test"]:
        raise InputError(f"{held_out[0]} is in the test split, which must never reach training")
    if request.model is not None:
        for operation in dict.fromkeys(str(context.problem.name) for context in request.contexts):
            load_model(operation, request.model)
    # The lock lies elsewhere so that the folder holds nothing but samples, ready to commit.
    lock = FileLock(cache_folder() / "locks" / f"{_seed(folder.resolve())}.lock")
    try:
        with lock.acquire(blocking=False):
            folder.mkdir(parents=True, exist_ok=True)
            collector = _Collector(request, folder)
            try:
                collector.run(sources, progress)
            finally:
                merge_parts(folder)
    except Timeout as error:
        raise InputError(f"another waco collect is writing to {folder}") from error
    return collector.tally


def _seed(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])


class _Collector:
    def __init__(self, request: Request, folder: Path) -> None:
        self.tally = Tally()
        self._request, self._folder = request, folder
        self._orders = {context: context.problem.order for context in dict.fromkeys(request.contexts)}
        self._machine = describe_machine()
        self._samples = read_samples([folder])
        # A pattern keeps the name that it was first collected under, whichever path leads to it now.
        self._origins = {origin.pattern_hash: origin for origin, _ in self._samples.trials}

    def run(self, sources: Sequence[Source], progress: Progress) -> None:
        deadline = time.monotonic() + 60 * self._request.minutes
        sources = [source for source in sources if source.order in self._orders.values()]
        progress.stage("Collecting", len(sources) * (1 + self._request.augment))
        suitable = False
        for origin, pattern in self._patterns(sources, progress):
            suitable = True
            if not self._missing(origin, pattern):
                continue
            if time.monotonic() > deadline:
                self.tally.out_of_time = True
                return
            variant = "" if origin.augmentation is None else ", augmented"
            progress.show(f"{origin.source}{variant} ({pattern.nnz:,} nonzeros)")
            self._measure(origin, pattern)
        if not suitable:
            request = self._request
            ops = ", ".join(dict.fromkeys(context.op for context in request.contexts))
            most = f" and at most {request.max_nnz:,}" if request.max_nnz < math.inf else ""
            wanted = f"{ops} with at least {max(1, request.min_nnz):,}{most} nonzeros"
            raise InputError(next(iter(self.tally.problems), f"no source is a pattern for {wanted}"))

    def _patterns(self, sources: Sequence[Source], progress: Progress) -> Iterator[tuple[Origin, Sparse]]:
        """The sources themselves, then a variant of each, and so on; each pass in its own seeded order."""
        request, unreadable = self._request, set()
        for turn in range(1 + request.augment):
            for seed, source in sorted((_seed(request.seed, turn, one.name), one) for one in sources):
                try:
                    original = None if source in unreadable else source.load()
                except (InputError, OSError) as error:
                    original = None
                    unreadable.add(source)
                    self.tally.problems.append(str(error))
                if original is not None:
                    pattern = augment(original, seed) if turn else original
                    if max(1, request.min_nnz) <= pattern.nnz <= request.max_nnz:
                        about = (source.name, source.family, source.split, source.generated)
                        origin = Origin(
                            *about, original.pattern_hash, seed if turn else None, pattern.pattern_hash
                        )
                        yield self._origins.setdefault(origin.pattern_hash, origin), pattern
                progress.advance()

    def _setting(self, context: Context) -> Setting:
        target = context.target
        about = (target.threads, target.unit.bytes, without_paths(target.compiler.version))
        return Setting(self._machine["id"], context.op, context.dtype, *about)

    def _missing(self, origin: Origin, pattern: Sparse) -> dict[Context, list[Trial]]:
        """The contexts that still lack samples, with those that they have."""
        request = self._request
        contexts = [context for context in request.contexts if self._orders[context] == pattern.order]
        if request.vary:
            contexts = draw(contexts, f"{request.seed} {origin.pattern_hash}")
        found = {
            context: [
                trial
                for trial in self._samples.trials.get((origin, self._setting(context)), {}).values()
                if request.family in (None, trial.family)
            ]
            for context in contexts
        }
        return {context: trials for context, trials in found.items() if len(trials) < request.schedules}

    def _measure(self, origin: Origin, pattern: Sparse) -> None:
        """After a crash or a hang, go on with one schedule at a time, so that the guilty one is recorded."""
        request, before = self._request, self.tally.samples
        pending: list[Batch] = []
        given_up: set[str] = set()

        def receive(batch: Batch) -> None:
            pending[:] = [batch] if batch.results is None else []
            self._keep(origin, batch)

        for attempt in range(_MOST_WORKERS):
            known = {
                context: {trial.choice: trial.seconds for trial in trials}
                for context, trials in self._missing(origin, pattern).items()
                if str(context) not in given_up
            }
            if not known:
                break
            job = CollectJob(
                pattern,
                known,
                request.schedules,
                request.seed,
                model=request.model,
                family=request.family,
                pools=request.pools,
                singly=attempt > 0,
            )
            pending.clear()
            environment = worker_environment(max(context.target.threads for context in known))
            outcome = run_job(job, timeout=request.timeout, environment=environment, receive=receive)
            if outcome.status == "ok":
                break
            if isinstance(outcome.refusal, CompilerError):
                raise outcome.refusal
            failure = f"{outcome.status}: {outcome.detail}"
            if pending and len(pending[0].schedules) == 1:
                self._keep(origin, replace(pending[0], results=((None, failure),)))
            if not pending or attempt == _MOST_WORKERS - 1:
                given_up.update([outcome.step] if outcome.step else map(str, known))
                self.tally.problems.append(f"gave up on {origin.source} {outcome.step}: {failure}")
        self.tally.patterns += self.tally.samples > before

    def _keep(self, origin: Origin, batch: Batch) -> None:
        if batch.results is None:
            return
        trials = [
            Trial(
                choice, text, batch.reason, self._request.seed, seconds, without_paths(failure or "") or None
            )
            for (choice, text), (seconds, failure) in zip(batch.schedules.items(), batch.results, strict=True)
        ]
        part = Samples(machines={self._machine["id"]: self._machine})
        for samples in (part, self._samples):
            samples.add(origin, self._setting(batch.context), trials)
        write_part(self._folder, part)
        self.tally.samples += len(trials)
        self.tally.failures += sum(trial.seconds is None for trial in trials)
