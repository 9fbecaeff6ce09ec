import numpy as np

MALFORMED: int
UNSORTED: int
REPEATS: int

def copy(
    team: tuple[int, bool],
    shape: tuple[int, ...],
    nonzeros: int,
    given: tuple[np.ndarray, np.ndarray, np.ndarray | None],
    copies: tuple[np.ndarray, np.ndarray, np.ndarray | None],
    /,
) -> int: ...
def arrange(
    team: tuple[int, bool],
    shape: tuple[int, ...],
    nonzeros: int,
    coordinates: tuple[np.ndarray, ...],
    pointers: np.ndarray,
    indices: tuple[np.ndarray, ...],
    entries: np.ndarray,
    /,
) -> int: ...
def touch(team: tuple[int, bool], array: np.ndarray, places: np.ndarray | None, /) -> None: ...
