"""The subject on each matrix by name, and its worst cases."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from waco_suite.analysis.cases import CaseResults
from waco_suite.report import cells
from waco_suite.report.document import Block, Cell, Table
from waco_suite.report.figures import INK, MOST_ROWS, ROW, Panels, named_rows, outcome_dots, ratio_axis
from waco_suite.report.view import View

_WORST = 5
_NOTE = "A bar is the speedup of the fastest method besides the subject and the reference."


def blocks(view: View) -> Iterator[Block]:
    alike: dict[frozenset[str], list[CaseResults]] = {}
    for case in view.compared:
        alike.setdefault(frozenset(case.matrices.index), []).append(case)
    for number, cases in enumerate(alike.values(), start=1):
        ratios = pd.concat([case.ratios(view.subject, view.reference) for case in cases])
        names = ratios.groupby(level=0).median().sort_values(ascending=False).index.tolist()
        if len(names) <= MOST_ROWS:
            title, height = (
                f"Speedup of {view.label(view.subject)} over {view.over} on each matrix",
                0.5 + ROW * len(names),
            )
            panels = Panels(f"matrices{number}", title, _NOTE, height, columns=4, rows=1, share_rows=True)
            yield from panels.draw(cases, partial(_panel, view, names))
    if rows := [row for case in view.compared for row in _worst(view, case)]:
        yield Table(
            f"The worst cases of {view.label(view.subject)} against {view.over}",
            ["Operation", "Matrix", "Nonzeros", "Speedup", "Call", "Reference", "Its call", "Fastest of all"],
            rows,
            name="worst",
        )


def _panel(view: View, names: list[str], axes: Axes, case: CaseResults) -> None:
    ratios = case.ratios(view.subject, view.reference).reindex(names)
    others = [name for name in case.methods if name not in (view.subject, view.reference)]
    best = (case.seconds[view.reference] / case.seconds[others].min(axis=1)).reindex(names).astype(float)
    places = np.arange(len(names))
    outcome_dots(axes, ratios.to_numpy(), places)
    if best.notna().any():
        axes.plot(best, places, "|", ms=6, mew=1, color=INK, label="fastest other")
    axes.set_title(case.label)
    named_rows(axes, names)
    ratio_axis(axes, "x", pd.concat([ratios, best]).dropna(), ticks=4)


def _worst(view: View, case: CaseResults) -> Iterator[list[Cell | str]]:
    for matrix, ratio in case.ratios(view.subject, view.reference).nsmallest(_WORST).items():
        row = case.rows[view.subject].loc[matrix]
        ours = cells.number(row.nnz), cells.ratio(ratio), cells.seconds(row.seconds)
        reference = view.cell(row.reference), cells.seconds(row.reference_seconds)
        yield [
            case.label,
            matrix,
            *ours,
            *reference,
            view.cell(case.seconds.loc[matrix, case.methods].idxmin()),
        ]
