"""A run's folder, which is read finished or not, and written so that a kill loses no finished matrix.

Each matrix lands as one file in `parts/`. Finishing merges those into the tables, marks the header
complete, and only then removes them.
"""

import contextlib
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from waco_kernels.errors import InputError
from waco_kernels.files import write_atomically
from waco_suite.store.header import FIELDS, add_loaded_libraries, contradictions
from waco_suite.store.migration import migrate_header, migrate_limits, migrate_rows, migrate_table
from waco_suite.store.paths import record_without_paths
from waco_suite.store.tables import SCHEMAS, SUMMARY_COLUMNS, Rows, csv_text
from waco_suite.store.versioned import Format, locked, read_json

HEADER, PARTS, EXPERIMENT = "run.json", "parts", "experiment.toml"
RUN = Format(HEADER, "waco-run", 3, "a run of waco bench", FIELDS)

# These change no time that was measured, and a longer timeout is a good reason to resume.
HARMLESS_SETTINGS = ("timeout", "subject", "baseline")
_PARQUET = {"compression": "zstd", "compression_level": 12, "write_page_checksum": True}
_FILES = (PARTS, EXPERIMENT, "summary.csv", *(f"{name}.parquet" for name in SCHEMAS))


@dataclass(frozen=True)
class Run:
    name: str
    header: dict[str, Any]
    tables: dict[str, pa.Table]

    @cached_property
    def hashes(self) -> dict[str, str]:
        """Of each matrix's pattern, and its own values if they were timed. Empty if it could not be read."""
        rows = self.tables["matrices"].select(["matrix", "pattern_hash", "values_hash"]).to_pylist()
        return {row["matrix"]: row["pattern_hash"] + (row["values_hash"] or "") for row in rows}

    def with_reading(self) -> "Run":
        """Only the results that were also timed with one read of their output, with those as `seconds`."""
        tables = dict(self.tables)
        for name in ("results", "samples"):
            table = tables[name].filter(pc.is_valid(tables[name]["read_seconds"]))
            tables[name] = table.set_column(
                table.column_names.index("seconds"), "seconds", table["read_seconds"]
            )
        return replace(self, tables=tables)


def read_run(folder: Path) -> Run:
    header = read_header(folder)
    try:
        tables = _read_finished(folder) if header["complete"] else read_parts(folder)
        if cause := next(contradictions(header, tables), None):
            raise InputError(cause)
    except (OSError, pa.ArrowException, KeyError, ValueError) as error:
        raise InputError(f"the run in {folder} is damaged: {error}") from error
    return Run(folder.resolve().name, header, tables | {"results": migrate_limits(tables["results"], header)})


def read_header(folder: Path) -> dict[str, Any]:
    if not folder.exists():
        raise InputError(f"no such run: {folder}")
    if not RUN.is_in(folder):
        raise InputError(f"{folder} is not a run: it has no {HEADER}")
    return RUN.read(folder, migrate_header)


def machine_runs(folder: Path) -> list[Path]:
    """The runs inside a folder that keeps several machines' results apart."""
    return sorted(header.parent for header in folder.glob(f"{'[0-9a-f]' * 10}/{HEADER}"))


def read_parts(folder: Path) -> dict[str, pa.Table]:
    """The tables of the matrices finished so far."""
    pieces = {name: [schema.empty_table()] for name, schema in SCHEMAS.items()}
    for path in sorted((folder / PARTS).glob("[0-9]*.json")):
        rows = read_json(path)
        for name, schema in SCHEMAS.items():
            try:
                pieces[name].append(migrate_rows(rows[name], schema))
            except (KeyError, TypeError, OverflowError, pa.ArrowException) as error:
                raise InputError(f"{path} is damaged: {error!r}") from error
    return {name: pa.concat_tables(tables).combine_chunks() for name, tables in pieces.items()}


def _read_finished(folder: Path) -> dict[str, pa.Table]:
    tables = {}
    for name, schema in SCHEMAS.items():
        with pq.ParquetFile(folder / f"{name}.parquet", page_checksum_verification=True) as file:
            tables[name] = migrate_table(file.read(), schema)
    return tables


class RunWriter:
    def __init__(self, folder: Path, header: dict[str, Any]) -> None:
        self.folder = folder
        self._header = header
        self._numbers = {name: number for number, name in enumerate(header["matrices"])}

    def has(self, matrix: str) -> bool:
        return matrix in self._numbers and (self._header["complete"] or self._part(matrix).exists())

    def add(self, matrix: str, rows: Rows) -> None:
        (self.folder / PARTS).mkdir(exist_ok=True)
        write_atomically(self._part(matrix), json.dumps(rows))

    def finish(self, *, shared: bool = False) -> None:
        """A `shared` run leaves to other machines' runs the matrices that it lacks."""
        if not self._header["complete"]:
            if shared:
                planned = self._header["matrices"]
                self._header |= {"planned": planned, "matrices": list(filter(self.has, planned))}
            tables = read_parts(self.folder)
            for name, table in tables.items():
                data = io.BytesIO()
                pq.write_table(table, data, **_PARQUET)
                write_atomically(self.folder / f"{name}.parquet", data.getvalue())
            rows = (row.values() for row in tables["results"].select(SUMMARY_COLUMNS).to_pylist())
            write_atomically(self.folder / "summary.csv", csv_text(SUMMARY_COLUMNS, rows, newline="\n"))
            add_loaded_libraries(self._header["methods"], tables["results"])
            self._header |= {"complete": True, "finished": _now()}
            RUN.write(self.folder, self._header)
        for number in range(len(self._header.get("planned", self._numbers))):
            self._numbered_part(number).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            (self.folder / PARTS).rmdir()

    def _part(self, matrix: str) -> Path:
        return self._numbered_part(self._numbers[matrix])

    def _numbered_part(self, number: int) -> Path:
        return self.folder / PARTS / f"{number:06}.json"


def check_destination(folder: Path, *, resume: bool) -> None:
    """Refuse a folder in which a run would overwrite something."""
    if (folder / HEADER).exists():
        if not resume:
            raise InputError(
                f"{folder} already holds a run; add --resume to continue it, or choose another --out"
            )
    elif folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and --out names a folder")
    elif taken := [name for name in _FILES if (folder / name).exists()]:
        raise InputError(f"a run would overwrite {folder / taken[0]}; choose another --out")


@contextlib.contextmanager
def open_run(folder: Path, description: dict[str, Any], *, resume: bool) -> Iterator[RunWriter]:
    """Start the run so described, or continue the same one."""
    description = json.loads(json.dumps(description))
    description["methods"] = record_without_paths(description["methods"])
    with locked(folder, f"another process is writing the run in {folder}"):
        check_destination(folder, resume=resume)
        if (folder / HEADER).exists():
            header = read_header(folder)
            if reason := next(_differences(header, description), None):
                raise InputError(f"cannot resume the run in {folder}: {reason}")
            if not header["complete"]:
                software, timeout = description["software"], description["settings"]["timeout"]
                header["resumed"].append({"at": _now(), "software": software, "timeout": timeout})
        else:
            header = {"complete": False, "started": _now(), "resumed": [], **description}
        if not header["complete"]:
            RUN.write(folder, header)
        yield RunWriter(folder, header)


def _differences(stored: dict[str, Any], asked: dict[str, Any]) -> Iterator[str]:
    if stored["machine"]["id"] != asked["machine"]["id"]:
        yield f"it began on another machine ({stored['machine']['cpu']})"
    for section in ("settings", "target"):
        for name, value in asked[section].items():
            if name not in HARMLESS_SETTINGS and stored[section].get(name) != value:
                if option := {"files": "a --method-file", "op_files": "an --op-file"}.get(name):
                    yield f"{option} has changed, or is not the one that it began with"
                yield f"it has {name} {stored[section].get(name)}, not {value}"
    for name, about in stored["methods"].items():
        now = asked["methods"].get(name, {}).get("dependencies", {})
        then = about.get("dependencies", now)
        if odd := sorted(key for key in then | now if then.get(key) != now.get(key)):
            yield f"the method {name} has changed, in its {odd[0]}"
        for library, digest in asked["methods"].get(name, {}).get("libraries", {}).items():
            if about["libraries"].get(library, digest) != digest:
                yield f"the method {name} has changed, in its {library}"
    if odd := sorted(set(stored.get("planned", stored["matrices"])) ^ set(asked["matrices"])):
        yield f"it has other sources (the first difference is {odd[0]})"


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
