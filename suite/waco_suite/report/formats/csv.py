"""Each table with its numbers in full, and each run's results."""

from collections.abc import Sequence

from waco_suite.analysis.speedups import Focus
from waco_suite.report.document import Cell, Document, Table
from waco_suite.report.formats import ENTRIES, Files
from waco_suite.store.tables import csv_text

_RESULTS = (
    *("matrix", "family", "kind", "nnz", "op", "dtype", "threads", "method", "status", "seconds"),
    *("tune_seconds", "reference", "reference_seconds", "speedup", "break_even", "roofline", "cache_misses"),
    *("schedule", "gflops", "setup_seconds"),
)


def files(document: Document) -> Files:
    return {f"{ENTRIES['csv']}/{stem}.csv": _table(table) for stem, table in document.tables().items()}


def results(runs: Sequence[Focus]) -> Files:
    return {
        f"{ENTRIES['csv']}/run{number}-results.csv": csv_text(
            _RESULTS, zip(*(run.frame[name].tolist() for name in _RESULTS), strict=True)
        )
        for number, run in enumerate(runs, start=1)
    }


def _table(table: Table) -> str:
    columns = [
        (place, key)
        for place in range(len(table.header))
        for key in dict.fromkeys(
            key for row in table.cells for key, value in _values(row[place]).items() if value is not None
        )
        or [""]
    ]
    header = [f"{table.header[place]}: {key}" if key else table.header[place] for place, key in columns]
    return csv_text(header, ([_values(row[place]).get(key) for place, key in columns] for row in table.cells))


def _values(cell: Cell) -> dict[str, object]:
    return dict(cell.values) or {"": f"{cell.text} {cell.aside}" if cell.aside else cell.text}
