"""`waco compare`: whether NEW is slower than OLD."""

import json
from pathlib import Path
from typing import Annotated

import typer

from waco_kernels.errors import InputError
from waco_suite import options
from waco_suite.cli import revisions
from waco_suite.cli.terminal import print_table
from waco_suite.options import argument, flag

_FOR_RUNS = ("old", "new", "fail_above", "fail_tuning_above", "markdown", "as_json")


def command(
    context: typer.Context,
    old: Annotated[str, argument("OLD", "A folder from waco bench, or a git revision.")],
    new: Annotated[str, argument("NEW", "Another of the same kind.")],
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
    markdown: Annotated[bool, flag("--markdown", "Print Markdown, for a pull request.")] = False,
    as_json: options.Json = False,
) -> None:
    """Compare two runs or two git revisions.

    Exits with 0 for no regression, 1 for a regression, 2 for an error and 3 if it is too noisy to tell.
    """
    given = dict(locals())
    from waco_suite.compare import findings
    from waco_suite.store.runs import HEADER

    if markdown and as_json:
        raise InputError("give --markdown or --json, not both")
    thresholds = revisions.thresholds(given)
    with revisions.telling_errors():
        if any(Path(side, HEADER).exists() for side in (old, new)):
            from waco_suite.compare.runs import compare_runs

            _refuse_options_for_revisions(context)
            comparison = compare_runs(Path(old), Path(new), thresholds)
        else:
            from waco_suite.compare.checkout import Revision
            from waco_suite.compare.revisions import compare_revisions

            before, after = (Revision.find(repo, name, or_run=True) for name in (old, new))
            comparison = compare_revisions(before, after, revisions.make_plan(given, after.repository))
        if as_json:
            print(json.dumps(findings.record(comparison), indent=1))
        elif markdown:
            print(findings.markdown(comparison))
        else:
            if comparison.findings:
                print_table(findings.title(comparison), findings.HEADER, findings.rows(comparison))
            for line in findings.remarks(comparison):
                print(line)
            if not comparison.errors:
                print(findings.conclusion(comparison))
        if comparison.errors:
            raise InputError(findings.conclusion(comparison).removeprefix("Error: "))
    raise typer.Exit(comparison.status)


def _refuse_options_for_revisions(context: typer.Context) -> None:
    for name, value in context.params.items():
        origin = context.get_parameter_source(name)
        if name not in _FOR_RUNS and value and origin and origin.name == "COMMANDLINE":
            what = "a SOURCE" if name == "sources" else f"--{name.replace('_', '-')}"
            raise InputError(f"{what} is for revisions; run folders are compared as they were measured")
