"""An operation's label is `NAME` or `NAME:WIDTH`, where the name may be index notation."""

import re
from collections.abc import Iterable

from waco_kernels.errors import InputError
from waco_kernels.notation.expression import Expression
from waco_kernels.notation.parser import parse
from waco_kernels.notation.problem import OPERATIONS, Problem
from waco_kernels.notation.tree import accesses

# A column-major array is the row-major array of its transpose, so its order is in its indices.
VARIANTS = {
    "spmv.T": "y[k] = A[i,k] * x[i]",
    "spmm.T": "C[k,j] = A[i,k] * B[i,j]",
    "spmm.F": "C[j,i] = A[i,k] * B[j,k]",
    "spmm.T.F": "C[j,k] = A[i,k] * B[j,i]",
}
SHIPPED = ("spgemm", "sptrsv")
_VARIANTS_IN_ANY_CASE = {name.lower(): name for name in VARIANTS}
_DEFAULT_WIDTHS = {order: width for _, order, width in OPERATIONS.values()}


def split_ops(texts: Iterable[str]) -> list[str]:
    """At the commas outside brackets. A bare number is another width of the operation before it."""
    labels: list[str] = []
    for text in texts:
        depth, items = 0, [""]
        for piece in re.split(r"([,()\[\]])", text):
            depth += (piece in ("(", "[")) - (piece in (")", "]"))
            if piece == "," and not depth:
                items.append("")
            else:
                items[-1] += piece
        for item in filter(None, (" ".join(item.split()) for item in items)):
            is_width = item.isdecimal() and labels and ":" in labels[-1]
            labels.append(f"{labels[-1].partition(':')[0]}:{item}" if is_width else item)
    return labels


def name_and_width(label: str) -> tuple[str, int | None]:
    name, colon, digits = (part.strip() for part in label.partition(":"))
    if colon and not digits.isdecimal():
        raise InputError(f"the width in {label!r} must be a whole number")
    return name if "=" in name else name.lower(), int(digits) if colon else None


def read_problem(label: str, dtype: str = "float32") -> Problem:
    """Of any operation but a plug-in."""
    name, width = name_and_width(label)
    if name in OPERATIONS:
        return Problem.parse(label, dtype)
    if "=" not in name and name not in _VARIANTS_IN_ANY_CASE:
        known = ", ".join([*OPERATIONS, *VARIANTS, *SHIPPED])
        raise InputError(f"unknown operation {name!r}; give one of {known}, index notation or an --op-file")
    text = name if "=" in name else VARIANTS[_VARIANTS_IN_ANY_CASE[name]]
    expression = Expression.parse(text, order := _order(text))
    if not expression.operands:
        raise InputError(f"{text} has no dense operand, so a method could compute it once and for all")
    if width is None and expression.dense_indices:
        width = _DEFAULT_WIDTHS[order]
    return Problem.create(expression, order, Problem.parse("spmv", dtype).dtype, width)


def full_label(label: str) -> str:
    """The one spelling that a run stores, with its width."""
    problem = read_problem(label)
    if variant := _VARIANTS_IN_ANY_CASE.get(name_and_width(label)[0]):
        return variant + problem.label.removeprefix(problem.expression.text)
    return problem.label


def _order(text: str) -> int:
    """Of the sparse operand: the one named A, T or S, or else the one with the most indices."""
    orders = {access.name: len(access.indices) for access in accesses(parse(text)[1])}
    named = (orders[name] for name in "ATS" if orders.get(name) in _DEFAULT_WIDTHS)
    if (order := next(named, max(orders.values(), default=0))) not in _DEFAULT_WIDTHS:
        raise InputError(f"{text} needs a sparse operand with 2 or 3 indices")
    return order
