"""A whole benchmark run: choose the sources, race the methods on each, and store the results."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from waco_baselines.method import Method
from waco_kernels.errors import InputError
from waco_suite.bench.destination import Destination
from waco_suite.bench.job import MatrixTask, Measured, describe_host
from waco_suite.bench.methods import Loader, entrant, identify
from waco_suite.bench.origins import require_distinct_libraries
from waco_suite.bench.scan import Scan, scan_sources
from waco_suite.bench.settings import Settings
from waco_suite.corpus.orderings import renumbered
from waco_suite.corpus.source import Source
from waco_suite.operations.plugin import problem_of
from waco_suite.store.records import Case, Pattern, Result
from waco_suite.store.tables import matrix_rows
from waco_suite.workers.executor import (
    LOST,
    Done,
    Executor,
    InlineModel,
    Shard,
    Task,
    ask_machines,
    inline_source,
)
from waco_suite.workers.progress import Progress


class Benchmark:
    """Making one checks the request; `run` does the work. `load_method` must be picklable."""

    def __init__(self, settings: Settings, load_method: Callable[[str], Method] | None = None) -> None:
        self.settings = settings
        self._loader = Loader(settings, load_method)
        self.methods = {name: self._loader(name) for name in settings.methods}
        keys = product(settings.ops, settings.dtypes)
        self.problems = {key: problem_of(*key, settings.op_files) for key in keys}
        self._supporters = {
            key: [name for name in self.methods if self._loader.supports(name, problem)]
            for key, problem in self.problems.items()
        }
        entered = {settings.point(name)[0] for names in self._supporters.values() for name in names}
        for name, file in settings.files.items():
            if name not in entered:
                raise InputError(f"{file.path.name} supports none of {', '.join(settings.ops)}")
        require_distinct_libraries(self.methods)

    def run(
        self,
        sources: Sequence[Source],
        folder: Path,
        *,
        resume: bool = False,
        executor: Executor | None = None,
        shard: Shard | None = None,
        arguments: Sequence[str] = (),
        opened: Callable[[Path], None] = lambda folder: None,
    ) -> list[Path]:
        """Gives the runs' folders: `folder`, or one inside it for each kind of machine in a cluster.

        `arguments` are the words that named the sources, by which a reproduction finds them again.
        `opened` is told each run's folder, once that is known to be this run's.
        """
        executor = executor or Executor()
        destination = Destination(folder, executor.machines, resume=resume, opened=opened)
        with Progress() as progress:
            chosen = self.choose(sources, progress, shard)
            read = {one.name: scan for one, scan in chosen.items() if scan.pattern_hash or scan.failure}
            hashes = {name: scan.identity(self.settings.values) for name, scan in read.items()}
            mended = destination.check_patterns(hashes)
            common = self._describe(chosen, arguments)
            common |= {"shard": shard.to_record(sources)} if shard else {}
            progress.stage("Measuring the machine's limits", 1)
            questions = {
                machine: partial(describe_host, self.settings, probe=destination.is_new(machine))
                for machine in destination.folders
            }
            hosts = ask_machines(executor, questions)
            with destination.open(common, hosts):
                kept = {one for one in chosen if destination.has(one.name)}
                kept -= {one for one in kept if (one.original or one.name) in mended}
                waiting = {one: scan for one, scan in chosen.items() if one not in kept}
                progress.stage(f"Timing into {folder}", len(chosen), done=len(kept))
                for machine, source, pattern, results in self._measure(waiting, executor, hosts, progress):
                    if warning := source.warning(pattern.pattern_hash):
                        print(f"waco: {warning}", file=sys.stderr)
                    rows = matrix_rows(source, pattern, results, machine, self.settings.seed)
                    destination.add(machine, source.name, rows)
                    progress.advance()
                return destination.finish()

    def choose(
        self,
        sources: Sequence[Source],
        progress: Progress,
        shard: Shard | None = None,
        known: Mapping[Source, Scan] | None = None,
    ) -> dict[Source, Scan]:
        """The sources that get rows. Those in `known` are neither downloaded nor read."""
        least, known = self.settings.min_nnz, known or {}
        sources = shard.select(sources) if shard else sources
        counts = {source: known.get(source) or Scan(source.order) for source in sources}
        # Only a file's name can mislead about its order.
        unknown = [
            source
            for source in sources
            if source not in known
            and (self.entrants(source.name, source.order) or not (source.generated or source.download))
            and (least or not source.generated)
        ]
        counts |= scan_sources(unknown, self.settings.timeout, progress, "Reading the sources")
        fitting = {one: count for one, count in counts.items() if self.entrants(one.name, count.order)}
        chosen = {one: count for one, count in fitting.items() if count.nnz is None or count.nnz >= least}
        # The other shards may have the usable sources.
        if (shard and shard.count > 1) or any(not count.failure for count in chosen.values()):
            return self._with_orderings(chosen)
        if failures := [count.failure for count in counts.values() if count.failure]:
            raise InputError(failures[0])
        if fitting:
            raise InputError(f"no source has at least {least} nonzeros (--min-nnz)")
        ops, methods = ", ".join(self.settings.ops), ", ".join(self.methods)
        if any(each.order == count.order for each in self.problems.values() for count in counts.values()):
            hint = "; give your own with --method-file" if self.settings.op_files else ""
            raise InputError(f"none of the methods ({methods}) supports {ops} on these sources{hint}")
        raise InputError(
            f"{ops} applies to none of the sources: mttkrp takes 3-D tensors, the others matrices"
        )

    def entrants(self, matrix: str, order: int) -> dict[Case, tuple[str, ...]]:
        settings = self.settings
        seeds = settings.seeds if settings.tuners_on is None or matrix in settings.tuners_on else 0
        cases = {}
        for threads, (key, names) in product(settings.threads, self._supporters.items()):
            repeats = {name: seeds if self._loader.is_measuring(name) else 1 for name in names}
            entrants = tuple(entrant(name, repeat) for name in names for repeat in range(repeats[name]))
            if entrants and self.problems[key].order == order:
                cases[Case(*key, threads)] = entrants
        return cases

    def _with_orderings(self, chosen: Mapping[Source, Scan]) -> dict[Source, Scan]:
        """Each source is followed by its renumbered copies, whose hashes only their workers learn."""
        found = {}
        for source, count in chosen.items():
            found[source] = count
            for ordering in self.settings.reorder:
                found[renumbered(source, ordering, self.settings.seed)] = replace(count, pattern_hash="")
        if twice := [name for name, uses in Counter(one.name for one in found).items() if uses > 1]:
            raise InputError(f"--reorder would make a second matrix named {twice[0]}; rename that file")
        return found

    def _measure(
        self, waiting: Mapping[Source, Scan], executor: Executor, hosts: Mapping[str, Any], progress: Progress
    ) -> Iterator[tuple[str, Source, Pattern, list[Result]]]:
        settings, first = self.settings, next(iter(hosts))
        model = InlineModel.read(settings.model) if settings.model and executor.remote else None
        inline = partial(inline_source, timeout=settings.timeout, values=settings.values == "file")
        readable = {source.name: source for source, count in waiting.items() if not count.failure}

        def tasks() -> Iterator[Task]:
            for name, source in readable.items():
                progress.show(name)
                entrants = self.entrants(source.original or name, waiting[source].order)
                carried = inline(source) if executor.remote else source
                call = MatrixTask(carried, entrants, self._loader, model)
                yield Task(name, call, first if len(hosts) == 1 else None)

        for done in executor.run(tasks()):
            source = readable[done.name]
            if done.lost:
                yield done.machine, source, Pattern(), self._failures(source, waiting[source], "crash", LOST)
            else:
                _check_host(done, hosts[done.machine])
                yield done.machine, source, done.value.pattern, done.value.results
        for source, count in waiting.items():
            if count.failure:
                progress.show(source.name)
                yield first, source, Pattern(), self._failures(source, count, "unreadable", count.failure)

    def _failures(self, source: Source, count: Scan, status: str, detail: str) -> list[Result]:
        return [
            Result(case, name, status, detail, repeat=repeat)
            for case, entrants in self.entrants(source.original or source.name, count.order).items()
            for name, repeat in map(identify, entrants)
        ]

    def _describe(self, chosen: Mapping[Source, Scan], arguments: Sequence[str]) -> dict[str, Any]:
        methods = {name: self._loader.describe(name, method) for name, method in self.methods.items()}
        return {
            "settings": self.settings.to_record(),
            "methods": methods,
            "sources": [word for word in arguments if _is_shareable(word)],
            "matrices": [source.name for source in chosen],
        }


def _is_shareable(argument: str) -> bool:
    path = Path(argument)
    return argument.isprintable() and not path.is_absolute() and ".." not in path.parts


def _check_host(done: Done, host: Mapping[str, Any]) -> None:
    measured: Measured = done.value
    named = host["target"] | host["software"]["libraries"]
    found = measured.target | measured.libraries
    if odd := sorted(name for name in named | found if named.get(name) != found.get(name)):
        raise InputError(
            f"the host that timed {done.name} has {odd[0]} {found.get(odd[0])}, but its run began with "
            f"{named.get(odd[0])}; give all hosts the same software, and add --resume"
        )
