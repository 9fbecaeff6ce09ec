"""The Deep Learning Matrix Collection's `.smtx`: the sizes, then CSR's pointers and columns."""

from typing import IO

import numpy as np

from waco.readers.assembly import SparseArray, check_size, from_rows
from waco.readers.text import BLOCK, MAX_LINE, decoded, numbers, whole_numbers
from waco_kernels.errors import InputError


def read(stream: IO[bytes]) -> SparseArray:
    text = decoded(stream)
    while (header := text.readline(MAX_LINE)).isspace():
        pass
    *shape, entries = whole_numbers(header.replace(",", " ").split(), [3], "rows, columns and entries")
    check_size(shape, entries)
    wanted = shape[0] + 1 + entries
    # Each array is one line of any length, so the file is read in blocks that end between words.
    pieces, found, unfinished = [], 0, ""
    while True:
        block = text.read(BLOCK)
        words = (unfinished + block).split()
        unfinished = words.pop() if block and not block[-1].isspace() else ""
        if len(unfinished) > MAX_LINE:
            raise InputError(f"a word is past the limit of {MAX_LINE:,} characters")
        pieces.append(numbers(words))
        found += len(words)
        if not block or found > wanted:
            break
    if found != wanted:
        amount = "more" if found > wanted else f"only {found:,}"
        raise InputError(f"its header promises {wanted:,} pointers and indices, and it has {amount}")
    pointers, columns = np.split(np.concatenate(pieces), [shape[0] + 1])
    return from_rows(shape, pointers, columns, np.ones(entries))
