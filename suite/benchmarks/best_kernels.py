"""The best of 100 measured schedules, timed afresh beside that of another install of the project.

    python suite/benchmarks/best_kernels.py --corpus DIR --against OLD_VENV/bin/python --out kernels.json

Run it on a quiet machine. It adds to `--out` what is missing there, and prints a summary.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import scipy.sparse
from sides import SPINNING, Ask, side

from waco_kernels.files import write_atomically
from waco_kernels.measure.limit import Limit
from waco_kernels.measure.operands import seeded_operands, valued
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.memory import aligned_empty
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse
from waco_suite.corpus.sources import resolve

_TRIALS, _ROUNDS = 100, 7
Row = dict[str, Any]


class Case(NamedTuple):
    patterns: str  # Suites, or folders of the corpus.
    op: str
    dtype: str = "float32"
    values: str = "seeded"


CASES = {
    "spmv": Case("heldout", "spmv"),
    "spmv-float64": Case("heldout", "spmv", "float64"),
    "spmv-symmetric": Case("heldout", "spmv", "float64", "symmetric"),
    "spmv-ones": Case("heldout", "spmv", values="ones"),
    "spmv-large": Case("{}/large/test", "spmv"),
    "spmm-8": Case("heldout", "spmm:8"),
    "spmm-32": Case("heldout", "spmm:32"),
    "spmm-256": Case("heldout", "spmm:256"),
    "spmm-ml": Case("{}/ml/test", "spmm:256"),
    "sddmm": Case("heldout", "sddmm:256"),
    "mttkrp": Case("heldout-tensors tensors-test", "mttkrp:16"),
}


def _is_symmetric(sparse: Sparse) -> bool:
    matrix = sparse.to_scipy()
    return matrix.shape[0] == matrix.shape[1] and not (matrix != matrix.T).nnz


def _timed(row: Row, sides: dict[str, Ask], limit: Limit) -> None:
    times: dict[str, list[dict[str, float]]] = defaultdict(list)
    for name, ask in sides.items():
        ask("build", row[name]["schedule"])
    for number in range(_ROUNDS):
        for name in list(sides)[:: (-1) ** number]:
            time.sleep(SPINNING)
            times[name].append(sides[name]("time"))
    time.sleep(SPINNING)
    for _ in range(4):
        limit.sample()
    for name, rounds in times.items():
        row[name] |= {kind: statistics.median(each[kind] for each in rounds) for kind in rounds[0]}
    row["limit"] = limit.seconds


def _measure(row: Row, case: Case, sparse: Sparse, sides: dict[str, Ask], target: Target) -> None:
    problem = Problem.parse(case.op, case.dtype)
    with tempfile.TemporaryDirectory() as folder:
        scipy.sparse.save_npz(file := Path(folder, "matrix.npz"), sparse.to_scipy(), compressed=False)
        for name, ask in sides.items():
            ask("load", str(file), problem.name, problem.width, target.threads)
            row[name] = row.get(name) or ask("search", _TRIALS)
    arrays = seeded_operands(problem, sparse, 0), aligned_empty(problem.output_shape(sparse), problem.dtype)
    time.sleep(SPINNING)
    _timed(row, sides, Limit(problem, sparse, *arrays, target, case.values == "seeded"))


def summary(cases: dict[str, dict[str, Row]]) -> Iterator[str]:
    for name, found in cases.items():
        if rows := [row for row in found.values() if "limit" in row]:
            share = statistics.geometric_mean(row["limit"] / row["new"]["call"] for row in rows)
            line = f"{name:15} {len(rows):3} patterns, {share:.0%} of the limit"
            for kind in (kind for kind in ("call", "call_and_read") if kind in rows[0]["new"]):
                speeds = [row["old"][kind] / row["new"][kind] for row in rows]
                line += f"; {kind} {statistics.geometric_mean(speeds):.3f}x"
                line += f" ({min(speeds):.2f} to {max(speeds):.2f})"
            yield line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--against", required=True, help="the Python of the other install")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    target, worker = Target.detect(options.threads), Path(__file__).with_name("best_kernels_worker.py")
    about = {"version": 1, "cpu": target.cpu, "threads": target.threads, "trials": _TRIALS}
    stored = json.loads(options.out.read_bytes()) if options.out.exists() else about | {"cases": {}}
    if any(stored.get(key) != value for key, value in about.items()):
        parser.error(f"{options.out} was measured on another CPU, or in another way")
    for name in options.case or CASES:
        case, rows = CASES[name], stored["cases"].setdefault(name, {})
        with ExitStack() as stack:
            pythons = {"old": options.against, "new": sys.executable}
            sides = {key: stack.enter_context(side(python, worker)) for key, python in pythons.items()}
            for source in resolve(
                [each.format(options.corpus) for each in case.patterns.split()], [options.corpus]
            ):
                if "limit" in rows.get(source.name, {}):
                    continue
                sparse = valued(source.load(), case.values, case.dtype, 0)
                if case.values != "symmetric" or _is_symmetric(sparse):
                    _measure(rows.setdefault(source.name, {}), case, sparse, sides, target)
                    write_atomically(options.out, json.dumps(stored, indent=1))
                    print(name, source.name, file=sys.stderr)
    print(*summary(stored["cases"]), sep="\n")


if __name__ == "__main__":
    main()
