"""Which schedules mean something for a problem. Each refusal says why."""

import math
from collections.abc import Iterator

from waco_kernels.errors import InputError
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import (
    DIAGONAL,
    FILLED,
    INNER,
    LANES,
    MASK,
    OUTER,
    PARALLEL,
    SLOT,
    UNROLLED,
    WHOLE,
    WINDOW,
    Axis,
)

LARGEST_BLOCK = 64
_MOST_COPIES = (
    1024  # Of the innermost statement, counting 4 lanes as one: past this, compiling takes seconds.
)


def check(nests: list[Nest]) -> None:
    """Raise `InputError` with the first rule that is broken. Later rules rely on the earlier ones."""
    for rule in (_coverage, _level_kinds, _derived_axes, _roles, _settings):
        for nest in nests:
            for fault in rule(nest):
                raise InputError(f"illegal schedule for {nest.expression.text}: {fault}")
    for fault in _selections(nests):
        raise InputError(f"illegal schedule: {fault}")


def _listed(axes: list[Axis]) -> str:
    return ", ".join(sorted(map(str, axes)))


def _coverage(nest: Nest) -> Iterator[str]:
    part, expression = nest.part, nest.expression
    stored = [level.axis for level in part.levels]
    for index in nest.splits.keys() - set(expression.indices):
        yield f"there is no index {index} to split"
    needed = {axis for index in expression.sparse.indices for axis in nest.axes_of(index)}
    needed |= {
        axis for axis in stored if axis.kind in (SLOT, MASK) and axis.index in expression.sparse.indices
    }
    if sorted(stored) != sorted(needed):
        yield f"the levels must be {_listed(list(needed))}, once each"
    looped = [level.axis for level in part.levels if level.kind != "S"]
    looped += [axis for index in expression.dense_indices for axis in nest.axes_of(index)]
    if sorted(loop.axis for loop in part.loops) != sorted(looped):
        yield f"the loops must be {_listed(looped)}, once each"


def _level_kinds(nest: Nest) -> Iterator[str]:
    levels = nest.part.levels
    kinds = "".join(level.kind for level in levels)
    if "S" in kinds.rstrip("S") or kinds[0] == "S":
        yield "singleton levels (S) come last"
    separating = [level for level in levels if level.kind == "N" or level.axis.kind == SLOT]
    singletons = [level.axis for level in levels if level.kind == "S"]
    by_window = len(singletons) == 1 and Axis(singletons[0].index, WINDOW) in nest.depths
    if len(separating) > 1 or (singletons and not separating and not by_window):
        yield "singleton levels (S) need one level before them that parts the nonzeros: N, a slot or a window"
    if "N" in kinds.rstrip("S")[:-1]:
        yield "only singleton levels (S) can follow a non-unique one (N)"
    allowed = {WHOLE: "UCNS", OUTER: "UCN", INNER: "UCNSM", SLOT: "UR", WINDOW: "C", DIAGONAL: "C", MASK: "U"}
    for number, level in enumerate(levels):
        axis = level.axis
        if level.kind not in allowed[axis.kind]:
            yield f"level {axis} must be one of {', '.join(allowed[axis.kind])}"
        searchable = level.kind in "UC" and axis.kind in (WHOLE, OUTER, INNER)
        if level.kind != "S" and not searchable and axis not in nest.walked:
            yield f"level {axis} can't be searched, so its loop must follow those of the levels before it"
        if level.kind == "M":
            if axis.index != nest.row or number != len(levels) - 1 or levels[number - 1].kind != "C":
                yield f"a masked level (M) is {nest.row}.0, last, after a compressed level"
            if levels[number - 1].axis not in nest.walked:
                yield "the level before a masked one can't be searched"
            parent = nest.part.loops[nest.depths[levels[number - 1].axis]]
            if parent.jammed or parent.role == PARALLEL:
                yield "the loop before a masked level must be serial"
            wanted = UNROLLED if Axis(nest.row, MASK) in nest.depths else LANES
            if nest.part.loops[nest.depths[axis]].role != wanted or nest.splits[nest.row] > 32:
                yield f"the masked loop {axis} must be {wanted}, over at most 32 rows"
            if wanted == LANES and nest.expression.sparse_output:
                yield "masked lanes can't write a sparse result"


def _derived_axes(nest: Nest) -> Iterator[str]:
    levels, row = nest.part.levels, nest.row
    place = {level.axis: number for number, level in enumerate(levels)}
    derived = [axis for axis in place if axis.kind in (SLOT, WINDOW, DIAGONAL, MASK)]
    if len(derived) > 1:
        yield f"a part has at most one of {_listed(derived)}"
    for axis in derived:
        if axis.kind == MASK:
            if axis.index != row or levels[-1].kind != "M" or nest.splits[row] > 5:
                yield f"a mask is {row}.mask, over at most 5 rows, with a masked level (M) last"
            if place[axis] == len(levels) - 2 or not nest.part.loops[nest.depths[axis]].static:
                yield f"loop {axis} must be unrolled, with a compressed level inside it"
        elif axis.index == row or not (
            nest.expression.is_summed(axis.index) or nest.expression.sparse_output
        ):
            yield f"{axis} must be derived from a summed index"
        elif axis.kind == DIAGONAL and (row not in nest.splits or axis.index in nest.splits):
            yield f"{axis} needs {row} split, and {axis.index} whole"
        elif axis.kind != SLOT and place[nest.axes_of(axis.index)[1]] < place[axis]:
            yield f"level {axis} must come before {nest.axes_of(axis.index)[1]}"
        elif axis.kind == SLOT and not any(
            each.axis.index == axis.index and each.kind == "S" for each in levels
        ):
            yield f"{axis} needs a singleton level (S) of {axis.index}"
    for level in levels:
        if (
            level.kind in "NS"
            and level.axis.kind == INNER
            and place[nest.axes_of(level.axis.index)[0]] > place[level.axis]
        ):
            yield f"level {level.axis} must follow its outer axis"


def _roles(nest: Nest) -> Iterator[str]:
    loops, sparse = nest.part.loops, nest.expression.sparse.indices
    kinds = {level.axis: level.kind for level in nest.part.levels}
    if sum(loop.role == PARALLEL for loop in loops) > 1:
        yield "only one loop can be parallel"
    if any(loop.role == LANES for loop in loops[:-1]):
        yield "only the innermost loop can be lanes"
    copies = 1.0
    for depth, loop in enumerate(loops):
        axis = loop.axis
        if loop.role == PARALLEL and nest.expression.sparse_output and axis.index not in sparse:
            yield f"a sparse result can't have its sum over {axis.index} in parallel"
        if not loop.jammed:
            continue
        size = loop.count or nest.extent(axis)
        copies *= max(1, size / 4 if loop.role == LANES else size / 2 if axis.kind == MASK else size)
        if loop.count:
            if axis not in nest.walked or kinds[axis] not in "CNR":
                yield f"loop {axis} takes a count only where it walks a C, N or R level"
            if loop.role == LANES and any(
                kind != "S" for kind in list(kinds.values())[nest.walked[axis] + 1 :]
            ):
                yield f"only singleton levels can follow the lanes of {axis}"
        elif axis.kind == MASK:
            continue
        elif axis.kind == INNER:
            if nest.depths[nest.axes_of(axis.index)[0]] > depth or kinds.get(axis, "U") not in "UM":
                yield f"to be {loop.role} whole, {axis} must be a U level, inside its outer loop"
        elif axis.index in sparse or axis.kind != WHOLE:
            yield f"loop {axis} has no fixed length: split it, or give a count"
        if axis.index in sparse:
            if size > LARGEST_BLOCK or (loop.role == LANES and size != 1 << int(math.log2(size))):
                yield f"{axis} may span at most {LARGEST_BLOCK}, and as lanes a power of two"
            if any(later.axis.index in sparse and not later.static for later in loops[depth + 1 :]):
                yield f"the sparse operand's loops inside {axis} must be unrolled or lanes too"
            for level, resolved in zip(nest.part.levels, nest.resolved_at, strict=True):
                if resolved >= depth and level.axis != axis and level.kind not in "USM":
                    yield f"level {level.axis} can't be searched inside {axis}"
    if copies > _MOST_COPIES:
        yield "it unrolls too much: split the loop first"


def _settings(nest: Nest) -> Iterator[str]:
    part, first = nest.part, nest.part.loops[0]
    if part.copy and (first.axis.kind != OUTER or first.axis.index not in nest.expression.dense_indices):
        yield "copy needs the outer half of a split dense index as the outermost loop"
    if part.copy and nest.depths[Axis(first.axis.index, INNER)] < nest.resolved_at[-1]:
        yield f"copy needs {first.axis.index}.0 inside the sparse operand's loops"
    if part.rows.name == FILLED:
        shape = [(level.axis, level.kind) for level in part.levels]
        if len(shape) < 3 or shape[0] != (Axis(nest.row, OUTER), "U") or shape[1][1] not in "CR":
            yield f"rows=filled needs levels that start {nest.row}.1:U and a C or R level"
        if part.order.name or shape[2][0] != Axis(nest.row, INNER) or nest.splits[nest.row] > LARGEST_BLOCK:
            yield f"rows=filled needs a short {nest.row}.0 as the third level, and no order"
    if not nest.alone and (
        nest.expression.is_summed(nest.row) or (nest.expression.sparse_output and not nest.direct)
    ):
        yield "each of several parts must own its results, and a sparse result must be summed innermost"


def _selections(nests: list[Nest]) -> Iterator[str]:
    names = [nest.part.rows.name for nest in nests]
    if names[-1] or not all(names[:-1]):
        yield "each part but the last selects its rows, and the last takes the rest"
    filled = [nest for nest in nests if nest.part.rows.name == FILLED]
    if filled != nests[: len(filled)] or len({nest.row_granule for nest in filled}) > 1:
        yield "the parts with rows=filled come first, and split the rows alike"
