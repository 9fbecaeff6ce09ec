"""Variants of any family's schedules. They are no knobs, since they suit values or sizes, not patterns."""

from dataclasses import replace
from functools import lru_cache

from waco_kernels.schedule.value import (
    DIAGONAL,
    LANES,
    MIRRORED,
    PARALLEL,
    SERIAL,
    SHARED,
    SLOT,
    Axis,
    Level,
    Loop,
    Part,
    Schedule,
)
from waco_kernels.space.families.frame import Frame


@lru_cache(maxsize=512)
def pooled(schedule: Schedule, way: str) -> Schedule:
    """The parts that can't pool their values in this way stay as they are."""
    parts = [replace(part, values=way) if _can_pool(part, way) else part for part in schedule.parts]
    return replace(schedule, parts=tuple(parts))


def original(schedule: Schedule) -> Schedule:
    """The schedule that this is a variant of."""
    if not any(part.values or part.ahead for part in schedule.parts):
        return schedule
    return replace(schedule, parts=tuple(map(_apart, schedule.parts)))


def _apart(part: Part) -> Part:
    if part.values == SHARED:  # Its count is of sums, and would not suit a row's nonzeros.
        return replace(part, values="", gather=False, loops=(part.loops[0], Loop(part.loops[1].axis)))
    return replace(part, values="", ahead=False)


def sharing(frame: Frame, parallel: bool, vectors: int = 4, gather: bool = False) -> Schedule:
    """Shared sums, which stand for any layout. A slice has so many vectors of them."""
    row, column = map(Axis, frame.sparse)
    loops = (Loop(row, PARALLEL if parallel else SERIAL), Loop(column, LANES, vectors * frame.vector))
    return Schedule((Part((Level(row, "U"), Level(column, "C", 16)), loops, gather=gather, values=SHARED),))


@lru_cache(maxsize=512)
def prefetching(schedule: Schedule) -> Schedule:
    """With `ahead` where the hardware falls behind: beside gathers, and with a stream for each diagonal."""
    parts = [replace(part, ahead=True) if _falls_behind(part) else part for part in schedule.parts]
    return replace(schedule, parts=tuple(parts))


def _falls_behind(part: Part) -> bool:
    sliced = part.run > 0 and any(level.axis.kind == SLOT for level in part.levels)
    return part.values == MIRRORED or (sliced and not part.values)


def _can_pool(part: Part, way: str) -> bool:
    diagonal = any(level.axis.kind == DIAGONAL for level in part.levels)
    return part.run > 0 and way != SHARED and (way != MIRRORED or diagonal)
