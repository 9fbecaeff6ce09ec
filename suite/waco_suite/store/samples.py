"""Measured schedules for training: versioned Parquet, one file for each operation in a folder."""

from __future__ import annotations

import json
import math
import uuid
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.json import ParseOptions, ReadOptions, read_json

from waco_kernels.errors import InputError
from waco_kernels.files import write_atomically
from waco_kernels.space.knobs import Choice
from waco_suite.store.versioned import locked

VERSION = 3
_KEY = b"waco.samples"
_PARTS = "parts"


@dataclass(frozen=True)
class Origin:
    """How to find a pattern again: a source and, for a variant of it, the seed of the augmentation."""

    source: str
    family: str
    split: str | None
    generated: bool
    source_hash: str
    augmentation: int | None
    pattern_hash: str


@dataclass(frozen=True)
class Setting:
    """Times can be compared only where this is equal. `op` is a label such as "spmm:256".

    `compiler` makes the kernels that aren't banked, and is "none" on a machine without one.
    `result_unread` marks SpMM times of format 1, which flatter streaming stores.
    """

    machine: str
    op: str
    dtype: str
    threads: int
    vector_bytes: int
    compiler: str = "unknown"
    values: str = "seeded"
    result_unread: bool = False

    @property
    def operation(self) -> str:
        return self.op.partition(":")[0]


@dataclass(frozen=True)
class Trial:
    """One measured choice. `reason` says why it was tried; `seconds` is None if it failed.

    `bank_compiler` made the kernel when the package was built. It is None if the setting's compiler did.
    """

    choice: Choice
    schedule: str
    reason: str
    seed: int
    seconds: float | None = None
    failure: str | None = None
    bank_compiler: str | None = None

    @property
    def family(self) -> str:
        return self.choice[0][1]


@dataclass
class Samples:
    trials: dict[tuple[Origin, Setting], dict[Choice, Trial]] = field(default_factory=dict)
    # Each machine's description, by its id.
    machines: dict[str, Mapping[str, Any]] = field(default_factory=dict)

    def add(self, origin: Origin, setting: Setting, trials: Iterable[Trial]) -> None:
        """A choice counts once, so reading a part that was already merged changes nothing."""
        for trial in trials:
            self.trials.setdefault((origin, setting), {}).setdefault(trial.choice, trial)

    def update(self, others: Samples) -> None:
        self.machines |= others.machines
        for key, trials in others.trials.items():
            self.add(*key, trials.values())

    def of(self, operation: str) -> Samples:
        trials = {key: found for key, found in self.trials.items() if key[1].operation == operation}
        return Samples(trials, {setting.machine: self.machines[setting.machine] for _, setting in trials})

    def in_family(self, family: str) -> Samples:
        kept = Samples(machines=self.machines)
        for key, trials in self.trials.items():
            kept.add(*key, (trial for trial in trials.values() if trial.family == family))
        return kept

    @property
    def operations(self) -> list[str]:
        return sorted({setting.operation for _, setting in self.trials})

    def __len__(self) -> int:
        return sum(map(len, self.trials.values()))


_TYPES = {
    **dict.fromkeys(("generated", "result_unread"), pa.bool_()),
    "seconds": pa.float64(),
    **dict.fromkeys(("augmentation", "threads", "vector_bytes", "seed"), pa.int64()),
}
_MAY_BE_EMPTY = ("split", "augmentation", "seconds", "failure", "bank_compiler")
_COLUMNS: dict[Any, list[str]] = {
    record: [column.name for column in fields(record)] for record in (Origin, Setting, Trial)
}
_KEY_COLUMNS = (*_COLUMNS[Origin], *_COLUMNS[Setting])
_SCHEMA = pa.schema([(name, _TYPES.get(name, pa.string())) for names in _COLUMNS.values() for name in names])


def read_samples(paths: Iterable[Path]) -> Samples:
    """From files, and from folders that `waco collect` wrote, whether or not it finished."""
    samples = Samples()
    for path in paths:
        if not path.exists():
            raise InputError(f"no such file or folder of samples: {path}")
        own = Samples()
        for file in [*_files(path), *_files(path / _PARTS)] if path.is_dir() else [path]:
            _read_into(own, file)
        samples.machines |= own.machines
        for key, trials in own.trials.items():
            samples.trials[key] = _joined(samples.trials[key], trials) if key in samples.trials else trials
    return samples


def _joined(first: dict[Choice, Trial], later: dict[Choice, Trial]) -> dict[Choice, Trial]:
    """A machine's speed differs between collections, so the choices that both timed set the later's scale."""
    pairs = ((first[choice].seconds, trial.seconds) for choice, trial in later.items() if choice in first)
    scale = median([before / after for before, after in pairs if before and after] or [1])
    fresh = (trial for choice, trial in later.items() if choice not in first)
    return first | {one.choice: replace(one, seconds=one.seconds and scale * one.seconds) for one in fresh}


def write_part(folder: Path, samples: Samples) -> None:
    """Keep new samples at once, without rewriting the earlier ones."""
    _write(folder / _PARTS / f"{uuid.uuid4().hex}.parquet", samples)


@contextmanager
def writing_samples(folder: Path) -> Iterator[None]:
    """Be the folder's only writer, and merge its parts at the end."""
    with locked(folder, f"another waco collect is writing to {folder}"):
        try:
            yield
        finally:
            merge_parts(folder)


def merge_parts(folder: Path) -> None:
    if parts := _files(folder / _PARTS):
        tables, machines = zip(*map(_read, [*_files(folder), *parts]), strict=True)
        table, described = pa.concat_tables(tables), dict(ChainMap(*machines))
        labels, numbers = _numbered(table["op"])
        operations = np.array([label.partition(":")[0] for label in labels])[numbers]
        # A merge that was cut short leaves parts that the files already hold.
        keys = np.stack([_numbered(table[name])[1] for name in (*_KEY_COLUMNS, "choice")], axis=1)
        is_first = np.zeros(len(table), bool)
        is_first[np.unique(keys.view(f"V{keys.strides[0]}").ravel(), return_index=True)[1]] = True
        for operation in map(str, np.unique(operations)):
            kept = np.packbits(is_first & (operations == operation), bitorder="little")
            own = table.filter(pa.Array.from_buffers(pa.bool_(), len(table), [None, pa.py_buffer(kept)]))
            used = {name: described[name] for name in _numbered(own["machine"])[0]}
            _write_table(folder / f"{operation}.parquet", own, used)
        for part in parts:
            part.unlink()
        if not any((folder / _PARTS).iterdir()):
            (folder / _PARTS).rmdir()


def _files(folder: Path) -> Sequence[Path]:
    return sorted(folder.glob("[!.]*.parquet"))


def _write(file: Path, samples: Samples) -> None:
    # Through JSON, since Arrow imports pandas to read Python's objects, which takes a third of a second.
    lines = [
        f"{shared[:-1]}, {json.dumps(vars(trial) | {'choice': _spelt(trial.choice)})[1:]}"
        for (origin, setting), trials in samples.trials.items()
        for shared in [json.dumps(vars(origin) | vars(setting))]
        for trial in trials.values()
    ]
    source = pa.BufferReader("\n".join(lines).encode() + b"\n")
    table = read_json(source, ReadOptions(use_threads=False), ParseOptions(explicit_schema=_SCHEMA))
    _write_table(file, table, samples.machines)


@lru_cache(maxsize=4096)
def _spelt(choice: Choice) -> str:
    return json.dumps(dict(choice))


def _write_table(file: Path, table: pa.Table, machines: Mapping[str, Any]) -> None:
    sink, header = pa.BufferOutputStream(), json.dumps({"version": VERSION, "machines": machines})
    pq.write_table(
        table.combine_chunks().replace_schema_metadata({_KEY: header}),
        sink,
        compression="zstd",
        use_dictionary=[name for name in _SCHEMA.names if name != "seconds"],
        dictionary_pagesize_limit=1 << 26,
        write_page_checksum=True,
    )
    write_atomically(file, sink.getvalue().to_pybytes())


def _read_into(samples: Samples, file: Path) -> None:
    table, machines = _read(file)
    with _blaming_damage(file):
        columns = {name: _numbered(table[name]) for name in _SCHEMA.names}
        columns["choice"][0][:] = [tuple(json.loads(text).items()) for text in columns["choice"][0]]
        if wrong := [time for time in columns["seconds"][0] if time is not None and not 0 < time < math.inf]:
            raise InputError(f"{file} is damaged: it holds a time of {wrong[0]} s")
        cells = [map(columns[name][0].__getitem__, columns[name][1].tolist()) for name in _COLUMNS[Trial]]
        trials = list(map(Trial, *cells))
        # A pattern's samples lie together, so its origin and setting are made once.
        keys = np.array([columns[name][1] for name in _KEY_COLUMNS])
        starts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0)).tolist()
        for start, end in pairwise([*starts, len(trials)]):
            row = {name: values[numbers[start]] for name, (values, numbers) in columns.items()}
            origin, setting = (kind(*map(row.get, _COLUMNS[kind])) for kind in (Origin, Setting))  # type: ignore[arg-type]
            samples.machines[row["machine"]] = machines[row["machine"]]
            samples.add(origin, setting, trials[start:end])  # type: ignore[arg-type]


def _numbered(column: pa.ChunkedArray) -> tuple[list[Any], np.ndarray]:
    """The distinct values, and each row's place among them."""
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices)


def _read(file: Path) -> tuple[pa.Table, dict[str, Any]]:
    """In today's format, with the machines' descriptions."""
    content = file.read_bytes()
    with _blaming_damage(file):
        table = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read()
        header = json.loads((table.schema.metadata or {})[_KEY])
        if (version := header["version"]) > VERSION:
            raise InputError(f"{file} has sample format {version}, newer than {VERSION}: upgrade waco-bench")
        if version < 2:
            table = table.append_column("bank_compiler", pa.nulls(len(table), pa.string()))
        if version < 3:
            unread = [version < 2 and label.startswith("spmm") for label in table["op"].to_pylist()]
            table = table.append_column("values", pa.array(["seeded"] * len(table), pa.string()))
            table = table.append_column("result_unread", pa.array(unread, pa.bool_()))
        if any(table[name].null_count for name in _SCHEMA.names if name not in _MAY_BE_EMPTY):
            raise InputError(f"{file} is damaged: a sample lacks a value")
        return table.select(_SCHEMA.names).cast(_SCHEMA), dict(header["machines"])


@contextmanager
def _blaming_damage(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, OSError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{file} is damaged, or does not hold samples from waco collect") from error
