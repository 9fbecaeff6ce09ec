"""Which schedules mean something for a problem. Each refusal says why."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from waco_kernels.errors import InputError
from waco_kernels.levels import KINDS, Kind
from waco_kernels.notation.tree import indices_of
from waco_kernels.schedule.nest import LARGEST_BLOCK, Nest
from waco_kernels.schedule.value import (
    ALIKE,
    DIAGONAL,
    FILLED,
    INNER,
    LANES,
    LENGTH,
    MASK,
    MIRRORED,
    OUTER,
    PARALLEL,
    SERIAL,
    SHARED,
    SLOT,
    SPREAD,
    UNROLLED,
    WHOLE,
    WINDOW,
    Axis,
)

_MOST_COPIES = (
    1024  # Of the innermost statement, counting 4 lanes as one: past this, compiling takes seconds.
)


def check(nests: list[Nest]) -> None:
    """Raise `InputError` with the first rule that is broken."""
    for nest in nests:
        check_part(nest)
    for fault in _selections(nests):
        raise InputError(f"illegal schedule: {fault}")


def is_legal(nests: list[Nest]) -> bool:
    return not any(map(_first_fault, nests)) and not any(_selections(nests))


def check_part(nest: Nest) -> None:
    if fault := _first_fault(nest):
        raise InputError(f"illegal schedule for {nest.expression.text}: {fault}")


@lru_cache(maxsize=1024)
def _first_fault(nest: Nest) -> str:
    """Later rules rely on the earlier ones."""
    rules = (_coverage, _level_kinds, _derived_axes, _bundles, _roles, _pieces, _settings, _turning)
    return next((fault for rule in rules for fault in rule(nest)), "")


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
    if len(stored) != len(needed) or set(stored) != needed:
        yield f"the levels must be {_listed(list(needed))}, once each"
    looped = [level.axis for level in part.levels if not level.traits.singleton]
    looped += [axis for index in expression.dense_indices for axis in nest.axes_of(index)]
    if len(part.loops) != len(looped) or nest.depths.keys() != set(looped):
        yield f"the loops must be {_listed(looped)}, once each"


def _can_store(kind: Kind, axis: Axis) -> bool:
    if axis.kind == MASK:
        return kind.full
    if axis.kind == SLOT:
        return kind.gapless
    if axis.kind in (WINDOW, DIAGONAL):
        return kind.compressed
    if kind.masked:
        return axis.kind == INNER
    return kind.full or (not kind.gapless and not (kind.singleton and axis.kind == OUTER))


def _level_kinds(nest: Nest) -> Iterator[str]:
    levels = nest.part.levels
    if nest.part.segment:
        yield from _segments(nest)
        return
    neighbours = list(pairwise(level.traits for level in levels))
    if levels[0].traits.singleton or any(
        above.singleton and not below.singleton for above, below in neighbours
    ):
        yield "singleton levels (S) come last"
    separating = [level for level in levels if level.traits.repeats or level.axis.kind == SLOT]
    singletons = [level.axis for level in levels if level.traits.singleton]
    by_window = len(singletons) == 1 and Axis(singletons[0].index, WINDOW) in nest.depths
    if len(separating) > 1 or (singletons and not separating and not by_window):
        yield "singleton levels (S) need one level before them that parts the nonzeros: N, a slot or a window"
    if any(above.repeats and not below.singleton for above, below in neighbours):
        yield "only singleton levels (S) can follow a non-unique one (N)"
    for number, level in enumerate(levels):
        axis, kind = level.axis, level.traits
        if not _can_store(kind, axis):
            letters = sorted(letter for letter, each in KINDS.items() if _can_store(each, axis))
            yield f"level {axis} must be one of {', '.join(letters)}"
        searchable = kind.searchable and axis.kind in (WHOLE, OUTER, INNER)
        if not kind.singleton and not searchable and axis not in nest.walked:
            yield f"level {axis} can't be searched, so its loop must follow those of the levels before it"
        if kind.masked:
            if (
                axis.index != nest.row
                or number != len(levels) - 1
                or not levels[number - 1].traits.compressed
            ):
                yield f"a masked level (M) is {nest.row}.0, last, after a compressed level"
            if levels[number - 1].axis not in nest.walked:
                yield "the level before a masked one can't be searched"
            parent = nest.part.loops[nest.depths[levels[number - 1].axis]]
            counted = parent.role == UNROLLED and parent.count and Axis(nest.row, MASK) in nest.depths
            if parent.role != SERIAL and not counted:
                yield f"the loop before a masked level must be serial, or after {nest.row}.mask take a count"
            wanted = UNROLLED if Axis(nest.row, MASK) in nest.depths else LANES
            if nest.part.loops[nest.depths[axis]].role != wanted or nest.splits[nest.row] > 32:
                yield f"the masked loop {axis} must be {wanted}, over at most 32 rows"
            if wanted == LANES and nest.expression.sparse_output:
                yield "masked lanes can't write a sparse result"


def _segments(nest: Nest) -> Iterator[str]:
    """The one layout in which a level with a loop follows a non-unique one."""
    part, indices = nest.part, nest.expression.indices[: nest.problem.order]
    if list(map(nest.expression.is_summed, indices)) != [False, True, True]:
        yield "segment= needs a tensor with just two of its indices summed"
    row, fibre, last = indices
    wanted = [f"{row}:U", f"{fibre}:N", f"{last}.slot:U", f"{last}:S"]
    if [f"{level.axis}:{level.kind}" for level in part.levels] != wanted or len(nest.walked) != 3:
        yield f"segment= needs the levels {','.join(wanted)}, with their loops in that order"


def _derived_axes(nest: Nest) -> Iterator[str]:
    levels, row = nest.part.levels, nest.row
    place = {level.axis: number for number, level in enumerate(levels)}
    derived = [axis for axis in place if axis.kind in (SLOT, WINDOW, DIAGONAL, MASK)]
    if len(derived) > 1:
        yield f"a part has at most one of {_listed(derived)}"
    for axis in derived:
        if axis.kind == MASK:
            if axis.index != row or not levels[-1].traits.masked or nest.splits[row] > 5:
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
            each.axis.index == axis.index and each.traits.singleton for each in levels
        ):
            yield f"{axis} needs a singleton level (S) of {axis.index}"
    for level in levels:
        if (
            (level.traits.repeats or level.traits.singleton)
            and level.axis.kind == INNER
            and place[nest.axes_of(level.axis.index)[0]] > place[level.axis]
        ):
            yield f"level {level.axis} must follow its outer axis"


def _bundles(nest: Nest) -> Iterator[str]:
    part, height = nest.part, nest.splits.get(nest.row, 0)
    if bool(part.bundle) != (part.rows.name == ALIKE):
        yield "bundle= and rows=alike go together"
    if not part.bundle:
        return
    shape = [(level.axis.index == nest.row, level.axis.kind, level.kind) for level in part.levels]
    sliced = shape == [(True, OUTER, "U"), (False, SLOT, "R"), (True, INNER, "U"), (False, WHOLE, "S")]
    if not sliced or part.order.name not in (LENGTH, SPREAD) or part.prefetch:
        yield "bundles need the levels and the order of sorted slices, and no prefetch"
    if nest.expression.dense_indices and nest.expression.sparse_output:
        yield "bundles with a dense index need a dense result"
    last = [loop for loop in part.loops if loop.axis.index in nest.expression.sparse.indices][-1]
    if height % part.bundle or not last.static or last.axis != Axis(nest.row, INNER):
        yield f"a slice holds whole bundles, and {nest.row}.0 is its last loop, unrolled or as lanes"


def _roles(nest: Nest) -> Iterator[str]:
    loops, sparse = nest.part.loops, nest.expression.sparse.indices
    kinds = {level.axis: level.traits for level in nest.part.levels}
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
            if axis not in nest.walked or not kinds[axis].walkable:
                yield f"loop {axis} takes a count only where it walks a C, N or R level"
            if loop.role == LANES and not all(
                kind.singleton for kind in list(kinds.values())[nest.walked[axis] + 1 :]
            ):
                yield f"only singleton levels can follow the lanes of {axis}"
        elif axis.kind == MASK:
            continue
        elif axis.kind == SLOT and nest.part.segment:
            if loop.role == LANES:
                yield f"a segment's {axis} can be unrolled, but not lanes"
        elif axis.kind == INNER:
            if nest.depths[nest.axes_of(axis.index)[0]] > depth or (
                axis in kinds and not (kinds[axis].full or kinds[axis].masked)
            ):
                yield f"to be {loop.role} whole, {axis} must be a U level, inside its outer loop"
        elif axis.index in sparse or axis.kind != WHOLE:
            yield f"loop {axis} has no fixed length: split it, or give a count"
        if axis.index in sparse:
            size //= (nest.part.bundle or 1) if axis.index == nest.row else 1
            if size > LARGEST_BLOCK or (loop.role == LANES and size != 1 << int(math.log2(size))):
                yield f"{axis} may span at most {LARGEST_BLOCK}, and as lanes a power of two"
            if any(later.axis.index in sparse and not later.static for later in loops[depth + 1 :]):
                yield f"the sparse operand's loops inside {axis} must be unrolled or lanes too"
            for level, resolved in zip(nest.part.levels, nest.resolved_at, strict=True):
                if resolved >= depth and level.axis != axis and level.traits.walkable:
                    yield f"level {level.axis} can't be searched inside {axis}"
    if nest.part.together:  # Each count that can be left has code of its own.
        copies *= max(1, max(loop.count for loop in loops) / 4)
    if copies > _MOST_COPIES:
        yield "it unrolls too much: split the loop first"


def _pieces(nest: Nest) -> Iterator[str]:
    if not nest.in_pieces:
        return
    part, expression, i = nest.part, nest.expression, nest.row
    k, j = part.levels[0].axis.index, part.loops[0].axis.index
    dense = expression.dense_indices == (j,) and not expression.sparse_output
    if not dense or expression.output.indices != (i, j) or not nest.alone:
        yield "order=pieces needs a single part, a row-major dense result, and its dense index outermost"
    levels = f"{k}.1:U,{i}.1:C,{k}.slot:R,{i}.0:U,{k}.0:S"
    loops = f"{j}.1,{k}.1,{i}.1,{k}.slot,{i}.0,{j}.0"
    if (
        ",".join(f"{level.axis}:{level.kind}" for level in part.levels) != levels
        or ",".join(str(loop.axis) for loop in part.loops) != loops
        or part.parallel not in (None, part.loops[0])
        or not all(loop.static for loop in part.loops[-2:])
        or part.prefetch
    ):
        yield (
            f"order=pieces needs levels={levels} loops={loops}, "
            "with only the first loop parallel, the last two unrolled or lanes, and no prefetch"
        )


def _settings(nest: Nest) -> Iterator[str]:
    part, first = nest.part, nest.part.loops[0]
    if nest.expression.selects and (nest.padded or part.hoist):
        yield f"a {nest.expression.reduction} allows no hoisting and no padding, whose zeros could win"
    panels = part.copy and not nest.window_level
    if panels and (first.axis.kind != OUTER or first.axis.index not in nest.expression.dense_indices):
        yield "copy needs the outer half of a split dense index as the outermost loop"
    if panels and nest.depths[Axis(first.axis.index, INNER)] < nest.resolved_at[-1]:
        yield f"copy needs {first.axis.index}.0 inside the sparse operand's loops"
    if part.fresh:
        top, in_lanes = part.levels[0], part.loops[-1].role == LANES
        by_rows = top.axis in (Axis(nest.row), Axis(nest.row, OUTER)) and top.traits.full
        whole = [index for index in nest.expression.sparse.indices if Axis(index) in nest.axes_of(index)]
        summed = nest.direct and not nest.expression.sparse_output and nest.problem.order == 2
        if not (by_rows and summed and set(whole) - {nest.row} and nest.depths[top.axis] < nest.tile_depth):
            yield "fresh needs a matrix whose first level is U, of rows, that are summed whole in registers"
        if not in_lanes or nest.expression.dense_indices != (part.loops[-1].axis.index,):
            yield "fresh needs lanes along the one dense index"
    if part.rows.name == FILLED:
        axes, kinds = [level.axis for level in part.levels], [level.traits for level in part.levels]
        sliced = len(axes) >= 3 and axes[0] == Axis(nest.row, OUTER) and kinds[0].full
        if not sliced or not kinds[1].walkable or kinds[1].repeats:
            yield f"rows=filled needs levels that start {nest.row}.1:U and a C or R level"
        if part.order.name or axes[2] != Axis(nest.row, INNER) or nest.splits[nest.row] > LARGEST_BLOCK:
            yield f"rows=filled needs a short {nest.row}.0 as the third level, and no order"
    if part.inside and (
        part.rows.name != FILLED
        or nest.problem.order != 2
        or part.levels[1].axis.kind not in (DIAGONAL, WINDOW)
    ):
        yield "inside needs rows=filled, and a matrix's diagonals or windows as the second level"
    if part.values == SHARED:
        yield from _sharing(nest)
    elif (part.values or part.ahead) and (not part.run or nest.expression.sparse_output):
        yield "values= and ahead need a dense result, and lanes over the last level with a loop, which is U"
    if part.values == MIRRORED:
        shape = [(level.axis.kind, level.kind) for level in part.levels]
        if shape != [(OUTER, "U"), (DIAGONAL, "C"), (INNER, "U")] or nest.row_granule == 1:
            yield "values=mirrored needs the levels of diagonals, over all rows or with rows=filled"
    if not nest.alone and (
        nest.expression.is_summed(nest.row) or (nest.expression.sparse_output and not nest.direct)
    ):
        yield "each of several parts must own its results, and a sparse result must be summed innermost"


def _turning(nest: Nest) -> Iterator[str]:
    if nest.part.turn:
        turned, loop = nest.straightened.turned, nest.band_loop
        if not any(turned) or not nest.alone or nest.in_pieces:
            yield "turn needs one part, not in pieces, and a factor or output whose dense index comes first"
        if turned.output and not (nest.direct and loop and loop.axis.index == nest.row):
            yield (
                "to turn the output, sum it in registers, with all rows in order as first level and loop, "
                f"split by at most {min(nest.part.turn, LARGEST_BLOCK)}, and no parallel loop inside"
            )


def _sharing(nest: Nest) -> Iterator[str]:
    part, expression = nest.part, nest.expression
    if expression.output.indices != (nest.row,) or expression.dense_indices or expression.selects:
        yield "values=shared needs a sum for each row, and no dense index"
    if any(nest.row in indices_of(factor) for factor in expression.factors):
        yield f"values=shared needs terms that rows can share, so no dense factor may depend on {nest.row}"
    by_rows = part.levels[0].axis == part.loops[0].axis == Axis(nest.row) and not part.loops[0].jammed
    if [level.kind for level in part.levels] != ["U", "C"] or not by_rows or not part.loops[-1].count:
        yield "values=shared needs the levels and loops of CSR, and a count on the inner loop"
    if nest.row_granule or part.order.name or part.chunk or part.prefetch or part.ahead or part.hoist:
        yield "values=shared takes all rows as they come, with no chunk, prefetch, ahead or hoist"


def _selections(nests: list[Nest]) -> Iterator[str]:
    names = [nest.part.rows.name for nest in nests]
    if names[-1] or not all(names[:-1]):
        yield "each part but the last selects its rows, and the last takes the rest"
    filled = [nest for nest in nests if nest.part.rows.name == FILLED]
    if filled != nests[: len(filled)] or len({nest.row_granule for nest in filled}) > 1:
        yield "the parts with rows=filled come first, and split the rows alike"
