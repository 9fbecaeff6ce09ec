"""Which choices are banked, for each operation and vector unit.

`choices.csv` lists them, and `suite/benchmarks/choose_bank.py` writes it.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from waco_kernels.bank.keys import structure
from waco_kernels.lowering.generality import MANY_WIDTHS, ONE_WIDTH, Generality
from waco_kernels.notation.expression import Expression
from waco_kernels.notation.problem import OPERATIONS, Problem
from waco_kernels.schedule.nest import Nest, nests
from waco_kernels.schedule.value import CODED, LONG, MIRRORED, REPEATED, Schedule
from waco_kernels.space.choices import as_choice, choices_of, read_settings
from waco_kernels.space.families.variants import pooled, prefetching, sharing
from waco_kernels.space.knobs import Choice
from waco_kernels.targets.units import VectorUnit

FILE = Path(__file__).with_name("choices.csv")
DTYPES = ("float32", "float64")
EVERY_WIDTH, SPARE = "every", "spare"
THREADS = ("static", "dynamic", "one")  # Mostly, one kernel serves them all.
# These get only code of their own. Shifts and loops of known length make it faster by 5% or more.
OWN_WIDTHS = (8, 16, 32, 64, 128, 256)
NARROW_SIDE, _WIDE_SIDE = 1 << 10, 1 << 20  # For coordinates of 16 and of 32 bits.
# Past so many vectors, the choices that are banked at every width meet no new size of block or of its tail.
_MOST_VECTORS = 100
# These have those of SpMM's choices that are banked at every width, and one that suits large graphs.
_SELECTIONS = {f"spmm {each}": Problem.parse("spmm").reduced(each) for each in ("max", "min")}
_FOR_GRAPHS = ("rows bits=32 registers=1/4 prefetch=8", "32 64 128 256")
# Column-major arrays have a few choices, whatever the vector unit. Plain CSR redoes the padded ones' calls.
_OWN, _SHARED = ("turned bits=32", EVERY_WIDTH), ("turned bits=32 panel=shared", EVERY_WIDTH)
_PANELS = (_OWN[0], f"{EVERY_WIDTH} ~65 ~66 ~67 ~68 ~69 ~72 ~73")  # A last panel may fill no vector.
_NARROWER = ("turned bits=32 vectors=2", "16 32 64 128 256")
_FEW_VECTORS = [(each, "2 3 4") for each in ("plain", "vectors bits=32", "vectors bits=32 layout=diagonals")]
COLUMN_MAJOR = {
    "C[i,j] = A[i,k] * B[j,k]": [_PANELS, _SHARED, _NARROWER, *_FEW_VECTORS],
    "C[j,i] = A[i,k] * B[j,k]": [_PANELS, _SHARED, _NARROWER, *_FEW_VECTORS],
    "C[j,i] = A[i,k] * B[k,j]": [_SHARED, (_OWN[0], "64 128 256")],
    "D[i,j] = A[i,j] * B[k,i] * C[j,k]": [_OWN],
    "D[i,j] = A[i,j] * B[i,k] * C[k,j]": [_OWN, (f"{_SHARED[0]} walk=rows", "8 16 32 64 128")],
    "D[i,j] = A[i,j] * B[k,i] * C[k,j]": [_SHARED, (_OWN[0], "8 16 32 64")],
}
PROBLEMS = {name: Problem.parse(name) for name in OPERATIONS} | _SELECTIONS
PROBLEMS |= {text: Problem.create(text, 2, "float32", 1) for text in COLUMN_MAJOR}
_OPERATIONS = {structure(problem.expression): name for name, problem in PROBLEMS.items()}

Wanted = tuple[Nest, Generality]


class Entry(NamedTuple):
    """`settings` are a family, and its knobs that aren't at their defaults.

    Among the `widths`, `32` is compiled for that width alone, and `~19` for all with as many vectors as 19.
    With no dense index there are none, or `spare` for a choice that is banked but not offered to the tuner.
    Those that are offered are banked with their variants.
    """

    operation: str
    unit: str
    settings: str
    widths: str

    @property
    def choice(self) -> Choice:
        family, _, others = self.settings.partition(" ")
        return (("family", family), *read_settings(others).items())

    def widths_in(self, vector: int) -> Iterator[tuple[int | None, Generality]]:
        if self.widths in ("", SPARE):
            yield None, ONE_WIDTH
            return
        for word in self.widths.split():
            if word == EVERY_WIDTH:
                longer = (count * vector - short for count in range(2, _MOST_VECTORS) for short in (0, 1))
                yield from ((width, MANY_WIDTHS) for width in (*range(vector + 1), *longer))
                yield from ((width, ONE_WIDTH) for width in OWN_WIDTHS)
            else:
                yield int(word.removeprefix("~")), MANY_WIDTHS if word.startswith("~") else ONE_WIDTH

    def may_serve(self, width: int | None) -> bool:
        """It surely does at a width that it lists. At others, that takes as many vectors as a shared one."""
        words = self.widths.split()
        shares = width not in OWN_WIDTHS and any(word.startswith("~") for word in words)
        return self.lists(width) or shares

    def lists(self, width: int | None) -> bool:
        words = self.widths.split()
        return EVERY_WIDTH in words or str(width) in words or not words

    def parts(self, dtype: str, unit: VectorUnit) -> Iterator[Wanted]:
        """All that the choice needs, for a sparse operand of any shape and on any threads."""
        named = replace(PROBLEMS[self.operation], dtype=np.dtype(dtype))
        for width, general in self.widths_in(unit.bytes // named.dtype.itemsize):
            problem = Problem(named.expression, named.dtype, width)
            space = choices_of(problem, unit)
            schedules = list(map(space.build, thread_variants(as_choice(*space.read(self.choice)))))
            if not self.widths:
                schedules += [variant for schedule in schedules for variant in variants_of(schedule)]
            if not self.widths and self.settings == "plain":
                schedules += [sharing(space.frame, True, gather=gather) for gather in (False, True)]
            for schedule in dict.fromkeys(schedules):
                narrowed = any(level.bits < 32 for part in schedule.parts for level in part.levels)
                sides = (NARROW_SIDE, _WIDE_SIDE) if narrowed else (_WIDE_SIDE,)
                for shape in itertools.product(sides, repeat=problem.order):
                    yield from ((nest, general) for nest in nests(schedule, problem, shape))


def variants_of(schedule: Schedule) -> list[Schedule]:
    """All that the tuner may make of it."""
    found = [pooled(schedule, REPEATED), prefetching(schedule)]
    # Decoding doubles the code, and mixtures gain least from it.
    found += [pooled(schedule, CODED)] * (schedule.parts[0].rows.name in ("", LONG))
    return found + [prefetching(pooled(schedule, MIRRORED))] * (len(schedule.parts) == 1)


def thread_variants(choice: Choice) -> list[Choice]:
    return [
        tuple((knob, threads if knob == "threads" else value) for knob, value in choice)
        for threads in THREADS
    ]


def operation_like(expression: Expression) -> str | None:
    """The named operation that differs from the expression only in its names."""
    return _OPERATIONS.get(structure(expression))


@cache
def entries(operation: str | None, unit: str) -> tuple[Entry, ...]:
    if operation in COLUMN_MAJOR:
        return tuple(Entry(operation, unit, *each) for each in COLUMN_MAJOR[operation])
    if operation in _SELECTIONS:
        listed = [
            (each.settings, EVERY_WIDTH) for each in entries("spmm", unit) if EVERY_WIDTH in each.widths
        ]
        return tuple(Entry(operation, unit, *each) for each in (*listed, _FOR_GRAPHS))
    start, lines = f"{operation},{unit},", FILE.read_text(encoding="utf-8").splitlines()
    return tuple(Entry(*line.split(",")) for line in lines if line.startswith(start))
