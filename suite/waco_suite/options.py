"""How commands and studies declare options, those that several take, and the reading of their values."""

import itertools
import math
import re
from collections.abc import Callable
from datetime import datetime
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from waco_kernels.errors import InputError


def option(metavar: str, help: str, *names: str, **checks: Any) -> Any:
    return Option(*names, metavar=metavar, help=help, **checks)


def count(help: str, *names: str, least: int = 1, **checks: Any) -> Any:
    return option("N", help, *names, min=least, **checks)


def flag(name: str, help: str) -> Any:
    return Option(name, help=help)


def argument(metavar: str, help: str) -> Any:
    return Argument(metavar=metavar, help=help)


def _folder(folder: Path | None) -> Path | None:
    if folder is not None and folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and --out names a folder")
    return folder


def check_report_folder(folder: Path | None) -> Path | None:
    """Checked before any work, so that a long run can't end with nowhere to write."""
    from waco_suite.report.folder import check_folder

    if folder is not None:
        check_folder(folder)
    return folder


def _seconds(seconds: float | None) -> float | None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise InputError(f"--timeout must be a positive number of seconds, not {seconds:g}")
    return seconds


ALL_OPS = "spmv,spmm,sddmm,mttkrp"

# What to work on. A constant serves an option that is required in one command and optional in another.
SOURCES = argument("SOURCE...", "Files, folders, suites or Group/name.")
Sources = Annotated[list[str] | None, SOURCES]
Samples = Annotated[list[Path], argument("SAMPLES...", "What waco collect wrote.")]
Corpus = Annotated[list[Path] | None, option("DIR", "Find the patterns' files in this folder. Repeatable.")]
MinNnz = Annotated[int, count("Leave out patterns with fewer nonzeros.", least=0)]
MaxNnz = Annotated[int | None, count("Leave out patterns with more nonzeros.")]
OPS = option("OP,OP", "Each with an optional width, as in spmv,spmm:256.", "--ops", "--op")
Ops = Annotated[str, OPS]
Dtypes = Annotated[str, option("TYPE,TYPE", "float32, float64 or both.", "--dtype")]
Dtype = Annotated[str, option("TYPE", "float32 or float64.", "--dtype")]
MethodFiles = Annotated[
    list[Path] | None,
    option("FILE", "Your own method: C, C++, Python or a shared library. Repeatable.", "--method-file"),
]
OpFiles = Annotated[
    list[Path] | None, option("FILE", "Your own operation, in Python. Repeatable.", "--op-file")
]
Model = Annotated[Path | None, option("PATH", "A cost model of yours, or a folder of them.", "--model")]
Buffer = Annotated[str, option("SIZE", "The on-chip buffer, such as 256KiB or 4MiB.")]
Ratio = Annotated[int | None, count("Shrink each matrix's buffer to at most 1/N of B.")]

# How to run.
Compiler = Annotated[
    str | None, option("COMMAND", "The C compiler. Default: $CC, else cc, gcc or clang.", "--cc")
]
Threads = Annotated[
    str | None, option("N,N", "The thread limit, or several, as in 1,2,4. Default: the cores available.")
]
ThreadLimit = Annotated[int | None, count("The thread limit. Default: the cores available.", "--threads")]
Bind = Annotated[bool, flag("--bind", "Pin every method's OpenMP threads to cores alike.")]
Seed = Annotated[int, count("Seeds all that is drawn at random.", least=0, max=2**63 - 1)]
Seeds = Annotated[int, count("Repeat each search or training with N seeds.")]
Epochs = Annotated[int, count("How long to train.")]
TIMEOUT = option("SECONDS", "The limit on one step, such as one tuning.", callback=_seconds)
Timeout = Annotated[float, TIMEOUT]
Minutes = Annotated[float | None, option("M", "Start no more work after this long.", min=0)]
Processes = Annotated[int, count("Workers for what times no kernel.", max=1024)]
Scheduler = Annotated[
    str | None, option("ADDRESS", "Run on the workers of this Dask scheduler, as tcp://node1:8786.")
]
Shard = Annotated[str | None, option("I/N", "Take the I-th of N shares of the work, from 1; see waco merge.")]
Resume = Annotated[bool, flag("--resume", "Continue the run in --out; repeat its other options.")]

# What to write.
Out = Annotated[Path | None, option("DIR", "The results' folder. Default: under results/.", callback=_folder)]
RequiredOut = Annotated[Path, option("DIR", "The folder to write to.", callback=_folder)]
REPORT_HELP = "The report's folder. Default: a new one under reports/."
Report = Annotated[Path | None, option("DIR", REPORT_HELP, callback=check_report_folder)]
Subject = Annotated[
    str | None, option("NAME", "The report's subject. Default: the run's own method, else waco.")
]
Baseline = Annotated[
    str | None, option("NAME", "The reference of speedups. Default: the run's, else best-peer.")
]
Json = Annotated[bool, flag("--json", "Print the results as JSON, and nothing else.")]


def require(what: str, extra: str, *modules: str) -> None:
    if missing := [name for name in modules if find_spec(name) is None]:
        raise InputError(f"{what} needs {' and '.join(missing)}: pip install 'waco-bench[{extra}]'")


def check_minutes(minutes: float | None) -> None:
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"--minutes must be a positive number, not {minutes:g}")


def percentage(option: str, text: str, *, zero_allowed: bool = False) -> float:
    """As a fraction."""
    try:
        number = float(text.strip().removesuffix("%"))
    except ValueError:
        number = math.nan
    if not (0 < number < math.inf or (number == 0 and zero_allowed)):
        raise InputError(f"{option} takes a positive percentage, such as 5%, not {text!r}")
    if 0 < number < 1 and "%" not in text:
        raise InputError(f"{option} {text} is ambiguous: write {number:g}% or {100 * number:g}%")
    return number / 100


def split_list(option: str, text: str) -> tuple[str, ...]:
    """The distinct items, in order."""
    items = tuple(dict.fromkeys(item.strip() for item in text.split(",") if item.strip()))
    if not items:
        raise InputError(f"{option} needs at least one value")
    return items


def thread_counts(text: str | None, compiler: str | None) -> tuple[int, ...]:
    from waco_kernels.runtime.target import Target

    if text is None:
        return (Target.detect(None, compiler).threads,)
    items = split_list("--threads", text)
    if not all(item.isdecimal() and int(item) > 0 for item in items):
        raise InputError(f"--threads takes positive whole numbers, such as 2 or 1,2,4, not {text!r}")
    return tuple(sorted({int(item) for item in items}))


def check_replaceable(file: Path, read: Callable[[Path], object]) -> None:
    """A model replaces only an earlier model of its kind, which is one that `read` accepts."""
    try:
        read(file)
    except InputError as error:
        raise InputError(f"--out would replace a file of another kind: {error}") from error


def new_folder(parent: str, name: str | None = None, suffix: str = "") -> Path:
    """A path under `parent` that is not taken yet, named after the time unless told otherwise."""
    name = (name or f"{datetime.now():%Y-%m-%d-%H%M%S}") + suffix
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(Path(parent, free) for free in names if not Path(parent, free).exists())


def buffer_bytes(text: str) -> int:
    """KiB and a bare K are 1,024 bytes, and KB is 1,000."""
    size = r"(\d{1,30}(?:\.\d{1,30})?) *(?:([kmgt])(i?b|i)?|b)?"
    if not (parts := re.fullmatch(size, text.strip().lower())):
        raise InputError(f"--buffer takes a size such as 256KiB or 4MiB, not {text!r}")
    power = " kmgt".index(parts[2] or " ")
    return int(Fraction(parts[1]) * (1000 if parts[3] == "b" else 1024) ** power)
