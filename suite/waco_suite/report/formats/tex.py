"""LaTeX for plain pdflatex. Each table and figure is a file of its own, ready for a paper."""

import re
import unicodedata

from waco_suite.report.document import Cell, Document
from waco_suite.report.figures import figure_pdf
from waco_suite.report.formats import ENTRIES, Files
from waco_suite.report.formats.fitting import fits_a_column, fitted, padding
from waco_suite.report.formats.shared import code_files, environment, pattern_files

_MATHEMATICS = {
    **{"×": "times", "µ": "mu", "·": "cdot", "±": "pm", "≤": "leq", "≥": "geq", "≈": "approx", "→": "to"},
    **{"σ": "sigma", "β": "beta", "ρ": "rho", "τ": "tau", "∞": "infty", "\\": "backslash"},
}
# All come from the fonts that every TeX has as outlines, and mean the same in any font encoding.
_SPELLINGS = {
    **{character: f"\\{character}" for character in "&%#"},
    **{character: f"\\ensuremath{{\\{name}}}" for character, name in _MATHEMATICS.items()},
    **{character: f"\\ensuremath{{{character}}}" for character in "<>|"},
    **{character: f"\\texttt{{\\char{ord(character)}}}" for character in '$"~^`'},
    **{character: f"{{{character}}}" for character in "[]*"},
    **{"{": r"\ensuremath{\{}", "}": r"\ensuremath{\}}", "_": r"\_"},
    **{"†": r"\ensuremath{^\dagger}", "‡": r"\ensuremath{^\ddagger}", "§": r"\ensuremath{^\mathsection}"},
    **{"–": "--", "—": "---", "−": r"\ensuremath{-}", "…": r"\ldots{}", "²": r"\ensuremath{^2}"},
    **{"“": "``", "”": "''", "‘": "`", "’": "'", "ß": r"\ss{}", "ø": r"\o{}"},
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_LIGATURES = re.compile(r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)")
_LONGEST_WORD = 24


def files(document: Document) -> Files:
    templates = environment(
        escape,
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
    )
    templates.filters["set_cell"] = _lines
    templates.globals.update(fits_a_column=fits_a_column, padding=padding)
    document = fitted(document, document.width)
    made: Files = {ENTRIES["tex"]: templates.get_template("report.tex.j2").render(document=document)}
    for stem, table in document.tables().items():
        made[f"tables/{stem}.tex"] = templates.get_template("table.tex.j2").render(table=table)
    made |= {f"figures/{stem}.pdf": figure_pdf(each.figure) for stem, each in document.drawings().items()}
    return made | pattern_files(document) | code_files(document)


def _lines(cell: Cell, stacked: bool) -> list[str]:
    lines = [f"\\textbf{{{escape(line)}}}" if cell.strong else escape(line) for line in cell.text.split("\n")]
    if not cell.aside:
        return lines
    aside = f"{{\\fontsize{{7}}{{8}}\\selectfont({escape(cell.aside)})}}"
    return [*lines, aside] if stacked else [*lines[:-1], f"{lines[-1]} {aside}"]


def escape(text: str) -> str:
    return " ".join(map(_word, unicodedata.normalize("NFC", text).split()))


def _word(word: str) -> str:
    """A long word may break anywhere, or it would run off the page."""
    between = r"\allowbreak{}" if len(word) > _LONGEST_WORD else ""
    return "{}".join(between.join(map(_character, piece)) for piece in _LIGATURES.split(word))


def _character(character: str) -> str:
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if character.isascii() and character.isprintable():
        return character
    decomposed = unicodedata.normalize("NFD", character)
    letter, mark = decomposed[0], decomposed[1:]
    if letter.isascii() and mark in _ACCENTS:
        return f"\\{_ACCENTS[mark]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"
