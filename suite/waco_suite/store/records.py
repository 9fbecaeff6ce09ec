"""The values that a run stores."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Case:
    """What the methods race on, given a matrix."""

    op: str
    dtype: str
    threads: int

    def __str__(self) -> str:
        return f"{self.op}, {self.dtype}, {self.threads} thread{'s' * (self.threads != 1)}"


@dataclass(frozen=True)
class Sample:
    """One timed batch: `seconds` is its time divided by its `calls`, `turn` its place in the round.

    `read_seconds` is of the next batch in that turn, in which each call's output was then read once.
    """

    round: int
    turn: int
    calls: int
    seconds: float
    read_seconds: float | None = None
    anchor_seconds: float | None = None  # The fixed kernel of that round, on the team.
    serial_anchor_seconds: float | None = None


@dataclass(frozen=True)
class Result:
    """One method on one case. Only a result whose status is "ok" has a time."""

    case: Case
    method: str
    status: str
    detail: str = ""
    seconds: float | None = None
    tune_seconds: float | None = None
    schedule: str = ""
    phases: dict[str, float] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    already_compiled: bool | None = None
    method_threads: int | None = None
    threads_obtained: int | None = None
    peak_memory_bytes: int | None = None
    flops: float | None = None
    bytes: float | None = None
    process: int | None = None
    samples: tuple[Sample, ...] = ()
    repeat: int = 0  # Which of a measuring tuner's seeds.
    trace: tuple[float | None, ...] = ()
    code: str = ""
    cache_misses: float | None = None  # For one call, where the machine has counters.
    limit_seconds: float | None = None  # The least that any kernel could take on the case.
    read_seconds: float | None = None  # A call, and then one read of its output.
    compile_seconds: float | None = None  # The wait for a compiler, which `tune_seconds` leaves out.
    libraries: dict[str, str] = field(
        default_factory=dict
    )  # The hashes of those that a user's method loaded.


@dataclass(frozen=True)
class Pattern:
    """What a worker learnt by loading a source. The defaults describe one that could not be loaded."""

    shape: tuple[int, ...] = ()
    nnz: int | None = None
    pattern_hash: str = ""
    thumbnail: tuple[tuple[int, ...], ...] = ()
    values_hash: str = ""  # Only where the file's own values were timed.
