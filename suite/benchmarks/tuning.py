"""What `waco.tune` costs in float32, and how fast its kernels are, beside another install of the project.

    python suite/benchmarks/tuning.py heldout --corpus DIR --against OLD_VENV/bin/python --out tuning.json

Run it on a quiet Linux machine. It adds to `--out` the rows that are missing there, and prints a summary.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

import scipy.sparse
from sides import SPINNING, Ask, side

from waco_kernels.files import write_atomically
from waco_kernels.measure.operands import seeded_values
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_suite.corpus.sources import resolve

# The first of each group meets a new process and an empty cache. The others find kernels compiled.
OPS = "spmv;spmm:256,spmm:32,spmm:19;sddmm:256,sddmm:32,sddmm:19;mttkrp:16,mttkrp:19,mttkrp:32,mttkrp:256"
_REPEATED_UP_TO = 5_000_000  # Nonzeros.
_ROUNDS = 7
_SIDES = ("old", "new", "no_compiler")
Row = dict[str, Any]


def _worker(python: str, compilers: bool) -> AbstractContextManager[Ask]:
    hidden = {name: value for name, value in os.environ.items() if name != "CC"} | {"PATH": ""}
    return side(python, Path(__file__).with_name("tuning_worker.py"), None if compilers else hidden)


def _rows(
    file: Path, nonzeros: int, group: list[Problem], old: str, threads: int, kept: Path
) -> Iterator[Row]:
    with ExitStack() as stack:
        empty = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sides = {
            name: stack.enter_context(
                _worker(old if name == "old" else sys.executable, name != "no_compiler")
            )
            for name in _SIDES
        }
        for ask in sides.values():
            ask("load", str(file))
        for problem in group:
            row: Row = {"op": problem.label, "empty_cache": problem is group[0]}
            for name, ask in sides.items():
                ask("use_cache", str((empty if row["empty_cache"] else kept) / name))
                row[name] = ask("tune", problem.name, problem.width, threads)
                time.sleep(SPINNING)
            times = defaultdict(list)
            for number in range(_ROUNDS):
                for name in _SIDES[:: (-1) ** number]:
                    times[name].append(sides[name]("time_call"))
                    time.sleep(SPINNING)
            for name in _SIDES:
                row[name]["call"] = statistics.median(times[name])
            if problem.name == "spmv" and nonzeros <= _REPEATED_UP_TO:
                for name in ("old", "new"):
                    row[name] |= sides[name]("tune_again", row["old"]["schedule"])
            yield row


def summary(rows: list[Row]) -> Iterator[str]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["op"] + (f" on {row['matrix']}" if row["nonzeros"] > _REPEATED_UP_TO else "")].append(row)
    for title, group in groups.items():
        yield f"{title}, {len(group)} patterns"
        for step in ("first", "at_hand", "unmeasured", "stored_plan", "given", "update_values"):
            if step in group[0]["new"] and (step != "first" or group[0]["empty_cache"]):
                old, new = (statistics.median(row[name][step] for row in group) for name in ("old", "new"))
                yield f"  {step:14} {1e3 * old:10.1f} ms {1e3 * new:10.2f} ms {old / new:7.1f}x"
        for name in _SIDES[1:]:
            speeds = [row["old"]["call"] / row[name]["call"] for row in group]
            yield f"  kernels, {name}: {statistics.geometric_mean(speeds):.3f}x, at worst {min(speeds):.2f}x"
        if "update_values" in group[0]["new"]:
            costs = [row["new"]["update_values"] / row["new"]["scipy_product"] for row in group]
            yield f"  update_values: {statistics.median(costs):.1f} SciPy products, at worst {max(costs):.1f}"
        if len(group) == 1:
            shares = (group[0][name]["added_bytes"] / group[0]["csr_bytes"] for name in ("old", "new"))
            yield "  added to the peak: {:.1f} and {:.1f} times CSR's bytes".format(*shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--corpus", type=Path, action="append")
    parser.add_argument("--against", required=True, help="the Python of the other install")
    parser.add_argument("--ops", default=OPS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    about = {"version": 2, "cpu": Target.detect().cpu, "threads": options.threads}
    stored = json.loads(options.out.read_bytes()) if options.out.exists() else about | {"rows": []}
    if any(stored.get(key) != value for key, value in about.items()):
        parser.error(f"{options.out} was measured on another CPU, or in another way")
    groups = [list(map(Problem.parse, group.split(","))) for group in options.ops.split(";")]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "matrix.npz")
        for source in resolve(options.sources, options.corpus):
            done = {row["op"] for row in stored["rows"] if row["matrix"] == source.name}
            if not (
                left := [one for one in groups if one[0].order == source.order and one[0].label not in done]
            ):
                continue
            sparse = seeded_values(source.load(), "float32", 0)
            scipy.sparse.save_npz(file, sparse.to_scipy(), compressed=False)
            facts = {"matrix": source.name, "nonzeros": sparse.nnz}
            facts["csr_bytes"] = 4 * (sparse.order * sparse.nnz + sparse.shape[0] + 1)
            for group in left:
                rows = _rows(file, sparse.nnz, group, options.against, options.threads, Path(folder))
                stored["rows"] += [facts | row for row in rows]
                write_atomically(options.out, json.dumps(stored, indent=1))
    print(*summary(stored["rows"]), sep="\n")


if __name__ == "__main__":
    main()
