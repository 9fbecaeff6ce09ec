"""C source to a loaded shared object, through a cache on disk."""

from __future__ import annotations

import ctypes
import hashlib
import os
import platform
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs

from waco_kernels.errors import CompilerError
from waco_kernels.runtime import machine
from waco_kernels.runtime.toolchain import Compiler


@dataclass(frozen=True)
class Library:
    path: Path
    handle: ctypes.CDLL
    was_cached: bool

    def address(self, symbol: str) -> int:
        return ctypes.cast(self.handle[symbol], ctypes.c_void_p).value or 0


_loaded: dict[Path, Library] = {}


def cache_folder() -> Path:
    return Path(os.environ.get("WACO_CACHE_DIR") or platformdirs.user_cache_dir("waco-bench")).absolute()


def build_library(source: str, compiler: Compiler, flags: Sequence[str]) -> Library:
    # What "native" means depends on the CPU, so there the CPU is part of the key.
    cpu = machine.cpu_name() if any("native" in word for word in (*compiler.command, *flags)) else ""
    key = repr((source, compiler, tuple(flags), platform.system(), platform.machine(), cpu))
    path = cache_folder() / "objects" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.so"
    if path in _loaded:
        return _loaded[path]
    was_cached = _is_whole(path)
    try:
        if not was_cached:
            _compile(source, compiler, flags, path)
        library = Library(path, ctypes.CDLL(str(path)), was_cached)
    except OSError as error:
        raise CompilerError(
            f"can't keep or load a kernel in the cache (see WACO_CACHE_DIR): {error}"
        ) from error
    _loaded[path] = replace(library, was_cached=True)
    return library


def _receipt(path: Path, data: bytes) -> Path:
    """An empty file whose name vouches for these bytes, since loading a cut object kills the process."""
    return path.with_suffix(f".{hashlib.sha256(data).hexdigest()[:16]}")


def _is_whole(path: Path) -> bool:
    try:
        return _receipt(path, path.read_bytes()).exists()
    except OSError:
        return False


def _compile(source: str, compiler: Compiler, flags: Sequence[str], path: Path) -> None:
    """Build in a private folder and rename, so that processes may race for one object."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        code, built = Path(folder, "kernel.c"), Path(folder, "kernel.so")
        code.write_text(source, encoding="utf-8")
        compiler.run("-shared", "-fPIC", "-pipe", str(code), "-o", str(built), *flags, "-lm")
        _receipt(path, built.read_bytes()).touch()
        built.replace(path)
