"""The paper's Tables 4 and 5, and its curves of speedup on each matrix."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from waco_suite.analysis.cases import BEST_PEER, CaseResults
from waco_suite.analysis.speedups import speedup
from waco_suite.report import cells, paper
from waco_suite.report.document import Block, Cell, Table
from waco_suite.report.figures import Panels, ratio_axis
from waco_suite.report.view import View

_MOST_POINTS = 200


def blocks(view: View) -> Iterator[Block]:
    rows: list[list[Cell | str]] = []
    for case in paper.nearest(view.cases):
        ours: list[list[Cell | str]] = []
        for method in case.verified([view.subject, paper.REDONE]):
            found = [speedup(case, method, over) if over != method else None for over in paper.BASELINES]
            if any(found):
                ours.append([case.label, view.cell(method), *map(cells.estimate, found)])
        if ours:
            theirs = (cells.ratio(paper.SPEEDUPS[paper.kernel(case)].get(over)) for over in paper.BASELINES)
            rows += [*ours, [case.label, f"WACO, {paper.credit(case)}", *theirs]]
    if rows:
        yield Table(
            "Speedup over the paper's baselines (its Tables 4 and 5)",
            ["Operation", "Method", *(f"over {view.label(over)}" for over in paper.BASELINES)],
            rows,
            f"{cells.ESTIMATES} {paper.SETTING}",
            name="paper-speedups",
        )
    panels = Panels(
        "curves",
        f"Speedup of {view.label(view.subject)} on each matrix, sorted",
        "Each curve is sorted by itself, over the matrices on which both sides were verified. A hollow "
        "marker at the right edge is the mean that the paper published for WACO over that baseline.",
    )
    shown = [each for each in view.compared if len(each.ratios(view.subject, view.reference)) > 1]
    yield from panels.draw(shown, lambda axes, case: _curves(axes, view, case))


def _curves(axes: Axes, view: View, case: CaseResults) -> None:
    published = paper.SPEEDUPS[paper.kernel(case)] if case.op in paper.OPS.values() else {}
    extremes = []
    for over in case.verified([view.reference, *paper.BASELINES]):
        ratios = case.ratios(view.subject, over)
        if over == view.subject or ratios.empty:
            continue
        shares = np.linspace(0, 1, min(max(2, len(ratios)), _MOST_POINTS))
        line: dict[str, Any] = view.curve(over) | {"label": f"over {view.label(over)}"}
        if over == BEST_PEER:  # It often is one of the others, which must show through.
            line |= {"linewidth": 2.2, "marker": "", "zorder": 1.9}
        axes.plot(shares, np.quantile(ratios, shares), **line)
        extremes += [ratios.min(), ratios.max()]
        if over in published:
            axes.plot(
                1.03, published[over], line["marker"], ms=4.5, color=line["color"], mfc="white", clip_on=False
            )
            extremes.append(published[over])
    axes.set(title=case.label, xlim=(0, 1), xlabel="share of the matrices", ylabel="speedup")
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1])
    ratio_axis(axes, "y", extremes, ticks=8)
