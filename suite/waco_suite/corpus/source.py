"""A pattern that is named but not yet loaded."""

from collections.abc import Callable
from dataclasses import dataclass, field

from waco_kernels.packing.sparse import Sparse


@dataclass(frozen=True)
class Source:
    """Small and picklable, so that only the worker that needs the pattern holds it.

    Related patterns share a `family`. A file's `order` is only what its name suggests.
    """

    name: str
    family: str
    load: Callable[[], Sparse] = field(compare=False, repr=False)
    order: int = 2
    split: str | None = None
    generated: bool = False
    credit: str = ""
