"""The distinct sites of each WACONet layer.

Every input value is 1, so a site's output depends only on which sites its taps fall on. Computing
each distinct site once, and pooling by counts, gives the result of the plain sparse convolution.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from waco.model import _sites
from waco.model.architecture import Architecture
from waco_kernels.tensor.sparse import Sparse

_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Layer(NamedTuple):
    # For each distinct site and tap: the previous layer's distinct site, from 1, or 0 for none.
    sources: np.ndarray
    # The share of the layer's active sites that each distinct one stands for.
    shares: np.ndarray


@dataclass(frozen=True)
class Sites:
    layers: tuple[Layer, ...]
    # How many of the pattern's nonzeros they describe: all of them, unless regions were sampled.
    nonzeros: int


def find_sites(sparse: Sparse, architecture: Architecture) -> Sites:
    """The tables of the whole pattern if it is within the caps, or else of as large a sample as is."""
    if not architecture.layers:
        return Sites((), 0)
    if sparse.nnz <= architecture.most_nonzeros and (
        whole := _tabulate(sparse, np.arange(sparse.nnz, dtype=np.int32), architecture)
    ):
        return whole
    # Growing the sample, rather than shrinking it, makes only the last attempt a costly failure.
    sites = _tabulate(sparse, np.empty(0, np.int32), architecture)
    share = 1
    while share * architecture.regions <= architecture.most_nonzeros:
        sample = _sample_regions(sparse, architecture.regions, share)
        if not (larger := _tabulate(sparse, sample, architecture)):
            break
        sites, share = larger, share * 2
    assert sites is not None
    return sites


def _tabulate(sparse: Sparse, places: np.ndarray, shape: Architecture) -> Sites | None:
    """Of the nonzeros at these places, unless they have too many distinct sites."""
    rows = np.searchsorted(sparse.pointers, places, side="right") - 1
    coordinates = np.array([rows, *(axis[places] for axis in sparse.indices)], np.int32)
    room = min(shape.most_sites, len(places) * shape.layers)
    sources = np.empty(room * max(shape.taps), np.int32)
    counts = np.empty(room, np.int32)
    sizes = np.zeros(shape.layers, np.int64)
    if not _sites.tables(coordinates, shape.order, shape.first_kernel, sources, counts, sizes):
        return None
    layers = []
    for size, taps in zip(sizes, shape.taps, strict=True):
        shares = (counts[:size] / counts[:size].sum()).astype(np.float32)
        layers.append(Layer(sources[: size * taps].reshape(size, taps).copy(), shares))
        sources, counts = sources[size * taps :], counts[size:]
    return Sites(tuple(layers), len(places))


def _sample_regions(sparse: Sparse, regions: int, share: int) -> np.ndarray:
    """Aligned boxes of at most `share` nonzeros, left in place, around nonzeros spread over the pattern."""
    chosen = []
    for region in range(regions):
        # Even steps would fall on the same column of every row of a regular pattern.
        anchor = int((region + (region + 1) * _GOLDEN_RATIO % 1) * sparse.nnz / regions)
        places = np.empty(share, np.int32)
        chosen.append(places[: _sites.region((sparse.pointers, *sparse.indices), anchor, places)])
    ordered = np.sort(np.concatenate(chosen))
    return ordered[np.diff(ordered, prepend=-1) > 0]
