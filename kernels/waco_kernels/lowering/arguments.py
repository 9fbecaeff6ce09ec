"""The arguments that don't come from the packer: a schedule's numbers, and places in scratch memory."""

import math
from collections.abc import Sequence

from waco_kernels.ir.arguments import Argument, Field
from waco_kernels.lowering import staging, turning
from waco_kernels.lowering.scope import LINE
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import SHARED


def settled(
    nests: list[Nest], rows: Sequence[int], shares: int, queue_bytes: int, room: int = 0
) -> tuple[list[dict[Argument, int]], int]:
    """Each part's arguments, given its number of rows, and the bytes of scratch memory that a call needs.

    The first `queue_bytes` of that are zeroed for each call, and hold the queues. `room` is for shared sums.
    """
    found, end = [], queue_bytes
    for number, (nest, count) in enumerate(zip(nests, rows, strict=True)):
        arguments = {
            Argument(Field.SHARES): shares,
            Argument(Field.CHUNK): nest.part.chunk,
            Argument(Field.PREFETCH): nest.part.prefetch,
            Argument(Field.QUEUE): number * LINE,
        }
        for place, index in enumerate(nest.expression.indices):
            arguments[Argument(Field.SIZE, place)] = nest.sizes[index]
            arguments[Argument(Field.SPLIT, place)] = nest.splits.get(index, 1)
        for argument, length in _scratch_lengths(nest.straightened, count, shares, room).items():
            arguments[argument] = end
            end += shares * -(-length * nest.problem.dtype.itemsize // LINE) * LINE
        found.append(arguments)
    return found, end if end > queue_bytes or any(nest.part.chunk for nest in nests) else 0


def _scratch_lengths(nest: Nest, rows: int, shares: int, room: int) -> dict[Argument, int]:
    """The elements that each share needs for its panels and its private output."""
    sizes = nest.sizes | {nest.row: rows}
    lengths = {
        Argument(Field.PANEL, number): sizes[access.indices[0]] * nest.splits[access.indices[1]]
        for number, access in enumerate(staging.copied(nest))
    }
    for number, twin in enumerate(turning.twins(nest)):
        each, more = turning.room(nest, twin)
        sharing = shares if twin.way == turning.Way.SHARED else 1
        lengths[Argument(Field.TURNED, number)] = -(-(each * nest.sizes[twin.along] + more) // sharing)
    if nest.private:
        lengths[Argument(Field.PRIVATE)] = math.prod(sizes[index] for index in nest.expression.output.indices)
    if nest.in_pieces:
        lengths[Argument(Field.PRIVATE)] = rows * nest.splits[nest.part.loops[0].axis.index]
    if nest.part.values == SHARED:
        lengths[Argument(Field.PRIVATE)] = room
    return lengths
