"""The C compiler."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass, replace
from functools import cache

from waco_kernels.errors import CompilerError, NoCompilerError
from waco_kernels.runtime.cache import expanded

_USUAL = ("cc", "gcc", "clang")


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str

    @staticmethod
    def find(command: str | None = None) -> Compiler:
        """The given command, or else `$CC`, or else the first of cc, gcc and clang that is installed."""
        command = (
            command or os.environ.get("CC", "").strip() or _first_installed(_USUAL, os.environ.get("PATH"))
        )
        if command is None:
            raise NoCompilerError("no C compiler found: install gcc or clang, or name one in CC")
        try:
            return _identify(command)
        except CompilerError as error:
            raise NoCompilerError(str(error)) from error

    @staticmethod
    def is_installed() -> bool:
        """Whether `find()` has a program to run. This runs nothing."""
        programs = _words(os.environ.get("CC", ""))[:1] or _USUAL
        return _first_installed(programs, os.environ.get("PATH")) is not None

    @property
    def name(self) -> str:
        """`gcc`, `clang` or `icx`. The last two take clang's flags, and have LLVM's kind of OpenMP."""
        version = self.version.lower()
        if "intel(r) oneapi" in version:
            return "icx"
        return "clang" if "clang" in version or "llvm" in version else "gcc"

    def run(self, *arguments: str) -> str:
        try:
            done = subprocess.run(
                [*self.command, *arguments], capture_output=True, text=True, errors="replace", check=False
            )
        except OSError as error:
            raise CompilerError(f"can't run the C compiler {self.command[0]!r}: {error.strerror}") from error
        if done.returncode:
            lines = done.stderr.splitlines() or [f"exit status {done.returncode}"]
            # The linker's own words come before the driver's "error: ld returned 1 exit status".
            cause = next((line for line in lines if "error" in line or "cannot find" in line), lines[-1])
            raise CompilerError(f"the C compiler {self.command[0]!r} failed: {cause}")
        return done.stdout


@cache
def _first_installed(programs: tuple[str, ...], path: str | None) -> str | None:
    return next((program for program in programs if shutil.which(program, path=path)), None)


@cache
def _identify(command: str) -> Compiler:
    words = _words(command)
    compiler = Compiler(words, Compiler(words, "").run("--version").strip().partition("\n")[0])
    # By default icx uses reciprocals for division and assumes no infinities, and may flush subnormals.
    return replace(compiler, command=(*words, "-fp-model=precise")) if compiler.name == "icx" else compiler


def _words(command: str) -> tuple[str, ...]:
    try:
        return tuple(map(expanded, shlex.split(command)))
    except ValueError as error:
        raise CompilerError(f"can't read the C compiler's command {command!r}: {error}") from error
