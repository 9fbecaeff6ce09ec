"""An assignment, taken apart into a sum of products and the epilogue around it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from waco_kernels.errors import InputError
from waco_kernels.notation.parser import parse
from waco_kernels.notation.tree import (
    Access,
    Apply,
    Constant,
    Divisor,
    Node,
    Total,
    accesses,
    factors_of,
    indices_of,
    meaning,
    product,
)
from waco_kernels.notation.zeros import keeps_zero

_SPARSE_NAMES = ("A", "T", "S")
_MOST_OPERANDS = 31  # The launcher holds 32 arrays, with the output.
_MOST_INDICES = 16
REDUCTIONS = ("sum", "mean", "max", "min")


@dataclass(frozen=True)
class Expression:
    """`output = epilogue(total)`, where the total sums `product((sparse, *factors))`.

    A factor may be a `Divisor`, so factors are applied in order, through `product`. Another `reduction`
    than the sum is over each row's stored entries, and gives 0 for a row that has none.
    """

    output: Access
    sparse: Access
    factors: tuple[Node, ...]
    epilogue: Node
    operands: tuple[str, ...]
    text: str = field(compare=False)
    reduction: str = "sum"

    def __hash__(self) -> int:
        """Every table of a tuning asks for it, so it leaves the trees out."""
        return hash((self.output.indices, self.sparse.indices, self.operands))

    @staticmethod
    @lru_cache(maxsize=64)
    def parse(text: str, order: int, sparse_name: str | None = None) -> Expression:
        """Read index notation whose sparse operand has `order` indices."""
        output, body = parse(text)
        body = _folded(body)
        sparse = _find_sparse(body, order, sparse_name)
        factors: list[Node] = []
        epilogue = _separate(body, sparse, set(output.indices), factors)
        if output.indices == sparse.indices:
            # Here the stored value multiplies the finished sum, so a divisor needs another numerator.
            factors.sort(key=lambda factor: isinstance(factor, Divisor))
        names = dict.fromkeys(access.name for access in accesses(body) if access != sparse)
        expression = Expression(output, sparse, tuple(factors), epilogue, tuple(names), text)
        _check_scope(expression)
        return expression

    @cached_property
    def dense_accesses(self) -> tuple[Access, ...]:
        return tuple(access for node in (*self.factors, self.epilogue) for access in accesses(node))

    @cached_property
    def dense_indices(self) -> tuple[str, ...]:
        """Those that the sparse operand lacks. The width is the extent of each."""
        written = (index for access in (self.output, *self.dense_accesses) for index in access.indices)
        return tuple(dict.fromkeys(index for index in written if index not in self.sparse.indices))

    @cached_property
    def indices(self) -> tuple[str, ...]:
        """The sparse operand's, and then the dense ones. Kernels number their arguments in this order.

        Where the result's rows are a tensor's later mode, that comes first, and the others as the factors
        name them. So a product has one kernel, whichever mode it is along.
        """
        sparse = self.sparse.indices
        written = (index for access in (self.output, *self.dense_accesses) for index in access.indices)
        turned = tuple(dict.fromkeys(index for index in (*written, *sparse) if index in sparse))
        is_turned = len(sparse) == 3 and turned[0] != sparse[0] and turned[0] in self.output.indices
        return (turned if is_turned else sparse) + self.dense_indices

    @cached_property
    def sparse_output(self) -> bool:
        """Whether the result is one value for each nonzero."""
        return self.output.indices == self.sparse.indices

    @property
    def selects(self) -> bool:
        """Whether the total is one of the terms, so that a term of zero can change it."""
        return self.reduction in ("max", "min")

    def is_summed(self, index: str) -> bool:
        return index not in self.output.indices


def _folded(node: Node) -> Node:
    """Numbers combine among themselves in float64, as Python's do before NumPy sees them."""
    if not isinstance(node, Apply):
        return node
    arguments = tuple(map(_folded, node.arguments))
    numbers = [each.value for each in arguments if isinstance(each, Constant)]
    if len(numbers) == len(arguments):
        with np.errstate(all="ignore"):
            if np.isfinite(value := meaning(node.function)(*numbers)):
                return Constant(float(value))
    return Apply(node.function, arguments)


def _find_sparse(body: Node, order: int, name: str | None) -> Access:
    fitting = [access for access in accesses(body) if len(access.indices) == order]
    if not fitting:
        raise InputError(f"the sparse operand has {order} dimensions, but no operand has {order} indices")
    named = (access for wanted in (name, *_SPARSE_NAMES) for access in fitting if access.name == wanted)
    sparse = next(named, fitting[0])
    if sum(access.name == sparse.name for access in accesses(body)) > 1:
        raise InputError(f"the sparse operand {sparse.name} may appear only once")
    return sparse


def _separate(node: Node, sparse: Access, kept: set[str], factors: list[Node]) -> Node:
    """Put `Total` in place of the product that holds the sparse operand, and collect its factors."""

    def stays_whole(part: Apply) -> bool:
        """Regrouping changes what overflows, so it is done only where it can take work out of a sum."""
        left, right = map(indices_of, part.arguments)
        return sparse not in accesses(part) and (
            part.function == "/" or left == right or left | right <= kept
        )

    terms = factors_of(node, stays_whole)
    if sparse in terms:
        terms.remove(sparse)
        factors += (term for term in terms if not indices_of(term) <= kept)
        # The others are constant over the sum, so they are applied once, after it.
        return product([Total(), *(term for term in terms if indices_of(term) <= kept)])
    if isinstance(node, Apply):
        if node.function == "/" and node.arguments[1] == sparse:
            raise InputError(f"the sparse operand {sparse.name} can't be a divisor")
        return Apply(node.function, tuple(_separate(each, sparse, kept, factors) for each in node.arguments))
    return node


def _check_scope(expression: Expression) -> None:
    sparse, output = expression.sparse, expression.output
    if len(expression.operands) > _MOST_OPERANDS or len(expression.indices) > _MOST_INDICES:
        raise InputError(
            f"an expression may have at most {_MOST_INDICES} indices and {_MOST_OPERANDS} dense operands"
        )
    read = set(sparse.indices).union(*map(indices_of, expression.factors))
    outside = indices_of(expression.epilogue)
    if stray := sorted(outside - set(output.indices)):
        raise InputError(
            f"index {stray[0]} is summed, so it may appear only in a product with {sparse} itself: "
            f"adding to {sparse.name}, or a second sum, would not be sparse work"
        )
    if missing := [index for index in output.indices if index not in read | outside]:
        raise InputError(f"the output's index {missing[0]} appears in no operand")
    factors = [each for factor in expression.factors for each in factors_of(factor)]
    for factor in factors:
        for index in sorted(indices_of(factor) - set(sparse.indices) - set(output.indices)):
            if isinstance(factor, Apply) and sum(index in indices_of(each) for each in factors) == 1:
                raise InputError(
                    f"the sum over {index} lies inside {product([factor])}; only a product can be summed"
                )
    if set(output.indices) >= set(sparse.indices) and not expression.sparse_output:
        raise InputError(f"a result with every index of {sparse} is sparse, and needs exactly its indices")
    if expression.sparse_output and not keeps_zero(expression.epilogue):
        raise InputError(f"the result needn't be zero where {sparse.name} is, so it would not be sparse")
