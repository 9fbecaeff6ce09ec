"""Each matrix, with its pattern, the subject's schedules and their C."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from waco_suite.analysis.causes import cause
from waco_suite.report import units
from waco_suite.report.document import Block, Card, Cards, Kernel, Text
from waco_suite.report.figures import pattern_png
from waco_suite.report.view import View


def blocks(view: View) -> Iterator[Block]:
    yield Text(
        f"The figures are of {view.label(view.subject)} against {view.over}. Pictures are stretched to a "
        "square, and darker is denser. A tensor is shown by its first and last modes. Memory is the worker's "
        "peak, with every method of the case and the float64 reference in it.",
        "quiet",
    )
    table, kernels = view.run.tables["matrices"], _kernels(view)
    matrices, cards = table.drop_columns("thumbnail").to_pylist(), []
    for number, (matrix, thumbnail) in enumerate(zip(matrices, table["thumbnail"], strict=True), start=1):
        name = matrix["matrix"]
        cards.append(Card(number, name, _about(matrix), _pattern(thumbnail), kernels[name]))
    yield Cards(cards)
    if credits := list(dict.fromkeys(filter(None, (matrix["credit"] for matrix in matrices)))):
        yield Text(f"Data: {'; '.join(credits)}.", "quiet")


def _kernels(view: View) -> dict[str, list[Kernel]]:
    """By matrix: the subject's, and the tuner's too where the subject is another method."""
    kernels, labels = defaultdict(list), {case.name: case.label for case in view.cases}
    for method in dict.fromkeys([view.subject, "waco"]):
        whose = "" if method == view.subject else f", by {method}"
        for row in view.frame[view.frame.method == method].itertuples():
            kernel = Kernel(labels[row.case] + whose, _result(view, row), row.schedule, row.code)
            kernels[row.matrix].append(kernel)
    return kernels


def _pattern(thumbnail: Any) -> bytes | None:
    rows = thumbnail.values
    return pattern_png(np.asarray(rows.flatten()).reshape(len(rows), -1)) if rows else None


def _about(matrix: dict[str, Any]) -> str:
    size = [" × ".join(map(units.count, matrix["shape"])), f"{units.count(matrix['nnz'])} nonzeros"]
    facts = [
        *(size if matrix["shape"] else []),
        matrix["kind"],
        f"family {matrix['family']}",
        matrix["split"] and f"{matrix['split']} split",
        matrix["generated"] and "generated",
        matrix["warning"],
    ]
    return " · ".join(filter(None, facts))


def _result(view: View, row: Any) -> str:
    if not row.ok:
        return str(row.status)
    facts = [
        units.duration(row.seconds),
        row.speedup > 0 and f"{units.ratio(row.speedup)} over {view.label(row.reference)}",
        row.roofline > 0 and f"{units.share(row.roofline)} of the limit",
        f"set-up {units.duration(row.setup_seconds)}",
        np.isfinite(row.break_even) and f"repaid in {units.counted(int(row.break_even), 'call')}",
        row.peak_memory_bytes > 0 and f"memory {units.size(row.peak_memory_bytes)}",
        cause(row.schedule),
    ]
    return " · ".join(filter(None, facts))
