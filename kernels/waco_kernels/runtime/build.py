"""C source to a loaded shared object, through a cache on disk."""

from __future__ import annotations

import ctypes
import hashlib
import platform
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from waco_kernels.errors import CompilerError
from waco_kernels.runtime import cache, machine
from waco_kernels.runtime.cache import cache_folder
from waco_kernels.runtime.toolchain import Compiler


@dataclass(frozen=True)
class Library:
    """`path` is its place in the cache, which may drop it at any time."""

    path: Path
    handle: ctypes.CDLL
    was_cached: bool

    def address(self, symbol: str) -> int:
        return ctypes.cast(self.handle[symbol], ctypes.c_void_p).value or 0


_loaded: dict[Path, Library] = {}
_compartments: list[str] = []
_logs: list[list[tuple[float, float]]] = []


@contextmanager
def compilations() -> Iterator[list[tuple[float, float]]]:
    """Meanwhile the list gains the start and end of each run of a compiler, on any thread."""
    _logs.append([])
    try:
        yield _logs[-1]
    finally:
        _logs.pop()


@contextmanager
def compartment(name: str) -> Iterator[None]:
    """Meanwhile all threads find in the cache only what was built under this name."""
    _compartments.append(name)
    try:
        yield
    finally:
        _compartments.pop()


def build_library(source: str, compiler: Compiler, flags: Sequence[str], slot: str | None = None) -> Library:
    """Of the sources that name one `slot`, the cache keeps only the last."""
    # What "native" means depends on the CPU, so there the CPU is part of the key.
    cpu = machine.cpu_name() if any("native" in word for word in (*compiler.command, *flags)) else ""
    recipe = (compiler, tuple(flags), platform.system(), platform.machine(), cpu, *_compartments)
    objects, name = cache_folder() / "objects", f"{_key(source, *recipe)}.so"
    entry = objects / (name if slot is None else _key(slot, *recipe))
    path = entry if slot is None else entry / name
    if path in _loaded:
        return _loaded[path]
    try:
        library = _load(path, entry) or _compile(source, compiler, flags, path, entry)
    except OSError as error:
        raise CompilerError(
            f"can't keep or load a kernel in the cache (see WACO_CACHE_DIR): {error}"
        ) from error
    _loaded[path] = replace(library, was_cached=True)
    return library


def _key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _receipt(path: Path, data: bytes) -> Path:
    """An empty file whose name vouches for these bytes, since loading a cut object kills the process."""
    return path.with_suffix(f".{hashlib.sha256(data).hexdigest()[:16]}")


def _load(path: Path, entry: Path) -> Library | None:
    with suppress(OSError):
        if _receipt(path, path.read_bytes()).exists():
            cache.touch(entry)
            return Library(path, ctypes.CDLL(str(path)), was_cached=True)
    return None


def _compile(source: str, compiler: Compiler, flags: Sequence[str], path: Path, entry: Path) -> Library:
    """Build and load in a private folder, so that other processes may race for the object, or drop it."""
    folder = cache.draft_in(entry.parent)
    folder.mkdir(parents=True)
    try:
        code, built = folder / "kernel.c", folder / "kernel.so"
        code.write_text(source, encoding="utf-8")
        began = time.perf_counter()
        compiler.run("-shared", "-fPIC", "-pipe", str(code), "-o", str(built), *flags, "-lm")
        for log in _logs:
            log.append((began, time.perf_counter()))
        library = Library(path, ctypes.CDLL(str(built)), was_cached=False)
        with suppress(OSError):
            _keep(built, path, entry)
        return library
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _keep(built: Path, path: Path, entry: Path) -> None:
    data = built.read_bytes()
    if entry != path:
        entry.mkdir(exist_ok=True)
        for earlier in entry.iterdir():
            if earlier.stem != path.stem:
                earlier.unlink(missing_ok=True)
    _receipt(path, data).touch()
    built.replace(path)
    cache.charge(entry, len(data))
