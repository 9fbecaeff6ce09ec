"""A method's file, read once so that every worker and host times the same text."""

from __future__ import annotations

import hashlib
import re
import shlex
import tokenize
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from waco_baselines.own.libraries import SHARED, file_hash
from waco_kernels.errors import InputError

Kind = Literal["C", "C++", "Python", "library"]

_KINDS: dict[str, Kind] = {".c": "C", ".py": "Python"}
_KINDS |= {".cpp": "C++", ".cc": "C++", ".cxx": "C++", ".c++": "C++"}
MOST_BYTES = 8 << 20
_LOCAL_INCLUDE = re.compile(r'[ \t]*#[ \t]*include[ \t]*"([^"]+)"')
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b.*$", re.MULTILINE)
_FLAGS_LINE = re.compile(r"^[ \t]*//[ \t]*waco-flags:(.*)$", re.MULTILINE)
_DEEPEST_INCLUDE = 32


@dataclass(frozen=True)
class MethodFile:
    """`text` has the headers beside a C or C++ file written into it. A library has only a `digest`."""

    path: Path
    text: str
    digest: str = ""
    # Libraries and system headers can change while the text does not, so each reading compiles anew.
    reading: str = field(default_factory=lambda: uuid.uuid4().hex)

    @staticmethod
    def read(path: Path, stand_in: Path | None = None) -> MethodFile:
        """The text may come from a `stand_in`, and is then treated as if it lay at `path`."""
        kind, source = kind_of(path), stand_in or path
        if not source.is_file():
            raise InputError(f"no such method file: {source}")
        if kind == "library":
            return MethodFile(path.absolute(), "", file_hash(path))
        text = _python_text(source) if kind == "Python" else _with_headers(source, (), path.parent)
        return MethodFile(path.absolute(), text)

    @property
    def kind(self) -> Kind:
        return kind_of(self.path)

    @property
    def stem(self) -> str:
        return stem_of(self.path)

    @property
    def flags(self) -> list[str]:
        """Those of its `waco-flags` lines, with $HERE as it was written."""
        try:
            return [flag for line in _FLAGS_LINE.findall(self.text) for flag in shlex.split(line)]
        except ValueError as error:
            raise InputError(f"{self.path} has a faulty waco-flags line: {error}") from error

    @property
    def expanded_flags(self) -> list[str]:
        return [flag.replace("$HERE", str(self.path.parent)) for flag in self.flags]

    @property
    def hash(self) -> str:
        return self.digest or hashlib.sha256(self.text.encode()).hexdigest()


def kind_of(path: Path) -> Kind:
    if SHARED.fullmatch(path.name):
        return "library"
    if kind := _KINDS.get(path.suffix.lower()):
        return kind
    raise InputError(f"--method-file takes a .c, .cpp or .py file, or a shared library, not {path}")


def stem_of(path: Path) -> str:
    return found[1] if (found := SHARED.fullmatch(path.name)) else path.stem


def line_marker(number: int, name: str) -> str:
    """Makes the compiler blame the user's own file and line."""
    plain = re.sub(r"[^\w .+=-]", "_", name)
    return f'#line {number} "{plain}"'


def _check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{path} passes the limit of {MOST_BYTES >> 20} MiB for a method's source")


def _python_text(path: Path) -> str:
    _check_size(path, path.stat().st_size)
    try:
        with tokenize.open(path) as file:
            return file.read()
    except (SyntaxError, UnicodeError) as error:
        raise InputError(f"{path} is not UTF-8 text: {error}") from error


def _with_headers(path: Path, including: tuple[Path, ...], folder: Path) -> str:
    _check_size(path, path.stat().st_size)
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text")
    chain = (*including, path.resolve())
    lines, size = [], 0
    for number, line in enumerate(_ONCE.sub("", text).split("\n"), start=1):
        found = _LOCAL_INCLUDE.match(line)
        if found and (header := folder / found[1]).is_file() and len(chain) < _DEEPEST_INCLUDE:
            inside = "" if header.resolve() in chain else _with_headers(header, chain, header.parent)
            line = f"{line_marker(1, header.name)}\n{inside}\n{line_marker(number + 1, path.name)}"
        lines.append(line)
        _check_size(path, size := size + len(line))
    whole = "\n".join(lines)
    if including and _ONCE.search(text):
        guard = f"WACO_ONCE_{hashlib.sha256(text.encode()).hexdigest()[:16]}"
        return f"#ifndef {guard}\n#define {guard}\n{line_marker(1, path.name)}\n{whole}\n#endif"
    return whole
