"""The name of a part's general code, found without lowering it."""

import hashlib
from functools import lru_cache

from waco_kernels.lowering.generality import Generality, last_cover
from waco_kernels.lowering.scope import constant_split
from waco_kernels.lowering.staging import whole_blocks
from waco_kernels.notation.expression import Expression
from waco_kernels.notation.tree import Access, Apply, Node
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import LANES, MIRRORED, PARALLEL, REPEATED, SERIAL, SHARED


@lru_cache(maxsize=1024)
def part_key(nest: Nest, vector_bytes: int, asked: Generality) -> str:
    """Nests of one dtype that have equal keys lower to the same general code, but for its names."""
    part, general, number = nest.part, asked.possible(nest), nest.expression.indices.index
    roles = [SERIAL if general.threads and loop.role == PARALLEL else loop.role for loop in part.loops]
    width: object = nest.problem.width
    if general.width:
        in_lanes, vector = part.loops[-1].role == LANES, vector_bytes // nest.problem.dtype.itemsize
        width = (*last_cover(nest, vector), whole_blocks(nest.straightened)) if in_lanes else "any"
    facts = (
        structure(nest.expression),
        [
            (number(level.axis.index), level.axis.kind, level.kind, level.traits.gapless or nest.bits(level))
            for level in part.levels
        ],
        [
            (number(loop.axis.index), loop.axis.kind, role, loop.count)
            for loop, role in zip(part.loops, roles, strict=True)
        ],
        sorted((number(index), constant_split(nest, index)) for index in nest.splits),
        width,
        (nest.row_granule, nest.in_pieces, part.bundle, part.inside),
        tuple(general),
        bool(part.chunk) and not general.threads,
        bool(part.prefetch) if general.prefetch else part.prefetch,
        (part.stream, part.gather, part.copy, part.hoist, part.shuffle, bool(part.fresh)),
        (part.words, part.together, part.paced, part.segment),
        (part.turn, nest.window_level),
        (_values(nest), part.ahead and (part.values or "apart")),
    )
    return hashlib.blake2b(repr(facts).encode(), digest_size=10).hexdigest()


def _values(nest: Nest) -> object:
    """The two kinds of pool differ only in their packing."""
    way = nest.part.values
    return (way, nest.term_bits) if way == SHARED else REPEATED if way == MIRRORED else way


@lru_cache(maxsize=64)
def structure(expression: Expression) -> str:
    """The expression with numbers for names, as a kernel's operands and arguments count them."""

    def indices(access: Access) -> list[int]:
        return [expression.indices.index(index) for index in access.indices]

    def numbered(node: Node) -> object:
        if isinstance(node, Access):
            return expression.operands.index(node.name), indices(node)
        if isinstance(node, Apply):
            return type(node).__name__, node.function, [numbered(each) for each in node.arguments]
        return node

    nodes = [numbered(node) for node in (*expression.factors, expression.epilogue)]
    # The packer puts the modes in order, so a kernel needn't know how the caller has them.
    return repr((indices(expression.output), sorted(indices(expression.sparse)), nodes, expression.reduction))
