"""A tuned kernel has one width, so a batch of any size is cut and padded to a few widths.

Compiled code would hold a graph for each way to cut, so for it the cutting is hidden in two operators. These
also write a row-major result in place.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from waco.torch.operators import dots, multiply, multiply_into
from waco.torch.transforms import is_transformed, refuse_forward_mode

_WIDTHS = (1, 8, 16, 32, 64, 128, 256)
_WORTH_IN_PLACE = 32  # Rows of a batch.


def multiply_batch(
    ticket: Tensor,
    values: Tensor,
    batch: Tensor,
    bias: Tensor | None,
    outputs: int,
    activation: str,
    contiguous: bool,
) -> Tensor:
    """`activation(batch @ A.T + bias)`, which is column-major unless `contiguous`."""
    whole = torch.compiler.is_compiling() or (contiguous and batch.shape[0] >= _WORTH_IN_PLACE)
    hidden = whole and not is_transformed()
    return (_whole if hidden else _cut)(ticket, values, batch, bias, outputs, False, activation, contiguous)


def _pieces(batch: Tensor) -> Iterator[tuple[Tensor, int]]:
    """Each as columns, and how many of them are no padding."""
    for piece in batch.split(_WIDTHS[-1]):
        count = piece.shape[0]
        for width in _WIDTHS:
            if width >= count:
                break
        yield piece.T if width == count else torch.nn.functional.pad(piece.T, (0, width - count)), count


def _cut(
    ticket: Tensor,
    values: Tensor,
    batch: Tensor,
    bias: Tensor | None,
    outputs: int,
    transposed: bool,
    activation: str,
    contiguous: bool,
) -> Tensor:
    pieces = [
        multiply(ticket, values, columns, bias, outputs, transposed, activation)[:, :count]
        for columns, count in _pieces(batch)
    ]
    if not contiguous:
        return (pieces[0] if len(pieces) == 1 else torch.cat(pieces, 1)).T
    rows = [piece.T.contiguous() for piece in pieces]
    return rows[0] if len(rows) == 1 else torch.cat(rows)


@torch.library.custom_op("waco::multiply_batch", mutates_args=(), device_types="cpu")
def _whole(
    ticket: Tensor,
    values: Tensor,
    batch: Tensor,
    bias: Tensor | None,
    outputs: int,
    transposed: bool,
    activation: str,
    contiguous: bool,
) -> Tensor:
    refuse_forward_mode()
    inputs = ticket, values, batch, bias, outputs, transposed, activation, contiguous
    promised = _whole_shape(*inputs)
    if not contiguous:
        result = _cut(*inputs)
        return result if result.stride() == promised.stride() else promised.copy_(result)
    for (columns, count), rows in zip(_pieces(batch), promised.split(_WIDTHS[-1]), strict=True):
        padded = rows if count == columns.shape[1] else rows.new_empty((columns.shape[1], outputs))
        multiply_into(padded.T, ticket, values, columns, bias, transposed, activation)
        if padded is not rows:
            rows.copy_(padded[:count])
    return promised


@torch.library.custom_op("waco::batch_dots", mutates_args=(), device_types="cpu")
def _whole_dots(ticket: Tensor, left: Tensor, right: Tensor, nonzeros: int) -> Tensor:
    """`left.T @ right` at each entry of the ticket's pattern."""
    total = left.new_zeros((nonzeros,))
    for (one, _), (other, _) in zip(_pieces(left), _pieces(right), strict=True):
        total += dots(ticket, one, other, nonzeros)
    return total


def _whole_shape(ticket: Tensor, values: Tensor, batch: Tensor, *others: Any) -> Tensor:
    _, outputs, _, _, contiguous = others
    count = batch.shape[0]
    return batch.new_empty((count, outputs)) if contiguous else batch.new_empty((outputs, count)).T


@_whole_dots.register_fake
def _whole_dots_shape(ticket: Tensor, left: Tensor, right: Tensor, nonzeros: int) -> Tensor:
    return left.new_empty((nonzeros,))


def _whole_setup(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.outputs, ctx.transposed, ctx.activation, _ = inputs[4:]
    ctx.save_for_backward(*inputs[:4], output if ctx.activation == "relu" else None)


def _whole_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    ticket, values, batch, bias, output = ctx.saved_tensors
    if ctx.activation == "relu":
        gradient = torch.ops.aten.threshold_backward(gradient, output, 0)
    elif ctx.activation == "gelu":  # The fused kernel kept no sums, so they are computed again.
        sums = _whole(ticket, values, batch, bias, ctx.outputs, ctx.transposed, "", True)
        gradient = torch.ops.aten.gelu_backward(gradient, sums)
    needed, sides = ctx.needs_input_grad, (batch, gradient) if ctx.transposed else (gradient, batch)
    return (
        None,
        _whole_dots(ticket, *sides, values.shape[0]) if needed[1] else None,
        _bare(ticket, values, gradient, batch.shape[1], not ctx.transposed) if needed[2] else None,
        gradient.sum(0) if bias is not None and needed[3] else None,
        *[None] * 4,
    )


def _bare(ticket: Tensor, values: Tensor, batch: Tensor, outputs: int, transposed: bool) -> Tensor:
    return _whole(ticket, values, batch, None, outputs, transposed, "", True)


def _dots_setup(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:3])


def _dots_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    (ticket, left, right), needed = ctx.saved_tensors, ctx.needs_input_grad
    return (
        None,
        _bare(ticket, gradient, right, left.shape[1], False) if needed[1] else None,
        _bare(ticket, gradient, left, right.shape[1], True) if needed[2] else None,
        None,
    )


_whole.register_fake(_whole_shape)
_whole.register_autograd(_whole_backward, setup_context=_whole_setup)
_whole_dots.register_autograd(_dots_backward, setup_context=_dots_setup)
