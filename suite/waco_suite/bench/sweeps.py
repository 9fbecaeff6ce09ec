"""A method at several values of its parameters. Each point races as a method of its own."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import product

from waco_kernels.errors import InputError
from waco_suite.store.paths import without_paths

Value = int | float | str
Parameters = Mapping[str, Value]
Sweeps = Mapping[str, Mapping[str, Sequence[Value]]]
"""The values of each parameter of each method."""

MOST_POINTS = 200
_LONGEST_NAME = 180  # Bytes, so that a worker can announce it with its stage.


def points(method: str, grid: Mapping[str, Sequence[Value]]) -> dict[str, Parameters]:
    """Every combination, by its name, such as `mine[block=4,unroll=2]`."""
    combinations = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
    return {f"{method}[{','.join(f'{k}={v}' for k, v in each.items())}]": each for each in combinations}


def swept_names(methods: Iterable[str], sweeps: Sweeps) -> tuple[str, ...]:
    return tuple(
        name for each in methods for name in (points(each, sweeps[each]) if each in sweeps else [each])
    )


def read_sweeps(lists: Mapping[str, Sequence[Value]], methods: Sequence[str], own: Sequence[str]) -> Sweeps:
    """Each key is `METHOD.PARAMETER`, or only the parameter where there is one `own` method."""
    sweeps: dict[str, dict[str, list[Value]]] = {}
    for key, values in lists.items():
        method, _, parameter = key.rpartition(".")
        method = method or (own[0] if len(own) == 1 else "")
        if method not in methods:
            raise InputError(f"--sweep {key} must start with one of the methods: {', '.join(methods)}")
        if not re.fullmatch(r"[A-Za-z_]\w*", parameter, re.ASCII):
            raise InputError(f"--sweep {key}: {parameter!r} can't be a parameter's name")
        if not values or parameter in sweeps.setdefault(method, {}):
            raise InputError(f"--sweep takes one list of values for {key}, as in {key}=2,4,8")
        sweeps[method][parameter] = list(dict.fromkeys(values))
    for method, grid in sweeps.items():
        if (count := math.prod(map(len, grid.values()))) > MOST_POINTS:
            raise InputError(f"the sweep of {method} has {count:,} points, and may have {MOST_POINTS}")
        for name in points(method, grid):
            if without_paths(name) != name:
                raise InputError(f"a run holds no absolute path, so sweep {method} over relative ones")
            if not name.isprintable() or len(name.encode()) > _LONGEST_NAME:
                raise InputError(
                    f"a point's name is up to {_LONGEST_NAME} bytes of printable text, not {name!r}"
                )
    return sweeps


def read_value(text: str) -> Value:
    """A number wherever it looks like one."""
    for kind in (int, float):
        with suppress(ValueError):
            if math.isfinite(number := kind(text)):
                return number
    return text
