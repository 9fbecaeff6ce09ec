import numpy as np

TOO_MANY: int
TOO_NARROW: int
MOST_LEVELS: int
MOST_CODES: int

_Team = tuple[int, bool]
_Matrix = tuple[tuple[int, ...], np.ndarray, tuple[np.ndarray, ...]]

class Plan:
    def __init__(
        self,
        team: _Team,
        matrix: _Matrix,
        layout: bytes,
        near_orders: tuple[np.ndarray | None, ...],
        fewest_slots: tuple[np.ndarray | None, ...],
        numbers: np.ndarray,
        most_bytes: float,
        /,
    ) -> None: ...
    def outcome(self) -> tuple[int, float, tuple[int, int, int], bool]: ...
    def sizes(self) -> tuple[tuple[int, tuple[int, ...], tuple[int, ...]], ...]: ...
    def arrays(self) -> tuple[tuple[int, int, int, int, int], ...]: ...
    def fill(
        self, memory: list[np.ndarray | None], values: np.ndarray | None, entries: np.ndarray | None, /
    ) -> int: ...

def gather(team: _Team, to: np.ndarray, values: np.ndarray, origins: np.ndarray | None, /) -> None: ...
def pool(
    values: np.ndarray,
    run: int,
    room: np.ndarray,
    places: np.ndarray,
    pieces: tuple[int, np.ndarray, np.ndarray | None, np.ndarray] | None,
    /,
) -> int: ...
def code(values: np.ndarray, table: np.ndarray, codes: np.ndarray, /) -> int: ...
def share(
    team: _Team,
    pointers: np.ndarray,
    coordinates: np.ndarray,
    values: np.ndarray | None,
    columns: int,
    run: int,
    value_bytes: int,
    term_bytes: int,
    /,
) -> tuple[int, tuple[bytes, ...]] | None: ...
def near(team: _Team, matrix: _Matrix, memory: int, order: np.ndarray, /) -> int: ...
