"""The Deep Learning Matrix Collection's `.smtx`: the sizes, then CSR's pointers and columns."""

from itertools import chain, islice
from typing import IO

import numpy as np

from waco.readers.assembly import SparseArray, check_size, from_rows
from waco.readers.spelling import numbers, whole_numbers
from waco.readers.text import BLOCK, blocks, decoded
from waco_kernels.errors import InputError


def read(stream: IO[bytes]) -> SparseArray:
    # Each array is one line of any length, so the file is taken as words and not as lines.
    pieces = (decoded(block).replace(",", " ").split() for block in blocks(stream, b"\n\t "))
    words = chain.from_iterable(pieces)
    *shape, entries = whole_numbers(list(islice(words, 3)), [3], "rows, columns and entries")
    check_size(shape, entries)
    wanted = shape[0] + 1 + entries
    parsed, found = [], 0
    while found <= wanted and (some := list(islice(words, BLOCK))):
        parsed.append(numbers(some))
        found += len(some)
    if found != wanted:
        amount = "more" if found > wanted else f"only {found:,}"
        raise InputError(f"its header promises {wanted:,} pointers and indices, and it has {amount}")
    pointers, columns = np.split(np.concatenate(parsed), [shape[0] + 1])
    return from_rows(shape, pointers, columns, np.ones(entries))
