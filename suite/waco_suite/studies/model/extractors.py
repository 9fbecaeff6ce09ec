"""Which view of a pattern lets the cost model rank best?

Every arm reads the shape, width, dtype, threads and vector length, and besides:

- HumanFeature: nothing.
- DenseConv: a 256 × 256 picture of log counts, through five strided convolutions.
- MinkowskiNet: 8,192 nonzeros through six submanifold convolutions, a small stand-in for that network.
- WACONet on the whole pattern, statistics, or both: as `waco train` can use them.
- boosted trees: the statistics, block fills and quantiles of lengths, with 25 trees for each epoch.

The last epoch is judged, on validation patterns, among the schedules that were sampled for each.
"""

import itertools
from typing import Any

import numpy as np

from waco.model.architecture import Architecture
from waco.model.inputs import CIRCUMSTANCES, RICH_INPUTS, SETTING_INPUTS
from waco.model.sites import Layer, Sites
from waco_kernels.tensor.sparse import Sparse
from waco_suite import options
from waco_suite.collect.examples import Corpus
from waco_suite.report.document import Section
from waco_suite.report.studies import Chart, study_section
from waco_suite.store.samples import Origin
from waco_suite.store.studies import Study
from waco_suite.studies.model import arms, dataset
from waco_suite.workers.recorder import Session

_SHAPE = ("rows", "columns", "nonzeros", *SETTING_INPUTS, *CIRCUMSTANCES)
# Each network's extractor, and the named numbers that it reads besides.
NETWORKS = {
    "HumanFeature": ("none", _SHAPE),
    "DenseConv": ("picture", _SHAPE),
    "MinkowskiNet": ("submanifold", _SHAPE),
    "WACONet": ("waconet", _SHAPE),
    "statistics": ("none", RICH_INPUTS),
    "WACONet + statistics": ("waconet", RICH_INPUTS),
}
_TREES = "boosted trees"
# The validation loss at epoch 50, read by eye from the paper's Figure 15.
_PAPER = {"HumanFeature": 0.20, "DenseConv": 0.145, "MinkowskiNet": 0.125, "WACONet": 0.095}

_SIDE = 256
_BANDS, _BAND_NONZEROS = 4, 2048
_BLOCKS = ((2, 1), (4, 1), (8, 1), (1, 4), (1, 16), (2, 2), (4, 4), (8, 8))


def run(
    session: Session,
    samples: options.Samples,
    corpus: options.Corpus = None,
    patterns: arms.Patterns = 100,
    max_nnz: options.MaxNnz = None,
    epochs: options.Epochs = 10,
    steps: arms.Steps = None,
    seeds: options.Seeds = 3,
    processes: options.Processes = 2,
) -> Study:
    """WACONet against other views of a pattern, and against boosted trees."""
    options.require("this study", "studies", "torch", "sklearn")
    found = Corpus(corpus or [])
    data = dataset.load(samples, found, Architecture(), patterns, max_nnz, session.progress)
    makers = {"picture": picture, "submanifold": submanifold, _TREES: block_statistics}
    seen: dict[str, dict[Origin, Any]] = {name: {} for name in makers}
    for origin in session.progress.track("Making the other views", sorted(data.origins, key=repr)):
        pattern = found.pattern(origin)
        for name, make in makers.items():
            seen[name][origin] = make(pattern)
    alike = {"loss": "hinge", "steps": steps or epochs * len(data.taught)}
    settings: dict[str, dict[str, Any]] = {
        arm: {**alike, "extractor": extractor, "inputs": inputs, "views": seen.get(extractor)}
        for arm, (extractor, inputs) in NETWORKS.items()
    }
    settings[_TREES] = {"statistics": seen[_TREES]}
    return arms.train(session, "extractors", data, settings, epochs, seeds, processes, steps=alike["steps"])


def present(study: Study) -> Section:
    order = [*NETWORKS, _TREES]
    return study_section(
        "Feature extractors",
        "The networks share an embedder, a head and the paper's unweighted hinge loss. HumanFeature sees "
        "rows, columns and nonzeros; DenseConv a 256 × 256 picture; MinkowskiNet six submanifold "
        "convolutions. The tuner uses the statistics alone. The trees' costs have no margin, and so no "
        f"hinge loss. {arms.METHOD}",
        [arms.table(study, order, hinge=True)],
        [
            arms.chart(study, order, "hinge", "validation ranking loss"),
            Chart("The paper, Figure 15", "", "validation ranking loss", {"": list(_PAPER.items())}),
            arms.chart(study, order, "first", "speed of the first choice"),
        ],
        "The paper's losses are read by eye from its figure. It had about two million samples of another "
        "space, so only the order of the arms can be compared.",
    )


def picture(sparse: Sparse) -> np.ndarray:
    """The logarithm of the count of nonzeros in each cell of a 256 × 256 grid."""
    row, column = (
        axis.astype(np.int64) * _SIDE // side
        for axis, side in zip(sparse.coordinates, sparse.shape, strict=True)
    )
    counts = np.bincount(row * _SIDE + column, minlength=_SIDE**2)
    return np.log1p(counts).reshape(_SIDE, _SIDE).astype(np.float16)


def submanifold(sparse: Sparse) -> Sites:
    """Tables for 3 × 3 convolutions of stride 1, active at the nonzeros alone. Equal sites are kept once."""
    rows, columns = _bands(sparse)
    pitch = sparse.shape[1] + 2
    keys = rows * pitch + columns
    steps = [down * pitch + across for across, down in itertools.product((-1, 0, 1), repeat=2)]
    wanted = keys[:, None] + steps
    found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    present = keys[found] == wanted
    mixers = np.random.default_rng(0).integers(1 << 62, size=len(steps), dtype=np.uint64)
    numbers, layers = np.ones(len(keys), np.int32), []
    for _ in range(dataset.SUBMANIFOLD_LAYERS):
        sources = np.where(present, numbers[found], 0).astype(np.int32)
        _, firsts, inverse, counts = np.unique(sources.astype(np.uint64) @ mixers, True, True, True)
        layers.append(Layer(sources[firsts], (counts / len(keys)).astype(np.float32)))
        numbers = (inverse + 1).astype(np.int32)
    return Sites(tuple(layers), len(keys))


def block_statistics(sparse: Sparse) -> np.ndarray:
    """How full blocks of several shapes would be, and quantiles of the rows' and columns' lengths."""
    rows, columns = _bands(sparse)
    fills = [
        len(rows) / (len(np.unique(rows // height * sparse.shape[1] + columns // width)) * height * width)
        for height, width in _BLOCKS
    ]
    lengths = [np.quantile(np.bincount(axis), (0.1, 0.5, 0.9, 0.99)) for axis in sparse.coordinates]
    return np.concatenate([fills, *lengths])


def _bands(sparse: Sparse) -> list[np.ndarray]:
    """A few runs of consecutive nonzeros."""
    starts = np.linspace(0, max(0, sparse.nnz - _BAND_NONZEROS), _BANDS).astype(np.int64)
    places = np.unique(starts[:, None] + np.arange(min(sparse.nnz, _BAND_NONZEROS)))
    return [axis[places].astype(np.int64) for axis in sparse.coordinates]
