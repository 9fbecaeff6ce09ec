"""MATLAB's `.mat`: the collection's `Problem.A`, or a file's only sparse matrix."""

import io
import subprocess
import sys
from pathlib import Path
from typing import IO

from waco.readers import npz
from waco.readers.assembly import SparseArray
from waco_kernels.errors import InputError

MAX_BYTES = 2**31
_BLOCK = 2**24


def read(stream: IO[bytes]) -> SparseArray:
    data = bytearray()
    while block := stream.read(_BLOCK):
        data += block
        if not data.startswith(b"MATLAB 5"):
            raise InputError("it isn't a MAT-file of version 5 to 7; save it with -v7, or as Matrix Market")
        if len(data) > MAX_BYTES:
            raise InputError(f"it is past the limit of {MAX_BYTES:,} bytes for a MAT-file")
    # SciPy's `loadmat` can crash on a damaged file, so it gets a process of its own.
    script = Path(__file__).with_name("matlab_process.py")
    child = subprocess.run([sys.executable, "-P", script], input=data, capture_output=True, check=False)
    if child.returncode:
        messages = child.stderr.decode(errors="replace").splitlines()
        raise InputError(messages[-1] if messages and child.returncode > 0 else "the file is damaged")
    return npz.read(io.BytesIO(child.stdout))
