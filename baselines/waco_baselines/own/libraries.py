"""The shared libraries that a method needs, and those that a process has loaded. Only Linux tells."""

import hashlib
import re
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from waco_kernels.runtime.cache import cache_folder
from waco_kernels.runtime.machine import read_probe

SHARED = re.compile(r"(.+?)(?:\.so(?:\.\d\w*)*|(?:\.\d+)*\.dylib)")
"""A shared library's file name, with the part that no version changes."""
_MAPPED_CODE = re.compile(r"^\S+ ..x. \S+ \S+ \S+ +(/.*)$", re.MULTILINE)
_RESOLVED = re.compile(r"^\t(?:(.*) => )?(.*/.*) \(0x[0-9a-f]+\)$", re.MULTILINE)


def loaded_libraries() -> set[Path]:
    """All code that is mapped from a file, but for the kernels that this project compiles."""
    compiled = (cache_folder() / "objects").resolve()
    paths = map(Path, set(_MAPPED_CODE.findall(read_probe("/proc/self/maps"))))
    return {path for path in paths if not path.is_relative_to(compiled) and path.is_file()}


def linked_libraries(path: Path) -> dict[str, Path]:
    """What the loader brings in with a shared object, at any depth, by the names that it is asked for."""
    if not shutil.which("ldd"):
        return {}
    listing = subprocess.run(["ldd", path], capture_output=True, text=True, errors="replace", check=False)
    return {name or found: Path(found).resolve() for name, found in _RESOLVED.findall(listing.stdout)}


def library_hashes(paths: Iterable[Path]) -> dict[str, str]:
    """By file name, since what is stored holds no path."""
    return {path.name: file_hash(path) for path in sorted(paths) if path.is_file()}


def file_hash(path: Path) -> str:
    status = path.stat()
    return _hash(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@cache
def _hash(path: Path, version: object) -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
