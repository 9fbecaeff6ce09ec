"""Sweeps as curves, and renumbered matrices beside their originals."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from waco_suite.analysis.cases import BEST_PEER, CaseResults
from waco_suite.analysis.statistics import TIE
from waco_suite.analysis.sweeps import Sweep, parameter_sweeps, renumbered, renumbering_gain, width_sweeps
from waco_suite.report import cells, units
from waco_suite.report.document import Block, Cell, Table
from waco_suite.report.figures import INK, MOST_ROWS, ROW, Panels, log_axis, look, named_rows, shortened
from waco_suite.report.view import View

_MOST_TICKS = 8
_NOTE = "Geometric means over the same matrices at every point. A method that lacks one has no point there."


def blocks(view: View) -> Iterator[Block]:
    for name, sweeps in (("width", list(width_sweeps(view))), ("parameter", list(parameter_sweeps(view)))):
        own = (each for sweep in sweeps for each in sweep.curves if each not in (BEST_PEER, *view.methods))
        panels = Panels(f"sweep-{name}", f"GFLOP/s against the {name}", _NOTE, 2, columns=2)
        yield from panels.draw(sweeps, partial(_curves, view, list(dict.fromkeys(own))))
        yield from (_table(view, sweep) for sweep in sweeps)


def _curves(view: View, own: list[str], axes: Axes, sweep: Sweep) -> None:
    values = sweep.values
    named = any(isinstance(value, str) for value in values)
    places = range(len(values)) if named else values
    for name, curve in sweep.curves.items():
        if name in own:
            line = look(own.index(name))
            line.update(label=shortened(name), linestyle="-", linewidth=1.5, mfc="white", ms=4.5)
        else:
            line = view.line(name)
        axes.plot(places, [curve.get(value, np.nan) for value in values], **line)
    if not named and values[0] > 0 and values[-1] >= 8 * values[0]:
        axes.set_xscale("log", base=2)
        axes.minorticks_off()
    shown = slice(None, None, -(-len(values) // _MOST_TICKS))
    labels = [shortened(str(value), 11) for value in values[shown]]
    axes.set_xticks(places[shown], labels, rotation=45 if len("".join(labels)) > 28 else 0)
    axes.set(title=f"{shortened(sweep.title, 61)}: {units.counted(sweep.matrices, 'matrix')}")
    axes.set(xlabel=sweep.parameter, ylabel="GFLOP/s")
    axes.set_ylim(0, 1.08 * max(max(curve.values()) for curve in sweep.curves.values()))


def _table(view: View, sweep: Sweep) -> Table:
    rows: list[list[Cell | str]] = []
    for name, curve in sweep.curves.items():
        best = {value: max(each.get(value, 0) for each in sweep.curves.values()) for value in curve}
        rates = {value: cells.rate(rate, TIE * rate >= best[value]) for value, rate in curve.items()}
        rows.append([view.cell(name), *(rates.get(value, cells.MISSING) for value in sweep.values)])
    return Table(
        f"GFLOP/s of {sweep.title}, by {sweep.parameter}",
        ["Method", *map(str, sweep.values)],
        rows,
        f"Over {units.counted(sweep.matrices, 'matrix')}. Bold is within {cells.MARGIN} of the fastest.",
        name=f"sweep-{sweep.title}-{sweep.parameter}",
    )


def orderings(view: View) -> Iterator[Block]:
    if not (copies := renumbered(view)):
        return
    originals = list(dict.fromkeys(name for each in copies.values() for name in each.index))
    title = f"GFLOP/s of {view.label(view.subject)} on each matrix, as given and renumbered"
    note = f"These are the first {MOST_ROWS} of {len(originals):,} matrices." * (len(originals) > MOST_ROWS)
    names = originals[:MOST_ROWS]
    panels = Panels("orderings", title, note, 0.6 + ROW * len(names), columns=4, rows=1, share_rows=True)
    shown = [case for case in view.cases if view.subject in case.rows and case.rate(view.subject)]
    yield from panels.draw(shown, partial(_beside, view, names, copies))
    rows: list[list[Cell | str]] = []
    for case in view.cases:
        for method in case.verified([*view.methods, BEST_PEER]):
            gains = (renumbering_gain(case, method, each) for each in copies.values())
            rows.append(
                [
                    case.label,
                    view.cell(method),
                    *(cells.mean(*each) if each else cells.MISSING for each in gains),
                ]
            )
    note = (
        f"{cells.ESTIMATES} A copy and its original are raced apart, so the machine's drift is in the ratio."
    )
    title = "Speedup of each method from renumbering"
    yield Table(title, ["Operation", "Method", *copies], rows, note, name="orderings")


def _beside(
    view: View, names: list[str], copies: dict[str, pd.Series], axes: Axes, case: CaseResults
) -> None:
    rates, places = case.rows[view.subject].gflops, range(len(names))
    rates = rates[rates > 0]
    axes.plot(rates.reindex(names), places, "|", ms=7, mew=1.5, color=INK, label="as given", zorder=3)
    for number, (ordering, each) in enumerate(copies.items()):
        dots = look(number)
        dots.update(linestyle="", label=ordering)
        axes.plot(rates.reindex(each.reindex(names)).to_numpy(), places, **dots)
    axes.set(title=case.label, xlabel="GFLOP/s")
    named_rows(axes, names)
    log_axis(axes, "x", rates.min() / 1.2, rates.max() * 1.2, "{:g}".format, ticks=4)
