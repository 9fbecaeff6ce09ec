"""The suites that are generated from fixed seeds."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

from waco_kernels.tensor.sparse import Sparse
from waco_suite.corpus import generators, transfer_patterns
from waco_suite.corpus.source import Source
from waco_suite.corpus.varied import varied

_KINDS: dict[Callable[..., Sparse], str] = {
    generators.mesh: "regular mesh",
    generators.power_law: "power-law graph",
    generators.blocked: "dense blocks",
    generators.pruned: "pruned weights",
    generators.banded: "irregular band",
    generators.circuit: "circuit",
    generators.diagonals: "diagonals",
    generators.elements: "finite elements",
    generators.sparsine: "structural problem",
    generators.uniform: "uniform scatter",
    generators.clustered: "clusters",
    generators.long_fibres: "long fibres",
    generators.knowledge_graph: "knowledge graph",
    generators.regions: "regions of different density",
}


def generated(name: str, family: str, load: partial, order: int = 2, split: str | None = None) -> Source:
    return Source(name, family, load, order, split, generated=True, kind=_KINDS[load.func])


def _demo() -> list[Source]:
    matrices = {
        "mesh": partial(generators.mesh, (105, 105)),
        "power-law-graph": partial(generators.power_law, 12_000, 104_000, seed=1),
        "blocked": partial(generators.blocked, 4_800, 102_000, seed=2),
        "pruned-weights": partial(generators.pruned, (1_024, 1_024), 100_000, seed=3),
    }
    tensor = partial(generators.knowledge_graph, (6_000, 40, 6_000), 101_000, seed=4)
    return [
        *(generated(name, name, load) for name, load in matrices.items()),
        generated("knowledge-graph", "knowledge-graph", tensor, order=3),
    ]


def _scale() -> list[Source]:
    return [
        generated(f"mesh-{size}", "mesh", partial(generators.mesh, (side,) * 3))
        for size, side in (("1m", 34), ("10m", 73), ("100m", 156))
    ]


def _coupling() -> list[Source]:
    """The paper's sparsine, and two that stand for its irregular and its blocked matrix."""
    matrices = {
        "sparsine": partial(generators.sparsine),
        "irregular": partial(generators.banded, 10_000, 500_000, seed=5, reach=300),
        "dense-blocks": partial(generators.blocked, 8_000, 600_000, seed=6, block=8),
    }
    return [generated(name, name, load) for name, load in matrices.items()]


def _tensors(split: str, count: int, seed: int, least: int, most: int) -> list[Source]:
    """The kinds take turns, while the sizes rise geometrically from `least` to `most` nonzeros."""
    random = np.random.default_rng(seed)

    def between(low: float, high: float) -> int:
        return round(low * (high / low) ** random.random())

    sources = []
    for number, nnz in enumerate(np.geomspace(least, most, count).astype(int).tolist()):
        kind = ("knowledge-graph", "uniform", "clustered", "long-fibres")[number % 4]
        slices = between(nnz / 300, nnz / 8)
        load: partial[Sparse]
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
        sources.append(generated(f"{kind}-{split}-{number + 1}", f"{kind}-{split}", load, 3, split))
    return sources


# A name and a generator; a seed is added where it takes one.
_MATRICES: dict[str, list[tuple[str, partial]]] = {
    "train": [
        ("grid", partial(generators.mesh, (220, 180))),
        ("grid", partial(generators.mesh, (28, 30, 36))),
        ("graph", partial(generators.power_law, 40_000, 260_000, skew=0.5)),
        ("graph", partial(generators.power_law, 9_000, 600_000, skew=0.8)),
        ("graph", partial(generators.power_law, 150_000, 1_400_000)),
        ("blocks", partial(generators.blocked, 15_000, 450_000, block=3)),
        ("blocks", partial(generators.blocked, 24_000, 1_800_000, block=8)),
        ("weights", partial(generators.pruned, (512, 2_048), 210_000)),
        ("weights", partial(generators.pruned, (3_072, 768), 700_000)),
        ("band", partial(generators.banded, 60_000, 330_000, reach=40)),
        ("band", partial(generators.banded, 20_000, 1_000_000, reach=400, spread=0.2)),
        ("circuit", partial(generators.circuit, 70_000, 400_000)),
        ("scatter", partial(generators.uniform, (2_000, 90_000), 300_000)),
        ("scatter", partial(generators.clustered, (45_000, 30_000), 900_000)),
    ],
    "validation": [
        ("graph", partial(generators.power_law, 25_000, 380_000, skew=0.65)),
        ("blocks", partial(generators.blocked, 12_000, 600_000, block=5)),
        ("weights", partial(generators.pruned, (1_536, 1_536), 240_000)),
        ("circuit", partial(generators.circuit, 110_000, 800_000, hubs=40)),
    ],
    "large": [
        ("graph", partial(generators.power_law, 300_000, 3_500_000, skew=0.6)),
        ("band", partial(generators.banded, 200_000, 5_000_000, reach=1_500)),
        ("grid", partial(generators.mesh, (66, 70, 80))),
    ],
}


def _matrices(group: str, split: str, seed: int) -> list[Source]:
    sources = []
    for number, (kind, make) in enumerate(_MATRICES[group], start=1):
        load = make if make.func is generators.mesh else partial(make, seed=seed + number)
        sources.append(generated(f"{kind}-{group}-{number}", f"{kind}-{split}", load, 2, split))
    return sources


def _regions(split: str, seed: int) -> list[Source]:
    """Each kind with short, middling and long rows."""
    sources = []
    recipes = itertools.product(("scatter", "communities", "bands"), (40_000, 15_000, 6_000))
    for number, (kind, rows) in enumerate(recipes, start=1):
        load = partial(generators.regions, rows, 200_000, seed + number, kind)
        sources.append(generated(f"{kind}-{split}-{number}", f"regions-{kind}-{split}", load, 2, split))
    return sources


def transfer_source(recipe: transfer_patterns.Recipe) -> Source:
    return generated(recipe.name, recipe.family, recipe.load, 2, recipe.split)


def _transfer(rounds: range) -> list[Source]:
    return [transfer_source(recipe) for number in rounds for recipe in transfer_patterns.recipes(number)]


SUITES: dict[str, Callable[[], list[Source]]] = {
    "demo": _demo,
    "scale": _scale,
    "coupling": _coupling,
    "matrices-train": partial(_matrices, "train", "train", 4_000),
    "matrices-validation": partial(_matrices, "validation", "validation", 5_000),
    "matrices-large": partial(_matrices, "large", "train", 6_000),
    "tensors-train": partial(_tensors, "train", 30, 1_000, 10_000, 800_000),
    "tensors-validation": partial(_tensors, "validation", 8, 2_000, 40_000, 600_000),
    "tensors-test": partial(_tensors, "test", 9, 3_000, 56_000, 800_000),
    "regions-train": partial(_regions, "train", 7_000),
    "regions-validation": partial(_regions, "validation", 8_000),
    "regions-test": partial(_regions, "test", 9_000),
    "varied": partial(varied, 2, range(3_400)),
    "tensors-varied": partial(varied, 3, range(800)),
    "transfer": partial(_transfer, range(1)),
    "transfer-more": partial(_transfer, range(1, transfer_patterns.ROUNDS)),
}
