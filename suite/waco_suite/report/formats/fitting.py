"""Tables fitted to paper at full size: text is wrapped, and what is still too large goes on in another."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from waco_suite.report.document import COLUMN, PAGE, Cell, Document, Table, batches
from waco_suite.report.units import MISSING

_MOST_ROWS = 200
_MOST_LINES = 48
# From the best on: the characters in a line of text, and whether asides go under their cells.
_LAYOUTS = ((90, False), (60, False), (40, False), (60, True), (40, True), (30, True), (22, True))
# In points, for Computer Modern at 8, which is as wide as papers' fonts come.
_WIDTHS = {
    **dict.fromkeys("fijl.,:;'![]| -", 2.7),
    **dict.fromkeys("rst()cez", 3.6),
    **dict.fromkeys("ABCDEFGHKLNOPQRSTUVXYZw×+=<>_", 6.3),
    **dict.fromkeys("MWm%&#@…", 7.8),
}
_USUAL_WIDTH, _BOLD, _GAP = 4.5, 1.15, 6


def fits_a_column(table: Table) -> bool:
    return _points(table) <= _room(COLUMN)


def padding(table: Table) -> float:
    """Points on either side of a column: up to twice the least, where there is room."""
    spare = _room(COLUMN if fits_a_column(table) else PAGE) - _points(table)
    return min(_GAP, (_GAP + max(0, spare) / len(table.header)) / 2)


def fitted(document: Document, inches: float) -> Document:
    """Lines of a header or a cell are parted by newlines."""
    chapters = []
    for chapter in document.chapters:
        sections = []
        for section in chapter.sections:
            parts = (
                _parts(one, _room(inches)) if isinstance(one, Table) else [one] for one in section.blocks
            )
            sections.append(replace(section, blocks=[block for each in parts for block in each]))
        chapters.append(replace(chapter, sections=sections))
    return replace(document, chapters=chapters)


def _parts(table: Table, most: float) -> Iterator[Table]:
    if len(table.rows) > _MOST_ROWS:
        cut = f"These are the first {_MOST_ROWS} of {len(table.rows):,} rows. HTML and CSV have them all."
        table = replace(table, rows=table.rows[:_MOST_ROWS], note=f"{table.note} {cut}")
    wrapped, groups = _layout(table, most)
    pieces = []
    for columns in groups:
        cut_rows = [[row[place] for place in columns] for row in wrapped.cells]
        filled = [
            row for row in cut_rows if len(groups) == 1 or any(cell.text != MISSING for cell in row[1:])
        ]
        names = [wrapped.header[place] for place in columns]
        pieces += [(names, rows) for rows in _row_groups(filled, wrapped.stacked)]
    for number, (header, rows) in enumerate(pieces, start=1):
        title = table.title + f" (part {number} of {len(pieces)})" * (len(pieces) > 1)
        name, note = (table.name, table.note) if number == 1 else (f"{table.name}-part{number}", "")
        yield Table(title, header, rows, note, name=name, stacked=wrapped.stacked)


def _layout(table: Table, most: float) -> tuple[Table, list[list[int]]]:
    """The first that fits in the fewest groups of columns."""
    tried = []
    for layout in _LAYOUTS:
        groups = _column_groups(wrapped := _wrapped(table, *layout), most)
        widths = _column_points(wrapped)
        excess = max(0, *(sum(widths[place] for place in group) - _GAP - most for group in groups))
        tried.append(((excess, len(groups)), wrapped, groups))
        if tried[-1][0] == (0, 1):
            break
    return min(tried, key=lambda each: each[0])[1:]


def _wrapped(table: Table, characters: int, stacked: bool) -> Table:
    rows = [[replace(cell, text=_filled(cell.text, characters)) for cell in row] for row in table.cells]
    header = []
    for place, name in enumerate(table.header):
        # No wider than its column, unless a word is.
        cells = max((_cell_points(row[place], stacked) for row in rows), default=0)
        longest = max(map(len, name.replace("-", "- ").split()), default=1)
        header.append(
            _filled(name, max(int(cells / _USUAL_WIDTH), min(longest, 16), min(characters // 4, 12)))
        )
    return replace(table, header=header, rows=rows, stacked=stacked)


def _filled(text: str, characters: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= characters else textwrap.fill(text, characters)


def _column_groups(table: Table, most: float) -> list[list[int]]:
    """Each repeats the one or two columns that name a row."""
    widths = _column_points(table)
    both = len(widths) > 2 and len({row[0].text for row in table.cells}) < len(table.rows)
    keys = [0, 1] if both and widths[0] + widths[1] + max(widths[2:]) - _GAP <= most else [0]
    others = range(len(keys), len(widths))
    for size in range(len(others), 0, -1):
        groups = [[*keys, *batch] for batch in batches(others, size)]
        if size == 1 or all(sum(widths[place] for place in group) - _GAP <= most for group in groups):
            return groups
    return [keys]


def _row_groups(rows: Sequence[list[Cell]], stacked: bool) -> list[list[list[Cell]]]:
    groups: list[list[list[Cell]]] = [[]]
    lines = 0
    for row in rows:
        height = max(1 + cell.text.count("\n") + bool(stacked and cell.aside) for cell in row)
        if groups[-1] and lines + height > _MOST_LINES:
            groups.append([])
            lines = 0
        groups[-1].append(row)
        lines += height
    return groups


def _room(inches: float) -> float:
    """In points, on A4 too, where LaTeX's own article is a little narrower."""
    return 69.7 * inches


def _points(table: Table) -> float:
    return sum(_column_points(table)) - _GAP


def _column_points(table: Table) -> list[float]:
    return [
        _GAP + max([_text_points(name), *(_cell_points(row[place], table.stacked) for row in table.cells)])
        for place, name in enumerate(table.header)
    ]


def _cell_points(cell: Cell, stacked: bool) -> float:
    text = _text_points(cell.text) * (_BOLD if cell.strong else 1)
    aside = 0.94 * _text_points(f" ({cell.aside})") if cell.aside else 0
    return max(text, aside) if stacked else text + aside


def _text_points(text: str) -> float:
    return max(sum(_WIDTHS.get(each, _USUAL_WIDTH) for each in line) for line in text.split("\n"))
