"""The named numbers that a model reads beside WACONet's output.

A model file lists the names it was trained on. Add names freely, but never change what one means.
"""

from collections.abc import Collection, Mapping, Sequence
from math import log, log1p, log2

from waco.model._statistics import statistics
from waco_kernels.tensor.sparse import Sparse

LANES = (4, 8, 16)

PATTERN_INPUTS = (
    "rows",
    "columns",
    "middle",
    "nonzeros",
    "empty_rows",
    "row_mean",
    "row_median",
    "row_longest",
    "row_spread",
    "row_change",
    "rows_alike",
    "fibre_length",
    "gaps_of_one",
    "gaps_short",
    "gap",
    "off_diagonal",
)
SETTING_INPUTS = ("width", "dtype_bytes", "threads", "vector_bytes")
INPUTS = PATTERN_INPUTS + SETTING_INPUTS
# How well the pattern would fill each kind of layout, and how often it returns to a column.
_BY_LANES = (
    "diagonal_padding",
    "diagonal_share",
    "column_padding",
    "column_share",
    "window_padding",
    "window_share",
    "wide_window_padding",
    "wide_window_share",
    "run_padding",
    "slice_padding",
    "sorted_padding",
)
_PLAIN = (
    *(f"tile_reuse_{height}" for height in (2, 3, 4)),
    *(f"{mode}_misses_{reach}" for mode in ("last", "middle") for reach in ("near", "far")),
    *(f"long_share_{length}" for length in (32, 128, 512)),
    "longest_share",
    "hot_share",
    *(f"{kind}_likeness_{rank}" for kind in ("nearby", "linked") for rank in (1, 2, 5)),
)
_FOOTPRINTS = ("operand_bytes", "output_bytes", "work")
CIRCUMSTANCES = ("equal_values", "result_unread")
RICH_INPUTS = INPUTS + _BY_LANES + _PLAIN + _FOOTPRINTS + CIRCUMSTANCES


def input_values(named: Mapping[str, float], names: Sequence[str]) -> list[float]:
    """Pick from a pattern's and a setting's inputs, and from those that follow from both."""
    row_bytes = log(2) * (named["width"] + named["dtype_bytes"])
    sizes = (named[name] + row_bytes for name in ("columns", "rows", "nonzeros"))
    lanes = nearest_lanes(named)
    at_lanes = {name: named[f"{name}@{lanes}"] for name in _BY_LANES}
    known = {
        **dict.fromkeys(CIRCUMSTANCES, 0.0),
        **named,
        **dict(zip(_FOOTPRINTS, sizes, strict=True)),
        **at_lanes,
    }
    return [known[name] for name in names]


def setting_inputs(width: int | None, dtype_bytes: int, threads: int, vector_bytes: int) -> dict[str, float]:
    values = (width or 1, dtype_bytes, threads, vector_bytes)
    return {name: log2(value) for name, value in zip(SETTING_INPUTS, values, strict=True)}


def nearest_lanes(setting: Mapping[str, float]) -> int:
    """Of those that the layouts are measured for."""
    lanes = 2 ** (setting["vector_bytes"] - setting["dtype_bytes"])
    return min(LANES, key=lambda known: abs(known - lanes))


def pattern_inputs(sparse: Sparse, lanes: Collection[int] = LANES) -> dict[str, float]:
    """Sizes and lengths are logarithms, paddings those of stored values over nonzeros, and the rest shares.

    What depends on the lanes of a vector is named as in `window_share@8`. What a pattern is too empty
    to have is zero. The headers in `passes/` define each.
    """
    by_lanes = (f"{name}@{count}" for name in _BY_LANES for count in lanes)
    inputs = dict.fromkeys((*PATTERN_INPUTS, *_PLAIN, *by_lanes), 0.0)
    inputs["rows"] = log1p(sparse.shape[0])
    inputs["columns"] = log1p(sparse.shape[-1])
    inputs["middle"] = log1p(sparse.shape[1]) if sparse.order == 3 else 0.0
    inputs["nonzeros"] = log1p(sparse.nnz)
    return inputs | statistics((sparse.pointers, *sparse.indices), sparse.shape[-1], sum(set(lanes)))
