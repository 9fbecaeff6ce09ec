"""What a report or a study says, in no format. All text is plain: each format escapes it.

Studies' workers import this module, so matplotlib is loaded only once a figure is asked for.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In inches. Few templates of papers are narrower, so figures are seldom scaled down.
PAGE, COLUMN = 6.48, 3.15
WIDTHS = {"page": PAGE, "column": COLUMN}
_LONG_TEXT = 44


@dataclass(frozen=True)
class Cell:
    """`aside` follows the text, smaller. CSV holds the `values`, whose keys extend the column's name."""

    text: str
    aside: str = ""
    values: Mapping[str, object] = field(default_factory=dict)
    strong: bool = False
    loss: bool = False
    tie: bool = False
    left: bool = False
    link: str = ""  # The anchor of a section.


@dataclass(frozen=True)
class Text:
    text: str
    tone: str = "plain"  # Or "verdict", "quiet", "notice" or "alert".


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    note: str = ""
    _: KW_ONLY
    name: str = ""  # For its files; distinct within the chapter.
    stacked: bool = False  # Whether a page should put each aside under its text, for want of width.

    @cached_property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(one, left=True) if isinstance(one, str) else one for one in row] for row in self.rows]

    @property
    def texts(self) -> list[list[str]]:
        return [[cell.text for cell in row] for row in self.cells]

    @cached_property
    def alignments(self) -> list[str]:
        """For each column "right", "left", or "wrap" where its text is long."""
        return [_alignment([row[place] for row in self.cells]) for place in range(len(self.header))]


def _alignment(column: list[Cell]) -> str:
    if not any(cell.left for cell in column):
        return "right"
    return "wrap" if any(len(cell.text) + len(cell.aside) > _LONG_TEXT for cell in column) else "left"


@dataclass(frozen=True)
class Drawing:
    """`draw` is given an empty figure of its printed size in inches, with constrained layout."""

    title: str
    draw: Callable[["Figure"], object]
    height: float = 2.4
    _: KW_ONLY
    width: float = PAGE
    note: str = ""
    name: str = ""

    @cached_property
    def figure(self) -> "Figure":
        from matplotlib.figure import Figure

        figure = Figure(figsize=(self.width, self.height), layout="constrained")
        self.draw(figure)
        return figure


@dataclass(frozen=True)
class Facts:
    entries: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Kernel:
    case: str
    result: str
    schedule: str
    code: str


@dataclass(frozen=True)
class Card:
    """One matrix."""

    number: int
    name: str
    about: str
    pattern: bytes | None  # As PNG.
    kernels: Sequence[Kernel]


@dataclass(frozen=True)
class Cards:
    cards: Sequence[Card]


Block = Text | Table | Drawing | Facts | Cards
Named = TypeVar("Named", Table, Drawing)
Item = TypeVar("Item")


def batches(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    """As few as hold them, and of about one size."""
    size = math.ceil(len(items) / max(1, math.ceil(len(items) / most))) or 1
    return [items[start : start + size] for start in range(0, len(items), size)]


def continued(block: Named, part: int) -> Named:
    """One of the parts, from 0, of a table or a figure that is too large for one."""
    later = replace(block, name=f"{block.name}-{part + 1}", title=f"{block.title} (continued)")
    return later if part else block


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.blocks if isinstance(block, Table)]


@dataclass(frozen=True)
class Chapter:
    anchor: str
    title: str
    about: str
    sections: Sequence[Section]
    study: str = ""  # The name of the study that it shows.
    folded: bool = False  # Otherwise a page shows its first section, and folds the others.

    def blocks(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks)

    def stem(self, block: Table | Drawing) -> str:
        return slug(f"{self.anchor}-{block.name}")


def slug(name: str) -> str:
    """A file's name, whatever a user called the things in it."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")


@dataclass(frozen=True)
class Document:
    title: str
    lead: str
    chapters: Sequence[Chapter]
    width: float = PAGE  # That which a paper gives its tables.

    def tables(self) -> dict[str, Table]:
        return self._by_stem(Table)

    def drawings(self) -> dict[str, Drawing]:
        return self._by_stem(Drawing)

    def _by_stem(self, kind: type[Named]) -> dict[str, Named]:
        blocks = ((chapter, block) for chapter in self.chapters for block in chapter.blocks())
        return {chapter.stem(block): block for chapter, block in blocks if isinstance(block, kind)}

    def cards(self) -> Iterator[tuple[Chapter, Sequence[Card]]]:
        for chapter in self.chapters:
            yield from ((chapter, block.cards) for block in chapter.blocks() if isinstance(block, Cards))
