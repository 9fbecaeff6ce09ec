"""Arrays that touch a page which can't be read, so that one stray element kills the process."""

import ctypes
import mmap

import numpy as np


def against_guard(array, side):
    pages = -(-array.nbytes // mmap.PAGESIZE)
    memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * mmap.PAGESIZE), np.uint8)
    for page in (0, pages + 1):
        address = ctypes.c_void_p(memory.ctypes.data + page * mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE if side == "start" else (pages + 1) * mmap.PAGESIZE - array.nbytes
    placed = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    placed[...] = array
    return placed
