from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
import torch
from torch.nn import functional

from waco.model import forward
from waco.model.architecture import Architecture
from waco.model.inputs import INPUTS, pattern_inputs
from waco.model.sites import find_sites
from waco.training.network import Network
from waco.training.waconet import WACONet
from waco_kernels.tensor.sparse import Sparse


def from_mask(mask):
    return Sparse.from_scipy(scipy.sparse.coo_array(mask.astype(float)))


def scattered(shape, count, seed=0):
    places = np.unique(np.random.default_rng(seed).integers(0, shape, (count, len(shape)), np.int32), axis=0)
    return Sparse.from_coordinates(shape, tuple(places.T), np.ones(len(places)))


def dense_waconet(kernels, mask):
    """Dense convolutions, masked to the active sites, with MinkowskiEngine's mapping of the weights."""
    order = mask.ndim
    convolve = {2: functional.conv2d, 3: functional.conv3d}[order]
    any_active = {2: functional.max_pool2d, 3: functional.max_pool3d}[order]
    features = active = torch.from_numpy(mask).double()[None, None]
    pooled = []
    for number, kernel in enumerate(kernels):
        side = round(len(kernel) ** (1 / order))
        weight = kernel.double().view(*[side] * order, *kernel.shape[1:]).permute(*reversed(range(order + 2)))
        if number:
            active = any_active(active, 2, ceil_mode=True)
        features = convolve(features, weight, stride=2 if number else 1, padding=side // 2).relu() * active
        pooled.append(features[0].flatten(1).sum(dim=1) / active.sum())
    return torch.stack(pooled)


MASKS = {
    "scattered": np.random.default_rng(0).random((37, 53)) < 0.06,
    "crowded": np.random.default_rng(1).random((21, 18)) < 0.6,
    "banded": np.abs(np.subtract.outer(np.arange(70), np.arange(70) - 1)) < 3,
    "one row": np.random.default_rng(2).random((1, 40)) < 0.5,
    "one nonzero": np.ones((1, 1), bool),
    "tensor": np.random.default_rng(3).random((13, 9, 18)) < 0.08,
    "full tensor": np.ones((7, 8, 5), bool),
}


@pytest.mark.parametrize("channels", [32, 16, 5])
@pytest.mark.parametrize("name", MASKS)
def test_matches_masked_dense_convolution_in_values_and_gradients(name, channels):
    mask = MASKS[name]
    architecture = replace(Architecture.for_order(mask.ndim), layers=8, channels=channels)
    torch.manual_seed(0)
    network = WACONet(architecture)
    ours = network(find_sites(from_mask(mask), architecture)).double()
    dense = dense_waconet(network.kernels, mask)
    assert dense[-1 if channels > 5 else 2].max() > 0
    # Each layer is brought to one scale, so that an error in a deep one would show.
    scales = dense.detach().amax(dim=1, keepdim=True).clamp(min=1e-20)
    torch.testing.assert_close(ours / scales, dense / scales, rtol=0, atol=1e-4)
    direction = torch.rand_like(dense) / scales
    gradients = [torch.autograd.grad(out, list(network.kernels), direction) for out in (ours, dense)]
    for found, expected in zip(*gradients, strict=True):
        torch.testing.assert_close(found, expected, rtol=0, atol=1e-4 * float(expected.abs().max()))


def test_a_regular_pattern_is_exact_with_few_sites():
    band = Sparse.from_scipy(scipy.sparse.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(30_000, 30_000)))
    sites = find_sites(band, Architecture())
    assert sites.nonzeros == band.nnz
    assert sum(len(layer.shares) for layer in sites.layers) < 300


def test_an_irregular_pattern_is_read_whole():
    sparse = scattered((3_000, 3_000), 300_000)
    assert find_sites(sparse, Architecture()).nonzeros == sparse.nnz


@pytest.mark.parametrize("shape", [(3_000, 3_000), (3, 2**30), (2**30, 2**30), (200, 100, 300)])
def test_a_pattern_past_the_cap_is_sampled_repeatably(shape):
    sparse, architecture = (
        scattered(shape, 200_000),
        replace(Architecture.for_order(len(shape)), most_sites=8192),
    )
    first, second = (find_sites(sparse, architecture) for _ in range(2))
    assert 100 < first.nonzeros < sparse.nnz
    assert sum(len(layer.shares) for layer in first.layers) <= architecture.most_sites
    for one, other in zip(first.layers, second.layers, strict=True):
        np.testing.assert_array_equal(one.sources, other.sources)


def test_sampled_regions_resemble_the_whole_pattern():
    architecture = Architecture(layers=3, most_sites=8192)
    torch.manual_seed(0)
    network = WACONet(architecture)
    sparse = scattered((1_000, 1_000), 100_000)
    sampled = find_sites(sparse, architecture)
    whole = find_sites(sparse, replace(architecture, most_sites=10**6))
    thinner = find_sites(scattered((1_000, 1_000), 30_000), architecture)
    assert sampled.nonzeros < whole.nonzeros / 5
    error, contrast = ((network(sites) - network(whole)).norm() for sites in (sampled, thinner))
    assert error < contrast / 4


@pytest.mark.parametrize(
    ("shape", "count"), [((90, 70), 500), ((20, 30, 10), 400), ((5, 7), 0), ((0, 0), 0), ((2, 3, 4), 0)]
)
def test_numpy_matches_torch(shape, count):
    architecture = Architecture.for_order(len(shape))
    sparse = scattered(shape, count) if count else Sparse.from_scipy(scipy.sparse.coo_array(shape))
    sites = find_sites(sparse, architecture)
    torch.manual_seed(0)
    network = Network(architecture, len(INPUTS), settings=9).eval()
    network.calibrate(torch.rand(5, architecture.layers, architecture.channels), torch.randn(5, len(INPUTS)))
    inputs, tokens = torch.randn(1, len(INPUTS)), torch.rand(30, 10).argsort()[:, :4]
    with torch.no_grad():
        expected = network(network.pool([sites]), inputs, tokens, torch.arange(30)[None])[0].numpy()

    weights = network.export()
    feature = forward.describe(weights, forward.pool(weights, sites), inputs[0].numpy())
    embeddings = forward.embed(weights, tokens.numpy())
    halves = forward.feature_half(weights, feature) + forward.schedule_half(weights, embeddings)
    assert np.ptp(expected) > 1e-3
    np.testing.assert_allclose(forward.cost(weights, halves), expected, atol=1e-5)
    assert np.isfinite(list(pattern_inputs(sparse).values())).all()


def test_row_statistics():
    mask = np.zeros((5, 8), bool)
    mask[0, :2] = mask[1, :2] = mask[4, :] = True
    inputs = pattern_inputs(from_mask(mask))
    assert inputs["empty_rows"] == pytest.approx(2 / 5)
    lengths = [np.expm1(inputs[name]) for name in ("row_mean", "row_median", "row_longest", "row_spread")]
    assert lengths == pytest.approx([4, 2, 8 / 4, np.std([2, 2, 8]) / 4])
    assert inputs["gaps_of_one"] == pytest.approx(9 / 11, abs=0.01)
