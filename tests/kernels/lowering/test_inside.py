"""Parts that test no edge, between guard pages."""

import numpy as np
import pytest
from cases import assert_close, sparse_of
from guarded import against_guard

from waco_kernels.errors import InputError
from waco_kernels.kernel import build
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.text import read

SPMV = Problem.parse("spmv", "float32")
REST = "levels=i:U,k:C loops=i:parallel,k"
LAYOUTS = {
    "diagonals": "split=i:16 levels=i.1:U,k.diagonal:C,i.0:U loops=i.1:parallel,k.diagonal,i.0:lanes",
    "windows": "split=i:16,k:24 levels=i.1:U,k.window:C,i.0:U,k.0:S8 loops=i.1:parallel,k.window,i.0:lanes",
    "runs": "split=i:2,k:8 levels=i.1:U,k.window:C,i.0:U,k.0:U loops=i.1,k.window,i.0:unrolled,k.0:lanes",
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_slices_at_the_edges_go_to_the_next_part(layout):
    schedule, target = read(f"rows=filled:1 {layout} inside | {REST}"), Target.detect(2)
    for shape in [(301, 301), (301, 203), (208, 301), *((320, 320 + more) for more in range(8))]:
        rows, columns = np.indices(shape)
        dense, sparse = sparse_of(np.isin(columns - rows, (-37, -1, 0, 1, 4)), "float32")
        x, kernel = np.linspace(1, 2, shape[1], dtype=np.float32), build(sparse, SPMV, schedule, target)
        assert kernel.packed.parts[0].rows > shape[0] / 2
        for side in ("start", "end"):
            out = against_guard(np.full(shape[0], np.nan, np.float32), side)
            assert_close(kernel.call(against_guard(x, side), out=out), np.float64(dense) @ x, shape)


def test_a_part_with_every_row_is_refused():
    with pytest.raises(InputError, match="inside needs rows=filled"):
        build(sparse_of(np.eye(3), "float32")[1], SPMV, read(f"{LAYOUTS['runs']} inside"), Target.detect(1))
