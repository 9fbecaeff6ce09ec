"""What `waco compare`, `waco history` and `waco bisect` are asked to time in each revision."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from waco_baselines.own.file import stem_of
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_suite.compare.building import Build
from waco_suite.compare.findings import Thresholds
from waco_suite.corpus.source import Source
from waco_suite.store.records import Case

_LONGEST_TIMEOUT = 86_400


@dataclass(frozen=True)
class Plan:
    """`method_file` is a path within the repository."""

    sources: Sequence[Source]
    cases: Sequence[Case]
    thresholds: Thresholds
    most_pairs: int
    method_file: Path | None
    seed: int
    timeout: float
    compiler: str | None
    build: Build | None = None

    def __post_init__(self) -> None:
        if self.timeout > _LONGEST_TIMEOUT:
            raise InputError(f"--timeout must be at most {_LONGEST_TIMEOUT}, not {self.timeout:g}")
        if not self.size:
            ops = ", ".join(dict.fromkeys(case.op for case in self.cases))
            raise InputError(
                f"{ops} applies to none of the sources: mttkrp takes tensors, the others matrices"
            )

    @property
    def method(self) -> str:
        return stem_of(self.method_file) if self.method_file else "waco"

    def cases_of(self, order: int) -> list[Case]:
        return [case for case in self.cases if Problem.parse(case.op).order == order]

    @property
    def size(self) -> int:
        return sum(len(self.cases_of(source.order)) for source in self.sources)
