"""What a benchmark run is asked to do."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waco_kernels.errors import InputError
from waco_suite.bench.sweeps import Parameters, Sweeps, points

if TYPE_CHECKING:
    from waco_baselines.own import MethodFile
    from waco_suite.operations.plugin import Plugin

DEFAULT_TIMEOUT = 600.0
DEFAULT_TRIALS = 50
MOST_SEEDS = 100
VALUES = ("seeded", "symmetric", "ones", "file")
ORDERINGS = ("rcm", "random")


@dataclass(frozen=True)
class Settings:
    """`ops` are labels such as "spmm:256". `files` are the users' methods among `methods`.

    Measuring tuners run `seeds` times, on the patterns named in `tuners_on`, or on all if that is None.
    `op_files` has the plug-ins among `ops`. A method that is swept is in `methods` as its points.
    """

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
    seeds: int = 1
    tuners_on: tuple[str, ...] | None = None
    cold: bool = False
    values: str = "seeded"
    files: Mapping[str, MethodFile] = field(default_factory=dict)
    subject: str | None = None
    baseline: str | None = None
    op_files: Mapping[str, Plugin] = field(default_factory=dict)
    sweeps: Sweeps = field(default_factory=dict)
    reorder: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not 0 < self.timeout < math.inf:
            raise InputError(f"--timeout must be a positive number of seconds, not {self.timeout:g}")
        if self.values not in VALUES:
            raise InputError(f"--values takes one of {', '.join(VALUES)}, not {self.values!r}")
        if odd := [name for name in self.reorder if name not in ORDERINGS]:
            raise InputError(f"--reorder takes {', '.join(ORDERINGS)} or both, not {odd[0]!r}")
        if not 0 <= self.seed < 2**63:
            raise InputError(f"--seed must lie between 0 and 2^63 - 1, not {self.seed}")
        if not 1 <= self.seeds <= MOST_SEEDS:
            raise InputError(f"--seeds must lie between 1 and {MOST_SEEDS}, not {self.seeds}")
        if self.subject is not None and self.subject == self.baseline:
            raise InputError(f"{self.subject} can't be both --subject and --baseline")
        baseline = None if self.baseline == "best-peer" else self.baseline
        for option, name in (("--subject", self.subject), ("--baseline", baseline)):
            if name not in (None, *self.methods):
                raise InputError(f"{option} {name} is not among the methods: {', '.join(self.methods)}")
        if self.model is not None and not self.model.exists():
            raise InputError(f"no such model: {self.model}")

    def point(self, name: str) -> tuple[str, Parameters]:
        """The method that goes by this name, and the parameters that it gets."""
        found = ((base, points(base, grid).get(name)) for base, grid in self.sweeps.items())
        return next(((base, parameters) for base, parameters in found if parameters), (name, {}))

    def to_record(self) -> dict[str, Any]:
        """For the run's header, which holds no path: the target names the compiler, hashes the files."""
        from waco_suite.workers.executor import InlineModel

        record = dict(vars(self))
        del record["compiler"]
        if self.model is not None:
            record["model"] = InlineModel.read(self.model).hash
        record["files"] = {name: file.hash for name, file in self.files.items()}
        record["op_files"] = {name: plugin.file.hash for name, plugin in self.op_files.items()}
        return record
