"""PDF, set by Typst's compiler, which is a wheel: no TeX is needed, and figures stay vectors."""

import tempfile
from pathlib import Path

import matplotlib
import typst

from waco_kernels.files import write_atomically
from waco_suite.report.document import PAGE, Document
from waco_suite.report.formats import ENTRIES, Files
from waco_suite.report.formats.fitting import fitted
from waco_suite.report.formats.shared import code_files, environment, pattern_files, svg_files

_LONGEST_WORD = 28


def files(document: Document) -> Files:
    source = environment(_string).get_template("report.typ.j2").render(document=fitted(document, PAGE))
    # The figures were laid out in matplotlib's own fonts.
    fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
    with tempfile.TemporaryDirectory() as folder:
        for name, content in ({"report.typ": source} | svg_files(document) | pattern_files(document)).items():
            write_atomically(Path(folder, name), content)
        made = typst.compile(Path(folder, "report.typ"), font_paths=[fonts], pdf_tags=False)
    assert isinstance(made, bytes)
    return {ENTRIES["pdf"]: made} | code_files(document)


def _string(text: str) -> str:
    """A string literal, which is never read as markup. A long word may break anywhere."""
    words = (
        "\u200b".join(word) if len(word) > _LONGEST_WORD and "=" not in word else word
        for word in text.split()
    )
    return '"' + " ".join(words).replace("\\", "\\\\").replace('"', '\\"') + '"'
