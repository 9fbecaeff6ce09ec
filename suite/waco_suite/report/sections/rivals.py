"""The subject against every other method."""

from collections.abc import Iterator

from matplotlib.axes import Axes

from waco_suite.analysis.cases import BEST_PEER, CaseResults
from waco_suite.analysis.speedups import Speedup, speedup
from waco_suite.report import cells, units
from waco_suite.report.document import Block, Table
from waco_suite.report.figures import COLOURS, INK, ROW, Panels, named_rows, ratio_axis
from waco_suite.report.view import View

_Found = dict[tuple[str, str], Speedup]
_KINDS = {"peer": (INK, "o"), "not a peer": (COLOURS[0], "D")}


def blocks(view: View) -> Iterator[Block]:
    others = [name for name in (BEST_PEER, *view.methods) if name != view.subject]
    found = {
        (case.name, other): each
        for case in view.cases
        for other in others
        if (each := speedup(case, view.subject, other))
    }
    rivals = [other for other in others if any(name == other for _, name in found)]
    shown = [case for case in view.cases if any(name == case.name for name, _ in found)]
    title = f"Speedup of {view.label(view.subject)} over each method"
    note = f"{cells.ESTIMATES} Each pair has its own matrices: those on which both were verified."
    yield from cells.by_case(
        Table(title, ["Over"], [[view.cell(rival)] for rival in rivals], note, name="rivals"),
        shown,
        lambda case, place: cells.estimate(found.get((case.name, rivals[place]))),
    )
    note = (
        "Right of the grey band, the subject is faster. A hollow point covers fewer of the case's matrices."
    )
    panels = Panels("rivals", title, note, 0.5 + ROW * len(rivals), columns=4, rows=1, share_rows=True)
    yield from panels.draw(shown, lambda axes, case: _panel(axes, view, case, rivals, found))
    for case in view.cases:
        yield _details(view, case, found)


def _panel(axes: Axes, view: View, case: CaseResults, rivals: list[str], found: _Found) -> None:
    ends = []
    for place, rival in enumerate(rivals):
        if each := found.get((case.name, rival)):
            colour, marker = _KINDS["peer" if case.rows[rival].peer.any() else "not a peer"]
            ends += [each.low or each.mean, each.high or each.mean]
            whole = each.matrices == len(case.common([view.subject]))
            axes.plot(ends[-2:], [place] * 2, color=colour)
            axes.plot(each.mean, place, marker, color=colour, mfc=colour if whole else "white")
    for label, (colour, marker) in _KINDS.items():
        axes.plot([], [], marker=marker, color=colour, label=label)
    axes.set_title(case.label)
    named_rows(axes, list(map(view.label, rivals)))
    ratio_axis(axes, "x", ends, ticks=4)


def _details(view: View, case: CaseResults, found: _Found) -> Table:
    tries = view.repeats.loc[view.repeats["case"] == case.name, ["method", "ok"]].groupby("method").ok
    failed = tries.size() - tries.sum()
    rows, reading = [], [view.reading[case.name]] if case.name in view.reading else []
    for method in filter(case.rows.__contains__, view.methods):
        results, over = case.rows[method], found.get((case.name, method))
        against = speedup(case, method, view.reference)
        mean, worst = (cells.ratio(getattr(over, figure, None)) for figure in ("mean", "worst"))
        paired = mean, cells.number(over and over.matrices), cells.outcomes(over), worst
        own = (
            cells.number(int(failed[method])),
            cells.number(against and against.mean, units.ratio),
            cells.number(int((results.best_peer == method).sum())) if results.peer.any() else cells.MISSING,
            cells.rate(case.rate(method)),
            cells.seconds(results.setup_seconds[results.ok].median()),
            cells.seconds(results.compile_seconds[results.compile_seconds > 0].median()),
        )
        read = [cells.ratio(getattr(speedup(each, view.subject, method), "mean", None)) for each in reading]
        rows.append([view.cell(method), *paired, *read, *own])
    header = ["Method", f"{view.subject} over it", "In common", "Win / tie / loss", "Worst"]
    header += ["With one read"] * len(reading)
    return Table(
        f"Every method on {case.name}",
        [*header, "Failed", f"It over {view.over}", "Best peer on", "GFLOP/s", "Set-up", "Compiling"],
        rows,
        f"The columns before “Failed” are of {view.subject} against the method, on the matrices that "
        f"they have in common; times within {cells.MARGIN} tie. The rest are over the method's own matrices. "
        f"{cells.SET_UP} Its median is given, and that of compiling where a kernel was not there.",
        name=f"methods-{case.name}",
    )
