"""The `waco` command: one thin module for each subcommand, with the heavy imports inside it. Internal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from waco_kernels.errors import CompilerError, InputError

# Each job's commands, with an example of each. A command is the module of its name.
JOBS = {
    "Tune": {
        "tune": "demo/mesh --op spmm:64 --export kernel",
        "calibrate": "--minutes 3",
        "cache": "--clear",
    },
    "Benchmark": {
        "bench": "matrices/ --ops spmv,spmm:256 --out results/mine",
        "report": "results/mine --format html,pdf --out reports/mine",
        "methods": "--json",
        "fetch": "heldout --list",
        "merge": "shards/1 shards/2 --out results/wide",
        "doctor": "--threads 1,2",
    },
    "Track changes": {
        "compare": "main HEAD --ops spmv",
        "history": "v1..HEAD --method-file bench/spmv.cpp --build make",
        "bisect": "v1 HEAD --method-file bench/spmv.cpp --build make",
        "reproduce": "results/mine --corpus matrices/",
    },
    "Train the cost model": {
        "collect": "matrices/ --minutes 20 --out samples",
        "train": "samples --corpus matrices/ --out models",
    },
    "Experiment": {
        "study": "coupling --trials 8",
        "transfer": "measure --out runs/laptop",
        "simulate": "hyte demo/mesh --buffer 256KiB",
    },
}


class _ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, examples in JOBS.items():
            with formatter.section(job):
                for name, example in examples.items():
                    formatter.write_dl([(f"{name:9}", self.commands[name].get_short_help_str(200))])
                    formatter.write(f"{'':13}$ waco {name} {example}\n")


def _print_version(asked: bool) -> None:
    from importlib.metadata import version

    if asked:
        print("waco", version("waco-bench"))
        raise typer.Exit


app = typer.Typer(cls=_ByJob, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def _waco(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Tune sparse kernels in format and schedule together, and measure them against their peers."""


for examples in JOBS.values():
    for name, example in examples.items():
        # \b keeps the line from being wrapped.
        module, epilog = import_module(f"{__name__}.{name}"), f"\b\nExample: waco {name} {example}"
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name, epilog=epilog)
        else:
            app.command(name, epilog=epilog)(module.command)


@contextmanager
def _private_stdout() -> Iterator[None]:
    """Only a command's own prints reach stdout. What native code writes there goes to stderr.

    That lasts until the process ends, since C's buffers are flushed and libraries unloaded only then.
    """
    if sys.stdout is not sys.__stdout__ or sys.stdout is None:
        yield
        return
    with os.fdopen(
        os.dup(1), "w", buffering=1, encoding=sys.stdout.encoding, errors="backslashreplace"
    ) as private:
        os.dup2(2, 1)
        with redirect_stdout(private):
            yield


def main() -> None:
    """Run the command line. A user's mistake gives one line and exit status 2."""
    try:
        with _private_stdout():
            sys.exit(app(sys.argv[1:] or ["--help"], prog_name="waco", standalone_mode=False))
    except typer.TyperException as error:
        cause = error.format_message()
    except (InputError, CompilerError, OSError) as error:
        cause = str(error)
    print("waco:", *cause.split(), file=sys.stderr)
    sys.exit(2)
