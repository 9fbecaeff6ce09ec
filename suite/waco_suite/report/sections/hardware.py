"""How much of the machine the kernels use: the share of the limit, and scaling with threads."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from waco_suite.analysis.cases import CaseResults
from waco_suite.analysis.results import scaling
from waco_suite.report.document import Block
from waco_suite.report.figures import COLOURS, GREY, INK, ROW, SUBJECT, Panels, log_axis, named_rows
from waco_suite.report.view import View

_MOST_VECTOR_POINTS = 300
_LIMIT = (
    "The limit is the longer of a loop that does the multiply-adds, and one that moves the values, the "
    "dense rows touched and the output, each once. Runs of format 1 only estimated it, from cache sizes."
)


def blocks(view: View) -> Iterator[Block]:
    panels = Panels(
        "limit",
        "GFLOP/s against the limit, on each matrix",
        f"The solid line is the limit, and the dotted ones a half, a quarter and an eighth of it. {_LIMIT}",
        height=2,
    )
    yield from panels.draw([case for case in view.cases if _limited(view, case)], partial(_against, view))
    panels = Panels(
        "roofline",
        "Share of the limit",
        "The limit over the time taken: the median, the quartiles and the range over each method's matrices.",
        height=0.5 + ROW * len(view.methods),
        columns=4,
        rows=1,
        share_rows=True,
    )
    yield from panels.draw(
        [each for each in view.cases if any(rows.roofline.notna().any() for rows in each.rows.values())],
        partial(_shares, view),
    )
    if view.frame.threads.nunique() > 1:
        panels = Panels(
            "scaling",
            "Scaling with threads",
            "Geometric means over the patterns on which the method was verified at every thread count. Each "
            "count is tuned afresh.",
        )
        curves = [rates for _, rates in scaling(view.frame).groupby(["op", "dtype"], sort=False)]
        yield from panels.draw(curves, partial(_rates, view))


def _limited(view: View, case: CaseResults) -> dict[str, pd.DataFrame]:
    """The results of the subject and the reference that have a rate and a limit."""
    rows = {method: case.rows[method] for method in case.verified([view.subject, view.reference])}
    rows = {method: each[(each.gflops > 0) & (each.roofline > 0)] for method, each in rows.items()}
    return {method: each for method, each in rows.items() if len(each)}


def _against(view: View, axes: Axes, case: CaseResults) -> None:
    found = _limited(view, case)
    for method, rows in found.items():
        dots = view.line(method)
        dots.update(linestyle="", ms=3, markeredgewidth=0.6, rasterized=len(rows) > _MOST_VECTOR_POINTS)
        axes.plot(rows.gflops / rows.roofline, rows.gflops, **dots)
    rows = pd.concat(found.values())
    limits = rows.gflops / rows.roofline
    ends = np.array([limits.min() / 1.3, limits.max() * 1.3])
    axes.plot(ends, ends, color=INK, linewidth=0.8, label="the limit")
    axes.plot(ends, np.outer(ends, [1 / 2, 1 / 4, 1 / 8]), ":", color=GREY, linewidth=0.7)
    axes.set(title=case.label, xlabel="the limit, GFLOP/s", ylabel="GFLOP/s")
    log_axis(axes, "x", ends[0], ends[1], "{:g}".format)
    least, most = min(ends[0], rows.gflops.min() / 1.3), max(ends[1], rows.gflops.max() * 1.3)
    log_axis(axes, "y", least, most, "{:g}".format, ticks=8)


def _shares(view: View, axes: Axes, case: CaseResults) -> None:
    methods = case.verified(view.methods)
    places = [view.methods.index(method) for method in methods]
    least, low, middle, high, most = zip(
        *(case.rows[method].roofline.quantile([0, 0.25, 0.5, 0.75, 1]) for method in methods), strict=True
    )
    colours = [SUBJECT if method == view.subject else COLOURS[0] for method in methods]
    axes.hlines(places, least, most, colours, linewidth=0.8)
    axes.hlines(places, low, high, colours, linewidth=4, alpha=0.6)
    axes.plot(middle, places, "|", ms=6, mew=1.2, color=INK)
    axes.set(title=case.label, xlim=(0, 1.12 * max(1, *most)))
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(2, steps=[1, 2, 5]))
    axes.xaxis.set_major_formatter("{x:.0%}")
    named_rows(axes, list(map(view.label, view.methods)))


def _rates(view: View, axes: Axes, rates: pd.DataFrame) -> None:
    for method, curve in rates.sort_values("threads", kind="stable").groupby("method", sort=False):
        axes.plot(curve.threads, curve.rate, **view.line(method))
    axes.set(title=f"{rates.op.iloc[0]}, {rates['dtype'].iloc[0]}", xlabel="threads", ylabel="GFLOP/s")
    axes.set(xticks=rates.threads.unique(), ylim=(0, None))
