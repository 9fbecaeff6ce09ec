"""From an experiment to the settings and sources of its run, and the run itself."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from waco_baselines import registry
from waco_kernels.errors import InputError
from waco_suite import options
from waco_suite.bench.estimate import estimate
from waco_suite.bench.methods import ALL, method_names, name_files
from waco_suite.bench.run import Benchmark
from waco_suite.bench.settings import Settings
from waco_suite.bench.sweeps import read_sweeps, swept_names
from waco_suite.corpus.sources import resolve
from waco_suite.experiment.description import Experiment
from waco_suite.experiment.file import store_experiment
from waco_suite.operations.plugin import full_labels, name_plugins
from waco_suite.workers.cluster import open_executor
from waco_suite.workers.executor import Shard


class Plan:
    """Making one checks the experiment. `absent` are the methods that `all` left out."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = asked = experiment
        if asked.resume and asked.out is None:
            raise InputError("--resume needs --out, the folder of the run to continue")
        options.check_report_folder(asked.report)
        self._shard = Shard.parse(asked.shard)
        self._sources = resolve(list(asked.sources), corpus=list(asked.corpus))
        labels = asked.ops or (() if asked.op_file else options.ALL_OPS.split(","))
        plugins, files = name_plugins(asked.op_file, labels), name_files(asked.method_file, asked.cc)
        self._names = names = method_names(asked.methods, files)
        self.absent = [
            name for name in registry.names() if name not in names and ALL in (asked.methods or ())
        ]
        sweeps = read_sweeps(asked.sweep or {}, names, list(files))
        # A swept method's own name stands for its first point.
        firsts: dict[str | None, str] = {name: swept_names([name], sweeps)[0] for name in sweeps}
        subject = asked.subject or next((name for name in files if name != asked.baseline), None)
        baseline = firsts.get(asked.baseline, asked.baseline)
        if subject and subject in sweeps:
            subject = next((name for name in swept_names([subject], sweeps) if name != baseline), None)
        self.settings = Settings(
            ops=full_labels(labels, plugins),
            methods=swept_names(names, sweeps),
            threads=asked.threads or options.thread_counts(None, asked.cc),
            dtypes=asked.dtype,
            min_nnz=asked.min_nnz,
            seed=asked.seed,
            trials=asked.trials if any(map(registry.is_measuring, names)) else None,
            model=asked.model,
            compiler=asked.cc,
            bind=asked.bind,
            timeout=asked.timeout,
            seeds=asked.seeds,
            tuners_on=_named_by(asked.tuners_on, [source.name for source in self._sources]),
            cold=asked.cold,
            values=asked.values,
            files=files,
            subject=subject,
            baseline=baseline,
            op_files=plugins,
            sweeps=sweeps,
            reorder=asked.reorder,
        )
        # The jobs of an array start within the same second.
        suffix = f"-shard-{self._shard.number}" if self._shard else ""
        self.out = asked.out or options.new_folder("results", suffix=suffix)

    def estimate(self) -> dict[str, Any]:
        return estimate(Benchmark(self.settings), self._sources, self._shard)

    def run(self) -> list[Path]:
        """Gives the runs' folders. Each holds the experiment, with what the defaults came to."""
        asked, settings = self.experiment, self.settings
        with open_executor(asked.scheduler) as executor:
            if executor.remote and asked.threads is None:
                settings = replace(settings, threads=(executor.threads,))
            whole = replace(asked, ops=settings.ops, methods=self._names, threads=settings.threads)
            return Benchmark(settings).run(
                self._sources,
                self.out,
                resume=asked.resume,
                executor=executor,
                shard=self._shard,
                arguments=asked.sources,
                opened=partial(store_experiment, whole),
            )


def _named_by(arguments: Sequence[str], names: Sequence[str]) -> tuple[str, ...] | None:
    """Matched by name alone, so nothing is read or downloaded."""
    if not arguments:
        return None
    wanted = {word for word in arguments if word in names}
    if others := [word for word in arguments if word not in wanted]:
        wanted |= {source.name for source in resolve(others)}
    if not (found := tuple(sorted(wanted.intersection(names)))):
        raise InputError(f"--tuners-on {', '.join(arguments)} names none of the sources")
    return found
