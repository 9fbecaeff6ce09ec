"""Stored values as a byte each, where few are distinct. `coding.h` does the work."""

from typing import Any

import numpy as np

from waco_kernels.ir.arguments import Argument, Field
from waco_kernels.packing import _packer
from waco_kernels.tensor.reading import Team
from waco_kernels.tensor.slack import empty_with_slack
from waco_kernels.tensor.touching import empty_for


def code(values: np.ndarray, team: Team) -> dict[Argument, Any]:
    """The arguments that stand for a part's stored values. Too many distinct ones stay as they are."""
    table, codes = empty_with_slack(_packer.MOST_CODES, values.dtype), empty_for(team, len(values), np.uint8)
    table[:] = 0
    if (distinct := _packer.code(values, table, codes)) > len(table):
        table, codes = values, empty_with_slack(0, np.uint8)
    return {Argument(Field.VALUES): table, Argument(Field.CODES): codes, Argument(Field.DISTINCT): distinct}
