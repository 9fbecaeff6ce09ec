"""Stored values as a pool, in which the runs that agree share their memory. `pooling.h` does the work."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from waco_kernels.ir.arguments import Argument, Field
from waco_kernels.packing import _packer
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import MIRRORED
from waco_kernels.tensor.reading import Team
from waco_kernels.tensor.touching import empty_for

_VALUES, _PLACES = Argument(Field.VALUES), Argument(Field.PLACES)


def pool(nest: Nest, packed: Mapping[Argument, Any], team: Team) -> dict[Argument, np.ndarray]:
    """The arrays that stand for a part's stored values."""
    values, run, pieces = packed[_VALUES], nest.part.run, None
    if nest.part.values == MIRRORED:
        pointers, keys = (packed[Argument(Field.LEVEL, 1, name)] for name in ("pointers", "coordinates"))
        pieces = (
            nest.sizes[nest.part.levels[1].axis.index],
            pointers,
            packed.get(Argument(Field.ROWS)),
            keys,
        )
    places, room = empty_for(team, len(values) // run, np.int32), np.empty(2 * len(values), values.dtype)
    pooled = empty_for(team, _packer.pool(values, run, room, places, pieces), values.dtype, places)
    pooled[:] = room[: len(pooled)]
    return {_VALUES: pooled, _PLACES: places}
