"""The harness from Python. Every worker imports this, so the heavy imports wait inside the functions."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from waco_suite.experiment.frames import Run

_Path = str | os.PathLike[str]


def load_run(folder: _Path) -> Run:
    """What `waco bench` stored there, finished or not."""
    from waco_suite.experiment.frames import Run

    return Run(Path(folder))


def bench(
    sources: _Path | Iterable[_Path] | None = None, *, config: _Path | None = None, **options: Any
) -> Run:
    """`waco bench`, with each flag as a keyword, such as `ops=["spmm:64"]` or `sweep={"mine.block": [2, 4]}`.

    A report is written only if `report` names its folder.
    """
    from waco_kernels.errors import InputError
    from waco_suite.experiment.file import load_experiment
    from waco_suite.experiment.plan import Plan

    plan = Plan(load_experiment(None if config is None else Path(config), {"sources": sources, **options}))
    folders = plan.run()
    if plan.experiment.report:
        _write_report(folders, plan.experiment.report)
    if len(folders) > 1:
        raise InputError(
            f"{plan.out} now holds a run for each of {len(folders)} machines; load_run opens one"
        )
    return load_run(folders[0])


def _write_report(folders: list[Path], report: Path) -> None:
    from waco_suite.analysis.speedups import focus_on
    from waco_suite.report.page import write_formats
    from waco_suite.store.runs import read_run

    if filled := [run for run in map(read_run, folders) if len(run.tables["results"])]:
        write_formats(focus_on(filled), [], report, ("html",))
