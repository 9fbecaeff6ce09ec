"""What a kernel is built for: a vector unit, a compiler and a limit on threads."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral

from waco_kernels.errors import InputError
from waco_kernels.runtime import _launch, machine
from waco_kernels.runtime.toolchain import Compiler
from waco_kernels.targets.units import UNITS, VectorUnit

__all__ = ["MOST_THREADS", "UNITS", "Target", "VectorUnit"]

MOST_THREADS = 1024


@dataclass(frozen=True)
class Target:
    unit: VectorUnit
    named_compiler: Compiler | None  # Naming one asks for its code, so the bank isn't used.
    threads: int
    openmp: bool = True  # Otherwise kernels run on the runtime's own team, even where there is OpenMP.
    own_flags: tuple[str, ...] = ()  # In place of the usual ones. They too rule out the bank.

    @staticmethod
    def detect(threads: int | None = None, compiler: str | None = None) -> Target:
        if threads is None:
            threads = min(machine.default_threads(), MOST_THREADS)
        if not isinstance(threads, Integral) or not 1 <= threads <= MOST_THREADS:
            raise InputError(f"threads must be a whole number from 1 to {MOST_THREADS}, not {threads!r}")
        named = Compiler.find(compiler) if compiler else None
        return Target(UNITS[_launch.vector_unit()], named, int(threads))

    @property
    def compiler(self) -> Compiler:
        """Finding one runs it, and raises `CompilerError` if there is none. So ask only to compile."""
        return self.named_compiler or Compiler.find()

    @property
    def has_compiler(self) -> bool:
        return self.named_compiler is not None or Compiler.is_installed()

    @property
    def flags(self) -> tuple[str, ...]:
        return self.own_flags or self.unit.kernel_flags(self.compiler.name)

    @property
    def cpu(self) -> str:
        return machine.cpu_name()

    @property
    def caches(self) -> dict[int, int]:
        return machine.cache_sizes()
