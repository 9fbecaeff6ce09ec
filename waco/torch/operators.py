"""SpMM and sampled dot products as torch operators. Each one's gradients are made of the two."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from waco.torch.handle import find
from waco.torch.transforms import bilinear, is_transformed, refuse_forward_mode
from waco_kernels.notation.problem import Problem

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"relu": torch.relu, "gelu": torch.nn.functional.gelu}


def multiply(
    ticket: Tensor,
    values: Tensor,
    dense: Tensor,
    bias: Tensor | None,
    rows: int,
    transposed: bool,
    activation: str,
) -> Tensor:
    """`activation(A @ dense + bias[:, None])`, where A has the ticket's pattern and these values."""
    if not is_transformed():
        return _multiply(ticket, values, dense, bias, rows, transposed, activation)
    sums = _transformed_multiply(ticket, values, dense, None, rows, transposed, "")
    sums = sums if bias is None else sums + bias[:, None]
    return _ACTIVATIONS[activation](sums) if activation else sums


def dots(ticket: Tensor, left: Tensor, right: Tensor, nonzeros: int) -> Tensor:
    """`left @ right.T` at each entry of the ticket's pattern."""
    return (_transformed_dots if is_transformed() else _dots)(ticket, left, right, nonzeros)


@cache
def problem_of(operation: str, dtype: np.dtype, width: int | None, reduction: str = "sum") -> Problem:
    return Problem.create(operation, 2, dtype, width).reduced(reduction)


def array_of(tensor: Tensor) -> np.ndarray:
    """The tensor's own memory, if it is contiguous. Torch copies any other faster than NumPy does."""
    return tensor.detach().resolve_neg().contiguous().numpy()


def as_it_lies(matrix: Tensor) -> np.ndarray:
    """Its own memory also if it is the transpose of a contiguous one."""
    return array_of(matrix.T).T if matrix.T.is_contiguous() else array_of(matrix)


@torch.library.custom_op("waco::multiply", mutates_args=(), device_types="cpu")
def _multiply(
    ticket: Tensor,
    values: Tensor,
    dense: Tensor,
    bias: Tensor | None,
    rows: int,
    transposed: bool,
    activation: str,
) -> Tensor:
    refuse_forward_mode()
    result = dense.new_empty((rows, dense.shape[1]))
    multiply_into(result, ticket, values, dense, bias, transposed, activation)
    return result


def multiply_into(
    result: Tensor,
    ticket: Tensor,
    values: Tensor,
    dense: Tensor,
    bias: Tensor | None,
    transposed: bool,
    activation: str,
) -> None:
    """The work of `multiply`, for a result in either order, and with no gradient."""
    matrix, width = find(ticket).matrix(array_of(values)), dense.shape[1]
    operand, out, j = as_it_lies(dense), result.numpy(), ",j"
    if width == 1:
        operand, out, j = operand[:, 0], out[:, 0], ""
    body = f"A[i,k] * B[k{j}]" + ("" if bias is None else " + b[i]")
    text = f"C[i{j}] = " + (f"{activation}({body})" if activation else body)
    problem = problem_of(text, out.dtype, width if j else None)
    operands = [operand] if bias is None else [operand, array_of(bias)]
    (matrix.transposed if transposed else matrix).multiply(problem, operands, out)


@torch.library.custom_op("waco::dots", mutates_args=(), device_types="cpu")
def _dots(ticket: Tensor, left: Tensor, right: Tensor, nonzeros: int) -> Tensor:
    refuse_forward_mode()
    result = left.new_empty((nonzeros,))
    out = result.numpy()
    problem = problem_of("sddmm", out.dtype, left.shape[1])
    find(ticket).ones(out.dtype).multiply(problem, [as_it_lies(left), as_it_lies(right)], out)
    return result


@_multiply.register_fake
def _multiply_shape(
    ticket: Tensor,
    values: Tensor,
    dense: Tensor,
    bias: Tensor | None,
    rows: int,
    transposed: bool,
    activation: str,
) -> Tensor:
    return dense.new_empty((rows, dense.shape[1]))


@_dots.register_fake
def _dots_shape(ticket: Tensor, left: Tensor, right: Tensor, nonzeros: int) -> Tensor:
    return left.new_empty((nonzeros,))


def _multiply_setup(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ticket, values, dense, bias, ctx.rows, ctx.transposed, ctx.activation = inputs
    ctx.columns = dense.shape[0]
    needs_dense = values.requires_grad or ctx.activation == "gelu"
    ctx.save_for_backward(
        ticket, values, dense if needs_dense else None, bias, output if ctx.activation == "relu" else None
    )


def _multiply_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    ticket, values, dense, bias, output = ctx.saved_tensors
    if ctx.activation == "relu":
        gradient = torch.ops.aten.threshold_backward(gradient, output, 0)
    elif ctx.activation == "gelu":  # The fused kernel kept no sums, so they are computed again.
        sums = multiply(ticket, values, dense, bias, ctx.rows, ctx.transposed, "")
        gradient = torch.ops.aten.gelu_backward(gradient, sums)
    needed = ctx.needs_input_grad
    of_factors = _product_gradients(needed, gradient, ticket, values, dense, ctx.columns, ctx.transposed)
    return None, *of_factors, gradient.sum(1) if bias is not None and needed[3] else None, None, None, None


def _product_gradients(
    needed: Sequence[bool],
    gradient: Tensor,
    ticket: Tensor,
    values: Tensor,
    dense: Tensor,
    columns: int,
    transposed: bool,
) -> tuple[Tensor | None, Tensor | None]:
    gradient = gradient if gradient.T.is_contiguous() else gradient.contiguous()
    left, right = (dense, gradient) if transposed else (gradient, dense)
    return (
        dots(ticket, left, right, values.shape[0]) if needed[1] else None,
        multiply(ticket, values, gradient, None, columns, not transposed, "") if needed[2] else None,
    )


def _plain_multiply_gradients(needed: Sequence[bool], gradient: Tensor, *inputs: Any) -> Any:
    ticket, values, dense, _, _, transposed, _ = inputs
    return _product_gradients(needed, gradient, ticket, values, dense, dense.shape[0], transposed)


def _dots_setup(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:3])


def _dots_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    return None, *_dots_gradients(ctx.needs_input_grad, gradient, *ctx.saved_tensors), None


def _dots_gradients(
    needed: Sequence[bool], gradient: Tensor, ticket: Tensor, left: Tensor, right: Tensor, *_: int
) -> tuple[Tensor | None, Tensor | None]:
    return (
        multiply(ticket, gradient, right, None, left.shape[0], False, "") if needed[1] else None,
        multiply(ticket, gradient, left, None, right.shape[0], True, "") if needed[2] else None,
    )


_multiply.register_autograd(_multiply_backward, setup_context=_multiply_setup)
_dots.register_autograd(_dots_backward, setup_context=_dots_setup)
_transformed_multiply = bilinear(_multiply, _plain_multiply_gradients)
_transformed_dots = bilinear(_dots, _dots_gradients)
