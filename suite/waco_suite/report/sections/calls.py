"""Total time against the number of calls: the paper's Table 8 and Figure 17."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from waco_suite.analysis.cases import BEST_PEER, CaseResults
from waco_suite.analysis.effort import Cost, costs
from waco_suite.report import cells, paper, units
from waco_suite.report.document import Block, Cell, Table
from waco_suite.report.figures import GREY, SUBJECT, Panels, log_axis, ratio_axis
from waco_suite.report.view import View

_MOST_CALLS = 1e7
_FEW_CALLS = 1000
_DEAREST = 30


@dataclass(frozen=True)
class _CaseCosts:
    case: CaseResults
    unit: str
    matrices: int
    costs: dict[str, Cost]
    published: bool
    """Whether the paper has figures for this kernel, in this unit."""

    @property
    def title(self) -> str:
        return f"{self.case.label}: {units.counted(self.matrices, 'matrix')}"


def blocks(view: View) -> Iterator[Block]:
    shown = [costed for case in view.compared if (costed := _case_costs(view, case))]
    panels = Panels(
        "calls",
        "Total time against the number of calls",
        "Set-up and all the calls, over the same calls of a method with no set-up, named on the axis. Lower "
        "is better. Set-up and call are geometric means over the matrices that all the curves have. Vertical "
        f"lines are the paper's counts of calls. {cells.SET_UP}",
        height=2.1,
        columns=2,
    )
    yield from panels.draw(shown, partial(_totals, view))
    nearest = [case.name for case in paper.nearest(view.cases)]
    for costed in shown:
        if costed.case.name in nearest and paper.kernel(costed.case) in paper.WORKLOADS:
            yield _table(view, costed)
    panels = Panels(
        "search-cost",
        "Cost of the search against speedup (the paper's Figure 17)",
        f"Both are counted in {paper.UNIT}. Filled points are this run's, and hollow ones the paper's, whose "
        "WACO is in the subject's colour. Ours count all but packing and compiling, so measuring too; the "
        "paper's appear not to.",
        columns=2,
    )
    yield from panels.draw([costed for costed in shown if costed.published], partial(_trade, view))


def _case_costs(view: View, case: CaseResults) -> _CaseCosts | None:
    unit = case.verified([paper.UNIT, view.reference])[0]
    methods = case.verified([view.subject, *paper.RIVALS, paper.REDONE, "expert-csr", view.reference])
    among = case.common([unit, *methods])
    if among.empty:
        return None
    published = unit == paper.UNIT and case.op in (paper.OPS[kernel] for kernel in paper.WORKLOADS)
    return _CaseCosts(case, unit, len(among), costs(case, methods, unit, among), published)


def _totals(view: View, axes: Axes, costed: _CaseCosts) -> None:
    calls, kernel = np.geomspace(1, _MOST_CALLS, 85), paper.kernel(costed.case)
    for method, cost in costed.costs.items():
        axes.plot(calls, cost.total(calls) / calls, **view.curve(method))
    least = min(cost.call for cost in costed.costs.values())
    for name, (count, _) in paper.WORKLOADS.get(kernel, {}).items():
        if count:
            axes.axvline(count, color=GREY, linewidth=0.7)
            # The curves fall from the upper left, and leave the other two corners free.
            side, edge, align = (-1, 0, "bottom") if count < _FEW_CALLS else (1, 1, "top")
            place = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points", "va": align}
            turn = {"rotation": 90, "ha": "left"} if side > 0 else {"ha": "right"}
            axes.annotate(name, (count, edge), (2 * side, -3 * side), color="#555", **place | turn)
    if costed.published:
        (_, (set_up, *_)), *_, (count, (total, *_)) = paper.WORKLOADS[kernel].values()
        theirs = Cost(set_up, set_up, (total - set_up) / count)
        axes.plot(calls, theirs.total(calls) / calls, ":", color=SUBJECT, label="WACO, published")
        least = min(least, theirs.call)
    axes.set(title=costed.title, xlabel="calls", ylabel=f"time over {view.label(costed.unit)}")
    log_axis(axes, "x", 1, _MOST_CALLS, units.brief, ticks=6)
    ratio_axis(axes, "y", [least, max(_DEAREST, 4 * least)], ticks=9)


def _table(view: View, costed: _CaseCosts) -> Table:
    kernel, ours = paper.kernel(costed.case), costed.costs[view.subject]
    columns = (view.subject, *paper.RIVALS)
    methods = list(dict.fromkeys([view.subject, *(paper.RIVALS if costed.published else ()), *costed.costs]))

    def cell(value: float | None, published: float | None) -> Cell:
        published = published if costed.published else None
        aside = "" if published is None else f"paper {published:,}"
        return Cell(units.amount(value), aside, {"": value, "published": published})

    def totals(calls: float, published: dict[str, int]) -> list[Cell]:
        found = {method: cost.total(calls) for method, cost in costed.costs.items() if np.isfinite(calls)}
        return [cell(found.get(method), published.get(method)) for method in methods]

    rows: list[list[Cell | str]] = []
    for name, (count, theirs) in paper.WORKLOADS[kernel].items():
        rows.append([name, cell(count, None), *totals(count, dict(zip(columns, theirs, strict=True)))])
    for method, cost in costed.costs.items():
        if method != view.subject:
            calls = np.ceil(ours.overtakes(cost))
            name = f"{view.subject} overtakes {'the ' * (method == BEST_PEER)}{method}"
            rows.append([name, cell(calls, paper.TIES[kernel].get(method)), *totals(calls, {})])
    note = f"Set-up plus calls, on {units.counted(costed.matrices, 'matrix')}. {cells.SET_UP} "
    note += "The paper's figures "
    if costed.published:
        note += "for WACO stand in the subject's column."
    else:
        note += f"would stand beside them for {paper.OPS[kernel]} with {paper.UNIT}."
    title = f"Total time of {costed.case.label}, in calls of {view.label(costed.unit)} (the paper's Table 8)"
    header = ["Use", "Calls", *map(view.label, methods)]
    return Table(title, header, rows, note, stacked=True, name=f"calls-{costed.case.name}")


def _trade(view: View, axes: Axes, costed: _CaseCosts) -> None:
    theirs = paper.SEARCHES[paper.kernel(costed.case)]
    published = dict(zip((view.subject, *paper.RIVALS), theirs, strict=True))
    points = []
    for method in filter(costed.costs.__contains__, [*published, paper.REDONE]):
        line, cost = view.line(method), costed.costs[method]
        points.append((cost.search, 1 / cost.call))
        axes.plot(*points[-1], line["marker"], ms=5.5, color=line["color"], label=line["label"])
        if method in published:
            points.append(published[method])
            axes.plot(*zip(*points[-2:], strict=True), color=line["color"], linewidth=0.6, zorder=1.7)
            axes.plot(*points[-1], line["marker"], ms=5.5, color=line["color"], mfc="white")
    searches, speedups = zip(*points, strict=True)
    axes.set(title=costed.title, xlabel="cost of the search, in calls")
    axes.set_ylabel(f"speedup over {view.label(costed.unit)}")
    log_axis(axes, "x", min(searches) / 2, max(searches) * 2, units.brief, ticks=7)
    ratio_axis(axes, "y", speedups, ticks=9)
