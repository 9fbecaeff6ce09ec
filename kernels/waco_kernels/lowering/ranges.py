"""The part of a loop's range that one thread runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from waco_kernels.levels.numbers import Integer
from waco_kernels.lowering.scope import Scope
from waco_kernels.lowering.tree import While
from waco_kernels.schedule.value import PARALLEL, Loop


def owns_by_coordinate(scope: Scope, loop: Loop) -> bool:
    """Whether threads all walk an inner compressed loop, and each keeps the coordinates that it owns.

    An output then has the same owner in every iteration of the loops outside, so they need no barrier.
    """
    nest = scope.nest
    level = nest.walked.get(loop.axis, 0)
    shared = not nest.private and not nest.expression.sparse_output
    return loop.role == PARALLEL and shared and level > 0 and nest.part.levels[level].kind != "U"


def ownership(scope: Scope, coordinate: Integer) -> str:
    chunk = scope.number("chunk") if scope.nest.part.chunk else 1
    return f"{coordinate} / {chunk} % {scope.number('shares')} == share"


@contextmanager
def stretches(scope: Scope, loop: Loop, begin: Integer, end: Integer) -> Iterator[tuple[Integer, Integer]]:
    """The body runs once for each stretch of `begin..end` that falls to this share."""
    nest, code = scope.nest, scope.code
    if loop.role != PARALLEL or owns_by_coordinate(scope, loop):
        yield begin, end
        return
    if nest.balanced:
        cuts = scope.array("cuts", "int64_t")
        yield f"{cuts}[share]", f"{cuts}[share + 1]"
        return
    begin, end, shares = code.integer("begin", begin), code.integer("end", end), scope.number("shares")
    if not nest.part.chunk:
        length = code.integer("length", f"{end} - {begin}")
        yield f"{begin} + {length} * share / {shares}", f"{begin} + {length} * (share + 1) / {shares}"
        return
    chunk = scope.number("chunk")
    if nest.depths[loop.axis] == 0:
        first = code.let("int64_t", "first", 0)
        queue = f"{scope.scratch()} + {scope.number('queue')}"
        with code.inside(While(f"({first} = {begin} + claim({queue}, {chunk})) < {end}")):
            yield first, f"smaller({first} + {chunk}, {end})"
    else:
        with code.count("first", f"{begin} + share * {chunk}", end, f"{shares} * {chunk}") as first:
            yield first, f"smaller({first} + {chunk}, {end})"
