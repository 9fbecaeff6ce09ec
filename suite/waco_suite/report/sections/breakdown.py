"""Speedup by kind of matrix and by cache, and the misses counted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from waco_kernels.measure.rates import Limits
from waco_suite.analysis.cases import CaseResults, kinds, working_bytes
from waco_suite.analysis.results import team_limits
from waco_suite.analysis.speedups import speedup
from waco_suite.report import cells, units
from waco_suite.report.document import Block, Cell, Table, Text
from waco_suite.report.figures import GREY, SUBJECT, Panels, log_axis, ratio_axis
from waco_suite.report.view import View

_MOST_KINDS = 20
_MOST_VECTOR_POINTS = 300
_WORKING_SET = "The working set is what one call in CSR touches: values, indices, dense rows and output."


def blocks(view: View) -> Iterator[Block]:
    if not (shown := view.compared):
        return
    title = f"Speedup of {view.label(view.subject)} over {view.over}"
    groups = {case.name: kinds(case) for case in shown}
    counts = pd.concat(groups.values()).groupby(level=0).first().value_counts()
    names = sorted(counts.index, key=lambda name: (-counts[name], name))[:_MOST_KINDS]
    # Tensors and matrices share no case, so their kinds are kept apart.
    names.sort(key=lambda name: [name not in each.array for each in groups.values()].index(False))
    groups = {name: each.where(each.isin(names), "other kinds") for name, each in groups.items()}
    note = f"{cells.ESTIMATES} A matrix of no stated kind goes by its family."
    table = Table(f"{title}, by kind of matrix", ["Kind"], [], note, name="kinds")
    yield from _grouped(view, table, groups, list(dict.fromkeys([*names, "other kinds"])))

    limits = team_limits(view.run)
    levels = {case.name: working_bytes(case).map(limits[case.threads].level) for case in shown}
    groups = {name: each.map(lambda level: level.name) for name, each in levels.items()}
    names = list(dict.fromkeys(level.name for each in limits.values() for level in each.levels))
    note = f"{_WORKING_SET} A group's size is that for all the threads together."
    table = Table(f"{title}, by where the working set fits", ["Fits in"], [], note, name="caches")
    yield from _grouped(view, table, groups, names)
    note = "Dotted lines part the table's groups."
    yield from Panels("sizes", f"{title}, against the working set", note, 1.6).draw(
        [case for case in shown if len(case.matrices) > 2],
        lambda axes, case: _panel(axes, view, case, limits[case.threads]),
    )
    yield from _misses(view)


def _grouped(view: View, table: Table, groups: dict[str, pd.Series], names: Sequence[str]) -> Iterator[Table]:
    def cell(case: CaseResults, place: int) -> Cell:
        group = groups[case.name]
        return cells.estimate(speedup(case, view.subject, view.reference, group.index[group == names[place]]))

    return cells.by_case(replace(table, rows=[[name] for name in names]), view.compared, cell)


def _panel(axes: Axes, view: View, case: CaseResults, limits: Limits) -> None:
    ratios = case.ratios(view.subject, view.reference)
    sizes = working_bytes(case).reindex(ratios.index).fillna(1).clip(lower=1) / 2**20
    many = len(ratios) > _MOST_VECTOR_POINTS
    axes.plot(sizes, ratios, "o", ms=1.5 if many else 3, mew=0, alpha=0.7, color=SUBJECT, rasterized=many)
    least, most = sizes.min() / 1.5, sizes.max() * 1.5
    for level in limits.levels:
        if level.capacity and sizes.min() < (capacity := level.capacity / 2**20) < most:
            axes.axvline(capacity, color=GREY, linestyle=":")
            place: dict[str, Any] = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
            axes.annotate(level.name, (capacity, 1), (-3, -3), ha="right", va="top", color="#555", **place)
    axes.set(title=case.label, xlabel="working set, MiB", ylabel="speedup")
    log_axis(axes, "x", least, most, "{:g}".format)
    ratio_axis(axes, "y", ratios)


def _misses(view: View) -> Iterator[Block]:
    if view.frame.cache_misses.isna().all():
        yield Text("This run holds no counts of cache misses, which need hardware counters.", "quiet")
        return

    def cell(case: CaseResults, place: int) -> Cell:
        if (rows := case.rows.get(view.methods[place])) is None:
            return cells.MISSING
        rates = (1000 * rows.cache_misses / rows.nnz.clip(lower=1))[rows.ok].dropna()
        if rates.empty:
            return cells.MISSING
        values = {"": rates.median(), "matrices": len(rates)}
        return Cell(units.three_digits(rates.median()), f"n={len(rates)}", values)

    note = "Medians over each method's own n matrices, for one call."
    rows = [[view.cell(method)] for method in view.methods]
    table = Table("Cache misses for each thousand nonzeros", ["Method"], rows, note, name="misses")
    yield from cells.by_case(table, view.cases, cell)
