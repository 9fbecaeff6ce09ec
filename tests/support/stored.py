"""Runs that were never timed: their results are chosen by a test."""

import re
from dataclasses import replace

from waco_kernels.measure.rates import Level, Limits
from waco_suite.bench.settings import Settings
from waco_suite.corpus.source import Source
from waco_suite.store.provenance import describe_machine, describe_placement
from waco_suite.store.records import Case, Pattern, Result
from waco_suite.store.runs import open_run, read_run
from waco_suite.store.tables import matrix_rows

PEERS = ("fixed-csr", "mkl", "mkl-naive", "scipy")
CACHE_BYTES = 1000


def result(method, seconds, op="spmv", **fields):
    """No seconds is a crash."""
    made = Result(Case(op, "float32", 1), method, "ok" if seconds else "crash", seconds=seconds)
    return replace(made, **{"tune_seconds": 1.0, "flops": 5.0, "bytes": 10.0} | fields)


def _about(method):
    parameters = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", method)}
    base = method.partition("[")[0]
    return {"description": method, "peer": method in PEERS, "base": base, "parameters": parameters}


def store(folder, results, *, commit="0" * 40, day=1, kinds=None, hashes=None, machine=None, **settings):
    """`results` has a list for each matrix, which is a family of its own unless it is NAME@ORDERING."""
    every = [each for row in results.values() for each in row]
    methods = tuple(dict.fromkeys(each.method for each in every))
    ops = tuple(dict.fromkeys(each.case.op for each in every))
    limits = Limits(1, (Level("L1", CACHE_BYTES, 1e3), Level("memory", None, 1e2)), {"float32": 1e3})
    description = {
        "started": f"2026-01-{day:02}T00:00:00+00:00",
        "settings": Settings(ops, methods, (1,), **settings).to_record(),
        "methods": {name: _about(name) for name in methods},
        "machine": describe_machine() | ({"id": machine} if machine else {}),
        "software": {"commit": commit, "uncommitted_changes": False, "python": "3", "libraries": {}},
        "target": dict.fromkeys(("compiler", "compiler_version", "flags", "vector_unit"), "any"),
        "teams": [{"threads": 1, "threads_obtained": 1, "limits": limits.to_dict(), **describe_placement()}],
        "matrices": list(results),
    }
    with open_run(folder, description, resume=False) as writer:
        for name, row in results.items():
            original, _, ordering = name.partition("@") if name[0] != "@" else (name, "", "")
            source = Source(name, original, None, kind=(kinds or {}).get(name, ""))
            pattern = Pattern((2, 2), 2, (hashes or {}).get(name, "hash"), ((1, 0), (0, 7)))
            rows = matrix_rows(source, pattern, row, "machine", 0)
            rows["matrices"][0] |= {"original": original if ordering else "", "ordering": ordering}
            writer.add(name, rows)
        writer.finish()
    return read_run(folder)
