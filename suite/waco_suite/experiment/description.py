"""An experiment's options, read alike from flags, a file and keyword arguments."""

import difflib
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from waco_kernels.errors import InputError
from waco_suite.bench.settings import DEFAULT_TIMEOUT, DEFAULT_TRIALS
from waco_suite.bench.sweeps import Value, read_value
from waco_suite.operations.labels import split_ops

_PLURALS = {"method_files": "method_file", "op_files": "op_file", "dtypes": "dtype"}


def _text(flag: str, given: object) -> str:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{flag} takes text, not {given!r}")
    return os.fspath(given)


def _path(flag: str, given: object) -> Path:
    return Path(_text(flag, given))


def _items(given: object) -> list[Any]:
    """One value stands for a list of it."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]


def _texts(flag: str, given: object) -> tuple[str, ...]:
    return tuple(_text(flag, each) for each in _items(given))


def _paths(flag: str, given: object) -> tuple[Path, ...]:
    return tuple(map(Path, _texts(flag, given)))


def _some(flag: str, items: Iterable[str]) -> tuple[str, ...]:
    if not (found := tuple(dict.fromkeys(filter(None, map(str.strip, items))))):
        raise InputError(f"{flag} needs at least one value")
    return found


def _names(flag: str, given: object) -> tuple[str, ...]:
    return _some(flag, ",".join(_texts(flag, given)).split(","))


def _ops(flag: str, given: object) -> tuple[str, ...]:
    return _some(flag, split_ops(_texts(flag, given)))


def _orderings(flag: str, given: object) -> tuple[str, ...]:
    return _names(flag, given) if _items(given) else ()


def _dtypes(flag: str, given: object) -> tuple[str, ...]:
    if not set(names := _names(flag, given)) <= {"float32", "float64"}:
        raise InputError(f"{flag} takes float32, float64 or both, not {given!r}")
    return names


def _threads(flag: str, given: object) -> tuple[int, ...]:
    items = _names(flag, list(map(str, _items(given))))
    if not all(item.isdecimal() and int(item) > 0 for item in items):
        raise InputError(f"{flag} takes positive whole numbers, such as 2 or 1,2,4, not {given!r}")
    return tuple(sorted(set(map(int, items))))


def _count(flag: str, given: Any) -> int:
    if isinstance(given, bool) or not isinstance(given, Integral) or int(given) < 0:
        raise InputError(f"{flag} takes a whole number that isn't negative, not {given!r}")
    return int(given)


def _seconds(flag: str, given: object) -> float:
    if isinstance(given, bool) or not isinstance(given, Real):
        raise InputError(f"{flag} takes a number of seconds, not {given!r}")
    return float(given)


def _switch(flag: str, given: object) -> bool:
    if not isinstance(given, bool):
        raise InputError(f"{flag} is true or false, not {given!r}")
    return given


def _sweep(flag: str, given: object) -> dict[str, list[Value]]:
    """From `KEY=VALUE,VALUE` or a table. TOML makes `mine.block = [2, 4]` a table within the table."""
    lists: list[tuple[str, list[Value]]] = []
    if not isinstance(given, Mapping):
        for key, _, values in (text.partition("=") for text in _texts(flag, given)):
            lists.append((key.strip(), [read_value(one.strip()) for one in values.split(",") if one.strip()]))
    for key, value in given.items() if isinstance(given, Mapping) else ():
        if isinstance(value, Mapping):
            lists += [(f"{key}.{inner}", values) for inner, values in _sweep(flag, value).items()]
        else:
            lists.append((_text(flag, key), [_swept(flag, each) for each in _items(value)]))
    if len(dict(lists)) < len(lists):
        raise InputError(f"{flag} takes one list of values for each parameter, as in block=2,4,8")
    return dict(lists)


def _swept(flag: str, given: object) -> Value:
    """True and false become 1 and 0, which C and Python both take."""
    if isinstance(given, Real) and math.isfinite(given):
        return int(given) if isinstance(given, Integral) else float(given)
    if not isinstance(given, str):
        raise InputError(f"{flag} takes numbers and texts, not {given!r}")
    return given


@dataclass(frozen=True)
class Experiment:
    """Each field is the flag of that name, with its reader. None leaves the choice to the machine."""

    sources: Annotated[tuple[str, ...], _texts] = ()
    corpus: Annotated[tuple[Path, ...], _paths] = ()
    min_nnz: Annotated[int, _count] = 0
    reorder: Annotated[tuple[str, ...], _orderings] = ()
    values: Annotated[str, _text] = "seeded"
    ops: Annotated[tuple[str, ...] | None, _ops] = None
    op_file: Annotated[tuple[Path, ...], _paths] = ()
    dtype: Annotated[tuple[str, ...], _dtypes] = ("float32",)
    threads: Annotated[tuple[int, ...] | None, _threads] = None
    methods: Annotated[tuple[str, ...] | None, _names] = None
    method_file: Annotated[tuple[Path, ...], _paths] = ()
    sweep: Annotated[Mapping[str, list[Value]] | None, _sweep] = None
    model: Annotated[Path | None, _path] = None
    trials: Annotated[int, _count] = DEFAULT_TRIALS
    seeds: Annotated[int, _count] = 1
    tuners_on: Annotated[tuple[str, ...], _texts] = ()
    seed: Annotated[int, _count] = 0
    timeout: Annotated[float, _seconds] = DEFAULT_TIMEOUT
    cc: Annotated[str | None, _text] = None
    bind: Annotated[bool, _switch] = False
    cold: Annotated[bool, _switch] = False
    subject: Annotated[str | None, _text] = None
    baseline: Annotated[str | None, _text] = None
    shard: Annotated[str | None, _text] = None
    scheduler: Annotated[str | None, _text] = None
    out: Annotated[Path | None, _path] = None
    report: Annotated[Path | None, _path] = None
    resume: Annotated[bool, _switch] = False


def read_options(given: Mapping[str, object]) -> dict[str, Any]:
    """As fields of `Experiment`. A None is left out."""
    hints = get_type_hints(Experiment, include_extras=True)
    readers, found = {name: hint.__metadata__[0] for name, hint in hints.items()}, {}
    for key, value in given.items():
        name = key.replace("-", "_")
        name = _PLURALS.get(name, name)
        if name not in readers:
            close = "".join(f"; did you mean {each}?" for each in difflib.get_close_matches(name, readers, 1))
            raise InputError(f"an experiment has no option {key!r}{close}")
        if value is not None:
            found[name] = readers[name](name if name == "sources" else f"--{name.replace('_', '-')}", value)
    return found
