"""What the report's figures share: style, panels, axes, legends and files. All is used inside `style()`."""

import contextlib
import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import colormaps, rcParams, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from PIL import Image

from waco_suite.analysis.statistics import TIE
from waco_suite.corpus.thumbnail import SHADES
from waco_suite.report.document import COLUMN, PAGE, Drawing, Item, batches, continued

ROW = 0.125  # Inches for a named row.
MOST_ROWS = 48
SUBJECT, INK, GREY = "#d55e00", "#222222", "#808080"
# Okabe and Ito's, which the colour-blind tell apart, less their yellow and with an indigo.
COLOURS = ("#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#777777")
HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "----", "oo", "||||")
_MARKERS = "s^DvP<X>*"
_DASHES = ("--", ":", "-.", "-")
_POINTS = 7.5
_CHARACTER = 0.6 * _POINTS / 72  # Its usual width, in inches.
_TALLEST_PANELS = 6.2
_TICK_STEPS = (
    (1, 1.1, 1.2, 1.3, 1.4, 1.6, 1.8, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9),
    (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8),
    (1, 1.5, 2, 3, 5, 7),
    (1, 2, 5),
    (1, 3),
    (1,),
)
_SETTINGS = {
    "font.size": _POINTS,
    "font.family": ["sans-serif"],
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 8,
    "axes.titlepad": 4,
    "axes.labelpad": 2.5,
    "axes.edgecolor": "#b0b0b0",
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=COLOURS),
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "hatch.linewidth": 0.5,
    "grid.linewidth": 0.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.minor.size": 0,
    "ytick.minor.size": 0,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.3,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0.3,
    "figure.constrained_layout.hspace": 0.05,
    "svg.fonttype": "none",
    "svg.hashsalt": "waco",  # The same run then gives the same bytes.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "text.hinting": "none",  # Hinted text is measured narrower than it is printed.
    "text.parse_math": False,  # A matrix may have dollar signs in its name.
}

_SHAPES = re.compile(rb"<(?:path|use)\b[^>]*>")
_COORDINATES = re.compile(rb'\b[dxy]="[^"]*"')


@contextlib.contextmanager
def style(width: float = PAGE) -> Iterator[None]:
    """Panels are laid out to be no wider."""
    room: dict[str, Any] = {"figure.figsize": (width, width)}
    with matplotlib.style.context(["default", _SETTINGS, room]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def look(number: int) -> dict[str, Any]:
    """For one of several series. Its marker and dashes tell it apart without its colour."""
    cycles = {"color": COLOURS, "marker": _MARKERS, "linestyle": _DASHES}
    return {name: choices[number % len(choices)] for name, choices in cycles.items()}


def _narrow() -> bool:
    return bool(rcParams["figure.figsize"][0] < PAGE)


@dataclass(frozen=True)
class Panels:
    """A figure with a panel for each of some items, continued in further figures where they are many.

    `columns` is for a page's width. A lone panel takes a column, unless it is `wide`.
    """

    name: str
    title: str
    note: str = ""
    height: float = 1.8
    columns: int = 3
    rows: int = 3
    share_rows: bool = False
    shared_legend: bool = True
    wide: bool = False

    def draw(self, items: Sequence[Item], panel: Callable[[Axes, Item], object]) -> Iterator[Drawing]:
        columns = max(1, self.columns // 2) if _narrow() else self.columns
        width = COLUMN if _narrow() or (len(items) == 1 and not self.wide) else PAGE
        most_rows = max(1, min(self.rows, int(_TALLEST_PANELS / self.height)))
        for part, batch in enumerate(batches(items, columns * most_rows)):
            rows = math.ceil(len(batch) / columns)
            fill = partial(self._fill, batch, rows, panel)
            drawing = Drawing(
                self.title, fill, self.height * rows, width=width, note=self.note, name=self.name
            )
            yield continued(drawing, part)

    def _fill(self, items: Sequence[Item], rows: int, panel: Callable, figure: Figure) -> None:
        columns = math.ceil(len(items) / rows)
        for place, item in enumerate(items):
            first = figure.axes[0] if self.share_rows and place else None
            axes = figure.add_subplot(rows, columns, place + 1, sharey=first)
            panel(axes, item)
            axes.tick_params(labelleft=first is None)
        # The layout makes room above a panel for its title, but none beside it.
        names = [len(label.get_text()) for label in figure.axes[0].get_yticklabels()] * self.share_rows
        room = (figure.get_figwidth() / _CHARACTER - max(names, default=7 * columns)) / columns
        titles = [textwrap.wrap(axes.get_title(), max(10, int(room))) for axes in figure.axes]
        for axes, lines in zip(figure.axes, titles, strict=True):
            axes.title.set_text("\n".join(lines))
        figure.set_figheight(figure.get_figheight() + ROW * rows * max(0, max(map(len, titles)) - 1))
        if self.shared_legend:
            shared_legend(figure)


def ratio_axis(axes: Axes, along: str, values: Any, ticks: int = 7) -> None:
    """Logarithmic, so that twice as fast and twice as slow lie equally far from the band of ties."""
    least, most = min(np.min(values), 1.0), max(np.max(values), 1.0)
    margin = max(most / least, 1.5) ** 0.06
    log_axis(axes, along, least / margin, most * margin, "{:g}×".format, ticks)
    line, band = (axes.axvline, axes.axvspan) if along == "x" else (axes.axhline, axes.axhspan)
    line(1, color=INK, linewidth=0.6, zorder=1.6)
    band(1 / TIE, TIE, color="#e2e2e2", linewidth=0, zorder=0.4)


def outcome_dots(axes: Axes, ratios: np.ndarray, places: np.ndarray) -> None:
    """Speedups along x, as wins, ties and losses."""
    won, lost = ratios > TIE, ratios < 1 / TIE
    kinds = ("win", won, "o", COLOURS[0]), ("tie", ~won & ~lost, "D", GREY), ("loss", lost, "v", SUBJECT)
    for label, which, marker, colour in kinds:
        dots: dict[str, Any] = {"color": colour, "mew": 0.6, "mfc": "white" if label == "tie" else colour}
        axes.plot(
            ratios[which], places[which], marker, ms=3, label=label, rasterized=len(ratios) > 1000, **dots
        )


def log_axis(
    axes: Axes, along: str, least: float, most: float, show: Callable[[float], str], ticks: int = 6
) -> None:
    """With round ticks, at least a `ticks`-th of the axis apart."""
    axes.set(**{f"{along}scale": "log", f"{along}lim": (least, most)})
    decades = np.arange(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    choices = [np.outer(10.0**decades, steps).ravel() for steps in _TICK_STEPS]
    choices += [10.0 ** decades[decades % stride == 0] for stride in (2, 3, 6)]
    for choice in choices:
        places = choice[(choice >= least) & (choice <= most)]
        if (np.diff(np.log(places)) >= math.log(most / least) / ticks).all():
            break
    axis = axes.xaxis if along == "x" else axes.yaxis
    axis.set_major_locator(ticker.FixedLocator(places.tolist()))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: show(value)))


def named_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), list(map(shortened, names)))
    axes.set_ylim(len(names) - 0.4, -0.6)


def shortened(name: str, most: int | None = None) -> str:
    """A name fit for a figure. Control characters would make its SVG unreadable."""
    most = most or (21 if _narrow() else 31)
    name = "".join(each if each.isprintable() else " " for each in name)
    name = name.replace("_", " _", name.startswith("_"))  # Matplotlib would hide such a label.
    if len(name) > most:  # The points of a sweep differ only in their values.
        name = re.sub(r"(?<=[\[,])\w+=", "", name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-(most // 2) :]}"


def shared_legend(figure: Figure) -> None:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        fitting = max(1, int((figure.get_figwidth() / _CHARACTER + 1) / (7 + max(map(len, entries)))))
        rows = math.ceil(len(entries) / fitting)
        figure.legend(entries.values(), entries, loc="outside upper center", ncols=-(-len(entries) // rows))
        figure.set_figheight(figure.get_figheight() + 0.14 * rows + 0.05)


@lru_cache(maxsize=256)  # Three formats ask for each.
def figure_svg(figure: Figure) -> bytes:
    """Shapes are placed to a hundredth of a point, which makes the file a third smaller."""
    svg = _saved(figure, "svg", {"Date": None, "Creator": None})
    return _SHAPES.sub(lambda shape: _COORDINATES.sub(_shortened, shape[0]), svg)


def figure_pdf(figure: Figure) -> bytes:
    return _saved(figure, "pdf", {"CreationDate": None})


def pattern_png(shades: np.ndarray) -> bytes:
    picture = Image.fromarray(shades)
    picture.putpalette(_palette())
    data = io.BytesIO()
    picture.save(data, "png")
    return data.getvalue()


@cache
def _palette() -> bytes:
    # The faintest shade starts well away from white, so that a lone nonzero can be seen.
    colours = colormaps["Blues"](np.linspace(0.2, 1, SHADES), bytes=True)[:, :3]
    colours[0] = 255
    return colours.tobytes()


def _saved(figure: Figure, kind: str, metadata: dict[str, None]) -> bytes:
    if engine := figure.get_layout_engine():
        # Left to `savefig`, the layout would cost a drawing of its own for each file.
        engine.execute(figure)
        figure.set_layout_engine(None)
    data = io.BytesIO()
    figure.savefig(data, format=kind, metadata=metadata)
    return data.getvalue()


def _shortened(coordinates: re.Match[bytes]) -> bytes:
    return re.sub(rb"(\.\d\d)\d+", rb"\1", coordinates[0]).replace(b" \n", b" ")
