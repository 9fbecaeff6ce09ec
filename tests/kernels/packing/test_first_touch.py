"""Who faults a kernel's arrays in. On a machine with several memory nodes, that decides where they lie."""

import json
import os
import subprocess
import sys

import pytest

from waco_kernels.runtime._launch import THREADING

# Small pages, and no memory that is used again, so that each page of a new array is one fault of one thread.
PROGRAM = """
import ctypes, json, os
libc = ctypes.CDLL(None)
libc.prctl(41, 1, 0, 0, 0)  # PR_SET_THP_DISABLE
libc.mallopt(-3, 1 << 16)  # M_MMAP_THRESHOLD
import numpy as np, scipy.sparse, waco
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # As OpenMP does at its first parallel region.

def faults():
    others = set(os.listdir("/proc/self/task")) - {str(os.getpid())}
    lines = [open(f"/proc/self/task/{each}/stat").read() for each in others]
    return sum(int(line.rpartition(")")[2].split()[7]) for line in lines)

def share(action):
    '''The bytes that the second thread touched first, for each byte of the values.'''
    before = faults()
    result = action()
    return result, (faults() - before) * os.sysconf("SC_PAGESIZE") / A.data.nbytes

upper = scipy.sparse.dia_array((np.random.default_rng(0).random((3, 200_000)), [0, 1, 500]), (200_000,) * 2)
A = (upper + upper.T).tocsr()
diagonals = "split=i:8 levels=i.1:U,k.diagonal:C,i.0:U loops=i.1:parallel,k.diagonal,i.0:lanes"
found = {}
for name, text in {"csr": None, "diagonals": diagonals, "mirrored": f"{diagonals} values=mirrored"}.items():
    op = waco.compile(A, schedule=text, threads=2)
    op.update_values(A.data)
    found[name] = share(lambda: op.update_values(A.data))[1]
    assert np.allclose(op @ np.ones(200_000), A.sum(1))
for name, given in {"same": A, "integers": A.astype(np.int64)}.items():
    found[name] = share(lambda: waco.compile(given, threads=2))[1]
print(json.dumps(found))
"""


@pytest.mark.skipif(sys.platform != "linux" or THREADING != "openmp", reason="needs Linux and OpenMP")
def test_the_second_thread_touches_its_half_first():
    """Binding selects OpenMP's team. In the other, the caller does the part of a thread that comes late."""
    bound = os.environ | {"OMP_PROC_BIND": "close", "OMP_PLACES": "threads", "OMP_NUM_THREADS": "2"}
    found = json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM], env=bound))
    assert 0.4 < found["csr"] < 0.6
    assert 0.4 < found["diagonals"] - found["csr"] < 0.6
    assert 0.25 < found["mirrored"] - found["diagonals"] < 0.45  # Three of the five diagonals are stored.
    assert found["integers"] == pytest.approx(found["same"], abs=0.1)
