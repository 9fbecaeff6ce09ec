"""MTTKRP along each mode, with its factors in either order."""

import numpy as np
import pytest
import scipy.sparse
from cases import assert_close, masks, sparse_of

import waco
from waco_kernels.kernel import banked_choices
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target

DENSE, _ = sparse_of(masks(3)["19x7x23"], "float32")
FACTORS = {
    index: np.random.default_rng(side).uniform(-1, 1, (side, 16)).astype("float32")
    for index, side in zip("abc", DENSE.shape, strict=True)
}


@pytest.mark.parametrize(("kept", "first", "second"), ["abc", "bac", "bca", "cab", "cba"])
def test_every_mode_is_tuned_from_the_bank(monkeypatch, kept, first, second):
    text = f"M[{kept},r] = T[a,b,c] * U[{first},r] * V[{second},r]"
    operands = FACTORS[first], FACTORS[second]
    expected = np.einsum(f"abc,{first}r,{second}r->{kept}r", DENSE.astype(float), *operands)
    with monkeypatch.context() as patch:
        if banked_choices(Problem.parse("mttkrp"), Target.detect()):
            patch.setattr("waco_kernels.kernel.compile_source", None)
        op = waco.tune(scipy.sparse.coo_array(DENSE), text, width=16, measure=2, cache=False)
    assert_close(op(*operands), expected)
    assert op.schedule.parts[0].levels[0].axis.index == kept
    op.update_values(scipy.sparse.coo_array(2 * DENSE))
    assert_close(op(*operands), 2 * expected)

    segments = f"levels={kept}:U,{first}:N,{second}.slot:U,{second}:S segment=2"
    schedule = f"{segments} loops={kept}:parallel,{first},{second}.slot,r"
    given = waco.compile(scipy.sparse.coo_array(DENSE), text, width=16, schedule=schedule)
    assert_close(given(*operands), expected)
