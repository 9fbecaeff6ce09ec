"""The packer's C loops, on int32 arrays."""

import ctypes
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import numpy as np

from waco_kernels.runtime.build import build_library
from waco_kernels.runtime.toolchain import Compiler

Columns = Sequence[np.ndarray]
_libraries: list[ctypes.CDLL] = []


@cache
def load(compiler: Compiler) -> None:
    """Build the packer. Its results don't depend on the compiler, so the first one serves the process."""
    if not _libraries:
        source = files(__package__).joinpath("packer.c").read_text(encoding="utf-8")
        _libraries.append(build_library(source, compiler, ("-O2",)).handle)


def _call(name: str, *arguments: int | np.ndarray | Columns) -> int:
    if not _libraries:
        load(Compiler.find())
    function = _libraries[0][name]
    function.restype = ctypes.c_int64
    status = function(*map(_argument, arguments))
    if status < 0:
        raise MemoryError("out of memory while packing")
    return status


def _argument(value: int | np.ndarray | Columns) -> object:
    if isinstance(value, int):
        return ctypes.c_int64(value)
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(_address(value))
    return (ctypes.c_void_p * len(value))(*map(_address, value))


def _address(array: np.ndarray) -> int:
    assert array.dtype == np.int32 and array.flags.c_contiguous
    return array.ctypes.data


def sort(count: int, keys: Columns) -> np.ndarray:
    order = np.empty(count, np.int32)
    _call("sort", count, keys, len(keys), order)
    return order


def take(source: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """`source[entries]`. NumPy would first copy the entries to 64 bits."""
    out = np.empty_like(entries)
    _call("move", len(entries), out, 0, source, entries, 4)
    return out


def place(target: np.ndarray, places: np.ndarray, source: np.ndarray, entries: np.ndarray) -> None:
    """`target[places] = source[entries]`."""
    source = np.ascontiguousarray(source, target.dtype)
    _call("move", len(entries), target.ctypes.data, places, source.ctypes.data, entries, source.itemsize)


def slots(count: int, keys: Columns) -> np.ndarray:
    out = np.empty(count, np.int32)
    _call("slots", count, sort(count, keys), keys, len(keys), out)
    return out


def masks(keys: Columns, bit: np.ndarray) -> np.ndarray:
    out = np.empty_like(bit)
    _call("masks", len(bit), sort(len(bit), keys), keys, len(keys), bit, out)
    return out


def windows(groups: Columns, lanes: Columns, index: np.ndarray, width: int, most: int) -> np.ndarray:
    out, keys = np.empty_like(index), [*groups, *lanes]
    order = sort(len(index), [*keys, index])
    _call("windows", len(index), order, keys, len(groups), len(keys), index, width, most, out)
    return out


def compress(
    positions: np.ndarray, coordinates: np.ndarray, pointers: np.ndarray, unique: bool
) -> np.ndarray:
    """Fill `pointers`, move `positions` down a level, and return each new position's coordinate."""
    present = np.empty_like(coordinates)
    size = _call(
        "compress", len(positions), positions, coordinates, unique, len(pointers) - 1, pointers, present
    )
    return present[:size]


def near(
    by_row: tuple[np.ndarray, np.ndarray], by_column: tuple[np.ndarray, np.ndarray], memory: int
) -> np.ndarray:
    order = np.empty(len(by_row[0]) - 1, np.int32)
    _call("near", len(order), *by_row, *by_column, memory, order)
    return order
