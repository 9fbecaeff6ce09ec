"""Kernels that take several nonzeros at a time: microtiles of dot products, and tensors read in words."""

import numpy as np
import pytest
from cases import assert_close, dense_answer, masks, operands_of, sparse_of
from guarded import against_guard

from waco_kernels.errors import InputError
from waco_kernels.kernel import build
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.text import read
from waco_kernels.space.choices import read_settings
from waco_kernels.space.space import Space

TARGET = Target.detect(threads=3)
SEGMENTS = "levels=i:U,k:N,l.slot:U,l:S16 loops=i:parallel,k,l.slot:unrolled,j:lanes segment=4 hoist words"


def patterns(order):
    """With rows and fibres of every length up to a few steps, and a tensor's row that threads share."""
    found = masks(order)
    found["rising"] = np.tri(15, dtype=bool)[(slice(None), None)[: order - 1]]
    found["full"] = np.ones((11, 5, 6)[:order], bool)  # Its last slice is padded with a row that isn't there.
    if order == 3:
        found["long row"] = np.random.default_rng(0).random((3, 40, 150)) < [[[0.01]], [[0.8]], [[0.1]]]
    return found


@pytest.mark.parametrize(
    ("label", "dtype", "family", "settings"),
    [
        ("sddmm:70", "float32", "microtiles", "prefetch=3"),
        ("sddmm:32", "float64", "microtiles", "height=2 order=near:8 prefetch=8"),
        ("sddmm:8", "float32", "microtiles", "height=3 columns=2"),
        ("sddmm:67", "float32", "microblocks", "height=6 prefetch=3"),
        ("sddmm:19", "float32", "microbands", "band=16"),
        ("mttkrp:16", "float32", "lists", "together=yes bits=32"),
        ("mttkrp:11", "float32", "slices", "long=32"),
        ("mttkrp:16", "float32", "segments", "long=shared order=length:256"),
        ("mttkrp:5", "float64", "segments", "segment=8"),
        ("mttkrp:21", "float64", "panels", "layout=slices"),
    ],
)
def test_awkward_patterns_between_guard_pages(label, dtype, family, settings):
    problem = Problem.parse(label, dtype)
    for name, mask in patterns(problem.order).items():
        dense, sparse = sparse_of(mask, dtype)
        schedule = Space(sparse, problem, TARGET).build(
            (("family", family), *read_settings(settings).items())
        )
        call, operands = build(sparse, problem, schedule, TARGET).call, operands_of(problem, dense.shape)
        expected = dense_answer(problem, dense, operands)
        for side in ("start", "end"):
            out = against_guard(np.full(expected.shape, np.nan, dtype), side)
            assert_close(call(*(against_guard(each, side) for each in operands), out=out), expected, name)


def test_an_epilogue_sees_each_nonzeros_own_coordinates():
    problem = Problem.create("D[i,j] = relu(A[i,j] * B[i,k] * C[j,k] * s[j])", 2, "float32", 16)
    dense, sparse = sparse_of(patterns(2)["rising"], "float32")
    B, C, s = operands_of(problem, dense.shape)
    call = build(sparse, problem, read("levels=i:U,j:C loops=i,j:unrolled4,k:lanes together"), TARGET).call
    assert_close(call(B, C, s), np.maximum(dense * (B @ C.T) * s, 0)[dense != 0])


def test_a_fibre_is_padded_only_to_its_last_segment():
    problem, (dense, sparse) = Problem.parse("mttkrp:4"), sparse_of(masks(3)["19x7x23"], "float32")
    segments = (-(-np.count_nonzero(dense, axis=2) // 4)).sum()
    assert build(sparse, problem, read(SEGMENTS), TARGET).packed.parts[0].sizes == (
        19,
        segments,
        *[4 * segments] * 2,
    )


@pytest.mark.parametrize(
    ("operation", "text", "cause"),
    [
        ("spmm", "levels=i:U,k:C loops=i,k,j segment=4", "needs a tensor"),
        ("mttkrp", SEGMENTS.replace("k:N", "k:C"), "needs the levels"),
        ("mttkrp", SEGMENTS.replace("i:parallel,k", "k,i"), "in that order"),
        ("mttkrp", SEGMENTS.replace("l.slot:unrolled,j:lanes", "j,l.slot:lanes"), "not lanes"),
        ("mttkrp", SEGMENTS.replace(" segment=4", ""), "singleton"),
        ("spmm", "split=i:4 levels=i.1:U,k:C,i.0:M loops=i.1,k:unrolled2,j,i.0:lanes", "must be serial"),
    ],
)
def test_refusals(operation, text, cause):
    problem = Problem.parse(operation)
    with pytest.raises(InputError, match=cause):
        build(sparse_of(np.ones((3,) * problem.order), "float32")[1], problem, read(text), TARGET)
