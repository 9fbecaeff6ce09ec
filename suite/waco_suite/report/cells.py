"""Numbers as table cells, which keep their full values for CSV."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from waco_suite.analysis.cases import CaseResults
from waco_suite.analysis.speedups import Speedup
from waco_suite.analysis.statistics import TIE, Estimate
from waco_suite.report import units
from waco_suite.report.document import Cell, Table, batches, continued

MISSING = Cell(units.MISSING, values={"": None})
MARGIN = f"{TIE - 1:.0%}"
ESTIMATES = "Each cell has the geometric mean, its 95% interval, and n, the number of matrices behind it."
SET_UP = "Set-up leaves out compiling, for every method: it is as if all their kernels were in the cache."
_MOST_CASES = 5


def number(value: Any, show: Callable[[Any], str] = units.count, aside: str = "") -> Cell:
    return Cell(show(value), aside, {"": value})


def seconds(value: float | None) -> Cell:
    return Cell(units.duration(value), values={"seconds": value})


def ratio(value: float | None, aside: str = "", strong: bool = False) -> Cell:
    return Cell(units.ratio(value), aside, {"": value}, strong, **_tone(value))


def rate(value: float | None, strong: bool = False) -> Cell:
    """In GFLOP/s."""
    return Cell(units.rate(value), values={"": value}, strong=strong)


def _tone(value: float | None) -> dict[str, Any]:
    return {} if value is None else {"loss": value < 1 / TIE, "tie": 1 / TIE <= value <= TIE}


def interval(found: Speedup | Estimate | None) -> Cell:
    if found is None:
        return MISSING
    return Cell(units.interval(found.low, found.high), values={"low": found.low, "high": found.high})


def estimate(found: Speedup | None) -> Cell:
    return MISSING if found is None else mean(found, found.matrices)


def mean(found: Speedup | Estimate, matrices: int) -> Cell:
    bounds = "" if found.low is None else f"{units.interval(found.low, found.high).replace(' to ', '–')}, "
    values = {"": found.mean, "low": found.low, "high": found.high, "matrices": matrices}
    return Cell(units.ratio(found.mean), f"{bounds}n={matrices}", values, **_tone(found.mean))


def outcomes(found: Speedup | None) -> Cell:
    if found is None:
        return MISSING
    values = {"wins": found.clear_wins, "ties": found.ties, "losses": found.losses}
    return Cell(" / ".join(map(str, values.values())), values=values)


def by_case(
    table: Table, cases: Sequence[CaseResults], cell: Callable[[CaseResults, int], Cell]
) -> Iterator[Table]:
    """The table with a column for each case, whose cells are asked for by row. Empty rows are dropped."""
    for part, batch in enumerate(batches(cases, _MOST_CASES)):
        added = [[cell(case, place) for case in batch] for place in range(len(table.rows))]
        rows = [
            [*row, *more]
            for row, more in zip(table.rows, added, strict=True)
            if any(each is not MISSING for each in more)
        ]
        if rows:
            header = [*table.header, *(case.label for case in batch)]
            yield continued(replace(table, header=header, rows=rows), part)
