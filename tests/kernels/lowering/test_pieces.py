"""Rows sorted anew in each block of columns, against a dense float64 result."""

import numpy as np
import pytest
from cases import assert_close, dense_answer, masks, operands_of, sparse_of
from guarded import against_guard

from waco_kernels.errors import InputError
from waco_kernels.ir.arguments import Argument, Field
from waco_kernels.kernel import build
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.text import read

PIECES = (
    "order=pieces:10 split=i:4,j:8,k:7 levels=k.1:U,i.1:C16,k.slot:R,i.0:U,k.0:S8 "
    "loops=j.1:parallel,k.1,i.1,k.slot:unrolled2,i.0:unrolled,j.0:lanes copy shuffle words"
)
SPMM = Problem.parse("spmm:21")


@pytest.mark.parametrize(
    ("problem", "text"),
    [
        (SPMM, PIECES),
        (Problem.parse("spmm:5", "float64"), PIECES.replace("copy", "chunk=1")),
        (
            Problem.create("C[i,j] = relu(d[i] * A[i,k] * B[k,j] + b[j])", 2, "float32", 16),
            f"{PIECES} stream",
        ),
        (Problem.create("C[i,j] = A[k,i] * B[k,j]", 2, "float32", 16), PIECES),
    ],
    ids=["tail", "uncopied", "fused", "transposed"],
)
def test_awkward_patterns_between_guard_pages(problem, text):
    for name, mask in masks(2).items():
        dense, sparse = sparse_of(mask, problem.dtype)
        kernel = build(sparse, problem, read(text), Target.detect(threads=3))
        operands = operands_of(problem, dense.shape)
        B = operands[problem.expression.operands.index("B")].astype(np.float64)
        if len(operands) == 3:
            expected = np.maximum(operands[0][:, None] * (dense @ B) + operands[2], 0)
        else:
            expected = dense @ B if problem.name else dense.T @ B
        for side in ("start", "end"):
            blank = np.full(expected.shape, np.nan, problem.dtype)
            *inputs, out = (against_guard(each, side) for each in (*operands, blank))
            assert_close(kernel.call(*inputs, out=out), expected, name)


def test_padding_never_meets_an_infinity():
    mask = np.random.default_rng(0).random((30, 40)) < 0.3
    dense, sparse = sparse_of(mask, "float32")
    (B,) = operands_of(SPMM, dense.shape)
    expected = dense_answer(SPMM, dense, [B])
    B[7, 20] = np.inf
    expected[mask[:, 7], 20] = np.inf * dense[mask[:, 7], 7]
    assert_close(build(sparse, SPMM, read(PIECES), Target.detect(threads=2)).call(B), expected)


def test_each_block_has_its_own_order():
    mask = np.random.default_rng(0).random((30, 21)) < 0.4
    kernel = build(sparse_of(mask, "float32")[1], SPMM, read(PIECES), Target.detect(threads=2))
    orders = kernel.packed.argument(0, Argument(Field.ROWS))[:90].reshape(3, 30)
    lengths = np.take_along_axis(mask.reshape(30, 3, 7).sum(2).T, orders, 1)
    assert np.all(np.diff(lengths.reshape(9, 10)) <= 0)
    np.testing.assert_array_equal(np.sort(orders.reshape(3, 3, 10)).reshape(3, 30), [range(30)] * 3)


@pytest.mark.parametrize(
    "edit", [("j.1:parallel,k.1,i.1", "j.1,k.1,i.1:parallel"), ("i.1:C16", "i.1:U"), ("copy", "prefetch=2")]
)
def test_other_nests_are_refused(edit):
    _, sparse = sparse_of(np.eye(9), "float32")
    with pytest.raises(InputError, match="order=pieces needs"):
        build(sparse, SPMM, read(PIECES.replace(*edit)), Target.detect(threads=2))
