"""The WACO authors' `.csr`: little-endian int32 rows, columns, entries, pointers and indices."""

from typing import IO

import numpy as np

from waco.readers.assembly import SparseArray, check_size, from_rows
from waco_kernels.errors import InputError

_BLOCK = 2**24


def read(stream: IO[bytes]) -> SparseArray:
    *shape, entries = _integers(stream, 3).tolist()
    check_size(shape, entries)
    pointers, columns = _integers(stream, shape[0] + 1), _integers(stream, entries)
    if stream.read(1):
        raise InputError(f"it goes on past the {entries:,} entries that its header promises")
    return from_rows(shape, pointers, columns, np.ones(entries))


def _integers(stream: IO[bytes], count: int) -> np.ndarray:
    # In blocks, so that memory follows what the file holds and not what it promises.
    data = bytearray()
    while missing := 4 * count - len(data):
        block = stream.read(min(missing, _BLOCK))
        if not block:
            raise InputError(f"it is cut short, by at least {missing:,} bytes")
        data += block
    return np.frombuffer(data, "<i4")
