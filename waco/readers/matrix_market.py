"""Matrix Market (`.mtx`): coordinate or array, in every field and symmetry."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from waco.readers.assembly import SparseArray, check_size, checked_indices, from_triangle
from waco.readers.text import Lines, excerpt, whole_numbers
from waco_kernels.errors import InputError

_LAYOUTS = ("coordinate", "array")
_NUMBERS_IN_VALUE = {"real": 1, "double": 1, "integer": 1, "unsigned-integer": 1, "complex": 2, "pattern": 0}
_SYMMETRIES = ("general", "symmetric", "skew-symmetric", "hermitian")


def read(stream: IO[bytes]) -> SparseArray:
    lines = Lines(stream)
    layout, field, symmetry = _banner(lines)
    return (_read_coordinates if layout == "coordinate" else _read_array)(lines, field, symmetry)


def _banner(lines: Lines) -> tuple[str, str, str]:
    while (line := lines.line()).isspace():
        pass
    words = line.lower().lstrip("% \t").split()
    if words[:1] != ["matrixmarket"]:
        raise InputError(f"it should start with %%MatrixMarket, but starts with {excerpt(line)}")
    kind, layout, field, symmetry = [*words, "", "", "", ""][1:5]
    for word, known in (
        (kind, ("matrix",)),
        (layout, _LAYOUTS),
        (field, tuple(_NUMBERS_IN_VALUE)),
        (symmetry, _SYMMETRIES),
    ):
        if word not in known:
            raise InputError(f"its first line has {excerpt(word)} where it needs {' or '.join(known)}")
    if (layout, field) == ("array", "pattern"):
        raise InputError("its first line declares an array with no values")
    return layout, field, symmetry


def _read_coordinates(lines: Lines, field: str, symmetry: str) -> SparseArray:
    *shape, entries = whole_numbers(lines.words(), [3], "a line of rows, columns and entries")
    check_size(shape, entries)
    rows, columns, values = [], [], []
    for before, piece in _pieces(lines, 2 + _NUMBERS_IN_VALUE[field], entries):
        rows.append(checked_indices(piece[0], shape[0], "row", 1, before))
        columns.append(checked_indices(piece[1], shape[1], "column", 1, before))
        values.append(np.ones(len(piece[0])) if field == "pattern" else _values(piece[2:], field, before))
    return from_triangle(shape, _drain(rows), _drain(columns), _drain(values), symmetry)


def _read_array(lines: Lines, field: str, symmetry: str) -> SparseArray:
    shape = whole_numbers(lines.words(), [2], "a line of rows and columns")
    check_size(shape, shape[0] * shape[1])
    # Values run down each column, from its top or from where the stored triangle begins.
    first_rows = np.zeros(shape[1], np.int64) if symmetry == "general" else np.arange(shape[1])
    first_rows += symmetry == "skew-symmetric"
    starts = np.append(0, np.cumsum(np.maximum(shape[0] - first_rows, 0)))
    rows, columns, values = [], [], []
    for before, piece in _pieces(lines, _NUMBERS_IN_VALUE[field], int(starts[-1])):
        dense = _values(piece, field, before)
        places = np.flatnonzero(dense) + before
        column = np.searchsorted(starts, places, side="right") - 1
        rows.append((places - starts[column] + first_rows[column]).astype(np.int32))
        columns.append(column.astype(np.int32))
        values.append(dense[places - before])
    return from_triangle(shape, _drain(rows), _drain(columns), _drain(values), symmetry)


def _pieces(lines: Lines, width: int, entries: int) -> Iterator[tuple[int, list[np.ndarray]]]:
    """Each piece of the table after the count of earlier entries. The first is empty, so there is one."""
    yield 0, [np.empty(0)] * width
    found = 0
    for piece in lines.table(width):
        if found + len(piece[0]) > entries:
            raise InputError(f"it has more entries than the {entries:,} that its header promises")
        yield found, piece
        found += len(piece[0])
    if found < entries:
        raise InputError(f"it is cut short: its header promises {entries:,} entries, and it has {found:,}")


def _values(parts: list[np.ndarray], field: str, before: int) -> np.ndarray:
    if field == "complex":
        return np.stack(parts, axis=1).view(np.complex128).ravel()
    values = parts[0]
    if field.endswith("integer") and (broken := np.flatnonzero(values != np.floor(values))).size:
        place = before + broken[0] + 1
        raise InputError(f"entry {place:,} is {values[broken[0]]}, but the first line says integer, not real")
    return values


def _drain(pieces: list[np.ndarray]) -> np.ndarray:
    """Join the pieces and let them go, so that a large file is held once."""
    whole = np.concatenate(pieces)
    pieces.clear()
    return whole
