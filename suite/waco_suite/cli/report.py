"""`waco report`: rebuild a report from stored runs."""

from pathlib import Path
from typing import Annotated

import typer

from waco_suite.cli import options


def command(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN", help="Folders written by waco bench or waco study.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The report's folder. Default: a new one under reports/."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Rebuild a report, index.html, from stored runs and studies alone."""
    from waco_suite.cli.summary import publish

    publish(runs, out or options.new_folder("reports", runs[0].resolve().name), as_json=as_json)
