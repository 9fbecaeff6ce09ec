"""The loops of `values=shared`: products, sums of what lies before them, and each row's result.

`packing/sharing/sums.h` says what the arrays hold.
"""

from functools import partial

from waco_kernels.ir.arguments import Field, of_sums
from waco_kernels.ir.memory import Address, Buffer, Gather
from waco_kernels.ir.numbers import Number
from waco_kernels.ir.program import SHARE, Assign, Fill, Store
from waco_kernels.ir.types import Scalar, Type, unsigned
from waco_kernels.ir.values import Binary, Integer, Operator, Value, Variable
from waco_kernels.lowering.finishing import flush_tile
from waco_kernels.lowering.reading import load, multiply
from waco_kernels.lowering.scope import Point, Scope
from waco_kernels.lowering.unrolling import pieces
from waco_kernels.schedule.nest import PIECE
from waco_kernels.schedule.value import LANES

_PIECES, _SLICES, _TERMS, _ROWS = _BOUNDS = range(4)


def lower_shared(scope: Scope) -> None:
    code, array = scope.code, partial(_array, scope)
    start = SHARE * scope.whole_lines(_number(scope, "room"))
    sums = code.carve("sums", scope.arithmetic.summed, scope.scratch(Field.PRIVATE), start)
    code.add(Fill(sums.at(0), PIECE, scope.arithmetic.identity()))
    shares, blocks = array("shares", Scalar.INT64), array("blocks", Scalar.INT64)
    with code.count("block", shares[SHARE], shares[SHARE + 1]) as block:

        def bounds(which: int) -> tuple[Integer, Integer]:
            return blocks[block * len(_BOUNDS) + which], blocks[(block + 1) * len(_BOUNDS) + which]

        filled = code.let("filled", PIECE)
        with code.count("piece", *bounds(_PIECES)) as piece:
            _multiply(scope, piece, sums.at(filled))
            code.add(Assign(filled, PIECE, Operator.ADD))
        position = code.let("position", bounds(_TERMS)[0])
        with code.count("slice", *bounds(_SLICES)) as number:
            _add(scope, number, position, sums.at(filled))
            code.add(Assign(filled, scope.nest.part.loops[1].count, Operator.ADD))
        row, end = (code.let(*each) for each in zip(("row", "end"), bounds(_ROWS), strict=True))
        for lanes in (scope.vector, 1):
            with code.advance(row, end - (lanes - 1), lanes):
                _finish(scope, row, lanes, sums)


def _multiply(scope: Scope, piece: Variable, to: Address) -> None:
    """The lanes that lie outside the operands, or that no nonzero has, are never added."""
    axis, values = scope.nest.part.levels[1].axis, scope.array(Field.VALUES, scope.arithmetic.stored)
    first = scope.code.integer("first", _array(scope, "starts", Scalar.INT32)[piece])
    for offset, lanes, _ in pieces(PIECE, scope.vector):
        point = Point({axis: Number(first + offset, step=1)}, lanes=lanes, loose=frozenset({axis.index}))
        value = load(scope, values.at(piece * _number(scope, "value_step") + offset), lanes)
        scope.code.add(Store(to + offset, multiply(scope, value, scope.nest.expression.factors, point)))


def _add(scope: Scope, number: Variable, position: Variable, to: Address) -> None:
    """A slice has two slots or more."""
    code, loop = scope.code, scope.nest.part.loops[1]
    terms = _array(scope, "terms", unsigned(scope.nest.term_bits))
    end = code.integer("end", position + _array(scope, "lengths", Scalar.UINT8)[number] * loop.count)
    vectors = pieces(loop.count, scope.vector if loop.role == LANES else 1)

    def slot() -> list[Value]:
        return [_picked(scope, to.buffer, terms.at(position + each.start), each.lanes) for each in vectors]

    totals = [code.let("sum", each) for each in slot()]
    code.add(Assign(position, loop.count, Operator.ADD))
    with code.advance(position, end, loop.count):
        for total, term in zip(totals, slot(), strict=True):
            code.add(Assign(total, term, Operator.ADD))
    for total, each in zip(totals, vectors, strict=True):
        code.add(Store(to + each.start, total))


def _finish(scope: Scope, row: Variable, lanes: int, sums: Buffer) -> None:
    total = _picked(scope, sums, _array(scope, "results", Scalar.INT32).at(row), lanes)
    scales = _array(scope, "scales", scope.arithmetic.stored).at(row * _number(scope, "scale_step"))
    point = Point({scope.nest.part.levels[0].axis: Number(row, step=int(lanes > 1))}, lanes=lanes)
    flush_tile(scope, [(point, Binary(Operator.MULTIPLY, load(scope, scales, lanes), total))])


def _picked(scope: Scope, sums: Buffer, places: Address, lanes: int) -> Value:
    if lanes == 1:
        return load(scope, sums.at(places.buffer[places.offset]))
    at_once = scope.nest.part.gather and lanes == scope.vector
    return Gather(Type(scope.arithmetic.summed, lanes), sums.at(0), places, at_once)


def _array(scope: Scope, name: str, element: Scalar) -> Buffer:
    return scope.code.buffer_parameter(of_sums(name), name, element)


def _number(scope: Scope, name: str) -> Variable:
    return scope.code.number_parameter(of_sums(name), name)
