"""A pattern and a schedule in plain words."""

from collections.abc import Iterator

import numpy as np

from waco_kernels.lowering.turning import Way, twins
from waco_kernels.schedule import value
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import Axis, Level, Loop
from waco_kernels.tensor.sparse import Sparse

_SHADES = " .:+*#"
_PICTURE = 16  # Lines. A character is half as wide as it is tall.
_AT_ONCE = 1 << 20
_POOLS = {
    value.REPEATED: "Runs of {} values that are equal are stored once.",
    value.MIRRORED: "A piece below the main diagonal reads its mirror image, if the two are equal.",
    value.CODED: "Each value is a byte that numbers it in a table, if at most 256 are distinct.",
    value.SHARED: "Equal products are found once, and so are the sums of them that rows have in common.",
}


def picture(sparse: Sparse) -> list[str]:
    """Darker where there are more nonzeros. A tensor is seen along its middle mode."""
    rows, columns = max(1, sparse.shape[0]), max(1, sparse.shape[-1])
    height = min(rows, _PICTURE, max(2, 2 * _PICTURE * rows // columns))
    width = min(2 * columns, 4 * _PICTURE, max(4, 2 * height * columns // rows))
    across_cells = min(columns, width)
    counts = np.zeros(height * across_cells, np.int64)
    for first in range(0, sparse.nnz, _AT_ONCE):
        down, across = (
            sparse.coordinates[mode][first : first + _AT_ONCE].astype(np.int64) for mode in (0, -1)
        )
        cells = down * height // rows * across_cells + across * across_cells // columns
        counts += np.bincount(cells, minlength=len(counts))
    shades = np.ceil(np.sqrt(counts / max(1, counts.max())) * (len(_SHADES) - 1)).astype(int)
    shades = shades.reshape(height, across_cells)[:, np.arange(width) * across_cells // width]
    border = f"+{'-' * width}+"
    return [border, *(f"|{''.join(_SHADES[shade] for shade in line)}|" for line in shades), border]


def format_lines(parts: list[Nest]) -> Iterator[str]:
    for nest in parts:
        yield f"{_which_rows(nest)}{_format_name(nest)}{_row_order(nest)}."
        width = max(len(str(level.axis)) for level in nest.part.levels)
        yield from (f"  {level.axis!s:{width}}  {_level(nest, level)}" for level in nest.part.levels)
        if nest.part.values:
            yield f"  {_POOLS[nest.part.values].format(nest.part.run)}"


def loop_lines(parts: list[Nest], threads: int) -> Iterator[str]:
    for nest in parts:
        lines = [] if nest.alone else [(f"# {_which_rows(nest).rstrip(': ')}", "")]
        for depth, loop in enumerate(nest.part.loops):
            indent = "  " * depth
            lines.append(
                (f"{indent}for {loop.axis} in {_range(nest, loop.axis)}:", _role(nest, loop, threads))
            )
        expression = nest.expression
        product = " * ".join(map(str, (expression.sparse, *expression.factors))).replace("* /", "/")
        lines.append((f"{'  ' * len(nest.part.loops)}{expression.output} += {product}", _extras(nest)))
        width = max(len(code) for code, _ in lines)
        yield from (f"{code:{width}}  # {note}" if note else code for code, note in lines)


def _which_rows(nest: Nest) -> str:
    rule = nest.part.rows
    if rule.name == value.LONG:
        return f"Rows of {rule.number:,} nonzeros or more: "
    if rule.name == value.FILLED:
        inside = ", and reach past no edge" if nest.part.inside else ""
        return f"Slices of rows that fill {rule.number}% of this layout{inside}: "
    if rule.name == value.ALIKE:
        return f"Bundles of {nest.part.bundle} rows that fill {rule.number}% of the columns that they share: "
    return "" if nest.alone else "The other rows: "


def _format_name(nest: Nest) -> str:
    levels, height = nest.part.levels, nest.splits.get(nest.row, 1)
    axes, kinds = {level.axis.kind for level in levels}, "".join(level.kind for level in levels)
    if value.DIAGONAL in axes:
        return f"Pieces of diagonals, each {height} rows long"
    if value.WINDOW in axes:
        width = next(nest.splits[level.axis.index] for level in levels if level.axis.kind == value.WINDOW)
        return f"Windows {width} columns wide" + (
            f", shared by {height} rows" if height > 1 else " along each row"
        )
    if value.MASK in axes:
        return f"Tiles of {height} rows, whose columns are grouped by the rows that they meet"
    if nest.part.bundle:
        return f"Slices of {height // nest.part.bundle} bundles, which store their n-th columns side by side"
    if nest.part.segment:
        return f"Fibres cut into segments of {nest.part.segment} nonzeros, padded with zeros"
    if value.SLOT in axes:
        name = "sliced ELL" if "R" in kinds else "ELL"
        return f"Slices of {height} rows, which store each row's n-th nonzero side by side ({name})"
    if "M" in kinds:
        return f"Blocks of {height} x 1, with a bit mask in place of padding"
    if axes == {value.WHOLE} and levels[0].axis.index == nest.row:
        known = {
            "UC": "Compressed rows (CSR)",
            "CC": "Compressed rows, with the empty ones left out (DCSR)",
            "NS": "A list of coordinates (COO)",
            "UCC": "Compressed fibres (CSF)",
            "CCC": "Compressed fibres (CSF)",
            "UNS": "A list of coordinates for each slice",
        }
        if kinds in known:
            return known[kinds]
    if axes == {value.WHOLE}:
        return "Compressed columns (CSC)" if kinds == "UC" else "Whole indices, one level each"
    block = " x ".join(
        str(nest.splits.get(index, 1 if nest.padded else "all")) for index in nest.expression.sparse.indices
    )
    return f"{'Dense blocks, padded with zeros,' if nest.padded else 'Sparse blocks'} of {block}"


def _row_order(nest: Nest) -> str:
    order = nest.part.order
    if order.name == value.LENGTH:
        return f", with rows sorted by length within runs of {order.number:,}"
    if order.name == value.PIECES:
        return f", with rows sorted anew in each block of columns, within runs of {order.number:,}"
    if order.name == value.CLUSTERS:
        return f", with rows in clusters of {2 * order.number:,} that share columns, each sorted by length"
    if order.name == value.SPREAD:
        return f", with rows sorted by length and the slices put back within about {order.number:,} rows"
    if order.name == value.NEAR:
        return f", with rows reordered to share columns with the {order.number:,} before"
    return ""


def _noun(nest: Nest, axis: Axis) -> str:
    """What the axis counts, in the plural."""
    things = f"values of {axis.index}"
    if axis.index in nest.expression.dense_indices:
        things = "dense columns"
    elif nest.problem.order == 2:
        things = "rows" if axis.index == nest.expression.sparse.indices[0] else "columns"
    split = nest.splits.get(axis.index, 1)
    outer = "window" if Axis(axis.index, value.WINDOW) in nest.depths else "block"
    nouns = {
        value.OUTER: f"blocks of {split} {things}",
        value.INNER: f"{things} of the {outer}",
        value.SLOT: "slots",
        value.WINDOW: "windows",
        value.DIAGONAL: "diagonals",
        value.MASK: "sets of rows",
    }
    return nouns.get(axis.kind, things)


def _level(nest: Nest, level: Level) -> str:
    noun, bits = _noun(nest, level.axis), nest.bits(level)
    owner = "bundle and slot" if nest.part.bundle else "value"
    return {
        "U": f"all {noun}",
        "C": f"the {noun} that hold nonzeros, numbered in {bits} bits",
        "N": f"the {noun}, repeated for each {'segment' if nest.part.segment else 'nonzero'}, in {bits} bits",
        "R": f"as many {noun} as are needed",
        "S": f"for each {owner}, which of the {noun}, in {bits} bits",
        "M": f"a bit for each of the {noun}",
    }[level.kind]


def _range(nest: Nest, axis: Axis) -> str:
    kinds = {level.axis: level.kind for level in nest.part.levels}
    stored = axis in nest.walked and kinds[axis] != "U"
    return f"stored {_noun(nest, axis)}" if stored else _noun(nest, axis)


def _role(nest: Nest, loop: Loop, threads: int) -> str:
    notes, count = [], f", {loop.count} at a time" if loop.count else ""
    if loop.role == value.PARALLEL and threads > 1:
        chunk = nest.part.chunk
        notes.append(f"{threads} threads, " + (f"taking {chunk} at a time" if chunk else "with even shares"))
    elif loop.jammed:
        notes.append(("vector lanes" if loop.role == value.LANES else "unrolled") + count)
    if nest.part.copy and loop == nest.part.loops[0] != nest.band_loop:
        notes.append("each copied to contiguous memory")
    if loop == nest.band_loop and any(twin.way != Way.SHARED for twin in twins(nest.straightened)):
        notes.append(f"in bands of {nest.part.turn}")
    if any(level.axis == loop.axis and level.kind == "C" for level in nest.part.levels):
        notes += [] if loop.axis in nest.walked else ["searched for"]
    return "; ".join(notes)


def _extras(nest: Nest) -> str:
    part = nest.part
    notes = {
        "summed in registers": nest.direct,
        "summed apart by each thread": nest.private,
        "gathered": part.gather,
        "values spread by shuffles": part.shuffle,
        "a factor hoisted": part.hoist,
        f"prefetched {part.prefetch} ahead": part.prefetch,
        "a block at a time": part.paced and part.prefetch,
        "leftover positions taken together": part.together,
        "coordinates read a word at a time": part.words,
        "fresh dense rows prefetched": part.fresh,
        "the matrix prefetched": part.ahead,
        "column-major arrays transposed in scratch memory": part.turn,
        "stored past the cache": part.stream,
    }
    return ", ".join(note for note, holds in notes.items() if holds)
