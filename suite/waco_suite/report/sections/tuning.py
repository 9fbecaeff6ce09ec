"""Where the subject's tuning time goes, and the paper's Figure 16b."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from waco_suite.report import paper, units
from waco_suite.report.document import Block
from waco_suite.report.figures import COLOURS, HATCHES, INK, Panels, log_axis, named_rows
from waco_suite.report.view import View

_PHASES = ("feature", "walk", "pack", "compile", "measure")
_MOST_VECTOR_POINTS = 400


def blocks(view: View) -> Iterator[Block]:
    rows = view.repeats[view.repeats.ok & (view.repeats.method == view.subject)]
    if rows.empty or not rows.phases.map(len).any():
        return
    panels = Panels(
        "tuning",
        f"Tuning time of {view.label(view.subject)} by phase",
        f"No stored plan is used. In {rows.already_compiled.eq(True).sum()} of {len(rows)} tunings the "
        "kernel was already in the compile cache. “Other” is the time outside the method's own phases, such "
        "as loading code.",
        height=0.5 + 0.16 * rows["case"].nunique(),
    )
    yield from panels.draw([rows], partial(_phases, view))
    modelled = view.repeats[view.repeats.ok & view.repeats.method.isin([view.subject, paper.REDONE])]
    modelled = modelled[modelled.phases.map({"feature", "walk"}.issubset) & (modelled.nnz > 0)]
    if modelled.matrix.nunique() > 1:
        panels = Panels(
            "model-time",
            "Time of the cost model against nonzeros (the paper's Figure 16b)",
            "The pattern's feature and the walk together, for each matrix and operation. The paper's are "
            "read by eye from its figure, and its feature was computed on a GPU.",
        )
        yield from panels.draw([modelled], partial(_model_time, view))


def _phases(view: View, axes: Axes, rows: pd.DataFrame) -> None:
    """Mean seconds of each phase, which unlike medians add up to the whole."""
    phases = pd.DataFrame(rows.phases.tolist(), index=rows.index).fillna(0.0)
    phases = phases[[*(name for name in _PHASES if name in phases), *phases.columns.difference(_PHASES)]]
    named = phases.drop(columns="other", errors="ignore").sum(axis=1)
    phases["other"] = (rows.tune_seconds - named).clip(lower=0)
    means = phases.groupby(rows["case"], sort=False).mean()
    starts = means.cumsum(axis=1) - means
    for place, phase in enumerate(means.columns):
        colour = "#c8c8c8" if phase == "other" else COLOURS[place % len(COLOURS)]
        hatch: dict[str, Any] = {"hatch": HATCHES[place % len(HATCHES)], "edgecolor": "white", "linewidth": 0}
        axes.barh(range(len(means)), means[phase], left=starts[phase], color=colour, label=phase, **hatch)
    labels = {case.name: case.label for case in view.cases}
    named_rows(axes, [labels[name] for name in means.index])
    axes.set_xlabel("mean seconds for one matrix")
    axes.grid(axis="y", visible=False)


def _model_time(view: View, axes: Axes, rows: pd.DataFrame) -> None:
    seconds = rows.phases.map(lambda phases: max(1e-6, phases["feature"] + phases["walk"]))
    dots: dict[str, Any] = {"ms": 3, "mew": 0, "alpha": 0.7, "rasterized": len(rows) > _MOST_VECTOR_POINTS}
    for method, points in rows.groupby("method", sort=False):
        line = view.line(method)
        axes.plot(
            points.nnz,
            seconds[points.index],
            line["marker"],
            color=line["color"],
            label=line["label"],
            **dots,
        )
    sizes, times = zip(*paper.SEARCH_SECONDS.items(), strict=True)
    axes.plot(sizes, times, "o:", color=INK, mfc="white", label="WACO, published")
    axes.set_xlabel("nonzeros")
    log_axis(axes, "x", min(*sizes, rows.nnz.min()) / 1.3, max(*sizes, rows.nnz.max()) * 1.3, units.brief, 7)
    log_axis(axes, "y", min(*times, seconds.min()) / 1.3, max(*times, seconds.max()) * 1.3, units.duration, 8)
