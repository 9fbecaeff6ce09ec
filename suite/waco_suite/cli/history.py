"""`waco history`: every commit's time, and the steps in it."""

import json
from pathlib import Path
from typing import Annotated

import typer

from waco_kernels.errors import InputError
from waco_suite import options
from waco_suite.cli import revisions
from waco_suite.cli.terminal import print_table, resumable
from waco_suite.options import argument


def command(
    span: Annotated[str, argument("OLD..NEW", "The commits. OLD is the anchor, and NEW defaults to HEAD.")],
    sources: options.Sources = None,
    fail_above: revisions.FailAbove = "5%",
    fail_tuning_above: revisions.FailTuningAbove = "25%",
    ops: options.Ops = options.ALL_OPS,
    threads: options.Threads = None,
    dtype: options.Dtypes = "float32",
    repo: revisions.Repo = Path(),
    method_file: revisions.MethodFile = None,
    build: revisions.Build = None,
    pairs: revisions.Pairs = 24,
    seed: options.Seed = 0,
    timeout: options.Timeout = 600.0,
    cc: options.Compiler = None,
    corpus: options.Corpus = None,
    out: options.Out = None,
    # The commands that refuse a used --out have taught their users to add this.
    resume: Annotated[bool, typer.Option("--resume", hidden=True)] = False,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Time every commit, and find steps and drift.

    The same --out continues a history, also to a later NEW. Exits with 0 once it is drawn, 2 for an error
    and 3 if it found no step and noise may hide one.
    """
    given = dict(locals())
    from waco_suite.compare import history
    from waco_suite.compare.checkout import Revision

    old, dots, new = span.partition("..")
    if not (old and dots) or new.startswith("."):
        raise InputError(f"waco history takes its commits as OLD..NEW, such as v1.0..HEAD, not {span}")
    folder = out or options.new_folder("results", suffix="-history")
    with revisions.telling_errors():
        first, last = (Revision.find(repo, name) for name in (old, new or "HEAD"))
        with resumable(None if out else folder):
            found = history.trace_history(first, last, revisions.make_plan(given, last.repository), folder)
        from waco_suite.report.timeline import write_timeline

        report = report or options.new_folder("reports", folder.resolve().name)
        conclusions, remarks = found.conclusions(), found.remarks()
        page = write_timeline(report, found.method, found.commits, found.lines, conclusions, remarks)
        if as_json:
            print(json.dumps(found.record() | {"out": str(folder), "report": str(page)}, indent=1))
        else:
            print_table(f"From {first} to {last}", history.HEADER, found.rows())
            print(*remarks, *conclusions, f"Times:  {folder}", f"Report: {page}", sep="\n")
    raise typer.Exit(found.status)
