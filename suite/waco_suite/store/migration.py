"""Older runs, brought up to date as they are read. No other module knows that a field was ever absent.

A field that is added to a run gets a line here, with what its absence meant.
"""

from contextlib import suppress
from copy import deepcopy
from typing import Any

import pyarrow as pa

from waco_kernels.measure.rates import Limits

_HEADER: dict[str, Any] = {"sources": [], "packages": {}}
_SETTINGS = {"seeds": 1, "cold": False, "files": {}, "tuners_on": None, "subject": None, "baseline": None}
_SETTINGS |= {"values": "seeded", "reorder": [], "sweeps": {}, "op_files": {}}
_METHOD = {"measuring": False, "parameters": {}, "libraries": {}}
_METHOD |= {"commit": "unknown", "uncommitted_changes": None}
_COLUMNS = {"kind": "", "warning": "", "repeat": 0, "trace": [], "code": "", "cache_misses": None}
_COLUMNS |= {"limit_seconds": None, "values_hash": "", "original": "", "ordering": ""}
_COLUMNS |= {"read_seconds": None, "compile_seconds": None}
_COLUMNS |= {"anchor_seconds": None, "serial_anchor_seconds": None, "libraries": "{}"}


def migrate_header(header: dict[str, Any]) -> None:
    # What is damaged is left for the check of the fields to name.
    with suppress(KeyError, TypeError, AttributeError):
        _fill(header, _HEADER)
        _fill(header["settings"], _SETTINGS)
        for name, about in header["methods"].items():
            _fill(about, _METHOD | {"base": name})
            # Reports mark a reimplementation by that word in its description.
            if name == "waco-paper" and "reimplement" not in about["description"]:
                about["description"] += " (a reimplementation)"


def migrate_rows(rows: list[dict[str, Any]], schema: pa.Schema) -> pa.Table:
    """Of an unfinished run."""
    return pa.Table.from_pylist([_COLUMNS | row for row in rows], schema)


def migrate_table(table: pa.Table, schema: pa.Schema) -> pa.Table:
    for field in schema:
        if field.name in _COLUMNS and field.name not in table.column_names:
            table = table.append_column(field, pa.array([_COLUMNS[field.name]] * len(table), field.type))
    return table.select(schema.names).cast(schema)


def migrate_limits(results: pa.Table, header: dict[str, Any]) -> pa.Table:
    """Version 1 measured no case's limit, and estimated it from the machine's rates at its caches' sizes.

    A plug-in operation has no limit.
    """
    teams = {team["threads"]: Limits.from_dict(team["limits"]) for team in header["teams"]}

    def limit(
        measured: float | None, op: str, threads: int, dtype: str, flops: float | None, size: Any
    ) -> float | None:
        is_plugin = op.partition(":")[0] in header["settings"]["op_files"]
        if measured is not None or flops is None or size is None or is_plugin:
            return measured
        rates = teams[threads]
        return max(flops / rates.flops_per_second[dtype], float(size) / rates.level(size).bytes_per_second)

    names = ("limit_seconds", "op", "threads", "dtype", "flops", "bytes")
    columns = (results[name].to_pylist() for name in names)
    place = results.column_names.index("limit_seconds")
    return results.set_column(place, "limit_seconds", pa.array(map(limit, *columns), pa.float64()))


def _fill(record: dict[str, Any], defaults: dict[str, Any]) -> None:
    for name, value in deepcopy(defaults).items():
        record.setdefault(name, value)
