"""A whole benchmark run: choose the sources, race the methods on each, and store the results."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from waco_baselines import registry
from waco_baselines.method import Method
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_suite.corpus.source import Source
from waco_suite.running.census import Count, take_census
from waco_suite.running.environment import worker_environment
from waco_suite.running.matrix_job import MatrixJob, supervise
from waco_suite.running.probe import describe_target, probe_team
from waco_suite.running.progress import Progress
from waco_suite.running.settings import Settings
from waco_suite.store.provenance import describe_machine, describe_software
from waco_suite.store.records import Case, Pattern, Result
from waco_suite.store.runs import HEADER
from waco_suite.store.tables import matrix_rows
from waco_suite.store.writer import check_destination, open_run


class Benchmark:
    """Making one checks the request; `run` does the work. `load_method` must be picklable."""

    def __init__(self, settings: Settings, load_method: Callable[[str], Method] | None = None) -> None:
        self._settings = settings
        self._load_method = load_method or partial(
            registry.load, model=settings.model, seed=settings.seed, trials=settings.trials
        )
        self._methods = {name: self._load_method(name) for name in settings.methods}
        self._problems = [Problem.parse(op, dtype=dtype) for op in settings.ops for dtype in settings.dtypes]
        # Detected here, because a worker with bound threads sees only one CPU.
        self._targets = [Target.detect(threads, settings.compiler) for threads in settings.threads]

    def run(self, sources: Sequence[Source], folder: Path, *, resume: bool = False) -> None:
        check_destination(folder, resume=resume)
        with Progress() as progress:
            chosen = self._choose(sources, progress)
            description = self._describe(chosen)
            if not (folder / HEADER).exists():
                progress.stage("Measuring the machine's limits", 1)
                description["teams"] = [
                    probe_team(target, bind=self._settings.bind) for target in self._targets
                ]
            with open_run(folder, description, resume=resume) as writer:
                waiting = [source for source in chosen if not writer.has(source.name)]
                progress.stage(f"Timing into {folder}", len(chosen), done=len(chosen) - len(waiting))
                for source in waiting:
                    progress.show(source.name)
                    pattern, results = self._measure(source, chosen[source])
                    machine = description["machine"]["id"]
                    writer.add(
                        source.name, matrix_rows(source, pattern, results, machine, self._settings.seed)
                    )
                    progress.advance()
                writer.finish()

    def _choose(self, sources: Sequence[Source], progress: Progress) -> dict[Source, Count]:
        least = self._settings.min_nnz
        counts = {source: Count(source.order) for source in sources}
        unknown = [
            source
            for source in sources
            if not source.generated or (least and self._entrants(source.order, 1))
        ]
        if unknown:
            progress.stage("Reading the sources", len(unknown))
            counts.update(
                zip(unknown, take_census(unknown, self._settings.timeout, progress.advance), strict=True)
            )
        fitting = {source: count for source, count in counts.items() if self._entrants(count.order, 1)}
        chosen = {
            source: count for source, count in fitting.items() if count.nnz is None or count.nnz >= least
        }
        if any(not count.failure for count in chosen.values()):
            return chosen
        if failures := [count.failure for count in counts.values() if count.failure]:
            raise InputError(failures[0])
        if fitting:
            raise InputError(f"no source has at least {least} nonzeros (--min-nnz)")
        ops, methods = ", ".join(self._settings.ops), ", ".join(self._methods)
        if any(problem.order == count.order for problem in self._problems for count in counts.values()):
            raise InputError(f"none of the methods ({methods}) supports {ops} on these sources")
        raise InputError(
            f"{ops} applies to none of the sources: mttkrp takes 3-D tensors, the others matrices"
        )

    def _entrants(self, order: int, threads: int) -> dict[Case, tuple[str, ...]]:
        return {
            Case(problem.label, problem.dtype.name, threads): names
            for problem in self._problems
            if problem.order == order
            and (names := tuple(name for name, method in self._methods.items() if method.supports(problem)))
        }

    def _measure(self, source: Source, count: Count) -> tuple[Pattern, list[Result]]:
        pattern, results = Pattern(), list[Result]()
        for target in self._targets:
            entrants = self._entrants(count.order, target.threads)
            if count.failure:
                results += [
                    Result(case, name, "unreadable", count.failure)
                    for case in entrants
                    for name in entrants[case]
                ]
                continue
            job = MatrixJob(source, entrants, self._load_method, target, self._settings.seed)
            environment = worker_environment(target.threads, bind=self._settings.bind)
            loaded, measured = supervise(job, self._settings.timeout, environment)
            pattern = loaded if loaded.shape else pattern
            results += measured
        return pattern, results

    def _describe(self, chosen: dict[Source, Count]) -> dict[str, Any]:
        return {
            "settings": self._settings.to_record(),
            "methods": {
                name: {"description": method.description, "peer": method.peer}
                for name, method in self._methods.items()
            },
            "machine": describe_machine(),
            "software": describe_software(),
            "target": describe_target(self._targets[0]),
            "matrices": [source.name for source in chosen],
        }
