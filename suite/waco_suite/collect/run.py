"""Collect samples: one pattern after another, until all are measured or the time is up."""

import hashlib
import math
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from waco_kernels.errors import InputError
from waco_kernels.tensor.sparse import Sparse
from waco_suite.collect.contexts import Context, draw
from waco_suite.collect.host import Harvest, PatternTask, lacking
from waco_suite.collect.job import CollectJob
from waco_suite.corpus.augment import augment
from waco_suite.corpus.held_out import refuse_held_out
from waco_suite.corpus.sources import Source, download_missing
from waco_suite.store.samples import Origin, Samples, read_samples, write_part, writing_samples
from waco_suite.workers.executor import LOST, Done, Executor, InlineModel, Shard, Task, ask_machines
from waco_suite.workers.progress import Progress
from waco_suite.workers.reuse import dismiss, start_early
from waco_suite.workers.supervisor import worker_environment

# Seconds between two parts, which is the most work that is lost if the process is killed outright.
_WRITE_EVERY = 1.0


@dataclass(frozen=True)
class Request:
    contexts: tuple[Context, ...]
    # Makes them anew for a host of a cluster, with its own vector unit and compiler.
    detect: Callable[[], tuple[Context, ...]]
    # Whether each pattern gets one context for each operation, drawn at random, and not all of them.
    vary: bool = False
    family: str | None = None
    pools: int | None = None
    # The share of samples that are drawn from the whole space, and not only from the bank.
    explore: float = 0.0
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


def collect(
    sources: Sequence[Source],
    request: Request,
    folder: Path,
    progress: Progress,
    executor: Executor,
    shard: Shard | None,
) -> Tally:
    name = uuid.uuid4().hex
    try:
        if not executor.remote:
            threads = max(context.target.threads for context in request.contexts)
            start_early(name, worker_environment(threads), [CollectJob.__module__])
        refuse_held_out(sources, "which must never reach training")
        if request.model is not None:
            from waco.model import load_model

            for operation in dict.fromkeys(str(context.problem.name) for context in request.contexts):
                load_model(operation, request.model, paper=request.family == "paper")
        with writing_samples(folder):
            collector = _Collector(name, request, folder, executor)
            collector.run(shard.select(sources) if shard else sources, progress)
    finally:
        dismiss(name)
    # The other shards may have the suitable sources.
    if not collector.found_any and not (shard and shard.count > 1):
        ops = ", ".join(dict.fromkeys(context.op for context in request.contexts))
        most = f" and at most {request.max_nnz:,}" if request.max_nnz < math.inf else ""
        wanted = f"{ops} with at least {max(1, request.min_nnz):,}{most} nonzeros"
        raise InputError(next(iter(collector.tally.problems), f"no source is a pattern for {wanted}"))
    return collector.tally


def _seed(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])


def _contexts_for(every: Callable[[], Sequence[Context]], order: int, seed: str | None) -> Sequence[Context]:
    contexts = [context for context in every() if context.problem.order == order]
    return contexts if seed is None else draw(contexts, seed)


class _Collector:
    def __init__(self, name: str, request: Request, folder: Path, executor: Executor) -> None:
        self.tally, self.found_any = Tally(), False
        self._request, self._folder, self._executor = request, folder, executor
        self._name = name
        self._unwritten, self._written_at = Samples(), time.monotonic()
        self._detect = request.detect if executor.remote else partial(tuple, request.contexts)
        self._contexts = ask_machines(executor, dict.fromkeys(executor.machines, self._detect))
        self._model = InlineModel.read(request.model) if request.model and executor.remote else None
        self._earlier: dict[Origin, Samples] = {}
        for (origin, setting), trials in read_samples([folder]).trials.items():
            self._earlier.setdefault(origin, Samples()).add(origin, setting, trials.values())
        # A pattern keeps the name that it was first collected under, whichever path leads to it now.
        self._origins = {origin.pattern_hash: origin for origin in self._earlier}

    def run(self, sources: Sequence[Source], progress: Progress) -> None:
        orders = {context.problem.order for context in self._request.contexts}
        sources = [source for source in sources if source.order in orders]
        download_missing(sources)
        progress.stage("Collecting", len(sources) * (1 + self._request.augment))
        try:
            for done in self._executor.run(self._tasks(sources, progress)):
                self._count(done)
        finally:
            self._write()

    def _keep(self, samples: Samples) -> None:
        self._unwritten.update(samples)
        if time.monotonic() - self._written_at > _WRITE_EVERY:
            self._write()

    def _write(self) -> None:
        if self._unwritten:
            write_part(self._folder, self._unwritten)
        self._unwritten, self._written_at = Samples(), time.monotonic()

    def _count(self, done: Done) -> None:
        harvest: Harvest = done.value or Harvest(problems=[f"gave up on {done.name}: {LOST}"])
        trials = [trial for found in harvest.samples.trials.values() for trial in found.values()]
        if trials and self._executor.remote:
            self._keep(harvest.samples)
        self.tally.patterns += bool(trials)
        self.tally.samples += len(trials)
        self.tally.failures += sum(trial.seconds is None for trial in trials)
        self.tally.problems += harvest.problems

    def _tasks(self, sources: Sequence[Source], progress: Progress) -> Iterator[Task]:
        deadline = time.monotonic() + 60 * self._request.minutes
        seen: set[Origin] = set()
        for origin, pattern in self._patterns(sources, progress):
            self.found_any = True
            if origin in seen or not (task := self._task(origin, pattern)):
                continue
            seen.add(origin)
            if time.monotonic() > deadline:
                self.tally.out_of_time = True
                return
            variant = "" if origin.augmentation is None else ", augmented"
            progress.show(f"{origin.source}{variant} ({pattern.nnz:,} nonzeros)")
            yield task

    def _task(self, origin: Origin, pattern: Sparse) -> Task | None:
        """None where one of the machines has all its samples. A machine that has some is given the rest."""
        request, earlier = self._request, self._earlier.get(origin, Samples())
        drawing = request.model, request.family, request.pools, request.explore
        job = CollectJob(pattern, {}, request.schedules, request.seed, *drawing)
        vary_seed = f"{request.seed} {origin.pattern_hash}" if request.vary else None
        for machine, every in self._contexts.items():
            contexts = _contexts_for(partial(tuple, every), pattern.order, vary_seed)
            if not lacking(job, origin, earlier, machine, contexts):
                return None
        begun = (setting.machine for _, setting in earlier.trials if setting.machine in self._contexts)
        ask = partial(_contexts_for, self._detect, pattern.order, vary_seed)
        keep = None if self._executor.remote else self._keep
        call = PatternTask(job, origin, earlier, ask, request.timeout, self._name, self._model, keep)
        return Task(origin.source, call, next(begun, None))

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
                pattern = augment(original, seed) if turn and original else original
                if original and pattern and max(1, request.min_nnz) <= pattern.nnz <= request.max_nnz:
                    about = source.name, source.family, source.split, source.generated, original.pattern_hash
                    origin = Origin(*about, seed if turn else None, pattern.pattern_hash)
                    yield self._origins.setdefault(origin.pattern_hash, origin), pattern
                progress.advance()
