"""What the harness asks of anything that it times."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    import numpy as np

    from waco_kernels.notation.problem import Problem
    from waco_kernels.runtime.target import Target
    from waco_kernels.tensor.sparse import Sparse


@dataclass(frozen=True)
class Prepared:
    """A method made ready for one sparse operand."""

    call: Callable[..., object]
    """`call(*operands, out=out)`. It keeps alive all that it needs."""
    phases: dict[str, float]
    """Seconds of each step that comes before the first call, such as "pack" and "inspect"."""
    schedule: str = ""
    already_compiled: bool | None = None
    """Whether the kernel came from the compile cache; None where there is no kernel to compile."""
    threads: int | None = None
    """The most threads that a call uses, where that is known."""
    notes: dict[str, str] = field(default_factory=dict)
    """What a reader of the timing should know: versions, code path, flags, caveats."""
    reads_output: bool = False
    """The call reads `out` before writing it, so a NaN there would stay. It is checked on finite numbers."""
    trace: tuple[float | None, ...] = ()
    """A tuner's distinct measurements in order: seconds, or None for one that failed."""
    code: str | Callable[[], str] = ""
    """The generated C, where there is some to show."""
    own_team: bool = False
    """The call runs on waco's own threads unless OpenMP's are spinning, so the harness lets those stop."""


@dataclass(frozen=True)
class PluginProblem:
    """What `supports` and `prepare` get as the problem of a plug-in operation, such as "spgemm"."""

    name: str
    dtype: np.dtype
    width: int | None = None
    order: int = 2
    operands: tuple[tuple[np.dtype, tuple[int, ...]] | None, ...] = ()
    """In `prepare`, each operand's dtype and shape, or None for a sparse one."""
    output: tuple[int, ...] = ()
    """In `prepare`, the result's shape."""
    sparse_output: bool = False
    """In `prepare`, whether the result is sparse. Then there is no `out`: `call(*operands)` returns it."""

    @property
    def label(self) -> str:
        return self.name if self.width is None else f"{self.name}:{self.width}"


@runtime_checkable
class Method(Protocol):
    """One way to compute sparse products.

    It may also have `applies(sparse)`, and then gets no row for a pattern on which that is false.
    """

    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...

    @property
    def peer(self) -> bool:
        """Whether the method counts towards a matrix's best peer."""

    def supports(self, problem: Problem) -> bool: ...

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        """Do all the work that doesn't depend on the dense operands, within `target.threads`."""
