"""The built-in suites, all generated from fixed seeds."""

from collections.abc import Callable
from functools import partial

import numpy as np

from waco_kernels.packing.sparse import Sparse
from waco_suite.corpus import generators
from waco_suite.corpus.source import Source


def _demo() -> list[Source]:
    matrices = {
        "mesh": partial(generators.mesh, (105, 105)),
        "power-law-graph": partial(generators.power_law, 12_000, 104_000, seed=1),
        "blocked": partial(generators.blocked, 4_800, 102_000, seed=2),
        "pruned-weights": partial(generators.pruned, (1_024, 1_024), 100_000, seed=3),
    }
    tensor = partial(generators.knowledge_graph, (6_000, 40, 6_000), 101_000, seed=4)
    return [
        *(Source(name, name, load, generated=True) for name, load in matrices.items()),
        Source("knowledge-graph", "knowledge-graph", tensor, order=3, generated=True),
    ]


def _scale() -> list[Source]:
    return [
        Source(f"mesh-{size}", "mesh", partial(generators.mesh, (side,) * 3), generated=True)
        for size, side in (("1m", 34), ("10m", 73), ("100m", 156))
    ]


def _tensors(split: str, count: int, seed: int, least: int, most: int) -> list[Source]:
    """The kinds take turns, while the sizes rise geometrically from `least` to `most` nonzeros."""
    random = np.random.default_rng(seed)

    def between(low: float, high: float) -> int:
        return round(low * (high / low) ** random.random())

    sources = []
    for number, nnz in enumerate(np.geomspace(least, most, count).astype(int).tolist()):
        kind = ("knowledge-graph", "uniform", "clustered", "long-fibres")[number % 4]
        slices = between(nnz / 300, nnz / 8)
        load: Callable[..., Sparse]
        if kind == "knowledge-graph":
            skew = between(40, 90) / 100
            load = partial(generators.knowledge_graph, (slices, between(10, 400), slices), skew=skew)
        elif kind == "uniform":
            load = partial(generators.uniform, (slices, between(50, 10_000), between(200, 20_000)))
        elif kind == "clustered":
            shape = (slices, between(100, 3_000), between(300, 10_000))
            load = partial(generators.clustered, shape, clusters=between(30, 300))
        else:
            shape = (max(1, slices // 4), between(30, 2_000), between(1_000, 20_000))
            load = partial(generators.long_fibres, shape, length=between(8, 120))
        load = partial(load, nnz, seed=seed + number + 1)
        sources.append(
            Source(f"{kind}-{split}-{number + 1}", f"{kind}-{split}", load, 3, split, generated=True)
        )
    return sources


SUITES: dict[str, Callable[[], list[Source]]] = {
    "demo": _demo,
    "scale": _scale,
    "tensors-train": partial(_tensors, "train", 30, 1_000, 10_000, 800_000),
    "tensors-validation": partial(_tensors, "validation", 8, 2_000, 40_000, 600_000),
    "tensors-test": partial(_tensors, "test", 9, 3_000, 56_000, 800_000),
}
