"""Spreading work over machines: tasks, what they take along in place of the caller's files, and shards."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from waco_kernels.errors import InputError
from waco_kernels.files import write_atomically
from waco_kernels.runtime.cache import cache_folder
from waco_kernels.runtime.machine import default_threads
from waco_kernels.tensor.sparse import Sparse
from waco_suite.corpus.source import Source
from waco_suite.store.provenance import describe_machine
from waco_suite.workers.supervisor import Channel, run_job

LOST = "the cluster lost its worker twice, as it does to large cases without --memory-limit 0"


@dataclass(frozen=True)
class Task:
    """All the work on one matrix, for any machine or for the one with that id.

    `call` runs on the host, outside any timed process: it detects its `Target` there and does its timing
    through `run_job`. For a cluster it must be picklable, give a picklable value and open no file of the
    caller's, for which see `inline_source` and `InlineModel`. An exception that it raises ends the whole run.
    """

    name: str
    call: Callable[[], Any]
    machine: str | None = None


@dataclass(frozen=True)
class Done:
    """What a task gave on the machine with that id. A task that was `lost` with two workers gave nothing."""

    name: str
    machine: str
    value: Any = None
    lost: bool = False


class Executor:
    """This machine. `machines` has each kind of hardware by its id. Every host can give `threads`."""

    remote = False

    def __init__(self) -> None:
        machine = describe_machine()
        self.machines: Mapping[str, Mapping[str, Any]] = {machine["id"]: machine}
        self.threads = default_threads()

    def run(self, tasks: Iterable[Task]) -> Iterator[Done]:
        """Each task's end, exactly once and in any order. Tasks are drawn only as hosts come free."""
        [machine] = self.machines
        return (Done(task.name, machine, task.call()) for task in tasks)


def ask_machines(executor: Executor, calls: Mapping[str, Callable[[], Any]]) -> dict[str, Any]:
    """The value of each call on one host of the machine that is its key."""
    ends = {done.name: done for done in executor.run(Task(key, call, key) for key, call in calls.items())}
    if lost := [machine for machine, done in ends.items() if done.lost]:
        raise InputError(f"machine {lost[0]} can't be described: {LOST}")
    return {machine: ends[machine].value for machine in calls}


def inline_source(source: Source, timeout: float, *, values: bool = False) -> Source:
    """The source with its pattern inside, and its `values` if asked, or with why it can't be read."""
    if source.generated:
        return source
    outcome = run_job(partial(_read, source, values), timeout=timeout)
    return replace(source, load=partial(_unpack, outcome.value, outcome.detail), download=None)


_Inlined = tuple[tuple[int, ...], tuple[np.ndarray, ...], np.ndarray | None]


def _read(source: Source, values: bool, channel: Channel) -> _Inlined:
    channel.begin("reading")
    sparse = source.load()
    return sparse.shape, sparse.coordinates, sparse.values if values else None


def _unpack(pattern: _Inlined | None, failure: str) -> Sparse:
    if pattern is None:
        raise InputError(failure)
    shape, coordinates, values = pattern
    values = np.ones(len(coordinates[0]), np.float32) if values is None else values
    return Sparse.from_coordinates(shape, coordinates, values)


@dataclass(frozen=True)
class InlineModel:
    """A model file, or a folder of them."""

    files: dict[str, bytes]
    is_folder: bool

    @staticmethod
    def read(path: Path) -> "InlineModel":
        files = sorted(path.glob("*.safetensors")) if path.is_dir() else [path]
        return InlineModel({file.name: file.read_bytes() for file in files}, path.is_dir())

    @property
    def hash(self) -> str:
        return hashlib.sha256(b"".join(self.files.values())).hexdigest()

    def unpack(self) -> Path:
        """Its place on this host."""
        key = hashlib.sha256(repr((self.hash, list(self.files))).encode()).hexdigest()[:32]
        folder = cache_folder() / "models" / key
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            write_atomically(folder / name, content)
        return folder if self.is_folder else folder / next(iter(self.files))


@dataclass(frozen=True)
class Shard:
    number: int
    count: int

    @staticmethod
    def parse(text: str | None) -> "Shard | None":
        if text is None:
            return None
        found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise InputError(f"--shard takes I/N with I from 1 to N, such as 3/10, not {text!r}")
        return Shard(int(found[1]), int(found[2]))

    def select(self, sources: Sequence[Source]) -> list[Source]:
        """Dealt by name, so that the order of the arguments doesn't matter."""
        return sorted(sources, key=lambda source: source.name)[self.number - 1 :: self.count]

    def to_record(self, sources: Sequence[Source]) -> dict[str, Any]:
        """`of` is equal for the shards of one list of sources."""
        names = repr(sorted(source.name for source in sources))
        return {**vars(self), "of": hashlib.sha256(names.encode()).hexdigest()[:16]}
