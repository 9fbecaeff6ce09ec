"""The network in NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from waco.model import forward


@pytest.mark.parametrize("left_stride", [0, 4])
@pytest.mark.parametrize("right_stride", [0, 4])
def test_a_layer_with_no_inputs_gives_its_bias_whatever_lies_in_memory(left_stride, right_stride):
    stray, bias = np.full(64, np.nan, np.float32), np.arange(8, dtype=np.float32)
    weights = {"layer.weight": as_strided(stray, (8, 0), (right_stride,) * 2), "layer.bias": bias}
    assert list(forward.linear(weights, "layer", as_strided(stray, (0,), (left_stride,)))) == list(bias)
