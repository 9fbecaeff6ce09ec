"""Products that run several rows in one loop, at widths that take every size of vector."""

import numpy as np
import pytest
from cases import assert_close, dense_answer, masks, operands_of, precompiled, sparse_of
from guarded import against_guard

from waco_kernels.kernel import build
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.space.choices import read_settings
from waco_kernels.space.space import Space


@pytest.mark.parametrize(
    ("width", "dtype", "family", "settings"),
    [
        (2, "float32", "slices", ""),
        (4, "float32", "slices", "height=8 order=none"),
        (11, "float32", "slices", "long=128"),
        (6, "float64", "slices", "height=2"),
        (16, "float32", "slices", "height=2 unroll=2 order=clusters:64"),
        (8, "float32", "bundles", "sizes=3+2"),
        (45, "float32", "bundles", "shuffle=yes"),
        (8, "float32", "columns", "unroll=4 shuffle=yes"),
        (8, "float32", "columns", "height=6 filled=50"),
        (37, "float32", "columns", "filled=70 shuffle=yes"),
    ],
)
def test_awkward_patterns_and_an_infinity(width, dtype, family, settings):
    problem, target = Problem.parse(f"spmm:{width}", dtype), Target.detect(threads=2)
    for name, mask in masks(2).items():
        dense, sparse = sparse_of(mask, dtype)
        space = Space(sparse, problem, target)
        schedule = space.build((("family", family), *read_settings(settings).items()))
        precompiled([schedule], problem, sparse.shape, target)
        call, (B,) = build(sparse, problem, schedule, target).call, operands_of(problem, dense.shape)
        expected = dense_answer(problem, dense, [B])
        for side in ("start", "end"):
            assert_close(call(against_guard(B, side)), expected, name)
        if B.size:  # Padding points at the first row.
            B[0, -1] = np.inf
            expected[mask[:, 0], -1] = np.inf * dense[mask[:, 0], 0]
            assert_close(call(B), expected, name)
