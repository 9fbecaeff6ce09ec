"""`waco bench`: race methods on patterns, store the run and write its report."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from waco_suite import options
from waco_suite.bench.settings import DEFAULT_TIMEOUT, DEFAULT_TRIALS, ORDERINGS, VALUES, Settings
from waco_suite.cli.terminal import print_table, resumable, warn
from waco_suite.options import count, flag, option

_OWN_FLAGS = {"config", "dry_run", "as_json"}
_OPS_HELP = (
    "Such as spmv,spmm:8,32,256; spmm.T (transposed), spmm.F (column-major), spgemm, sptrsv, or index "
    f"notation. Default: those of --op-file, else {options.ALL_OPS}."
)


def command(
    context: typer.Context,
    sources: options.Sources = None,
    config: Annotated[
        Path | None, option("FILE", "An experiment as TOML, with the flags as keys. Typed flags win.")
    ] = None,
    ops: Annotated[str | None, option("OP,OP", _OPS_HELP, "--ops", "--op")] = None,
    op_files: options.OpFiles = None,
    methods: Annotated[
        str | None, option("NAME,NAME", "Or all; see waco methods. Default: waco and the installed peers.")
    ] = None,
    method_files: options.MethodFiles = None,
    sweep: Annotated[
        list[str] | None, option("METHOD.NAME=V,V", "Race a method at each value of a parameter. Repeatable.")
    ] = None,
    reorder: Annotated[
        str | None, option("NAME,NAME", f"Also time each pattern renumbered: {', '.join(ORDERINGS)}.")
    ] = None,
    min_nnz: options.MinNnz = 0,
    threads: options.Threads = None,
    dtype: options.Dtypes = "float32",
    out: options.Out = None,
    report: options.Report = None,
    model: options.Model = None,
    trials: Annotated[int, count("Schedules that a measuring tuner may time.")] = DEFAULT_TRIALS,
    seeds: options.Seeds = 1,
    tuners_on: Annotated[
        list[str] | None, option("SOURCE", "Run the measuring tuners on these patterns only. Repeatable.")
    ] = None,
    seed: options.Seed = 0,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    cc: options.Compiler = None,
    bind: options.Bind = False,
    cold: Annotated[bool, flag("--cold", "Flush the caches before each timed call.")] = False,
    values: Annotated[str, option("|".join(VALUES), "The values to put on each pattern.")] = "seeded",
    subject: options.Subject = None,
    baseline: options.Baseline = None,
    corpus: options.Corpus = None,
    scheduler: options.Scheduler = None,
    shard: options.Shard = None,
    dry_run: Annotated[
        bool, flag("--dry-run", "Estimate the run's length, and time and write nothing.")
    ] = False,
    resume: options.Resume = False,
    as_json: options.Json = False,
) -> None:
    """Race methods on sparse patterns, store the run and write its report. With no SOURCE, the demo."""
    from waco_suite.experiment.file import load_experiment
    from waco_suite.experiment.plan import Plan

    # Only a flag that was typed takes the place of the file's entry.
    sources_of = {name: context.get_parameter_source(name) for name in context.params.keys() - _OWN_FLAGS}
    typed = [name for name, source in sources_of.items() if source and source.name == "COMMANDLINE"]
    plan = Plan(load_experiment(config, {name: context.params[name] for name in typed}))
    if plan.absent:
        warn(f"leaving out {', '.join(plan.absent)}; waco methods says what to install")
    if dry_run:
        return _print_estimate(plan.estimate(), as_json)
    with resumable(plan.out, "--resume"):
        runs = plan.run()
    report = plan.experiment.report or options.new_folder("reports", plan.out.resolve().name)
    _publish(runs, report, plan.settings, as_json)


def _publish(runs: list[Path], report: Path, settings: Settings, as_json: bool) -> None:
    from waco_suite.cli.summary import publish
    from waco_suite.store.runs import read_run

    # A shard may get no source, and every method may turn a pattern down.
    if filled := [run for run in runs if len(read_run(run).tables["results"])]:
        publish(filled, report, as_json=as_json, subject=settings.subject, baseline=settings.baseline)
    else:
        warn("no method had a pattern to time, so there is no report")
        if as_json:
            print(json.dumps({"report": None, "runs": []}))


def _print_estimate(estimate: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print(json.dumps(estimate, indent=1))
    matrices, most, parts, unsized = (estimate[key] for key in ("matrices", "rows", "parts", "unsized"))
    rows = [(name, *map(_length, seconds)) for name, seconds in parts.items() if seconds[1] >= 0.5]
    print_table("Estimated time", ("tuning of", "all kernels compiled", "none compiled"), rows)
    length = " to ".join(dict.fromkeys(_length(estimate[key]) for key in ("seconds", "seconds_compiling")))
    print(f"Patterns: {matrices:,}. Rows: up to {most:,}. On one host: about {length}.")
    if unsized:
        print(f"Not counted, since their size is unknown until they are read: {', '.join(unsized)}.")


def _length(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6_000 else f"{seconds / 3_600:.1f} h"
