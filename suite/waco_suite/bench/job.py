"""Racing on one matrix: a host's task, and the job that it supervises. Workers import this: keep it light."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from waco_baselines.own.libraries import library_hashes
from waco_kernels.runtime.target import Target
from waco_suite.bench.methods import Loader, identify, is_rival
from waco_suite.bench.race import INAPPLICABLE, Race, SpoiltInputs
from waco_suite.bench.settings import Settings
from waco_suite.corpus.source import Source
from waco_suite.corpus.thumbnail import thumbnail
from waco_suite.operations.plugin import plugin_of, problem_of
from waco_suite.store.provenance import describe_machine, describe_software, libraries, packages
from waco_suite.store.records import Case, Pattern, Result
from waco_suite.workers.executor import InlineModel
from waco_suite.workers.probe import describe_target, probe_team
from waco_suite.workers.supervisor import Channel, run_job, worker_environment

_READING = "reading the pattern"


@dataclass(frozen=True)
class MatrixJob:
    """Sends the Pattern, then the results of each case in turn. All cases have the target's threads."""

    source: Source
    entrants: Mapping[Case, tuple[str, ...]]
    loader: Loader
    target: Target

    def __call__(self, channel: Channel) -> str | None:
        """Gives the reason if the method last announced made the job stop early."""

        def announce(method: str, stage: str) -> None:
            channel.begin(f"{stage}:{method}")

        announce("", _READING)
        sparse = self.source.load()
        picture = tuple(map(tuple, thumbnail(sparse).tolist()))
        settings, pooled = self.loader.settings, set[str]()
        values = sparse.values_hash() if settings.values == "file" else ""
        channel.send(Pattern(tuple(map(int, sparse.shape)), sparse.nnz, sparse.pattern_hash, picture, values))
        for case, names in self.entrants.items():
            announce("", "making operands and the reference")
            if (plugin := plugin_of(case.op, settings.op_files)) and not plugin.applies(sparse):
                channel.send([Result(case, name, INAPPLICABLE) for name in names])
                continue
            problem = problem_of(case.op, case.dtype, settings.op_files)
            methods = {name: partial(self.loader.suited, name, problem) for name in names}
            race = partial(Race, sparse, case, self.target, settings.seed, announce, settings.cold, pooled)
            try:
                channel.send(race(settings.values, plugin).run(methods, apart=set(filter(is_rival, names))))
            except SpoiltInputs as damage:
                return str(damage)
        return None


def supervise(job: MatrixJob, timeout: float, environment: Mapping[str, str]) -> tuple[Pattern, list[Result]]:
    """One result for every entrant that applies in every case, whatever happens to the workers.

    When a worker dies, the method that it was running gets the failure, and a fresh worker races the
    others again from the start of that case, so that their rounds are still interleaved.
    """
    pattern = Pattern()
    results: dict[tuple[Case, str], Result] = {}
    everyone = [(case, name) for case, names in job.entrants.items() for name in names]

    def receive(message: Pattern | list[Result]) -> None:
        nonlocal pattern
        if isinstance(message, Pattern):
            pattern = message
        else:
            results.update(((result.case, result.method), result) for result in message)

    def waiting() -> list[tuple[Case, str]]:
        return [pair for pair in everyone if pair not in results]

    while pairs := waiting():
        entrants = {case: tuple(name for other, name in pairs if other == case) for case, _ in pairs}
        rest = replace(job, entrants=entrants)
        outcome = run_job(rest, timeout=timeout, environment=environment, receive=receive)
        pairs = waiting()
        stage, _, method = outcome.step.partition(":")
        if pairs and stage not in ("", _READING):
            blamed = [(case, name) for case, name in pairs if case == pairs[0][0] and method in ("", name)]
            pairs = blamed or pairs
        status, cause = "wrong" if outcome.status == "ok" else outcome.status, outcome.value or outcome.detail
        receive([Result(case, name, status, f"while {stage or 'starting'}: {cause}") for case, name in pairs])
    return pattern, [results[pair] for pair in everyone if results[pair].status != INAPPLICABLE]


@dataclass(frozen=True)
class Measured:
    """`target` and `libraries` are the host's, which must be those that its run names."""

    pattern: Pattern
    results: list[Result]
    target: dict[str, Any]
    libraries: dict[str, str]


@dataclass(frozen=True)
class MatrixTask:
    source: Source
    entrants: Mapping[Case, tuple[str, ...]]
    loader: Loader
    model: InlineModel | None = None

    def __call__(self) -> Measured:
        settings = self.loader.settings
        settings = replace(settings, model=self.model.unpack()) if self.model else settings
        pattern, results = Pattern(), list[Result]()
        for threads in settings.threads:
            target = Target.detect(threads, settings.compiler)
            entrants = {case: names for case, names in self.entrants.items() if case.threads == threads}
            job = MatrixJob(self.source, entrants, replace(self.loader, settings=settings), target)
            environment = worker_environment(threads, bind=settings.bind)
            loaded, measured = supervise(job, settings.timeout, environment)
            pattern = loaded if loaded.shape else pattern
            results += map(self._row, measured)
        return Measured(pattern, results, describe_target(target), libraries())

    def _row(self, result: Result) -> Result:
        name, repeat = identify(result.method)
        # Every tuner's source would make a run several times larger.
        shown = result.code and (name == "waco" or self.loader.is_own(name))
        # A worker only names its libraries: here each is hashed once for all the matrices.
        loaded = (
            library_hashes(map(Path, result.libraries))
            if result.libraries and self.loader.is_own(name)
            else {}
        )
        return replace(
            result, method=name, repeat=repeat, code=result.code if shown else "", libraries=loaded
        )


def describe_host(settings: Settings, *, probe: bool) -> dict[str, Any]:
    """Its sections of a run's header. `probe` measures the machine's limits, which takes seconds."""
    targets = [Target.detect(threads, settings.compiler) for threads in settings.threads]
    description: dict[str, Any] = {
        "machine": describe_machine(),
        "software": describe_software(),
        "packages": packages(),
        "target": describe_target(targets[0]),
    }
    if probe:
        description["teams"] = [probe_team(target, bind=settings.bind) for target in targets]
    return description
