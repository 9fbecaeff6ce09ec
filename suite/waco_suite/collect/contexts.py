"""The contexts that a pattern is measured in: an operation at a width and dtype, on a target."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from waco_baselines.tuners.waco_paper import with_freedoms
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import UNITS, Target

_VALUES = ("seeded", "ones")


@dataclass(frozen=True)
class Context:
    op: str
    dtype: str
    target: Target
    values: str = "seeded"

    @property
    def problem(self) -> Problem:
        return Problem.parse(self.op, self.dtype)

    def __str__(self) -> str:
        numbers = self.dtype if self.values == "seeded" else f"{self.dtype} {self.values}"
        return f"{self.op} ({numbers}, {self.target.unit.name}, threads: {self.target.threads})"


def combine(
    ops: list[str],
    dtypes: list[str],
    threads: list[int | None],
    units: list[str],
    cc: str | None,
    values: Sequence[str] = ("seeded",),
    paper: bool = False,
) -> tuple[Context, ...]:
    """Every combination, with repeats kept so that they weigh more in `draw`. Only SpMV depends on values."""
    if unknown := set(values) - set(_VALUES):
        raise InputError(f"--with-values must be {' or '.join(_VALUES)}, not {min(unknown)!r}")
    detected = [Target.detect(count, cc) for count in threads]
    targets = [with_unit(target, unit) for target in detected for unit in units]
    problems = [Problem.parse(op, dtype) for op, dtype in itertools.product(ops, dtypes)]
    return tuple(
        Context(one.label, one.dtype.name, with_freedoms(one, target) if paper else target, kind)
        for one, target in itertools.product(problems, targets)
        for kind in (("seeded",) if one.width or paper else values)
    )


def draw(contexts: Sequence[Context], seed: str) -> list[Context]:
    """One context for each operation, whatever other operations are listed."""
    grouped: dict[str, list[Context]] = {}
    for context in contexts:
        grouped.setdefault(context.op.partition(":")[0], []).append(context)
    return [random.Random(f"{seed} {name}").choice(group) for name, group in grouped.items()]


def with_unit(target: Target, name: str) -> Target:
    usable = {"native": target.unit, target.unit.name: target.unit, "portable": UNITS["portable"]}
    if target.unit.name == "avx512":
        usable["avx2"] = UNITS["avx2"]
    if name not in usable:
        raise InputError(f"this CPU has no vector unit {name!r}; it can use {', '.join(usable)}")
    return replace(target, unit=usable[name])
