"""GFLOP/s of each method on each matrix."""

from collections.abc import Iterator
from typing import Any

from waco_suite.analysis.cases import CaseResults
from waco_suite.analysis.statistics import TIE
from waco_suite.report import cells
from waco_suite.report.document import Block, Cell, Table
from waco_suite.report.view import View

_NOTE = (
    f"Bold is the fastest, or within {cells.MARGIN} of it. A dash is a matrix that the method was not given, "
    "or turned down. The mean is geometric, and only for methods with a time on every matrix that has one."
)


def blocks(view: View) -> Iterator[Block]:
    for case in view.cases:
        methods = [method for method in view.methods if method in case.rows]
        fastest = case.seconds.min(axis=1).to_dict()
        columns = [
            {row.Index: _cell(row, fastest[row.Index]) for row in case.rows[method].itertuples()}
            for method in methods
        ]
        rows: list[list[Cell | str]] = [
            [matrix, cells.number(nnz), *(column.get(matrix, cells.MISSING) for column in columns)]
            for matrix, nnz in case.matrices.nnz.sort_index().sort_values(kind="stable").items()
        ]
        if len(rows) > 1:
            rows.append(["mean", Cell(""), *_means(case, methods)])
        header = ["Matrix", "Nonzeros", *map(view.label, methods)]
        yield Table(f"GFLOP/s on {case.name}", header, rows, _NOTE, name=f"gflops-{case.label}")


def _cell(row: Any, fastest: float) -> Cell:
    return cells.rate(row.gflops, row.seconds <= TIE * fastest) if row.ok else Cell(row.status, loss=True)


def _means(case: CaseResults, methods: list[str]) -> list[Cell]:
    solved = len(case.seconds.dropna(how="all"))
    means = [case.rate(method) if case.seconds[method].count() == solved else None for method in methods]
    best = max(filter(None, means), default=0)
    return [cells.rate(mean, TIE * mean >= best) if mean else cells.MISSING for mean in means]
