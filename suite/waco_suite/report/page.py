"""A whole report: its order, and writing it. Runs are never pooled, and so neither are machines."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from matplotlib.text import Text as Label

from waco_suite.analysis.history import commit, histories
from waco_suite.analysis.speedups import Focus, focus_on
from waco_suite.report import units
from waco_suite.report.document import (
    PAGE,
    Block,
    Chapter,
    Document,
    Drawing,
    Facts,
    Section,
    Table,
    Text,
    slug,
)
from waco_suite.report.figures import style
from waco_suite.report.folder import write_files
from waco_suite.report.formats import ENTRIES, csv
from waco_suite.report.sections import BRIEF, SECTIONS, guide, history, machines
from waco_suite.report.view import REIMPLEMENTED, View
from waco_suite.store.runs import Run

_MOST_RUNS_IN_FULL = 3
_LEAD = (
    "Sparse kernels raced on the same operands, and checked against float64. "
    "A matrix's best peer is the fastest library or fixed kernel on it."
)


def write_report(runs: Sequence[Run], folder: Path, studies: Sequence[Chapter] = ()) -> Path:
    """The HTML page alone, with each run's default subject and reference."""
    return write_formats(focus_on(runs), studies, folder, ["html"])["html"]


def write_formats(
    runs: Sequence[Focus],
    studies: Sequence[Chapter],
    folder: Path,
    formats: Sequence[str],
    width: float = PAGE,
) -> dict[str, Path]:
    """Where each format starts. Nothing is written unless all can be made."""
    with style(width):
        document = replace(outline(runs, studies), width=width)
        files = {name: import_module(f"waco_suite.report.formats.{name}").files(document) for name in formats}
    if "csv" in files:
        files["csv"] |= csv.results(runs)
    write_files(folder, files.values())
    return {name: folder / ENTRIES[name] for name in formats}


def outline(runs: Sequence[Focus], studies: Sequence[Chapter]) -> Document:
    """Called inside `figures.style()`."""
    lines = histories(runs)
    earlier = {id(run) for line in lines if len(line.runs) > _MOST_RUNS_IN_FULL for run in line.runs}
    earlier -= {id(line.runs[-1]) for line in lines}
    of_runs = [
        _describe_run(View(**vars(run)), f"run{number}", brief=id(run) in earlier)
        for number, run in enumerate(runs, start=1)
    ]
    chapters = [*of_runs, *(replace(each, folded=len(runs) + len(studies) > 1) for each in studies)]
    if across := machines.sections(runs):
        chapters.insert(0, Chapter("machines", "Across machines", "", across))
    if lines:
        chapters.insert(0, _chapter("history", "Over time", history.blocks(lines)))
    if runs:
        index = _chapter("paper", "Index to the paper", guide.blocks(of_runs, studies))
        chapters.append(replace(index, folded=True))
    several = (
        f" Each of the {len(runs)} runs has its own figures: nothing is pooled between runs or machines."
    )
    title = f"waco-bench: {', '.join(run.run.name for run in runs[:_MOST_RUNS_IN_FULL]) or 'studies'}"
    title += ", …" * (len(runs) > _MOST_RUNS_IN_FULL)
    return Document(title, _LEAD * bool(runs) + several * (len(runs) > 1), chapters)


def _chapter(anchor: str, title: str, blocks: Iterator[Block]) -> Chapter:
    return Chapter(anchor, title, "", [Section(f"{anchor}-all", "", list(blocks))])


def _describe_run(view: View, anchor: str, brief: bool) -> Chapter:
    header, machine = view.run.header, view.run.header["machine"]
    settings = header["settings"]
    facts = [
        f"{machine['cpu']}, {header['target']['vector_unit']} (machine {machine['id']})",
        f"{', '.join(settings['dtypes'])}; threads: {', '.join(map(str, settings['threads']))}",
        f"{'cold' if settings['cold'] else 'warm'} caches",
        f"values: {settings['values']}",
        f"{header['started'][:10]}, commit {commit(view)}",
        units.counted(len(view.run.tables["matrices"]), "pattern"),
        f"{view.repeats.ok.sum():,} of {len(view.repeats):,} results verified",
        *(["in brief, as an earlier run of a history"] if brief else []),
    ]
    sections = []
    for name in BRIEF if brief else SECTIONS:
        maker, title = SECTIONS[name]
        module, _, function = maker.partition(".")
        build = getattr(import_module(f"waco_suite.report.sections.{module}"), function or "blocks")
        if blocks := list(_named(build(view), name)):
            sections.append(Section(f"{anchor}-{name}", title, [*blocks, *_footnotes(view, name, blocks)]))
    return Chapter(anchor, view.run.name, " · ".join(facts), sections, folded=brief)


def _named(blocks: Iterable[Block], section: str) -> Iterator[Block]:
    """Tables and figures are kept in files of their names, which must differ in more than punctuation."""
    uses: Counter[tuple[type, str]] = Counter()
    for place, block in enumerate(blocks, start=1):
        if isinstance(block, Table | Drawing):
            name = block.name or f"{section}{place}"
            uses[key := (type(block), slug(name))] += 1
            yield replace(block, name=name if uses[key] == 1 else f"{name}-number{place}")
        else:
            yield block


def _footnotes(view: View, section: str, blocks: list[Block]) -> Iterator[Text]:
    """For the marked methods that a section names."""
    said = "\n".join(text for block in blocks for text in _texts(block))

    def named(methods: list[str]) -> str:
        return ", ".join(name for name in methods if section == "patterns" or view.label(name) in said)

    if methods := named(view.reimplementations):
        yield Text(f"{REIMPLEMENTED} Reimplemented here, and not the authors' code: {methods}.", "quiet")
    for caveat, flagged in view.caveats.items():
        if methods := named(flagged):
            yield Text(f"{view.marks[caveat]} {methods}: {caveat}", "quiet")


def _texts(block: Block) -> Iterator[str]:
    if isinstance(block, Table):
        yield from (block.title, block.note, *block.header, *(text for row in block.texts for text in row))
    elif isinstance(block, Drawing):
        yield from (block.title, *(label.get_text() for label in block.figure.findobj(Label)))
    elif isinstance(block, Facts):
        yield from (name for name, _ in block.entries)
    elif isinstance(block, Text):
        yield block.text
