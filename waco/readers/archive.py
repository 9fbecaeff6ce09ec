"""The SuiteSparse collection's `.tar.gz`, in Matrix Market or Rutherford-Boeing form."""

import tarfile
from pathlib import PurePosixPath
from typing import IO

from waco.readers import harwell_boeing, matrix_market
from waco.readers.assembly import SparseArray
from waco_kernels.errors import InputError

_READERS = {".mtx": matrix_market.read, ".rb": harwell_boeing.read}
_BLOCK = 2**20


def read(stream: IO[bytes]) -> SparseArray:
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        member = _main_member(archive)
        contents = archive.extractfile(member)
        assert contents is not None
        try:
            matrix = _READERS[PurePosixPath(member.name).suffix.lower()](contents)
        except InputError as error:
            raise InputError(f"{member.name!r}: {error}") from None
    # The compression's checksum comes last, and only it can show that a digit has changed.
    while stream.read(_BLOCK):
        pass
    return matrix


def _main_member(archive: tarfile.TarFile) -> tarfile.TarInfo:
    """The matrix is `name/name.mtx`. Right-hand sides and coordinates lie beside it, in the same format."""
    others = []
    for member in archive:
        path = PurePosixPath(member.name)
        # macOS adds a hidden twin of every file that it archives.
        if member.isfile() and path.suffix.lower() in _READERS and not path.name.startswith("."):
            if path.stem == path.parent.name:
                return member
            others.append(member)
    if len(others) != 1:
        raise InputError(f"it holds {len(others)} .mtx or .rb files, and none is named after its folder")
    return others[0]
