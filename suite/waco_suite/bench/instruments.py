"""What a race measures or controls besides time: event counters, cold caches, imports and peak memory."""

import builtins
import ctypes
import math
import os
import platform
import struct
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

import numpy as np

from waco_kernels.measure.timer import time_batch
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.build import build_library
from waco_kernels.runtime.launch import make_launcher
from waco_kernels.runtime.machine import cache_sizes, probe_field
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse

Event = tuple[int, int]
"""The `type` and `config` of perf_event_open(2)."""
CACHE_MISSES: Event = (0, 3)

_SYSTEM_CALLS = {("Linux", "x86_64"): 298, ("Linux", "aarch64"): 241}
_ATTRIBUTES = struct.Struct("IIQ24xQ16x")
# A pinned counter is never shared in time, so it is either exact or unreadable.
_PINNED, _EXCLUDE_KERNEL, _EXCLUDE_HYPERVISOR = 1 << 2, 1 << 5, 1 << 6
_CLOSE_ON_EXEC = 8

_LEAST_BYTES = 64 << 20
# Caches don't evict strictly by age, so their own size is not enough.
_TIMES_THE_CACHES = 4


@cache
def can_count(event: Event) -> bool:
    """Virtual machines and containers often have no counters, or forbid them."""
    return count(event, lambda: None) is not None


def count(event: Event, action: Callable[[], object]) -> int | None:
    """Linux's count of the events in user code during `action`, on the threads that exist before it."""
    with ExitStack() as stack:
        descriptors = []
        for task in Path("/proc/self/task").glob("*"):
            if (descriptor := _open(event, int(task.name))) >= 0:
                stack.callback(os.close, descriptor)
                descriptors.append(descriptor)
            elif task.exists():
                return None
        if not descriptors:
            return None
        before = _total(descriptors)
        action()
        after = _total(descriptors)
    return None if before is None or after is None else after - before


def _open(event: Event, thread: int) -> int:
    if (number := _SYSTEM_CALLS.get((platform.system(), platform.machine()))) is None:
        return -1
    flags = _PINNED | _EXCLUDE_KERNEL | _EXCLUDE_HYPERVISOR
    attributes = ctypes.create_string_buffer(_ATTRIBUTES.pack(event[0], _ATTRIBUTES.size, event[1], flags))
    rest = map(ctypes.c_long, (thread, -1, -1, _CLOSE_ON_EXEC))
    return ctypes.CDLL(None).syscall(ctypes.c_long(number), attributes, *rest)


def _total(descriptors: list[int]) -> int | None:
    values = [os.read(descriptor, 8) for descriptor in descriptors]
    return sum(struct.unpack("Q", value)[0] for value in values) if all(values) else None


def flushed_bytes() -> int:
    return max(_LEAST_BYTES, _TIMES_THE_CACHES * sum(cache_sizes().values()))


def make_flush(target: Target) -> Callable[[], None]:
    """It has the team read more than its caches hold."""
    # Only the launcher asks for a product and its arrays.
    problem, operands, out = Problem.parse("spmv"), [np.ones(1, np.float32)], np.ones(1, np.float32)
    sparse = Sparse.from_coordinates((1, 1), [np.zeros(1, np.int32)] * 2, out)
    library = build_library(files(__package__).joinpath("flush.c").read_text(), target.compiler, ("-O2",))
    whole, nothing = (
        make_launcher(library.address("flush"), [_buffer(), words], problem, sparse, threads=target.threads)
        for words in (len(_buffer()), 0)
    )

    def flush() -> None:
        whole(*operands, out=out)
        # The interpreter's own code was evicted too, and fetching it back is no part of a kernel's time.
        time_batch(nothing, operands, out, 1)

    return flush


@cache
def _buffer() -> np.ndarray:
    # Zeros would all be one shared page.
    return np.ones(flushed_bytes() // 8, np.int64)


class ImportClock:
    """Times the outermost imports of the thread that entered it: a process's cost, and not a matrix's."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._importing = False
        self._thread = threading.get_ident()
        self._original = builtins.__import__

    def __enter__(self) -> Self:
        builtins.__import__ = self._timed
        return self

    def __exit__(self, *exception: object) -> None:
        builtins.__import__ = self._original

    def _timed(self, *arguments: Any, **keywords: Any) -> Any:
        if self._importing or threading.get_ident() != self._thread:
            return self._original(*arguments, **keywords)
        self._importing, began = True, time.perf_counter()
        try:
            return self._original(*arguments, **keywords)
        finally:
            self._importing = False
            self.seconds += time.perf_counter() - began


def covered_seconds(spans: Iterable[tuple[float, float]]) -> float:
    """Spans that overlap, as those of compilers side by side do, count once."""
    total, reached = 0.0, -math.inf
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


def reset_peak_memory() -> None:
    """Only Linux can restart the count, so elsewhere the peak is unknown."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_memory_bytes() -> int | None:
    kibibytes = probe_field("/proc/self/status", "VmHWM").removesuffix("kB")
    return int(kibibytes) * 1024 if kibibytes else None
