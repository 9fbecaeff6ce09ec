"""The `waco` command: one thin module for each subcommand, with the heavy imports inside it. Internal."""

import sys

import typer

from waco_kernels.errors import CompilerError, InputError
from waco_suite.cli import bench, collect, doctor, report, study, train

app = typer.Typer(
    help="Tune sparse kernels in format and schedule together, and measure them against their peers.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("bench")(bench.command)
app.command("report")(report.command)
app.command("doctor")(doctor.command)
app.command("collect")(collect.command)
app.command("train")(train.command)
app.add_typer(study.app, name="study")


def main() -> None:
    """Run the command line. A user's mistake gives one line and exit status 2."""
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="waco", standalone_mode=False))
    except typer.TyperException as error:
        cause = error.format_message()
    except (InputError, CompilerError, OSError) as error:
        cause = str(error)
    print("waco:", *cause.split(), file=sys.stderr)
    sys.exit(2)
