from collections.abc import Callable
from typing import Any

import numpy as np

THREADING: str
COUNTER_BYTES: int

class Launcher:
    def __init__(
        self,
        function: int,
        arguments: int,
        shapes: int,
        count: int,
        element: int,
        threads: int,
        phases: int,
        scratch_bytes: int,
        convert: Callable[..., Any],
        redo: Callable[..., Any],
        kept: object,
        openmp: bool = True,
        /,
    ) -> None: ...
    def __call__(self, *operands: Any, out: np.ndarray | None = None) -> np.ndarray: ...
    def as_guest(
        self,
        openmp: bool,
        usual_threads: int,
        convert: Callable[..., Any] | None,
        redo: Callable[..., Any] | None,
        /,
    ) -> Launcher: ...

def team_size(threads: int, openmp: bool = True, /) -> int: ...
def read_lines(array: np.ndarray, threads: int, openmp: bool, /) -> None: ...
def thread_limit() -> int: ...
def vector_unit() -> str: ...
