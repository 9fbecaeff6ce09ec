"""Tables on stdout."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

_WIDTH_IN_A_LOG = 140


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """An empty header is left out. Cells are plain text, whatever brackets they hold."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH_IN_A_LOG
    columns = (Column(name, overflow="fold") for name in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_header=any(header), padding=(0, 1, 0, 0))
    for row in rows:
        table.add_row(*row)
    console.print(title, style="bold")
    console.print(table)
