"""`waco reproduce`: repeat a stored run, and tell whether its ratios hold."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from waco_kernels.errors import InputError
from waco_suite import options
from waco_suite.cli.terminal import print_table, resumable
from waco_suite.options import argument, flag, option

_REQUIREMENT = re.compile(r"[A-Za-z0-9][\w.-]*==[\w.+!-]+")


def command(
    run: Annotated[Path, argument("RUN", "A folder written by waco bench.")],
    corpus: options.Corpus = None,
    method_files: options.MethodFiles = None,
    op_files: options.OpFiles = None,
    model: options.Model = None,
    tolerance: Annotated[str, option("PERCENT", "How far a geometric mean may move.")] = "15%",
    out: options.Out = None,
    timeout: Annotated[float | None, options.TIMEOUT] = None,
    cc: options.Compiler = None,
    resume: options.Resume = False,
    requirements: Annotated[
        bool, flag("--requirements", "Only print the run's package versions, for pip.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Repeat a stored run, and tell whether its ratios hold.

    Exits with 1 where a ratio differs beyond the tolerance.
    """
    from waco_suite.bench.reproduce import stored_settings, stored_sources
    from waco_suite.bench.run import Benchmark
    from waco_suite.compare.reproduce import judge
    from waco_suite.store.runs import check_destination, read_run

    allowed = options.percentage("--tolerance", tolerance, zero_allowed=True)
    stored = read_run(run)
    if requirements:
        versions = stored.header["packages"] or stored.header["software"]["libraries"]
        lines = filter(_REQUIREMENT.fullmatch, (f"{name}=={version}" for name, version in versions.items()))
        print(json.dumps(versions, indent=1) if as_json else "\n".join(lines))
        return
    if "ok" not in stored.tables["results"]["status"].to_pylist():
        raise InputError(f"the run in {run} has no verified time to reproduce")
    if resume and out is None:
        raise InputError("--resume needs --out, the folder of the reproduction to continue")
    out = out or options.new_folder("results", f"{stored.name}-reproduced")
    if out.resolve() == run.resolve():
        raise InputError("--out must differ from the run to reproduce")
    check_destination(out, resume=resume)
    if absent := [folder for folder in corpus or [] if not folder.exists()]:
        raise InputError(f"no such --corpus: {absent[0]}")
    settings = stored_settings(stored, method_files or [], model, cc, timeout, op_files or [])
    benchmark = Benchmark(settings)
    with resumable(out, "--resume"):
        sources = stored_sources(stored, corpus or [], settings.timeout)
        [folder, *_] = benchmark.run(sources, out, resume=resume, arguments=stored.header["sources"])
    verdict = judge(stored, read_run(folder), allowed)
    if as_json:
        record = {"reproduced": verdict.reproduced, "tolerance": allowed, "run": str(folder)}
        print(json.dumps(record | asdict(verdict), indent=1))
    else:
        header = ("operation", "method", "over", "patterns", "stored", "repeated", "change", "")
        print_table("Speedups (geometric means)", header, [ratio.row() for ratio in verdict.ratios])
        print(*verdict.remarks(allowed), f"Run: {folder}", sep="\n")
    raise typer.Exit(0 if verdict.reproduced else 1)
