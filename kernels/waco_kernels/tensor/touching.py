"""Memory whose pages lie with the threads that will read them. A page lies where it is first written."""

from typing import Any

import numpy as np

from waco_kernels.tensor import _rows
from waco_kernels.tensor.slack import empty_with_slack

_WORTH_PLACING = 1 << 20  # Bytes. Fewer stay in the threads' caches, wherever they came from.


def empty_for(
    team: tuple[int, bool], length: int, dtype: Any, places: np.ndarray | None = None
) -> np.ndarray:
    """As `empty_with_slack`, for one thread to fill. Each of the team has touched its even share of it.

    With `places`, a thread's share is the elements that its even share of those names.
    """
    array = empty_with_slack(length, dtype)
    if team[0] > 1 and array.nbytes >= _WORTH_PLACING:
        _rows.touch(team, array, places)
    return array


def copy_for(team: tuple[int, bool], array: np.ndarray, dtype: Any = None) -> np.ndarray:
    copy = empty_for(team, len(array), dtype or array.dtype)
    copy[:] = array
    return copy
