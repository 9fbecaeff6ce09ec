"""The tables of a run: their columns, how records become rows, and CSV that is safe in a spreadsheet."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from waco_suite.corpus.source import Source
from waco_suite.store.paths import code_without_paths, record_without_paths
from waco_suite.store.records import Pattern, Result

Rows = dict[str, list[dict[str, Any]]]

# A spreadsheet would run such text as a formula. A plain negative number is none.
_FORMULA = re.compile(r"(?!-[\d.]+\Z)(\s*[-=+@]|[\t\r])")


def _columns(kind: pa.DataType, names: str) -> list[pa.Field]:
    return [pa.field(name, kind) for name in names.split()]


_KEY = _columns(pa.string(), "matrix op method dtype") + _columns(pa.int64(), "threads")
SCHEMAS = {
    "matrices": pa.schema(
        _columns(pa.string(), "matrix family split credit pattern_hash")
        + _columns(pa.bool_(), "generated")
        + _columns(pa.list_(pa.int64()), "shape")
        + _columns(pa.int64(), "nnz")
        + _columns(pa.list_(pa.list_(pa.uint8())), "thumbnail")
        + _columns(pa.string(), "kind warning values_hash original ordering")
    ),
    "results": pa.schema(
        _KEY
        + _columns(pa.string(), "machine status detail schedule phases notes")
        + _columns(pa.float64(), "seconds tune_seconds flops bytes")
        + _columns(pa.bool_(), "already_compiled")
        + _columns(pa.int64(), "method_threads threads_obtained peak_memory_bytes process repeat")
        + _columns(pa.list_(pa.float64()), "trace")
        + _columns(pa.string(), "code libraries")
        + _columns(pa.float64(), "cache_misses limit_seconds read_seconds compile_seconds")
    ),
    "samples": pa.schema(
        _KEY
        + _columns(pa.string(), "machine")
        + _columns(pa.int64(), "seed process round turn calls")
        + _columns(pa.float64(), "seconds")
        + _columns(pa.int64(), "repeat")
        + _columns(pa.float64(), "read_seconds anchor_seconds serial_anchor_seconds")
    ),
}
SUMMARY_COLUMNS = (
    *("matrix", "op", "method", "status", "seconds", "tune_seconds", "schedule"),
    *("dtype", "threads", "already_compiled", "peak_memory_bytes", "machine", "detail"),
    *("repeat", "cache_misses", "read_seconds", "compile_seconds"),
)


def matrix_rows(source: Source, pattern: Pattern, results: Iterable[Result], machine: str, seed: int) -> Rows:
    """Everything that one matrix adds to each table."""
    described = ("family", "split", "credit", "generated", "kind", "original", "ordering")
    about = {name: getattr(source, name) for name in described}
    about["warning"] = source.warning(pattern.pattern_hash)
    rows: Rows = {
        "matrices": [{"matrix": source.name, **record_without_paths(about), **vars(pattern)}],
        "results": [],
        "samples": [],
    }
    for result in results:
        fields = asdict(result)
        key = {"matrix": source.name, **fields.pop("case"), "method": result.method, "machine": machine}
        rows["samples"] += [
            {**key, "seed": seed, "process": result.process, "repeat": result.repeat, **each}
            for each in fields.pop("samples")
        ]
        notes = {name: str(note) for name, note in result.notes.items()}
        texts = record_without_paths({"detail": result.detail, "schedule": result.schedule}) | {
            "phases": json.dumps(record_without_paths(result.phases)),
            "notes": json.dumps(record_without_paths(notes)),
            "libraries": json.dumps(result.libraries),
            "code": code_without_paths(result.code),
        }
        rows["results"].append(key | fields | texts)
    return rows


def csv_text(header: Sequence[str], rows: Iterable[Iterable[object]], newline: str = "\r\n") -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator=newline).writerows(map(_field, row) for row in (header, *rows))
    return text.getvalue()


def _field(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.0f}" if value.is_integer() else f"{value:.6g}"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
