"""The report's figures. Each function gives a data URL, and is called inside `style()`."""

import contextlib
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib
import pandas as pd
import seaborn as sns
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from waco_suite.analysis.speedups import BEST_PEER, Speedup
from waco_suite.report.images import figure_url

_WIDTH = 10.5
_ROW_HEIGHT = 0.2
_MOST_NAMED_MATRICES = 80
_PHASES = ("feature", "walk", "pack", "compile", "measure")

Colours = Mapping[str, Any]


@contextlib.contextmanager
def style() -> Iterator[None]:
    settings = {
        "font.size": 9,
        "svg.fonttype": "none",
        "svg.hashsalt": "waco",  # The same run then gives the same bytes.
        "text.parse_math": False,  # A matrix may have dollar signs in its name.
        "figure.constrained_layout.hspace": 0.07,
        "grid.color": "#e6e6e6",
    }
    with matplotlib.rc_context(sns.axes_style("whitegrid") | settings), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def method_colours(methods: Sequence[str]) -> Colours:
    order = [sns.color_palette("colorblind")[index] for index in (3, 0, 2, 4, 7, 9, 8, 5, 1, 6)]
    return dict(zip(methods, sns.color_palette(order, len(methods)), strict=True))


def mean_speedups(speedups: Sequence[Speedup], colours: Colours) -> str:
    """One panel for each case: a point and its interval for each method that was compared with."""
    cases = list(dict.fromkeys(speedup.case for speedup in speedups))
    rivals = list(dict.fromkeys(speedup.over for speedup in speedups))
    methods = list(dict.fromkeys(speedup.method for speedup in speedups))
    figure, panels = _panels(len(cases), 0.9 + 0.17 * len(rivals) * (len(methods) + 1), columns=2)
    for case, axes in zip(cases, panels, strict=True):
        shown = [speedup for speedup in speedups if speedup.case == case]
        rows = [rival for rival in rivals if any(speedup.over == rival for speedup in shown)]
        ends = []
        for speedup in shown:
            place = (
                rows.index(speedup.over) + ((methods.index(speedup.method) + 0.5) / len(methods) - 0.5) * 0.8
            )
            ends += [speedup.low or speedup.mean, speedup.high or speedup.mean]
            axes.plot(ends[-2:], [place] * 2, color=colours[speedup.method])
            axes.plot(speedup.mean, place, "o", color=colours[speedup.method], label=speedup.method)
            label = f"{speedup.mean:.2f}×"
            axes.annotate(label, (ends[-1], place), (6, 0), textcoords="offset points", va="center")
        axes.set_yticks(range(len(rows)), [f"over {rival}" for rival in rows])
        if BEST_PEER in rows:
            axes.get_yticklabels()[rows.index(BEST_PEER)].set_fontweight("bold")
        axes.set(title=case, ylim=(len(rows) - 0.4, -0.6))
        axes.grid(axis="y", visible=False)
        _ratio_axis(axes, min(ends), max(ends), room=0.17)
    return _finish(figure)


def matrix_speedups(case: pd.DataFrame, colours: Colours) -> str:
    """Every method on every matrix of one case, sorted by the first method that is no peer."""
    rows = case[case.speedup.notna()]
    leading = rows.sort_values("peer", kind="stable").drop_duplicates("matrix")
    names = leading.sort_values("speedup", ascending=False).matrix.tolist()
    rows = rows.assign(place=rows.matrix.map({name: place for place, name in enumerate(names)}))
    figure, (axes,) = _panels(1, 1.1 + _ROW_HEIGHT * min(len(names), _MOST_NAMED_MATRICES))
    for method, points in rows.groupby("method", sort=False):
        marker, size, layer = ("d", 4.5, 3) if points.peer.any() else ("o", 6.5, 4)
        axes.plot(
            points.speedup, points.place, marker, ms=size, color=colours[method], label=method, zorder=layer
        )
    named = names if len(names) <= _MOST_NAMED_MATRICES else []
    axes.set_yticks(
        range(len(named)), [name if len(name) <= 48 else f"{name[:24]}…{name[-23:]}" for name in named]
    )
    axes.set(
        ylim=(len(names) - 0.4, -0.6), xlabel="speedup over the best peer of the matrix (right is faster)"
    )
    _ratio_axis(axes, rows.speedup.min(), rows.speedup.max(), room=0.04)
    return _finish(figure)


def tuning_phases(rows: pd.DataFrame) -> str:
    """Mean seconds of each phase, which unlike medians add up to the whole."""
    phases = pd.DataFrame(rows.phases.tolist(), index=rows.index).fillna(0.0)
    phases = phases[[*(name for name in _PHASES if name in phases), *phases.columns.difference(_PHASES)]]
    phases["other"] = (rows.tune_seconds - phases.sum(axis=1)).clip(lower=0)
    means = phases.groupby(rows.method + ": " + rows["case"], sort=False).mean()
    figure, (axes,) = _panels(1, 1.1 + 0.3 * len(means))
    starts = means.cumsum(axis=1) - means
    colours = [*sns.color_palette("muted", len(means.columns) - 1), "#c8c8c8"]
    for phase, colour in zip(means.columns, colours, strict=True):
        axes.barh(means.index, means[phase], left=starts[phase], color=colour, label=phase)
    axes.set(xlabel="mean seconds for one matrix", ylim=(len(means) - 0.5, -0.5))
    axes.grid(axis="y", visible=False)
    return _finish(figure)


def roofline_shares(rows: pd.DataFrame, colours: Colours) -> str:
    figure, panels = _panels(rows["case"].nunique(), 0.9 + 0.26 * rows.method.nunique(), columns=2)
    for (name, case), axes in zip(rows.groupby("case", sort=False), panels, strict=True):
        sns.stripplot(
            case, x="roofline", y="method", hue="method", palette=colours, jitter=0, alpha=0.6, ax=axes
        )
        axes.axvline(1, color="#444", linewidth=1)
        axes.xaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
        axes.set(title=name, xlabel="", ylabel="", xlim=(0, 1.05 * max(1, rows.roofline.max())))
    return figure_url(figure)


def scaling_curves(rates: pd.DataFrame, colours: Colours) -> str:
    groups = rates.groupby(["op", "dtype"], sort=False)
    figure, panels = _panels(groups.ngroups, 2.9, columns=2)
    for (name, curves), axes in zip(groups, panels, strict=True):
        sns.lineplot(
            curves, x="threads", y="rate", hue="method", palette=colours, marker="o", errorbar=None, ax=axes
        )
        axes.legend().remove()
        axes.set(title=", ".join(name), ylabel="GFLOP/s", xticks=curves.threads.unique(), ylim=(0, None))
    return _finish(figure)


def _panels(count: int, height: float, columns: int = 1) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(_WIDTH, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _ratio_axis(axes: Axes, least: float, most: float, room: float) -> None:
    """Logarithmic, so that twice as fast and twice as slow lie equally far from the line at 1."""
    least, most = min(least, 1.0), max(most, 1.0)
    span = max(most / least, 1.5)
    axes.set(xscale="log", xlim=(least / span**0.05, most * span**room))
    steps = (
        (1, 1.2, 1.5, 2, 3, 4, 5, 6, 7, 8, 9)
        if span < 3
        else (1, 1.5, 2, 3, 5, 7)
        if span < 15
        else (1, 2, 5)
    )
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=steps, numticks=99))
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}×"))
    axes.axvline(1, color="#444", linewidth=1)


def _finish(figure: Figure) -> str:
    """One legend for all panels."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        entries.values(), entries, loc="outside upper center", ncols=min(8, len(entries)), frameon=False
    )
    return figure_url(figure)
