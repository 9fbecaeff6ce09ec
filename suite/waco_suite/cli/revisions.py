"""What `compare`, `history` and `bisect` share: their options, the plan that those make, and their errors."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from waco_kernels.errors import CompilerError, InputError
from waco_suite import options
from waco_suite.options import count, option

if TYPE_CHECKING:
    from waco_suite.compare.findings import Thresholds
    from waco_suite.compare.plan import Plan

FailAbove = Annotated[str, option("PERCENT", "The slowdown of a call that matters.")]
FailTuningAbove = Annotated[str, option("PERCENT", "The slowdown of tuning that matters.")]
Repo = Annotated[Path, option("DIR", "A folder of the git repository.")]
MethodFile = Annotated[
    list[Path] | None,
    option(
        "FILE", "Your method, by its path from --repo: C, C++, Python or a shared library.", "--method-file"
    ),
]
Build = Annotated[
    str | None, option("CMD", "A shell command that runs first, at the top of each revision's own tree.")
]
Pairs = Annotated[int, count("The most pairs of processes for a case in doubt.", least=8)]


def thresholds(given: dict[str, Any]) -> "Thresholds":
    from waco_suite.compare.findings import Thresholds

    call = options.percentage("--fail-above", given["fail_above"])
    return Thresholds(call, options.percentage("--fail-tuning-above", given["fail_tuning_above"]))


def make_plan(given: dict[str, Any], repository: Path) -> "Plan":
    """`given` holds a command's arguments by name."""
    from waco_baselines.own.file import kind_of
    from waco_kernels.notation.problem import OPERATIONS, Problem
    from waco_suite.compare import building
    from waco_suite.compare.plan import Plan
    from waco_suite.corpus.sources import resolve
    from waco_suite.operations.labels import split_ops
    from waco_suite.store.records import Case

    files, timeout, cc = given["method_file"] or [], given["timeout"], given["cc"]
    if len(files) > 1:
        raise InputError("revisions are compared on one --method-file, a file of the repository")
    within = _within(repository, given["repo"], files[0]) if files else None
    if within:
        kind_of(within)
    ops = split_ops([given["ops"]])
    if not ops or any(op.partition(":")[0].strip().lower() not in OPERATIONS for op in ops):
        known = ", ".join(OPERATIONS)
        raise InputError(f"revisions are timed on {known}, not {given['ops']!r}; compare two runs for others")
    cases = {
        Case(Problem.parse(op, kind).label, kind, threads): None
        for op in ops
        for kind in options.split_list("--dtype", given["dtype"])
        for threads in options.thread_counts(given["threads"], cc)
    }
    build = building.Build(given["build"], timeout) if given["build"] else None
    sources = resolve(given["sources"] or [], given["corpus"])
    return Plan(
        sources, list(cases), thresholds(given), given["pairs"], within, given["seed"], timeout, cc, build
    )


@contextmanager
def telling_errors() -> Iterator[None]:
    from waco_suite.compare.building import BuildFailure
    from waco_suite.compare.findings import ERROR

    try:
        yield
    except BuildFailure as failure:
        if failure.tail:
            print(failure.tail, file=sys.stderr)
        raise
    except (InputError, CompilerError, OSError, typer.Exit):
        raise
    except Exception:
        # Python's own status for this would be 1, which a caller would take for a regression.
        traceback.print_exc()
        raise typer.Exit(ERROR) from None


def _within(repository: Path, folder: Path, name: Path) -> Path:
    """`name` is from `folder`. From outside the repository, a path that leads into it serves too."""
    from_here, from_repo = (path.parent.resolve() / path.name for path in (name, folder / name))
    leads_in = from_here.is_relative_to(folder.resolve()) and not Path.cwd().is_relative_to(repository)
    file = from_here if leads_in and not from_repo.exists() else from_repo
    if not file.is_relative_to(repository):
        raise InputError(
            f"--method-file {name} is outside the repository {repository}; "
            "put it inside, where it needs no commit, so that each revision gives it its own library"
        )
    return file.relative_to(repository)
