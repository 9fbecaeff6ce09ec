"""Measure the transfer plan on this machine, or on each kind of machine in a cluster."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from waco.model.calibrated import calibrated_model
from waco.model.storage import model_file
from waco_kernels.errors import InputError
from waco_kernels.files import write_atomically
from waco_suite.corpus.source import Source, download_missing
from waco_suite.store.paths import without_paths
from waco_suite.store.provenance import describe_software
from waco_suite.store.samples import Origin, Samples, Trial, read_samples, write_part, writing_samples
from waco_suite.transfer.job import Case, TargetOptions, Timed, time_cases
from waco_suite.transfer.plan import DTYPE, SEED, Plan
from waco_suite.transfer.runs import CALIBRATED, TRANSFER, Description, in_one_setting, read_description
from waco_suite.workers.executor import Executor, Shard, Task, ask_machines
from waco_suite.workers.progress import Progress

_REASON = "transfer"
# The failures of a kernel, as against a format that the matrix doesn't admit.
_FAULTS = ("wrong result", "crash", "timeout", "error")


@dataclass(frozen=True)
class Request:
    """With `minutes`, go on into the later rounds, and start none of their batches after so long."""

    target_options: TargetOptions
    shard: Shard | None = None
    minutes: float | None = None
    timeout: float = 300.0


@dataclass(frozen=True)
class Summary:
    folder: str
    machine: str
    complete: bool
    matrices: int
    samples: int
    seconds: float
    faults: list[str]


def measure(
    plan: Plan, request: Request, folder: Path, executor: Executor, progress: Progress
) -> list[Summary]:
    """A cluster gives one run for each kind of machine, in a subfolder named by its id."""
    targets = ask_machines(executor, dict.fromkeys(executor.machines, request.target_options.describe))
    ask = partial(_calibrated_models, request.target_options, [op.partition(":")[0] for op in plan.pools])
    calibrated = ask_machines(executor, dict.fromkeys(executor.machines, ask))
    download_missing(plan.own)
    shard = [request.shard.number, request.shard.count] if request.shard else [1, 1]
    today = f"{datetime.now(UTC):%Y-%m-%d}"
    with ExitStack() as stack:
        runs = {}
        for key, machine in executor.machines.items():
            place = folder / key if executor.remote else folder
            taken = place.is_file() or any(place.glob("[!.]*"))
            if taken and not TRANSFER.is_in(place):
                raise InputError(f"{place} holds something other than a transfer run: give another --out")
            stack.enter_context(writing_samples(place))
            fresh = Description(plan.version, dict(machine), targets[key], shard, describe_software(), today)
            fresh.matrices = sorted(source.name for source in plan.own)
            runs[key] = _Run(plan, fresh, place, plan.sources(0, request.shard))
            for operation, content in calibrated[key].items():
                write_atomically(model_file(place / CALIBRATED, operation), content)
        for done in executor.run(_tasks(plan, request, runs, progress)):
            if not done.lost:
                runs[done.machine].keep(*done.value)
    return [run.summary() for run in runs.values()]


def _calibrated_models(target_options: TargetOptions, operations: Sequence[str]) -> dict[str, bytes]:
    files = {operation: calibrated_model(operation, target_options.target()) for operation in operations}
    return {operation: file.read_bytes() for operation, file in files.items() if file}


def _tasks(plan: Plan, request: Request, runs: dict[str, "_Run"], progress: Progress) -> Iterator[Task]:
    began = time.monotonic()
    for number in range(1 if request.minutes is None else len(plan.rounds)):
        sources = plan.sources(number, request.shard)
        wanted = [[(key, cases) for cases in run.missing(sources)] for key, run in runs.items()]
        progress.stage(f"Measuring the plan{f', round {number + 1}' * bool(number)}", sum(map(len, wanted)))
        for key, cases in filter(None, itertools.chain(*itertools.zip_longest(*wanted))):
            if number and request.minutes and time.monotonic() - began > 60 * request.minutes:
                return
            name = f"{cases[0].source.name} to {cases[-1].source.name}"
            progress.show(name)
            yield Task(name, partial(_time, cases, request.target_options, request.timeout), key)
            progress.advance()


def _time(cases: Sequence[Case], target_options: TargetOptions, timeout: float) -> tuple[list[Timed], float]:
    began = time.monotonic()
    return time_cases(cases, target_options, timeout), time.monotonic() - began


class _Run:
    def __init__(self, plan: Plan, fresh: Description, folder: Path, required: Sequence[Source]) -> None:
        self._plan, self._folder, self._required = plan, folder, required
        if TRANSFER.is_in(folder):
            self._description, self._samples = (
                read_description(folder),
                in_one_setting(read_samples([folder])),
            )
            old, new = (
                one.identity | {"shard": one.shard, "matrices": one.matrices}
                for one in (self._description, fresh)
            )
            if changed := [key for key in new if new[key] != old[key]]:
                raise InputError(f"{folder} holds a run that differs in its {changed[0]}: give another --out")
        else:
            self._description, self._samples = fresh, Samples()
        self._describe()

    def missing(self, sources: Sequence[Source]) -> list[list[Case]]:
        """In batches. Within one the operation changes last, so that generated C is reused."""
        known = {(origin.source, setting.op) for origin, setting in self._samples.trials}
        ops, unit = self._plan.pools, self._description.target["vector_unit"]
        waiting = [source for source in sources if any((source.name, op) not in known for op in ops)]
        return [
            [Case(source, op, self._plan.schedules(source, op, unit)) for op in ops for source in batch]
            for batch in self._plan.batches(waiting)
        ]

    def keep(self, batch: Sequence[Timed], seconds: float) -> None:
        description = self._description
        part = Samples(machines={description.machine["id"]: description.machine})
        for timed in batch:
            source, op, digest = timed.case.source, timed.case.op, timed.pattern_hash
            origin = Origin(source.name, source.family, source.split, source.generated, digest, None, digest)
            results = zip(timed.case.schedules.items(), timed.results, strict=True)
            trials = [
                Trial(choice, text, _REASON, SEED, taken, failure and without_paths(failure))
                for (choice, text), (taken, failure) in results
            ]
            for samples in (part, self._samples):
                samples.add(origin, description.setting(op, DTYPE), trials)
            if source.name in description.matrices:
                description.statistics[digest] = dict(timed.statistics)
            if timed.fixed_csr:
                description.fixed_csr.setdefault(op, {})[source.name] = timed.fixed_csr
        description.seconds = round(description.seconds + seconds, 1)
        # The samples say what is done, so FixedCSR's times must be stored before them, and completion after.
        TRANSFER.write(self._folder, asdict(description))
        write_part(self._folder, part)
        self._describe()

    def summary(self) -> Summary:
        faults = {
            f"{origin.source}, {setting.op}: {trial.failure}"
            for (origin, setting), trials in self._samples.trials.items()
            for trial in trials.values()
            if trial.failure and trial.failure.startswith(_FAULTS)
        }
        about, matrices = self._description, len({origin for origin, _ in self._samples.trials})
        counts = (matrices, len(self._samples), about.seconds)
        return Summary(str(self._folder), about.machine["id"], about.complete, *counts, sorted(faults))

    def _describe(self) -> None:
        self._description.complete = not self.missing(self._required)
        TRANSFER.write(self._folder, asdict(self._description))
