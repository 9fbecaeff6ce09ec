"""A schedule: how the sparse operand is stored, and the loops that run over it.

A pickled `waco.Schedule` names these classes, so they stay in this module.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from waco_kernels.errors import InputError
from waco_kernels.levels import KINDS, Kind

WHOLE, OUTER, INNER = "", "1", "0"
SLOT, WINDOW, DIAGONAL, MASK = "slot", "window", "diagonal", "mask"
SERIAL, PARALLEL, UNROLLED, LANES = "serial", "parallel", "unrolled", "lanes"
LONG, FILLED, ALIKE = "long", "filled", "alike"
LENGTH, SPREAD, NEAR, CLUSTERS, PIECES = "length", "spread", "near", "clusters", "pieces"
REPEATED, MIRRORED, CODED, SHARED = WAYS = "repeated", "mirrored", "coded", "shared"  # To store values.
# A part's optional settings, in the order of its text.
RULES, NUMBERS = ("rows", "order"), ("bundle", "chunk", "prefetch", "fresh", "segment", "turn")
FLAGS = ("stream", "gather", "copy", "hoist", "ahead", "shuffle", "words", "together", "paced", "inside")
MOST_PARTS = 6

_AXES = (WHOLE, OUTER, INNER, SLOT, WINDOW, DIAGONAL, MASK)
_LARGEST = 1 << 20
_ALL_THREADS = Fraction(1)


def _require(holds: object, cause: str) -> None:
    if not holds:
        raise InputError(cause)


def matched(pattern: str, text: str) -> tuple[str, ...]:
    if not (found := re.fullmatch(pattern, text)):
        raise InputError(f"unexpected {text!r}")
    return found.groups()


@dataclass(frozen=True, order=True)
class Axis:
    """An index, or something derived from it. With `s` the split of `k`, and `i` the row index:

    - `k.1` and `k.0` are `k // s` and `k % s`;
    - `k.window` replaces `k.1` by an unaligned start, so that `k = k.window + k.0`;
    - `k.diagonal` is `k - i.0`;
    - `k.slot` numbers the nonzeros that all the levels with loops leave together;
    - `i.mask` tells, as bits, which `i.0` are present.
    """

    index: str
    kind: str = WHOLE

    def __post_init__(self) -> None:
        if not self.index.isidentifier() or self.kind not in _AXES:
            raise InputError(f"{str(self)!r} is not an axis")

    @staticmethod
    def parse(text: str) -> Axis:
        return Axis(*text.split(".", 1))

    def __str__(self) -> str:
        return f"{self.index}.{self.kind}" if self.kind else self.index


@dataclass(frozen=True)
class Level:
    """`kind` is a letter of `waco_kernels.levels`. Coordinates take `bits`, or more if the axis needs it."""

    axis: Axis
    kind: str
    bits: int = 32

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"unknown kind of level {self.kind!r}; use one of {', '.join(sorted(KINDS))}")
        if self.bits not in (8, 16, 32):
            raise InputError(f"coordinates take 8, 16 or 32 bits, not {self.bits}")
        if not self.traits.storage.coordinates:
            object.__setattr__(self, "bits", 32)

    @staticmethod
    def parse(text: str) -> Level:
        axis, kind, bits = matched(r"([^:]+):([A-Za-z])(\d{0,2})", text)
        return Level(Axis.parse(axis), kind, int(bits or 32))

    def __str__(self) -> str:
        return f"{self.axis}:{self.kind}{'' if self.bits == 32 else self.bits}"

    @property
    def traits(self) -> Kind:
        """What a level of this kind can do."""
        return KINDS[self.kind]


@dataclass(frozen=True)
class Loop:
    """With a `count`, an unrolled or vector loop takes that many stored positions at a time."""

    axis: Axis
    role: str = SERIAL
    count: int = 0

    def __post_init__(self) -> None:
        if self.role not in (SERIAL, PARALLEL, UNROLLED, LANES):
            raise InputError(f"unknown role of a loop {self.role!r}")
        if self.count and not (self.jammed and 2 <= self.count <= 64):
            raise InputError(f"bad count for loop {self.axis}")

    @staticmethod
    def parse(text: str) -> Loop:
        axis, role, count = matched(r"([^:]+)(?::([a-z]+)(\d{0,3}))?", text)
        return Loop(Axis.parse(axis), role or SERIAL, int(count or 0))

    def __str__(self) -> str:
        return f"{self.axis}:{self.role}{self.count or ''}".removesuffix(f":{SERIAL}")

    @property
    def jammed(self) -> bool:
        """Whether several of its iterations run at once."""
        return self.role in (UNROLLED, LANES)

    @property
    def static(self) -> bool:
        """Whether all of its iterations are written out, so that the code has no loop."""
        return self.jammed and not self.count


@dataclass(frozen=True)
class Rule:
    """A way to select or order rows, with its number. The empty name is all rows, as they come."""

    name: str = ""
    number: int = 0


class _HashedOnce:
    """Schedules key every table of a tuning. Pickles leave the hash out, since it is one process's own."""

    def __hash__(self) -> int:
        state = self.__dict__
        if "_hash" not in state:
            state["_hash"] = hash(tuple(getattr(self, name) for name in self.__match_args__))  # type: ignore[attr-defined]
        return state["_hash"]

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in self.__dict__.items() if not name.startswith("_")}


@dataclass(frozen=True)
class Part(_HashedOnce):
    """Some of the rows, with their own levels and loops. A new setting must default to the old behaviour."""

    levels: tuple[Level, ...]
    loops: tuple[Loop, ...]
    splits: tuple[tuple[str, int], ...] = ()
    rows: Rule = Rule()
    order: Rule = Rule()
    chunk: int = 0
    prefetch: int = 0
    stream: bool = False
    gather: bool = False
    copy: bool = False
    hoist: bool = False
    values: str = ""
    ahead: bool = False
    turn: int = 0
    shuffle: bool = False
    bundle: int = 0
    inside: bool = False
    words: bool = False
    together: bool = False
    paced: bool = False
    segment: int = 0
    fresh: int = 0

    __hash__ = _HashedOnce.__hash__

    def __post_init__(self) -> None:
        object.__setattr__(self, "splits", tuple(sorted(self.splits)))
        _require(len(dict(self.splits)) == len(self.splits), "an index can be split only once")
        _require(all(2 <= size <= _LARGEST for _, size in self.splits), f"splits go from 2 to {_LARGEST}")
        _require(0 <= self.chunk <= _LARGEST, f"a chunk goes up to {_LARGEST}")
        _require(0 <= self.fresh <= _LARGEST, f"fresh counts up to {_LARGEST} dense rows")
        _require(0 <= self.prefetch <= 32, "prefetch looks at most 32 positions ahead")
        _require(
            self.rows.name in ("", LONG, FILLED, ALIKE),
            "rows are selected by long:N, filled:PERCENT or alike:PERCENT",
        )
        _require(0 <= self.turn <= 4096, "turn takes at most 4096 rows at a time")
        _require(self.bundle == 0 or 2 <= self.bundle <= 8, "a bundle has from 2 to 8 rows")
        _require(
            self.order.name in ("", LENGTH, SPREAD, NEAR, CLUSTERS, PIECES),
            "rows are ordered by length:N, spread:N, near:N, clusters:N or pieces:N",
        )
        _require(self.segment == 0 or 2 <= self.segment <= 16, "a segment has from 2 to 16 nonzeros")
        _require(self.values in ("", *WAYS), f"values are one of {', '.join(WAYS)}")
        for rule in (self.rows, self.order):
            _require(not rule.name or 1 <= rule.number < 2**31, f"{rule.name} needs a number from 1 to 2^31")
        if self.parallel is None:
            object.__setattr__(self, "chunk", 0)

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        words = [f"{name}={rule.name}:{rule.number}" for name in RULES if (rule := getattr(self, name)).name]
        if self.splits:
            words.append("split=" + ",".join(f"{index}:{size}" for index, size in self.splits))
        words += ["levels=" + ",".join(map(str, self.levels)), "loops=" + ",".join(map(str, self.loops))]
        words += [f"{name}={getattr(self, name)}" for name in (*NUMBERS, "values") if getattr(self, name)]
        return " ".join(words + [name for name in FLAGS if getattr(self, name)])

    @property
    def parallel(self) -> Loop | None:
        return next((loop for loop in self.loops if loop.role == PARALLEL), None)

    @property
    def run(self) -> int:
        """How many consecutive stored values the innermost loop takes as lanes, if that is fixed, or 0."""
        levels = [level for level in self.levels if not level.traits.singleton]
        if not levels or not levels[-1].traits.full or self.loops[-1:] != (Loop(levels[-1].axis, LANES),):
            return 0
        return dict(self.splits).get(levels[-1].axis.index, 0) if levels[-1].axis.kind == INNER else 0


@dataclass(frozen=True)
class Schedule(_HashedOnce):
    """Parts that own disjoint rows, and the share of the thread limit that runs them.

    `str()` gives its text. Each edit returns a new schedule; `part` says which part it changes.
    """

    parts: tuple[Part, ...]
    share: Fraction = _ALL_THREADS

    __hash__ = _HashedOnce.__hash__

    def __post_init__(self) -> None:
        _require(1 <= len(self.parts) <= MOST_PARTS, f"a schedule has from 1 to {MOST_PARTS} parts")
        _require(0 < self.share <= 1, "the share of the threads is above 0 and at most 1")
        if not any(part.parallel for part in self.parts):
            object.__setattr__(self, "share", _ALL_THREADS)

    def __str__(self) -> str:
        text = " | ".join(map(str, self.parts))
        return text if self.share == 1 else f"{text} share={self.share}"

    def __repr__(self) -> str:
        return f"Schedule({str(self)!r})"

    def threads(self, limit: int) -> int:
        return max(1, int(limit * self.share)) if any(part.parallel for part in self.parts) else 1

    def split(self, index: str, size: int, *, part: int = 0) -> Schedule:
        """`for k` becomes `for k.1: for k.0 in range(size)`, and its level becomes two of the same kind."""
        old, whole = self._part(part), Axis(index)
        loop = self._loop(old, index)
        outer, inner = Axis(index, OUTER), Axis(index, INNER)
        if size == 1:
            return self
        halves = (
            (Loop(outer), replace(loop, axis=inner)) if loop.jammed else (Loop(outer, loop.role), Loop(inner))
        )
        loops = [new for each in old.loops for new in (halves if each == loop else (each,))]
        levels = [
            new
            for each in old.levels
            for new in (
                (replace(each, axis=outer), replace(each, axis=inner)) if each.axis == whole else (each,)
            )
        ]
        return self._with(part, levels=tuple(levels), loops=tuple(loops), splits=(*old.splits, (index, size)))

    def reorder(self, *axes: str, part: int = 0) -> Schedule:
        """`reorder("k", "i")` turns `for i: for k` into `for k: for i`. Other loops and the levels stay."""
        old = self._part(part)
        named = [self._loop(old, axis) for axis in axes]
        _require(len(set(named)) == len(named), "reorder names an axis twice")
        queue = iter(named)
        return self._with(part, loops=tuple(next(queue) if loop in named else loop for loop in old.loops))

    def format(self, *levels: str, part: int = 0) -> Schedule:
        """`format("k:U", "i:C")` stores the matrix as CSC. The loops stay."""
        return self._with(part, levels=tuple(map(Level.parse, levels)))

    def parallelise(self, axis: str, *, chunk: int = 0, share: float = 1, part: int = 0) -> Schedule:
        """Threads divide `for axis`, and no other loop: evenly, or taking `chunk` iterations at a time."""
        loops = tuple(Loop(loop.axis) if loop.role == PARALLEL else loop for loop in self._part(part).loops)
        edited = self._with(part, loops=loops)._recast(part, axis, PARALLEL, 0)._with(part, chunk=chunk)
        return replace(edited, share=Fraction(share).limit_denominator(1024))

    def vectorise(self, axis: str, count: int = 0, *, part: int = 0) -> Schedule:
        """The innermost `for axis` becomes vector lanes: all of it, or `count` nonzeros at a time."""
        return self._recast(part, axis, LANES, count)

    def unroll(self, axis: str, count: int = 0, *, part: int = 0) -> Schedule:
        """`for axis` is written out and jammed into the loops inside: all of it, or `count` at a time."""
        return self._recast(part, axis, UNROLLED, count)

    def _part(self, number: int) -> Part:
        _require(0 <= number < len(self.parts), f"there is no part {number}")
        return self.parts[number]

    @staticmethod
    def _loop(part: Part, axis: str) -> Loop:
        loops = {str(loop.axis): loop for loop in part.loops}
        _require(axis in loops, f"there is no loop {axis!r}; the loops are {', '.join(loops)}")
        return loops[axis]

    def _recast(self, part: int, axis: str, role: str, count: int) -> Schedule:
        old = self._loop(self._part(part), axis)
        loops = (Loop(old.axis, role, count) if loop == old else loop for loop in self.parts[part].loops)
        return self._with(part, loops=tuple(loops))

    def _with(self, number: int, **changes: object) -> Schedule:
        parts = list(self.parts)
        parts[number] = replace(self._part(number), **changes)  # type: ignore[arg-type]
        return replace(self, parts=tuple(parts))
