"""Column-major arrays. Kernels take row-major ones, so such an array is given as its transpose: `B[j,k]`."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from waco_kernels.notation.expression import Expression
from waco_kernels.notation.problem import Problem
from waco_kernels.notation.tree import Access, Apply, Node, accesses


class Arrays(NamedTuple):
    """Some of the dense operands, and perhaps the output."""

    operands: tuple[str, ...] = ()
    output: bool = False


@lru_cache(maxsize=64)
def column_major(expression: Expression) -> Arrays:
    """The factors and the output whose indices are the one dense index, and then a sparse one."""
    return _with_dense_index_at(expression, 0)


@lru_cache(maxsize=64)
def transposable(expression: Expression) -> Arrays:
    """Those that have these indices in either order."""
    first, last = column_major(expression), _with_dense_index_at(expression, 1)
    return Arrays(first.operands + last.operands, first.output or last.output)


def _with_dense_index_at(expression: Expression, place: int) -> Arrays:
    def fits(access: Access) -> bool:
        indices = access.indices
        dense = len(indices) == 2 and expression.dense_indices == (indices[place],)
        return dense and indices[1 - place] in expression.sparse.indices

    others = {access.name for access in expression.dense_accesses if not fits(access)}
    others |= {access.name for access in accesses(expression.epilogue)}
    return Arrays(tuple(name for name in expression.operands if name not in others), fits(expression.output))


@lru_cache(maxsize=256)
def row_major(problem: Problem) -> Problem:
    """The same with the dense index last."""
    return transposed(problem, *column_major(problem.expression))


def transposed(problem: Problem, operands: Collection[str] = (), output: bool = False) -> Problem:
    """The problem that takes the transposes of these `transposable` arrays."""
    if not operands and not output:
        return problem

    def turned(node: Node) -> Node:
        if isinstance(node, Apply):
            return replace(node, arguments=tuple(map(turned, node.arguments)))
        return _reversed(node) if isinstance(node, Access) and node.name in operands else node

    old = problem.expression
    left, equals, right = old.text.partition("=")
    new = replace(
        old,
        output=_reversed(old.output) if output else old.output,
        factors=tuple(map(turned, old.factors)),
        text=_respelled(left, [old.output.name] if output else []) + equals + _respelled(right, operands),
    )
    return replace(problem, expression=new)


def _reversed(access: Access) -> Access:
    return Access(access.name, access.indices[::-1])


def _respelled(text: str, names: Collection[str]) -> str:
    for name in names:
        text = re.sub(rf"\b({name}\s*)\[\s*(\w+)\s*,\s*(\w+)\s*\]", r"\1[\3,\2]", text)
    return text
