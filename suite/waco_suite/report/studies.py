"""How a study's findings are charted, laid out and set in a report. Libraries load only to draw."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any

from waco_suite.report.document import Block, Cell, Chapter, Drawing, Section, Table, Text, batches, continued
from waco_suite.store.studies import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_CHARTS = 2

_PAGE_CHARACTERS = 130


@dataclass(frozen=True)
class Chart:
    """Each series is (x, y) points. Names for x give bars; repeats of an x are drawn as their range."""

    title: str
    x: str
    y: str
    series: Mapping[str, Sequence[tuple[str | float, float]]]
    log_base: int | None = None

    @property
    def bars(self) -> int:
        return len({(name, x) for name, each in self.series.items() for x, _ in each if isinstance(x, str)})


def side_by_side(title: str, charts: Sequence[Chart]) -> Iterator[Drawing]:
    """Those that have a point. A series has one look in all."""
    charts = [chart for chart in charts if any(chart.series.values())]
    names = list(dict.fromkeys(name for chart in charts for name in chart.series))
    for part, batch in enumerate(batches(charts, _MOST_CHARTS)):
        height = min(6.2, max(2, 0.7 + 0.09 * max(chart.bars for chart in batch)))
        yield continued(Drawing(title, partial(_draw, batch, names), height, name="charts"), part)


def _draw(charts: Sequence[Chart], names: Sequence[str], figure: "Figure") -> None:
    from waco_suite.report.figures import shared_legend

    for number, chart in enumerate(charts, start=1):
        axes = figure.add_subplot(1, len(charts), number)
        (_bars if chart.log_base is None else _curves)(axes, chart, names)
        axes.set_title(textwrap.fill(chart.title, 80 // len(charts)))
    shared_legend(figure)


def _ranges(points: Sequence[tuple[Any, float]]) -> tuple[list[Any], ...]:
    """Each x, and the least, the mean and the most of its repeats."""
    repeats: dict[Any, list[float]] = {}
    for x, y in points:
        repeats.setdefault(x, []).append(y)
    return list(repeats), *([*map(figure, repeats.values())] for figure in (min, fmean, max))


def _bars(axes: "Axes", chart: Chart, names: Sequence[str]) -> None:
    from waco_suite.report.figures import HATCHES, INK, look, named_rows

    rows = list(dict.fromkeys(x for points in chart.series.values() for x, _ in points))
    height = 0.8 / len(chart.series)
    for place, (name, points) in enumerate(chart.series.items()):
        (xs, least, means, most), number = _ranges(points), names.index(name)
        places = [rows.index(x) - 0.4 + height * (place + 0.5) for x in xs]
        fill = {"color": look(number)["color"], "hatch": HATCHES[number % len(HATCHES)], "edgecolor": "white"}
        axes.barh(places, means, height, label=name, linewidth=0, **fill)
        axes.hlines(places, least, most, INK, linewidth=0.8)
    named_rows(axes, list(map(str, rows)))
    axes.set(xlabel=textwrap.fill(chart.y, 36), ylabel=chart.x)
    axes.grid(axis="y", visible=False)


def _curves(axes: "Axes", chart: Chart, names: Sequence[str]) -> None:
    from waco_suite.report.figures import look

    for name, points in chart.series.items():
        (xs, least, means, most), line = _ranges(sorted(points)), look(names.index(name))
        axes.plot(xs, means, label=name, markevery=max(1, len(xs) // 6), **line)
        axes.fill_between(xs, least, most, color=line["color"], alpha=0.15, linewidth=0)
    axes.set_xscale("log", base=chart.log_base)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.set(xlabel=chart.x, ylabel=textwrap.fill(chart.y, 28))


def study_section(
    title: str, method: str, tables: Sequence[Table], figures: Sequence[Chart | Drawing], paper: str = ""
) -> Section:
    """`paper` tells how far the published figures compare."""
    drawings = (each for each in figures if isinstance(each, Drawing))
    blocks: list[Block] = [
        Text(method),
        *side_by_side(title, [each for each in figures if isinstance(each, Chart)]),
        *(replace(each, name=f"picture{number}") for number, each in enumerate(drawings, start=1)),
        *([Text(paper, "quiet")] if paper else []),
        *(replace(each, name=f"table{number}") for number, each in enumerate(tables, start=1)),
    ]
    return Section("", title, blocks)


def study_chapter(study: Study, findings: Section, anchor: str) -> Chapter:
    settings = (
        f"{name}: {', '.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in study.settings.items()
    )
    machine = f"{study.machine['cpu']} (machine {study.machine['id']})"
    about = " · ".join([f"study {study.name}", machine, study.started, *settings])
    blocks: list[Block] = [] if study.complete else [Text("This study is unfinished.", "alert")]
    blocks += [Text(f"{key}: {failure}", "alert") for key, failure in study.failures.items()]
    blocks += [_aligned(block) if isinstance(block, Table) else block for block in findings.blocks]
    return Chapter(anchor, findings.title, about, [Section(f"{anchor}-findings", "", blocks)], study.name)


def _aligned(table: Table) -> Table:
    wide = sum(2 + max(map(len, column)) for column in zip(*table.texts, strict=False)) > _PAGE_CHARACTERS
    rows = [
        [_cell(each, place, wide) if isinstance(each, str) else each for place, each in enumerate(row)]
        for row in table.rows
    ]
    return replace(table, rows=rows, stacked=wide)


def _cell(text: str, column: int, wide: bool) -> Cell:
    """In a wide table, what stands in brackets after a number becomes its aside."""
    left = column == 0 or text[:1].isalpha()
    if wide and not left and (parts := re.fullmatch(r"([^(]+) \(([^(]+)\)", text)):
        return Cell(parts[1], parts[2], {"": text})
    return Cell(text, left=left)
