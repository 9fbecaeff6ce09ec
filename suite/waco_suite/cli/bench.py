"""`waco bench`: race methods on patterns, store the run and write its report."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from waco_kernels.errors import InputError
from waco_suite.cli import options
from waco_suite.running.settings import DEFAULT_TIMEOUT, Settings


def command(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="SOURCE", help="Files, folders or built-in suites. Default: the demo."),
    ] = None,
    ops: Annotated[
        str,
        typer.Option(metavar="OP,OP", help="Operations, each with an optional width, as in spmv,spmm:256."),
    ] = "spmv,spmm,sddmm,mttkrp",
    methods: Annotated[
        str | None,
        typer.Option(metavar="NAME,NAME", help="Default: waco and the installed peers; see waco doctor."),
    ] = None,
    min_nnz: Annotated[
        int, typer.Option(min=0, metavar="N", help="Leave out patterns with fewer nonzeros.")
    ] = 0,
    threads: options.Threads = None,
    dtype: Annotated[str, typer.Option(metavar="TYPE,TYPE", help="float32, float64 or both.")] = "float32",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder. Default: a new one under results/.")
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The report's folder. Default: a new one under reports/."),
    ] = None,
    model: Annotated[Path | None, typer.Option(help="A cost model, or a folder of them, for waco.")] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Schedules that a measuring tuner may time.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the values, operands, searches and order of rounds.")] = 0,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The limit on one step, such as one method's tuning.")
    ] = DEFAULT_TIMEOUT,
    cc: options.Compiler = None,
    bind: options.Bind = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the run in --out; repeat its other options.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Race methods on sparse patterns, store the run and write its report."""
    from waco_baselines import registry
    from waco_kernels.notation.problem import Problem
    from waco_suite.corpus.sources import resolve
    from waco_suite.running.bench import Benchmark

    if resume and out is None:
        raise InputError("--resume needs --out, the folder of the run to continue")
    if report is not None and report.exists() and not report.is_dir():
        raise InputError(f"{report} is a file, and --report names a folder")
    patterns = resolve(sources or [])
    dtypes = options.split_list("--dtype", dtype)
    if not set(dtypes) <= {"float32", "float64"}:
        raise InputError(f"--dtype takes float32, float64 or both, not {dtype!r}")
    settings = Settings(
        ops=tuple(dict.fromkeys(Problem.parse(op).label for op in options.split_list("--ops", ops))),
        methods=tuple(registry.default_names())
        if methods is None
        else options.split_list("--methods", methods),
        threads=options.thread_counts(threads, cc),
        dtypes=dtypes,
        min_nnz=min_nnz,
        seed=seed,
        trials=trials,
        model=model,
        compiler=cc,
        bind=bind,
        timeout=timeout,
    )
    out = out or options.new_folder("results")
    try:
        Benchmark(settings).run(patterns, out, resume=resume)
    except KeyboardInterrupt:
        typer.echo(f"waco: stopped; repeat the command with --out {shlex.quote(str(out))} --resume", err=True)
        raise typer.Exit(130) from None

    from waco_suite.cli.summary import publish

    publish([out], report or options.new_folder("reports", out.resolve().name), as_json=as_json)
