"""Seeded families of patterns. Every value is 1; a requested `nnz` is met approximately."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from waco_kernels.tensor.sparse import Sparse

_NODES_AT_ONCE = 1 << 16

_CONTRAST = 30  # Regions differ in their rows' lengths by up to this factor.
_STRAYS = 0.1


def mesh(sides: tuple[int, ...]) -> Sparse:
    """A grid whose nodes touch all their neighbours: a 9-point stencil in 2-D, 27-point in 3-D.

    It is written in order, a slab at a time, so it needs no sort and no memory beyond its own.
    """
    nodes, nnz = math.prod(sides), math.prod(3 * side - 2 for side in sides)
    moves = np.array(list(itertools.product((-1, 0, 1), repeat=len(sides))))
    offsets = (moves @ [math.prod(sides[axis + 1 :]) for axis in range(len(sides))]).astype(np.int32)
    pointers, columns = np.zeros(nodes + 1, np.int32), np.empty(nnz, np.int32)
    filled = 0
    for first in range(0, nodes, _NODES_AT_ONCE):
        slab = np.arange(first, min(first + _NODES_AT_ONCE, nodes), dtype=np.int32)
        inside = np.ones((len(slab), len(moves)), bool)
        for place, side, move in zip(np.unravel_index(slab, sides), sides, moves.T, strict=True):
            inside &= ((place > 0)[:, None] | (move >= 0)) & ((place < side - 1)[:, None] | (move <= 0))
        neighbours = (slab[:, None] + offsets)[inside]
        columns[filled : filled + len(neighbours)] = neighbours
        pointers[slab + 1] = filled + np.cumsum(inside.sum(axis=1))
        filled += len(neighbours)
    return Sparse((nodes, nodes), pointers, (columns,), np.ones(nnz, np.float32))


def power_law(nodes: int, nnz: int, seed: int, skew: float = 0.7) -> Sparse:
    """An undirected graph in which the node of rank r has a degree in proportion to r ** -skew."""
    random = np.random.default_rng(seed)
    one, other = random.choice(nodes, (2, nnz // 2), p=_popularity(random, nodes, skew))
    return pattern((nodes, nodes), (np.append(one, other), np.append(other, one)))


def blocked(rows: int, nnz: int, seed: int, block: int = 6) -> Sparse:
    """Dense square blocks, on the diagonal and scattered around it."""
    random = np.random.default_rng(seed)
    count = rows // block
    scattered = random.integers(count, size=max(0, nnz // block**2 - count))
    across = (scattered + random.normal(0, count / 12, len(scattered)).astype(int)) % count
    corners = [np.append(np.arange(count), places)[:, None] * block for places in (scattered, across)]
    within = np.divmod(np.arange(block**2), block)
    places = [(corner + step).ravel() for corner, step in zip(corners, within, strict=True)]
    return pattern((rows, rows), places)


def pruned(shape: tuple[int, int], nnz: int, seed: int) -> Sparse:
    """The largest weights of a dense layer whose inputs and outputs differ in scale."""
    random = np.random.default_rng(seed)
    scales = np.outer(random.lognormal(0, 0.25, shape[0]), random.lognormal(0, 0.25, shape[1]))
    sizes = np.abs(random.standard_normal(shape) * scales)
    kept = np.argpartition(-sizes, min(nnz, sizes.size - 1), axis=None)[:nnz]
    return pattern(shape, np.unravel_index(kept, shape))


def banded(rows: int, nnz: int, seed: int, reach: int = 200, spread: float = 0.5) -> Sparse:
    """Rows of unequal length, scattered around the diagonal as in a reordered unstructured mesh."""
    random = np.random.default_rng(seed)
    lengths = random.lognormal(0, spread, rows)
    row = np.repeat(np.arange(rows), random.poisson(lengths * nnz / lengths.sum()))
    column = np.clip(row + random.laplace(0, reach, len(row)).astype(int), 0, rows - 1)
    return pattern((rows, rows), (row, column))


def circuit(rows: int, nnz: int, seed: int, hubs: int = 12) -> Sparse:
    """A diagonal, a few links between nearby nodes, and hubs that hold a fifth of the nonzeros."""
    random = np.random.default_rng(seed)
    links, spokes = max(0, (nnz * 4 // 5 - rows) // 2), nnz // 10
    near = random.integers(rows, size=links)
    far = (near + (random.pareto(0.5, links) % rows).astype(int) + 1) % rows
    one = np.concatenate([np.arange(rows), near, random.choice(random.integers(rows, size=hubs), spokes)])
    other = np.concatenate([np.arange(rows), far, random.integers(rows, size=spokes)])
    return pattern((rows, rows), (np.append(one, other), np.append(other, one)))


def diagonals(rows: int, nnz: int, seed: int, holes: float = 0.1) -> Sparse:
    """Diagonals near and far from the main one, each with a share of its entries missing."""
    random = np.random.default_rng(seed)
    count = max(1, nnz // rows)
    offsets = (rows / 3) ** random.random(count) * random.choice([-1, 1], count)
    row, diagonal = np.nonzero(random.random((rows, count)) >= holes)
    return pattern((rows, rows), (row, (row + offsets.astype(int)[diagonal]) % rows))


def elements(rows: int, seed: int, unknowns: int = 3) -> Sparse:
    """A plane mesh that lacks a quarter of its edges, with several coupled unknowns at each node."""
    random = np.random.default_rng(seed)
    nodes = rows // unknowns
    width = math.isqrt(nodes)
    node, edge = np.nonzero(random.random((nodes, 4)) < 0.75)
    neighbour = np.minimum(node + np.array([1, width - 1, width, width + 1])[edge], nodes - 1)
    pairs = (np.concatenate([np.arange(nodes), *ends]) for ends in ((node, neighbour), (neighbour, node)))
    within = np.divmod(np.arange(unknowns**2), unknowns)
    places = [(end[:, None] * unknowns + step).ravel() for end, step in zip(pairs, within, strict=True)]
    return pattern((rows, rows), places)


def sparsine(rows: int = 50_000) -> Sparse:
    """The Hessian of CUTEst's SPARSINE: term i couples the unknowns (k i - 1) mod n, for six small k."""
    terms = (np.arange(1, rows + 1)[:, None] * [1, 2, 3, 5, 7, 11] - 1) % rows
    return pattern((rows, rows), (np.repeat(terms, 6, axis=1).ravel(), np.tile(terms, 6).ravel()))


def uniform(shape: tuple[int, ...], nnz: int, seed: int) -> Sparse:
    """Nonzeros anywhere with equal chance, so that nearly every fibre holds one."""
    random = np.random.default_rng(seed)
    return pattern(shape, [random.integers(size, size=nnz) for size in shape])


def clustered(shape: tuple[int, ...], nnz: int, seed: int, clusters: int = 60) -> Sparse:
    """Clouds of unequal weight around random centres."""
    random = np.random.default_rng(seed)
    cloud = random.choice(clusters, nnz, p=_popularity(random, clusters, 0.6))
    places = [
        random.integers(size, size=clusters)[cloud] + random.normal(0, 2 + size / 80, nnz) for size in shape
    ]
    return pattern(shape, [place.astype(int) % size for place, size in zip(places, shape, strict=True)])


def long_fibres(shape: tuple[int, ...], nnz: int, seed: int, length: int = 40) -> Sparse:
    """Few fibres along the last mode, of about `length` nonzeros each."""
    random = np.random.default_rng(seed)
    count = max(1, nnz // length)
    fibre = random.choice(count, nnz, p=_popularity(random, count, 0.3))
    leading = [random.integers(size, size=count)[fibre] for size in shape[:-1]]
    return pattern(shape, [*leading, random.integers(shape[-1], size=nnz)])


def knowledge_graph(shape: tuple[int, ...], nnz: int, seed: int, skew: float = 0.7) -> Sparse:
    """Entity × relation × entity facts: a few relations hold most, and each has its own favoured objects."""
    random = np.random.default_rng(seed)
    subjects, relations, objects = shape
    subject = random.choice(subjects, nnz, p=_popularity(random, subjects, skew))
    relation = random.choice(relations, nnz, p=_popularity(random, relations, 1.1))
    favoured = random.choice(objects, nnz, p=_popularity(random, objects, skew))
    shifts = random.integers(objects, size=relations)
    return pattern(shape, (subject, relation, (favoured + shifts[relation]) % objects))


def _popularity(random: np.random.Generator, count: int, skew: float) -> NDArray:
    weights = random.permutation(np.arange(1, count + 1) ** -skew)
    return weights / weights.sum()


def pattern(shape: tuple[int, ...], places: Sequence[NDArray]) -> Sparse:
    """With ones at these coordinates, which may repeat and be in any order."""
    flat = np.sort(np.ravel_multi_index(tuple(places), shape))
    flat = flat[np.diff(flat, prepend=-1) > 0]
    return Sparse.from_coordinates(shape, np.unravel_index(flat, shape), np.ones(len(flat), np.float32))


def regions(rows: int, nnz: int, seed: int, kind: str) -> Sparse:
    """Symmetric, with a density that changes from region to region, so that no one tile suits all.

    A link ends anywhere (scatter), mostly in its region (communities), or near the diagonal (bands).
    """
    random = np.random.default_rng(seed)
    count = random.integers(4, 13)
    edges = np.array([0, *np.sort(random.choice(np.arange(1, rows), count - 1, replace=False)), rows])
    weights = np.diff(edges) * _CONTRAST ** random.random(count)
    home, away = random.choice(count, (2, nnz // 2), p=weights / weights.sum())
    one = random.integers(edges[home], edges[home + 1])
    if kind == "bands":
        reach = rows / 10 / _CONTRAST ** random.random(count)
        other = (one + random.laplace(0, reach[home]).astype(int)) % rows
    else:
        if kind == "communities":
            away = np.where(random.random(len(home)) < _STRAYS, away, home)
        other = random.integers(edges[away], edges[away + 1])
    links = scipy.sparse.csr_array((np.ones(len(one), bool), (one, other)), (rows, rows))
    return Sparse.from_scipy((links + links.T).astype(float))
