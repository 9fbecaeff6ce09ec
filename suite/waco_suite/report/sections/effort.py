"""Speed found against measurements spent."""

import math
from collections.abc import Iterator

from matplotlib.axes import Axes

from waco_suite.analysis.cases import CaseResults
from waco_suite.analysis.effort import Effort, Search, effort_to_reach, searches, speed_curve
from waco_suite.analysis.speedups import speedup
from waco_suite.report import cells, units
from waco_suite.report.document import Block, Cell, Table
from waco_suite.report.figures import INK, Panels, log_axis
from waco_suite.report.view import View

_Made = dict[str, list[Search]]


def blocks(view: View) -> Iterator[Block]:
    traced = {
        case.name: searches(view.repeats[view.repeats["case"] == case.name])
        for case in view.cases
        if case.verified([view.subject])
    }
    shown = [case for case in view.cases if traced.get(case.name)]
    subject = view.label(view.subject)
    panels = Panels(
        "effort",
        "Speed found against measurements spent",
        f"The speed of the best schedule so far, as a share of what {subject} ends with: geometric means "
        "over the seeds, and over the matrices that all of a panel's tuners have. A curve starts once each "
        "search has a result, and is scaled to end at the time that its winner took in the race.",
        columns=2,
    )
    yield from panels.draw(
        [case for case in shown if len(case.common([view.subject, *traced[case.name]]))],
        lambda axes, case: _panel(axes, view, case, traced[case.name]),
    )
    if rows := [row for case in shown for row in _rows(view, case, traced[case.name])]:
        header = ["Operation", "Tuner", "Matrices", f"{subject} over it", "It spends"]
        header += [f"{subject} spends", f"It needs, to reach {subject}", f"{subject} needs, to reach it"]
        yield Table(
            "Measurements needed to reach the other's speed",
            [*header, "Share of what it spends"],
            rows,
            "Distinct measurements, as medians over matrices and seeds. To reach is to come within "
            f"{cells.MARGIN} of the other's final time; in brackets is how many searches did. “Never” means "
            "that half or more ended first. A need is known only in hindsight: each search goes on to spend "
            f"all its measurements. The last column is what {subject} needs, over what the tuner spends.",
            name="effort",
        )


def _panel(axes: Axes, view: View, case: CaseResults, made: _Made) -> None:
    goals = case.seconds[view.subject][case.common([view.subject, *made])]
    longest = 2
    for method in filter(made.__contains__, view.methods):
        if len(curve := speed_curve(made[method], goals)):
            axes.plot(curve.index, curve, **view.curve(method))
            longest = max(longest, curve.index[-1])
    axes.axhline(1, color=INK, linewidth=0.8, zorder=1.6)
    axes.set(title=f"{case.label}: {units.counted(len(goals), 'matrix')}", xlabel="distinct measurements")
    axes.set(ylim=(0, None), ylabel="of the subject's speed")
    axes.yaxis.set_major_formatter("{x:.0%}")
    log_axis(axes, "x", 1, 1.12 * longest, lambda count: f"{count:g}" if count % 1 == 0 else "", ticks=8)


def _rows(view: View, case: CaseResults, made: _Made) -> Iterator[list[Cell | str]]:
    for method in view.methods:
        if method == view.subject or not (found := speedup(case, view.subject, method)):
            continue
        if theirs := effort_to_reach(made.get(method, []), case.seconds[view.subject]):
            ours = effort_to_reach(made.get(view.subject, []), case.seconds[method])
            share = ours.needed / theirs.spent if ours and math.isfinite(ours.needed) else None
            speeds = cells.number(found.matrices), cells.ratio(found.mean)
            spent = cells.number(theirs.spent), cells.number(ours and ours.spent)
            needed = _needed(theirs), _needed(ours), cells.number(share, units.share)
            yield [case.label, view.cell(method), *speeds, *spent, *needed]


def _needed(found: Effort | None) -> Cell:
    if found is None:
        return cells.MISSING
    values = {"": found.needed, "reached": found.reached, "searches": found.searches}
    text = f"{found.needed:g}" if math.isfinite(found.needed) else "never"
    return Cell(f"{text} ({found.reached} of {found.searches})", values=values)
