"""The arrays of `values=shared`. `sums.h` finds the sums, and says what the arrays hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from waco_kernels.errors import InputError
from waco_kernels.ir.arguments import SUM_ARRAYS, Argument, Field, of_sums
from waco_kernels.packing import _packer
from waco_kernels.packing.sharing.factors import factors_of
from waco_kernels.schedule.nest import PIECE, Nest
from waco_kernels.schedule.value import SHARED
from waco_kernels.tensor.reading import Team
from waco_kernels.tensor.touching import copy_for

Arrays = dict[Argument, Any]
_VALUES, _STARTS = Argument(Field.VALUES), of_sums("starts")


def share(nest: Nest, packed: Mapping[Argument, Any], team: Team, known: dict[Any, Any]) -> Arrays:
    """What stands for a part's compressed rows. `known` keeps the sums of all values with factors."""
    pointers, columns = (packed[Argument(Field.LEVEL, 1, name)] for name in ("pointers", "coordinates"))
    values, width = packed[_VALUES], nest.sizes[nest.part.levels[1].axis.index]
    sizes = (width, nest.part.loops[1].count, nest.problem.dtype.itemsize, nest.term_bits // 8)

    def find(values: np.ndarray | None) -> Arrays:
        if (found := _packer.share(team, pointers, columns, values, *sizes)) is None:
            raise InputError("a row is too long for values=shared")
        types = ("i8", "i8", "i4", "u1", f"u{sizes[-1]}", "i4", nest.problem.dtype.name)
        names = (*map(of_sums, SUM_ARRAYS), _VALUES)
        arrays = [copy_for(team, np.frombuffer(*each)) for each in zip(found[1], types, strict=True)]
        return {of_sums("room"): found[0], **dict(zip(names, arrays, strict=True))}

    if (factors := factors_of(pointers, columns, values, width)) is None:
        rows, arrays = np.ones(1, values.dtype), find(values) | {of_sums("value_step"): PIECE}
    else:
        if (key := (SHARED, nest.expression.sparse.indices.index(nest.row), team[0], sizes)) not in known:
            known[key] = find(None)
        rows, starts = factors.rows, known[key][_STARTS] if len(factors.columns) > 1 else np.zeros(1, int)
        pieces = factors.columns.take(starts[:, None] + np.arange(PIECE), mode="clip").ravel()
        step = PIECE * (len(factors.columns) > 1)
        arrays = known[key] | {_VALUES: copy_for(team, pieces), of_sums("value_step"): step}
    scales = copy_for(team, rows if len(rows) > 1 else rows.repeat(PIECE))
    return arrays | {of_sums("scales"): scales, of_sums("scale_step"): int(len(rows) > 1)}
