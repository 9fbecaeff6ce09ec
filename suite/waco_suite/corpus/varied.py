"""Endless seeded patterns of the kinds that applications have, for a model to learn from.

Samples name them by number, so what a number gives must never change.
"""

import itertools
import math
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from waco_kernels.tensor.sparse import Sparse
from waco_suite.corpus import generators
from waco_suite.corpus.generators import pattern
from waco_suite.corpus.source import Source

# Ranges of nonzeros, and how often each is drawn.
_SIZES = {(500, 30_000): 0.12, (30_000, 600_000): 0.84, (600_000, 4_000_000): 0.04}


class _Draws:
    def __init__(self, order: int, number: int) -> None:
        self.random = np.random.default_rng([order, number])
        self.nnz = self.between(*list(_SIZES)[self.random.choice(len(_SIZES), p=list(_SIZES.values()))])
        self.seed = int(self.random.integers(2**31))

    def between(self, low: float, high: float) -> int:
        return max(1, round(low * (high / low) ** self.random.random()))

    def one_of(self, *values: int) -> int:
        return int(self.random.choice(values))

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def rows(self, shortest: float, longest: float) -> int:
        """As many as give the rows a mean length in this range, and are not mostly filled."""
        return max(self.nnz * 10 // self.between(10 * shortest, 10 * longest), 2 * math.isqrt(self.nnz))


def _with_unknowns(draw: _Draws, nodes: int, ends: tuple[NDArray, NDArray], unknowns: int) -> Sparse:
    """Boundary conditions remove unknowns, which shifts the later blocks off their alignment."""
    block = np.ones((unknowns, unknowns), np.float32)
    if unknowns > 2 and draw.chance(0.3):  # Not all fields are coupled.
        block = np.maximum(np.eye(unknowns), draw.random.random(block.shape) < 0.4).astype(np.float32)
        block += block.T
    matrix = scipy.sparse.kron(pattern((nodes, nodes), ends).to_scipy(), block, "csr")
    matrix.eliminate_zeros()
    if draw.chance(0.5):
        kept = draw.random.random(nodes * unknowns) > draw.between(1, 100) / 1000
        matrix = matrix[kept][:, kept]
    return pattern(matrix.shape, matrix.tocoo().coords)


def _stencil(draw: _Draws) -> Sparse:
    dimensions, unknowns = draw.one_of(1, 2, 2, 2, 3, 3), draw.one_of(1, 1, 1, 1, 2, 3, 3, 4, 5, 6)
    reach = draw.one_of(1, 1, 2, dimensions) if dimensions > 1 else draw.between(1, 12)
    steps = range(-reach, reach + 1) if dimensions == 1 or draw.chance(0.15) else (-1, 0, 1)
    moves = np.array([m for m in itertools.product(steps, repeat=dimensions) if sum(map(abs, m)) <= reach])
    aspects = np.exp(draw.random.normal(0, 0.5, dimensions))
    scale = (draw.nnz / len(moves) / unknowns**2 / aspects.prod()) ** (1 / dimensions)
    sides = np.maximum(3, aspects * scale).astype(int)
    places = np.indices(tuple(sides)).reshape(dimensions, -1).T
    ends = places[:, None] + moves
    node, move = np.nonzero(((ends >= 0) & (ends < sides)).all(axis=2))
    other = np.ravel_multi_index(tuple(ends[node, move].T), tuple(sides))
    return _with_unknowns(draw, len(places), (node, other), unknowns)


def _nearest(draw: _Draws, nodes: int, count: int, dimensions: int, ordered: bool) -> tuple[NDArray, NDArray]:
    """Each of random points with its nearest. Meshers number them strip by strip, or patch by patch."""
    from scipy.spatial import KDTree

    points = draw.random.random((nodes, dimensions))
    if ordered:
        cells = (points * nodes ** (1 / dimensions)).astype(int).T
        patches = cells // (draw.between(2, 30) if draw.chance(0.5) else 1)
        points = points[np.lexsort([*cells, *patches])]
    return np.repeat(np.arange(nodes), count), KDTree(points).query(points, count)[1].ravel()


def _unstructured(draw: _Draws) -> Sparse:
    dimensions, unknowns = draw.one_of(2, 2, 3), draw.one_of(1, 1, 1, 2, 3, 3, 4, 6)
    count = draw.between(3, 9) if dimensions == 2 else draw.between(8, 26)
    nodes = max(2 * count, draw.nnz // count // unknowns**2)
    one, other = _nearest(draw, nodes, count, dimensions, draw.chance(0.85))
    return _with_unknowns(draw, nodes, (np.append(one, other), np.append(other, one)), unknowns)


def _neighbours(draw: _Draws) -> Sparse:
    count = draw.between(2, 20)
    nodes = max(2 * count, draw.nnz // count)
    one, other = _nearest(draw, nodes, count, draw.one_of(2, 3), draw.chance(0.4))
    ends = (one, other) if draw.chance(0.3) else (np.append(one, other), np.append(other, one))
    return pattern((nodes, nodes), ends)


def _constraints(draw: _Draws, rows: int, columns: int, nnz: int) -> tuple[NDArray, NDArray]:
    """Staircases with their own slopes, as stages of a linear program make, and some entries anywhere."""
    places = []
    for share in draw.random.dirichlet(np.ones(draw.between(1, 8))):
        step = np.arange(count := max(1, int(share * nnz)))
        first, last = np.sort(draw.random.integers(rows, size=2)) if draw.chance(0.4) else (0, rows - 1)
        span = columns if draw.chance(0.5) else draw.between(1 + columns / 20, columns)
        column = draw.random.integers(columns) + step * span // count
        if draw.chance(0.4):
            column = column + draw.random.integers(draw.between(2, 2 + columns), size=count)
        places.append((first + step * (last + 1 - first) // count, column % columns))
    return np.concatenate([row for row, _ in places]), np.concatenate([column for _, column in places])


def _linear_program(draw: _Draws) -> Sparse:
    columns = draw.rows(1.5, 12)
    shape = (max(8, columns // draw.between(1, 40)), columns)
    places = _constraints(draw, *shape, draw.nnz)
    return pattern(shape[::-1], places[::-1]) if draw.chance(0.4) else pattern(shape, places)


def _saddle_point(draw: _Draws) -> Sparse:
    side = draw.rows(3, 16)
    primal = int(side * draw.random.uniform(0.5, 0.8))
    row, column = _constraints(draw, side - primal, primal, max(side, draw.nnz - primal) // 2)
    diagonal = np.arange(primal if draw.chance(0.7) else 0)
    return pattern(
        (side, side), [np.r_[diagonal, row + primal, column], np.r_[diagonal, column, row + primal]]
    )


def _incidence(draw: _Draws) -> Sparse:
    """Rows of one short length over few columns, in lexicographic order as combinatorics lists them."""
    length = draw.between(1, 9)
    rows = max(16, draw.nnz // length)
    columns = max(2 * length, rows // draw.between(1, 400))
    chosen = np.sort(draw.random.integers(columns, size=(rows, length)))
    chosen = chosen[np.lexsort(chosen.T[::-1])] if draw.chance(0.7) else chosen
    places = (np.repeat(np.arange(rows), length), chosen.ravel())
    return pattern((columns, rows), places[::-1]) if draw.chance(0.3) else pattern((rows, columns), places)


def _web(draw: _Draws) -> Sparse:
    """Pages in the order of their addresses, which share their site's menu and link a little elsewhere."""
    pages = draw.rows(4, 40)
    begins = draw.random.random(pages) < 1 / draw.between(4, 400)
    home = np.maximum.accumulate(np.where(begins, np.arange(pages), 0))
    weights = draw.random.lognormal(0, draw.random.uniform(0.5, 1.5), pages)[home]
    lengths = draw.random.poisson(weights * draw.nnz / weights.sum())
    page = np.repeat(np.arange(pages), lengths)
    menu = home[page] + np.arange(len(page)) - (np.cumsum(lengths) - lengths)[page]
    popular = (pages * draw.random.random(len(page)) ** 3).astype(int) * 7919
    strays = draw.random.random(len(page)) < draw.between(5, 50) / 100
    return pattern((pages, pages), (page, np.where(strays, popular, menu) % pages))


def _pruned(draw: _Draws) -> Sparse:
    cells = draw.nnz * draw.between(20, 300) // 10
    rows = 2 ** round(math.log2(math.isqrt(cells) * draw.between(5, 20) / 10))
    shape, height = (rows, max(1, cells // rows // 16) * 16), draw.one_of(1, 1, 1, 4)
    coarse = generators.pruned((rows // height, shape[1]), draw.nnz // height, draw.seed).to_scipy()
    return pattern(shape, scipy.sparse.kron(coarse, np.ones((height, 1)), "coo").coords)


def _graph(draw: _Draws) -> Sparse:
    return generators.power_law(draw.rows(3, 90), draw.nnz, draw.seed, draw.between(20, 100) / 100)


def _band(draw: _Draws) -> Sparse:
    about = draw.between(4, 3000), draw.between(5, 120) / 100
    return generators.banded(draw.rows(3, 100), draw.nnz, draw.seed, *about)


def _circuit(draw: _Draws) -> Sparse:
    return generators.circuit(draw.rows(3, 12), draw.nnz, draw.seed, draw.between(1, 200))


def _diagonals(draw: _Draws) -> Sparse:
    return generators.diagonals(draw.rows(1, 30), draw.nnz, draw.seed, draw.between(1, 400) / 1000)


def _blocks(draw: _Draws) -> Sparse:
    block = draw.between(2, 16)
    return generators.blocked(max(4 * block, draw.rows(block, 300)), draw.nnz, draw.seed, block)


def _scatter(draw: _Draws) -> Sparse:
    shape = (draw.rows(1, 500), draw.rows(1, 500))
    return (generators.uniform if draw.chance(0.5) else generators.clustered)(shape, draw.nnz, draw.seed)


def _regions(draw: _Draws) -> Sparse:
    kind = ("scatter", "communities", "bands")[draw.one_of(0, 1, 2)]
    return generators.regions(draw.rows(4, 60), draw.nnz, draw.seed, kind)


def _facts(draw: _Draws) -> Sparse:
    entities, skew = draw.rows(1, 60), draw.between(30, 95) / 100
    return generators.knowledge_graph((entities, draw.between(4, 1500), entities), draw.nnz, draw.seed, skew)


def _tensor(make: Callable[..., Sparse], draw: _Draws) -> Sparse:
    return make((draw.rows(2, 2000), draw.between(10, 20_000), draw.between(50, 50_000)), draw.nnz, draw.seed)


def _fibres(draw: _Draws) -> Sparse:
    return _tensor(partial(generators.long_fibres, length=draw.between(2, 120)), draw)


_MATRICES = [_stencil, _unstructured, _graph, _saddle_point, _neighbours, _pruned, _circuit, _linear_program]
_MATRICES += [_unstructured, _stencil, _web, _band, _incidence, _diagonals, _blocks, _scatter, _regions]
_KINDS: dict[int, list[tuple[str, Callable[[_Draws], Sparse]]]] = {
    2: [(make.__name__[1:].replace("_", "-"), make) for make in _MATRICES],
    3: [
        ("facts", _facts),
        ("cloud", partial(_tensor, generators.uniform)),
        ("facts", _facts),
        ("clusters", partial(_tensor, generators.clustered)),
        ("fibres", _fibres),
    ],
}


def _make(order: int, number: int) -> Sparse:
    return _KINDS[order][number % len(_KINDS[order])][1](_Draws(order, number))


def varied(order: int, numbers: range) -> list[Source]:
    """The kinds take turns."""
    kinds = ((number, _KINDS[order][number % len(_KINDS[order])][0]) for number in numbers)
    return [
        Source(
            f"{kind}-varied-{n}", f"{kind}-varied", partial(_make, order, n), order, "train", True, kind=kind
        )
        for n, kind in kinds
    ]
