"""`waco transfer`: measure one fixed plan on each machine, and study how far a model carries between them."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from waco_kernels.errors import InputError
from waco_suite import options
from waco_suite.cli.study import conduct, draw
from waco_suite.cli.terminal import fail_on, resumable
from waco_suite.options import argument, option
from waco_suite.store.studies import Study
from waco_suite.workers.progress import Progress

app = typer.Typer(help="Study how far a cost model trained on one machine serves another.")


@app.command()
def measure(
    out: options.RequiredOut,
    sources: options.Sources = None,
    corpus: options.Corpus = None,
    methods: Annotated[str | None, option("NAME,NAME", "Also race these methods; see waco methods.")] = None,
    method_files: options.MethodFiles = None,
    minutes: Annotated[
        float | None, option("M", "After the plan, go on to larger matrices until this long is up.")
    ] = None,
    unit: Annotated[
        str, option("NAME", "The vector unit: native, or a narrower avx2 or portable.")
    ] = "native",
    threads: options.ThreadLimit = None,
    cc: options.Compiler = None,
    scheduler: options.Scheduler = None,
    shard: options.Shard = None,
    as_json: options.Json = False,
) -> None:
    """Time the fixed plan of schedules on this machine. Sources replace its matrices to be judged on."""
    from waco_suite.corpus.sources import resolve
    from waco_suite.experiment import plan as experiment
    from waco_suite.experiment.file import load_experiment
    from waco_suite.transfer import measure as transfer
    from waco_suite.transfer.job import TargetOptions
    from waco_suite.transfer.plan import Plan
    from waco_suite.transfer.runs import METHODS
    from waco_suite.workers.cluster import open_executor
    from waco_suite.workers.executor import Shard

    options.check_minutes(minutes)
    request = transfer.Request(TargetOptions(unit, threads, cc), Shard.parse(shard), minutes)
    plan = Plan.released().judged_on(resolve(sources, corpus)) if sources else Plan.released()
    race = None
    if methods or method_files:
        if shard or unit != "native":
            raise InputError(
                "methods race whole, and on the native vector unit: leave out --shard and --unit"
            )
        judged = sources or [f"transfer/{one.name}" for one in plan.sources(0) if one.split != "train"]
        asked: dict[str, object] = {"sources": judged, "corpus": corpus, "ops": [*plan.pools]}
        asked |= {"threads": threads, "cc": cc}
        asked |= {"methods": f"{methods or 'waco'},fixed-csr", "method_file": method_files}
        asked |= {"scheduler": scheduler, "out": out / METHODS, "resume": any((out / METHODS).glob("*"))}
        race = experiment.Plan(load_experiment(None, asked))
    with resumable():
        with open_executor(scheduler) as executor, Progress() as progress:
            tallies = transfer.measure(plan, request, out, executor, progress)
        if race:
            race.run()

    summaries = [
        f"{one.folder} holds {one.samples:,} samples of {one.matrices:,} matrices, from {one.seconds:.0f} s."
        + ("" if one.complete else " The plan is unfinished; the same command continues.")
        for one in tallies
    ]
    print(json.dumps([*map(asdict, tallies)]) if as_json else "\n".join(summaries))
    fail_on([fault for one in tallies for fault in one.faults])
    if not all(one.complete for one in tallies):
        raise typer.Exit(1)


@app.command()
def study(
    runs: Annotated[list[Path], argument("RUN...", "What waco transfer measure wrote, or folders of such.")],
    out: options.Out = None,
    report: options.Report = None,
    finetune: Annotated[
        str, option("N,N", "How many of the target's matrices to fine-tune on.")
    ] = "0,10,100",
    epochs: options.Epochs = 20,
    seeds: options.Seeds = 3,
    processes: options.Processes = 2,
    minutes: options.Minutes = None,
    as_json: options.Json = False,
) -> None:
    """Train a model on each run and judge it on every run, beside the controls."""
    counts = options.split_list("--finetune", finetune)
    if not all(count.isdecimal() and int(count) != 1 for count in counts):
        raise InputError(f"--finetune takes counts other than 1, such as 0,10,100, not {finetune!r}")
    options.require("this study", "studies", "torch", "hnswlib")

    from waco_suite.transfer.runs import method_runs
    from waco_suite.transfer.study import run
    from waco_suite.workers.recorder import Session

    def run_and_draw(session: Session) -> Study:
        found = run(session, runs, sorted({*map(int, counts)} - {0}), epochs, seeds, processes)
        typer.echo(f"Report: {draw(found, report, 'transfer', method_runs(runs))}", err=True)
        return found

    conduct("transfer", run_and_draw, out, minutes, as_json)
