"""A layout as the driver takes it: its description, and a function that gives its kernel's arguments."""

from collections.abc import Iterator, Sequence

from waco_kernels.errors import InputError
from waco_kernels.ir.arguments import SUM_ARRAYS, Argument, Field
from waco_kernels.levels import KINDS
from waco_kernels.lowering import staging, turning
from waco_kernels.packing.layout import Layout
from waco_kernels.packing.packed import derives_arrays
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import CODED, MIRRORED, SHARED

# The driver looks for no factors.
_OF_SUMS = {
    "room": "b->sums.room",
    "value_step": "PIECE * !!b->sums.values",
    "scales": "(intptr_t)ones",
    "scale_step": "0",
}


def description(nests: Sequence[Nest]) -> str:
    """The initialisers of the modes and the `matrix_layout`."""
    for level in (level for nest in nests for level in nest.part.levels):
        if derives_arrays(KINDS[level.kind]):
            raise InputError(f"level {level.axis} makes its arrays in Python, so it can't be exported")
    layout = Layout.of(nests)
    parts = [(*part[:-1], len(part.levels), part.levels) for part in layout.parts]
    return f"{_braced(layout.modes)}, {_braced((*layout[1:-1], len(parts), parts))}"


def _braced(value: int | Sequence) -> str:
    return str(int(value)) if isinstance(value, int) else f"{{{', '.join(map(_braced, value))}}}"


def binder(name: str, nests: Sequence[Nest], arguments: Sequence[tuple[int, Argument]]) -> str:
    def lines() -> Iterator[str]:
        yield f"static void bind_{name}(binding *b, int64_t *arguments) {{"
        for number, nest in enumerate(nests):
            if nest.part.values == SHARED:
                yield f"    if (share_values(b, {nest.part.loops[1].count}, {nest.term_bits // 8})) return;"
            elif nest.part.values == CODED:
                yield f"    code_part(b, {number});"
            elif nest.part.values:
                yield f"    pool_values(b, {number}, {nest.part.run}, {int(nest.part.values == MIRRORED)});"
        for slot, (part, argument) in enumerate(arguments):
            yield f"    arguments[{slot}] = {_value(part, nests[part], argument)};"
        yield "}\n"

    return "\n".join(lines())


def _size(nest: Nest, index: str, rows: str | None = None) -> str:
    """An index's extent. With `rows`, that of the row index is the part's own."""
    if index in nest.expression.dense_indices:
        return str(nest.sizes[index])
    if rows and index == nest.row and nest.row_granule:
        return rows
    return f"b->matrix->shape[{nest.expression.sparse.indices.index(index)}]"


def _value(number: int, nest: Nest, argument: Argument) -> str:
    part, indices = f"b->plan->parts[{number}]", nest.expression.indices
    match argument.field:
        case Field.SHARES:
            return "b->plan->team.tasks"
        case Field.SIZE:
            return _size(nest, indices[argument.number])
        case Field.SPLIT:
            return str(nest.splits[indices[argument.number]])
        case Field.CHUNK:
            return str(nest.part.chunk)
        case Field.PREFETCH:
            return str(nest.part.prefetch)
        case Field.ROW_COUNT:
            return _size(nest, nest.row, f"{part}.count")
        case Field.NONZEROS:
            return "b->matrix->nonzeros"
        case Field.EXTENT:
            return f"{part}.levels[{argument.number}].extent"
        case Field.VALUES | Field.ROWS | Field.CUTS | Field.ORIGINS:
            return f"(intptr_t){part}.{argument.field.value}"
        case Field.CODES:
            return f"(intptr_t)b->codes[{number}]"
        case Field.DISTINCT:
            return f"b->distinct[{number}]"
        case Field.SUMS if argument.name in SUM_ARRAYS:
            return f"(intptr_t)b->sums.arrays[{SUM_ARRAYS.index(argument.name)}].start"
        case Field.SUMS:
            return _OF_SUMS[argument.name]
        case Field.PRIVATE if nest.part.values == SHARED:
            return "reserve_scratch(b, b->sums.room)"
        case Field.PLACES:
            return f"(intptr_t)b->places[{number}]"
        case Field.LEVEL:
            return f"(intptr_t){part}.levels[{argument.number}].{argument.name}"
        case Field.FRESH:
            return f"(intptr_t){part}.fresh.{argument.name}"
        case Field.COORDINATES:
            return f"(intptr_t)keep(b, expand_mode(b->matrix, {argument.number}))"
        case Field.QUEUE:
            return f"{number} * LINE"
        case Field.PRIVATE if nest.in_pieces:
            return f"reserve_scratch(b, {part}.count * {nest.splits[nest.part.loops[0].axis.index]})"
        case Field.PRIVATE:
            sizes = (_size(nest, each, f"{part}.count") for each in nest.expression.output.indices)
            return f"reserve_scratch(b, {' * '.join(['INT64_C(1)', *sizes])})"
        case Field.PANEL:
            rows, columns = staging.copied(nest.straightened)[argument.number].indices
            return f"reserve_scratch(b, {_size(nest, rows)} * {nest.splits[columns]})"
        case Field.TURNED:
            twin = turning.twins(nest.straightened)[argument.number]
            each, more = turning.room(nest, twin)
            sharing = "b->result->threads" if twin.way == turning.Way.SHARED else 1
            return f"reserve_scratch(b, divide_up({_size(nest, twin.along)} * {each} + {more}, {sharing}))"
        case Field.LENGTHS:
            raise InputError(f"only sums can be exported, and this is a {nest.expression.reduction}")
