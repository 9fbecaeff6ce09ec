"""`waco bisect`: the first slow commit."""

import json
from pathlib import Path
from typing import Annotated

import typer

from waco_suite import options
from waco_suite.cli import revisions
from waco_suite.cli.terminal import print_table
from waco_suite.options import argument


def command(
    good: Annotated[str, argument("GOOD", "A git revision that is fast.")],
    bad: Annotated[str, argument("BAD", "A later one that is slow.")],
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
    as_json: options.Json = False,
) -> None:
    """Find the first slow commit between two.

    Exits with 0 if it names the commit or BAD is not slower, 2 for an error and 3 if noise leaves it unsure.
    """
    given = dict(locals())
    from waco_suite.compare import bisection
    from waco_suite.compare.checkout import Revision

    with revisions.telling_errors():
        first, last = (Revision.find(repo, name) for name in (good, bad))
        found = bisection.bisect(first, last, revisions.make_plan(given, last.repository))
        if as_json:
            print(json.dumps(found.record(), indent=1))
        else:
            if found.probes:
                print_table(f"From {first} to {last}", bisection.HEADER, (one.row() for one in found.probes))
            print(*found.remarks(), found.conclusion(), sep="\n")
    raise typer.Exit(found.status)
