"""`waco study NAME`: run one experiment, store it, and print what it found."""

import json
import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from importlib import import_module
from inspect import Signature, signature
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperGroup

from waco_suite import options
from waco_suite.cli.terminal import fail_on, print_table, resumable
from waco_suite.store.studies import Study
from waco_suite.studies import STUDIES
from waco_suite.workers.progress import Progress


class _Studies(TyperGroup):
    """Importing the studies takes a second, which the other commands are spared."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        del self.commands

    @cached_property
    def commands(self) -> Any:  # type: ignore[override]
        studies = typer.Typer(add_completion=False, rich_markup_mode=None)
        for name, module in STUDIES.items():
            run = import_module(f"waco_suite.studies.{module}").run
            studies.command(name, help=run.__doc__)(_command(name, run))
        return typer.main.get_group(studies).commands


app = typer.Typer(cls=_Studies, help="Run an experiment. The same command continues a stopped one.")


def _command(name: str, run: Callable[..., Study]) -> Callable[..., None]:
    def command(
        out: options.Out = None, minutes: options.Minutes = None, as_json: options.Json = False, **own: Any
    ) -> None:
        conduct(name, partial(run, **own), out, minutes, as_json)

    _session, *own = signature(run).parameters.values()
    *shared, _own = signature(command).parameters.values()
    command.__signature__ = Signature([*own, *shared])  # type: ignore[attr-defined]
    return command


def conduct(
    name: str, run: Callable[..., Study], out: Path | None, minutes: float | None, as_json: bool
) -> None:
    from waco_suite.studies.findings import findings
    from waco_suite.workers.recorder import Session

    folder = out or Path("results", "studies", name)
    with resumable(), Progress() as progress:
        study = run(Session(folder, progress, math.inf if minutes is None else minutes))
    tables = findings(study).tables
    if as_json:
        about = {"folder": str(folder), "complete": study.complete, "failures": study.failures}
        records = [{"title": each.title, "header": each.header, "rows": each.texts} for each in tables]
        print(json.dumps(about | {"tables": records}))
    else:
        for table in tables:
            print_table(table.title, table.header, table.texts)
        print(f"Study: {folder}{'' if study.complete else ' (unfinished; the same command continues)'}")
    fail_on([f"{key}: {failure}" for key, failure in study.failures.items()])


def draw(study: Study, report: Path | None, name: str, runs: Sequence[Path] = ()) -> Path:
    """The page of the study and of any runs, in `report` or else in a new folder of that name."""
    from waco_suite.report.page import write_report
    from waco_suite.store.runs import read_run
    from waco_suite.studies.findings import chapters

    return write_report(
        [*map(read_run, runs)], report or options.new_folder("reports", name), chapters([study])
    )
