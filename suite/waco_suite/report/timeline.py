"""The page of `waco history`: each commit's time beside its subject."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from waco_suite.analysis.timeline import Commit, Line
from waco_suite.report.document import (
    Block,
    Chapter,
    Document,
    Drawing,
    Section,
    Table,
    Text,
    batches,
    continued,
)
from waco_suite.report.figures import COLOURS, GREY, INK, SUBJECT, style
from waco_suite.report.folder import write_files
from waco_suite.report.formats import ENTRIES, html

_MOST_ROWS, _ROW_INCHES = 48, 0.17
_MARKERS = "osD^vP"
_LONGEST_SUBJECT = 46
_NOTE = (
    "The oldest commit is at the top, and bars are one standard error. A thick line is a step, and a dashed "
    "one a drift, with the change that fresh times of its two ends gave. The grey band is the threshold."
)


def write_timeline(
    folder: Path,
    method: str,
    commits: Sequence[Commit],
    lines: Sequence[Line],
    conclusions: Sequence[str],
    remarks: Sequence[str],
) -> Path:
    span = f"{commits[0].commit[:10]}..{commits[-1].commit[:10]}"
    blocks: list[Block] = [*map(Text, conclusions), *_drawings(commits, lines)]
    blocks += [Text(remark, "quiet") for remark in remarks]
    tables = [_table(title, commits, group) for title, group in _by_title(lines).items()]
    sections = [Section("history-steps", "", blocks), Section("history-times", "Every commit", tables)]
    lead = "Each commit took turns with the first, the anchor, and was checked against float64."
    document = Document(f"waco-bench: {method}, {span}", lead, [Chapter("history", "History", "", sections)])
    with style():
        write_files(folder, [html.files(document)])
    return folder / ENTRIES["html"]


def _by_title(lines: Sequence[Line]) -> dict[str, list[Line]]:
    return {
        title: [each for each in lines if each.title == title] for title in {each.title: 0 for each in lines}
    }


def _drawings(commits: Sequence[Commit], lines: Sequence[Line]) -> Iterator[Drawing]:
    for title, group in _by_title(lines).items():
        parts = [
            (rows, some) for some in batches(group, len(_MARKERS)) for rows in batches(commits, _MOST_ROWS)
        ]
        for part, (rows, some) in enumerate(parts):
            draw, height = partial(_draw, commits, rows, some), 0.9 + _ROW_INCHES * len(rows)
            yield continued(Drawing(title.capitalize(), draw, height, note=_NOTE, name=title), part)


def _draw(commits: Sequence[Commit], rows: Sequence[Commit], lines: Sequence[Line], figure: Figure) -> None:
    """All the commits are drawn and only the `rows` shown, so that lines run on and the scale is shared."""
    axes, places = figure.add_subplot(), {each.commit: place for place, each in enumerate(commits)}
    labels: dict[int, float] = {}
    for number, line in enumerate(lines):
        changes = 100 * np.expm1(line.series.levels)
        look: dict[str, Any] = {
            "color": COLOURS[number],
            "marker": _MARKERS[number],
            "label": _short(line.matrix),
        }
        axes.errorbar(changes, changes.index.map(places), xerr=100 * line.series.errors, lw=0.8, ms=3, **look)
        for mark in line.marks:
            ends, place = [mark.before, mark.after], places[mark.after]
            stroke: dict[str, Any] = {"lw": 1.5, "ls": "--"} if mark.gradual else {"lw": 3.5, "alpha": 0.6}
            colour = SUBJECT if mark.ratio > 1 else GREY
            axes.plot(changes[ends], [places[end] for end in ends], color=colour, zorder=1.8, **stroke)
            labels[place] = max(labels.get(place, 1.0), mark.ratio, key=lambda ratio: abs(np.log(ratio)))
    first, last = places[rows[0].commit], places[rows[-1].commit]
    axes.set_yticks(range(first, last + 1), [f"{_short(each.subject)}  {each.commit[:7]}" for each in rows])
    beside = axes.get_yaxis_transform()
    for place, label in enumerate(axes.get_yticklabels(), start=first):
        if place in labels:
            label.set_fontweight("bold")
            axes.text(1.01, place, f"{labels[place] - 1:+.1%}", transform=beside, va="center", weight="bold")
        elif commits[place].failure:
            label.set_color(GREY)
            axes.text(1.01, place, "no time", transform=beside, va="center", color=GREY)
    threshold = 100 * lines[0].threshold
    axes.axvspan(-threshold, threshold, color="#efefef", linewidth=0, zorder=0.4)
    axes.axvline(0, color=INK, linewidth=0.6)
    axes.set(ylim=(last + 0.6, first - 0.6), xlabel="time over the anchor's")
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:+g}%" if value else "0")
    figure.legend(loc="outside upper center", ncols=min(4, len(lines)))


def _short(text: str) -> str:
    text = "".join(each if each.isprintable() else " " for each in text).lstrip("_")
    return text if len(text) <= _LONGEST_SUBJECT else f"{text[: _LONGEST_SUBJECT - 1]}…"


def _table(title: str, commits: Sequence[Commit], lines: Sequence[Line]) -> Table:
    def change(line: Line, commit: Commit) -> str:
        level = line.series.levels.get(commit.commit)
        return "" if level is None else f"{np.expm1(level):+.1%}"

    rows = [[each.commit[:10], each.subject, *(change(line, each) for line in lines)] for each in commits]
    return Table(
        title.capitalize(), ["Commit", "Subject", *(line.matrix for line in lines)], rows, name=title
    )
