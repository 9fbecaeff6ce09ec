"""What a benchmark run is asked to do."""

import hashlib
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from waco_kernels.errors import InputError

DEFAULT_TIMEOUT = 600.0


@dataclass(frozen=True)
class Settings:
    """`ops` are labels such as "spmm:256"."""

    ops: tuple[str, ...]
    methods: tuple[str, ...]
    threads: tuple[int, ...]
    dtypes: tuple[str, ...] = ("float32",)
    min_nnz: int = 0
    seed: int = 0
    trials: int | None = None
    model: Path | None = None
    compiler: str | None = None
    bind: bool = False
    timeout: float = DEFAULT_TIMEOUT

    def __post_init__(self) -> None:
        if not 0 < self.timeout < math.inf:
            raise InputError(f"--timeout must be a positive number of seconds, not {self.timeout:g}")
        if not 0 <= self.seed < 2**63:
            raise InputError(f"--seed must lie between 0 and 2^63 - 1, not {self.seed}")
        if self.model is not None and not self.model.exists():
            raise InputError(f"no such model: {self.model}")

    def to_record(self) -> dict[str, Any]:
        """For the run's header, which holds no path: the target names the compiler, a hash the model."""
        record = asdict(self)
        del record["compiler"]
        if self.model is not None:
            files = sorted(self.model.glob("*.safetensors")) if self.model.is_dir() else [self.model]
            record["model"] = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
        return record
