"""The same pattern with its rows and columns renumbered."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse

from waco_kernels.tensor.sparse import Sparse
from waco_suite.corpus.source import Source


def renumbered(source: Source, ordering: str, seed: int) -> Source:
    return replace(
        source,
        name=f"{source.name}@{ordering}",
        load=partial(_load, source.load, ordering, seed),
        pinned_hash="",
        original=source.name,
        ordering=ordering,
    )


def renumber(sparse: Sparse, ordering: str, seed: int) -> Sparse:
    """A square matrix's rows and columns are numbered alike, so that it keeps its symmetry and diagonal.

    Any other pattern is a graph with a vertex for each index of each mode.
    """
    square = sparse.order == 2 and sparse.shape[0] == sparse.shape[1]
    starts = [0, 0] if square else np.cumsum([0, *sparse.shape[:-1]]).tolist()
    count = starts[-1] + sparse.shape[-1]
    if ordering == "random" or not sparse.nnz:
        order = np.random.default_rng([seed, 2]).permutation(count)
    else:
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        first, *others = (mode + start for mode, start in zip(sparse.coordinates, starts, strict=True))
        ends = np.tile(first, len(others)), np.concatenate(others)
        graph = scipy.sparse.csr_array((np.ones(len(ends[0]), bool), ends), (count, count))
        order = reverse_cuthill_mckee(graph + graph.T, symmetric_mode=True)
    numbers = (
        np.argsort(order[(start <= order) & (order < start + side)]).astype(np.int32)
        for start, side in zip(starts, sparse.shape, strict=True)
    )
    coordinates = tuple(new[mode] for new, mode in zip(numbers, sparse.coordinates, strict=True))
    return Sparse.from_scipy(scipy.sparse.coo_array((sparse.values, coordinates), sparse.shape))


def _load(load: Callable[[], Sparse], ordering: str, seed: int) -> Sparse:
    return renumber(load(), ordering, seed)
