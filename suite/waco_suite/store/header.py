"""What `run.json` must hold, and whether it tells one story with the tables. Later versions may add to it."""

import json
import math
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from waco_kernels.measure.rates import Limits
from waco_kernels.notation.problem import Problem
from waco_suite.operations.labels import name_and_width, read_problem
from waco_suite.store.versioned import faulty_field

_SOFTWARE = {"commit": str, "uncommitted_changes": bool | None, "python": str, "libraries": {"*": str}}
FIELDS = {
    "complete": bool,
    "started": str,
    "resumed": [{"at": str, "software": _SOFTWARE}],
    "settings": {
        "ops": [str],
        "dtypes": [str],
        "threads": [int],
        "seed": int,
        "bind": bool,
        "trials": int | None,
        "seeds": int,
        "cold": bool,
        "values": str,
        "tuners_on": list | None,
        "timeout": float | int,
        "model": str | None,
        "files": {"*": str},
        "op_files": {"*": str},
        "reorder": [str],
        "sweeps": {"*": {"*": [int | float | str]}},
        **dict.fromkeys(("subject", "baseline"), str | None),
    },
    "methods": {
        "*": {
            "description": str,
            "peer": bool,
            "measuring": bool,
            "base": str,
            "parameters": {"*": int | float | str},
            "dependencies?": {"*": str},
            "libraries": {"*": str},
            "commit": str,
            "uncommitted_changes": bool | None,
        }
    },
    "machine": {
        **dict.fromkeys(("id", "cpu", "generation", "architecture", "system"), str),
        "logical_cpus": int | None,
        "memory_gib": int,
        "caches": {"*": str},
    },
    "software": _SOFTWARE,
    "target": dict.fromkeys(("compiler", "compiler_version", "flags", "vector_unit"), str),
    "teams": [
        {
            "threads": int,
            "threads_obtained": int,
            "limits": dict,
            "affinity": [str],
            "numa_policy": str,
            "numa_nodes": str,
            "environment": {"*": str},
        }
    ],
    "matrices": [str],
    "sources": [str],
    "packages": {"*": str},
    "planned?": [str],
    "shard?": {"number": int, "count": int, "of": str},
}
# They say where a team's threads run, and whether they sleep between calls.
_TEAM_VARIABLES = (
    *("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"),
    *("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME"),
)

_KEY = ["matrix", "op", "method", "dtype", "threads", "repeat"]
_NEVER_EMPTY = {
    "matrices": ["matrix", "family", "generated", "shape", "thumbnail", "pattern_hash", "kind"],
    "results": [
        *_KEY,
        "machine",
        "status",
        "detail",
        "schedule",
        "phases",
        "notes",
        "trace",
        "code",
        "libraries",
    ],
    "samples": [*_KEY, "seconds"],
}
_LIMITS = {
    "levels": [{"name": str, "capacity": int | None, "bytes_per_second": float | int}],
    "flops_per_second": {"*": float | int},
}


def conditions(header: dict[str, Any]) -> dict[str, object]:
    """What must be equal, besides the machine and the case, for two runs' times to mean the same."""
    settings = header["settings"]
    environment = header["teams"][0]["environment"] if header["teams"] else {}
    options = {f"--{name}": "on" if settings[name] else "off" for name in ("cold", "bind")}
    options["--values"] = settings["values"]
    return options | {name: environment.get(name, "unset") for name in _TEAM_VARIABLES}


def dependencies(header: dict[str, Any]) -> dict[str, str]:
    """The hashes and versions of what users' methods need besides their own text."""
    return {
        f"{name}'s {key}": value
        for name, about in header["methods"].items()
        for key, value in about.get("dependencies", {}).items()
    }


def add_loaded_libraries(methods: dict[str, Any], results: pa.Table) -> None:
    """A method may load one only as it prepares, and then only its rows know."""
    for row in results.group_by(["method", "libraries"]).aggregate([]).to_pylist():
        if loaded := json.loads(row["libraries"]):
            about = methods[row["method"]]
            about["libraries"] = loaded | about.get("libraries", {})


def contradictions(header: dict[str, Any], tables: dict[str, pa.Table]) -> Iterator[str]:
    """Take only the first: each later check assumes the earlier ones."""
    for name, columns in _NEVER_EMPTY.items():
        yield from (f"a row of {name} has no {each}" for each in columns if tables[name][each].null_count)
    yield from _of_the_header(header)
    yield from _of_the_names(header, tables)
    yield from _of_the_figures(tables["results"], tables["samples"])


def _of_the_header(header: dict[str, Any]) -> Iterator[str]:
    settings = header["settings"]
    for dtype in settings["dtypes"]:
        Problem.parse("spmv", dtype)
    for op in settings["ops"]:
        if name_and_width(op)[0] not in settings["op_files"]:
            read_problem(op)
    if unmeasured := set(settings["threads"]) - {team["threads"] for team in header["teams"]}:
        yield f"it has no limits for {min(unmeasured)} threads"
    for team in header["teams"]:
        if field := faulty_field(team["limits"], _LIMITS):
            yield f"limits.{field} is missing or of the wrong kind"
        limits = Limits.from_dict(team["limits"])
        rates = [level.bytes_per_second for level in limits.levels]
        rates += [limits.flops_per_second.get(dtype, 0) for dtype in settings["dtypes"]]
        if not (limits.levels and limits.levels[-1].capacity is None and all(map(_is_positive, rates))):
            yield "its limits are impossible"


def _of_the_names(header: dict[str, Any], tables: dict[str, pa.Table]) -> Iterator[str]:
    settings, results = header["settings"], tables["results"]
    matrices = tables["matrices"]["matrix"].to_pylist()
    if odd := set(matrices) - set(header["matrices"]):
        yield f"it has rows for the matrix {min(odd)}, which run.json does not name"
    if header["complete"] and (odd := set(header["matrices"]) - set(matrices)):
        yield f"it has no rows for the matrix {min(odd)}"
    named = {"matrix": matrices, "method": header["methods"], "threads": settings["threads"]}
    for column, known in (named | {"op": settings["ops"], "dtype": settings["dtypes"]}).items():
        for table in ("results", "samples"):
            if odd := set(tables[table][column].unique().to_pylist()) - set(known):
                yield f"it has {table} for {column} {min(odd)}, which it does not describe"
    if len(set(matrices)) < len(matrices) or len(results.group_by(_KEY).aggregate([])) < len(results):
        yield "it holds a row twice"
    if len(results["machine"].unique()) > 1:
        yield "it holds rows of several machines"


def _of_the_figures(results: pa.Table, samples: pa.Table) -> Iterator[str]:
    is_ok = pc.equal(results["status"], "ok")
    verified = results.select(["seconds", "tune_seconds", "flops", "bytes"]).filter(is_ok)
    times = [verified["seconds"], samples["seconds"]]
    times += [table["read_seconds"].drop_null() for table in (results, samples)]
    times += [samples[name].drop_null() for name in ("anchor_seconds", "serial_anchor_seconds")]
    if not all(_is_positive(seconds) for column in times for seconds in column.to_pylist()):
        yield "it holds an impossible time"
    if any(results[name].filter(pc.invert(is_ok)).drop_null() for name in ("seconds", "read_seconds")):
        yield "a result that failed has a time"
    if any(column.null_count for column in verified.columns):
        yield "a verified result lacks a figure"
    for column, kind in (("phases", float | int), ("notes", str), ("libraries", str)):
        texts = results[column].unique().to_pylist()
        if any(faulty_field(json.loads(text), {"*": kind}) is not None for text in texts):
            yield f"a result's {column} are of the wrong kind"


def _is_positive(number: float | None) -> bool:
    return number is not None and 0 < number < math.inf
