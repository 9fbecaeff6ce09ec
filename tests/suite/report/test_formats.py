"""Each format of the report, read back by something other than what wrote it."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from stored import result, store

from waco_kernels.errors import InputError
from waco_suite.cli import main
from waco_suite.report.document import Table
from waco_suite.report.figures import look, shortened
from waco_suite.report.folder import INVENTORY, check_folder
from waco_suite.report.formats import tex
from waco_suite.report.page import write_report

NAMES = ("<script>", "a_b%c&", "=1+1", r"\input{x}$#", "[a](b)|*c*`d`", '"]#panic()', "@café--中\x01")
CODE = "#include <stdint.h>\nAPART int f(int a) { return a < 1; } /* </pre><script> */\n"
METHOD = "_<b>&%"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.anchors, self.texts = set(), [], set(), set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]
        self.anchors |= {value for name, value in attributes if name == "id"}

    def handle_data(self, data):
        self.texts.add(data.strip())


def needs(program):
    missing = not shutil.which(program) and not os.environ.get("WACO_TEST_ALL")
    return pytest.mark.skipif(missing, reason=f"needs {program}")


def waco(*arguments):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "argv", ["waco", *map(str, arguments)])
        main()
    return ended.value.code or 0


def text_of(pdf):
    text = subprocess.run(["pdftotext", pdf, "-"], capture_output=True, text=True, check=True).stdout
    return re.sub(r"[\s\u200b]", "", text)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    home = tmp_path_factory.mktemp("formats")
    rows = {
        name: [
            result("waco", 1.0, schedule=name, code=CODE),
            result("fixed-csr", 3.0, notes={"caveat": name}),
            result(METHOD, 2.0 if number else None, detail=name * 60),
        ]
        for number, name in enumerate(NAMES)
    }
    store(home / "run&_", rows, kinds=dict(zip(NAMES, NAMES, strict=True)))
    assert waco("report", home / "run&_", "--out", home / "report", "--format", "html,md,tex,pdf,CSV") == 0
    return home / "report"


def test_a_new_section_s_unnamed_tables_each_get_a_file(tmp_path, monkeypatch):
    tables = [Table("", ["word"], [[word]]) for word in ("first", "second")]
    monkeypatch.setitem(
        sys.modules, "waco_suite.report.sections.new", SimpleNamespace(blocks=lambda _: tables)
    )
    monkeypatch.setattr("waco_suite.report.page.SECTIONS", {"new": ("new", "New")})
    store(tmp_path / "run", {"a": [result("waco", 1.0)]})
    assert waco("report", tmp_path / "run", "--out", tmp_path / "report", "--format", "csv") == 0
    files = sorted((tmp_path / "report/tables").glob("run1-new*.csv"))
    assert [file.read_text().split() for file in files] == [["word", "first"], ["word", "second"]]


def test_html_keeps_names_as_text_and_needs_nothing_else(report):
    text = (report / "index.html").read_text()
    page = Page(text)
    assert {*NAMES, METHOD, CODE.partition("\n")[2].strip()} <= page.texts
    assert not page.tags & {"script", "link", "iframe"}
    assert all(link.startswith("data:") or link.removeprefix("#") in page.anchors for link in page.links)
    assert "url(" not in text
    assert text.count("APART") == 1


def test_markdown_keeps_names_as_text_and_its_links_lead_to_files(report):
    page = Page(MarkdownIt().enable("table").render((report / "report.md").read_text()))
    assert {*NAMES, METHOD} <= page.texts
    assert "table" in page.tags
    assert not page.tags & {"script", "b", "em", "code"}
    assert all((report / link).is_file() for link in page.links)
    assert {(report / link).read_text() for link in page.links if link.endswith(".c")} == {CODE}
    figures = [ElementTree.parse(report / link).getroot() for link in page.links if link.endswith(".svg")]
    assert set(NAMES[:-1]) <= {text for figure in figures for text in figure.itertext()}


def test_csv_has_no_formula_and_whole_numbers(report):
    tables = {}
    for path in (report / "tables").glob("*.csv"):
        with path.open(newline="") as file:
            tables[path.stem] = list(csv.DictReader(file))
    fields = {field for rows in tables.values() for row in rows for field in (*row, *row.values())}
    assert {"'=1+1", "<script>", "a_b%c&"} <= fields
    assert not [field for field in fields if field.startswith(tuple("=+-@"))]
    assert {row["Over"]: row["spmv"] for row in tables["run1-rivals"]} == {
        "best peer": "3",
        "fixed-csr": "3",
        METHOD: "2",
    }
    assert len(tables["run1-results"]) == 3 * len(NAMES)


@needs("pdflatex")
@needs("pdftotext")
def test_the_latex_compiles_and_prints_the_names(report):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-jobname=typeset", "report.tex"]
    ran = subprocess.run(command, cwd=report, capture_output=True, text=True, errors="replace")
    assert ran.returncode == 0, ran.stdout[-2000:]
    # Figures hold the names too, but only typeset text has them as families. "_" is drawn as a rule.
    text = text_of(report / "typeset.pdf")
    assert all(f"family{name.replace('_', '')}" in text for name in NAMES[:4])


def crowded_run(folder):
    """Too many matrices for a page, too many methods for its width, a sweep and long failures."""
    methods = ["waco", "mkl", "fixed-csr", *(f"my-own-method[block={2**power}]" for power in range(11))]
    rows = {
        f"a_collection/a_matrix_with_a_long_name_{number}": [
            result(method, (1 + place) * (1 + number % 7) * 1e-4, flops=1e7, limit_seconds=5e-5)
            for place, method in enumerate(methods)
        ]
        for number in range(30)
    }
    rows["broken"] = [result("waco", None, detail="Segmentation fault in /a/long/path " * 20)]
    store(folder, rows)
    return folder


@needs("pdflatex")
@pytest.mark.parametrize(("width", "star"), [("page", "*"), ("column", "")])
def test_tables_and_figures_fit_a_two_column_article_at_full_size(tmp_path, width, star):
    run = crowded_run(tmp_path / "run")
    assert waco("report", run, "--format", "tex", "--fit", width, "--out", tmp_path) == 0
    # Nothing may be shrunk, and the log tells of anything too wide or too tall.
    text = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\let\resizebox\undefined"
    text += r"\begin{document}"
    for kind, command, files in (("table", "input", "tables/*"), ("figure", "includegraphics", "figures/*")):
        for file in sorted(tmp_path.glob(files)):
            body = rf"\centering\caption{{A caption}}\{command}{{{file.relative_to(tmp_path)}}}"
            text += rf"\begin{{{kind}{star}}}{body}\end{{{kind}{star}}}\clearpage" + "\n"
    assert all(name in text for name in ("gflops-spmv-part2", "failures", "sweep-parameter.pdf", "limit.pdf"))
    (tmp_path / "paper.tex").write_text(text + r"\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "paper.tex"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert ran.returncode == 0, ran.stdout[-2000:]
    assert not re.findall("Overfull.*|Float too large.*", ran.stdout)


def test_a_figure_s_text_is_legible_and_its_curves_differ_in_grey(report):
    figures = [ElementTree.parse(path).getroot() for path in report.glob("figures/*.svg")]
    assert {figure.get("width") for figure in figures} == {"226.8pt", "466.56pt"}
    styles = [text.get("style") for figure in figures for text in figure.iterfind(".//{*}text")]
    assert min(float(re.search(r"([\d.]+)px", style)[1]) for style in styles) >= 7
    assert len({(look(number)["marker"], look(number)["linestyle"]) for number in range(30)}) == 30


def test_a_long_name_keeps_the_values_of_its_parameters():
    assert shortened("mine[block=16,unroll=4]", 21) == "mine[16,4]"


def test_html_opens_with_one_table_and_folds_the_rest(report):
    shown, _, folded = (report / "index.html").read_text().partition("<details")
    assert "waco is faster than the best peer on spmv (3.00×)." in shown
    assert shown.count("<table") == 1 < folded.count("<table")


def test_latex_spells_out_what_its_fonts_lack():
    assert tex.escape("é--中\x01") == r"\'{e}-{}-{[}U+4E2D{]}{[}U+0001{]}"


@needs("pdftotext")
def test_the_pdf_prints_the_names(report):
    text = text_of(report / "report.pdf")
    assert all(f"family{name}" in text for name in NAMES[:-1])


def test_a_long_run_has_pages_for_its_matrices(tmp_path):
    rows = {f"m{number}": [result("waco", 1.0, code=CODE)] for number in range(101)}
    index = Page(write_report([store(tmp_path / "run", rows)], tmp_path).read_text())
    assert "article" not in index.tags
    pages = {path.name: Page(path.read_text()) for path in tmp_path.glob("run1-*.html")}
    places = [link.split("#") for link in index.links if ".html#" in link]
    assert (len(pages), len(places)) == (2, 101)
    assert all(anchor in pages[name].anchors for name, anchor in places)
    assert all(link[1:] in page.anchors for page in pages.values() for link in page.links if link[0] == "#")


def test_json_names_the_files_and_has_speedups_over_the_baseline(tmp_path, capsys):
    store(tmp_path / "run", {"a": [result("waco", 1.0), result("mkl", 2.0), result("scipy", 8.0)]})
    options = ("--out", tmp_path, "--format", "csv", "--baseline", "scipy", "--json")
    assert waco("report", tmp_path / "run", *options) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["formats"] == {"csv": str(tmp_path / "tables")}
    found = {
        each["method"]: each["mean"] for each in printed["runs"][0]["speedups"] if each["over"] == "scipy"
    }
    assert found == pytest.approx({"waco": 8, "mkl": 4})


def test_a_folder_of_several_machines_runs_is_reported_whole(tmp_path, capsys):
    for machine, seconds in (("0123456789", 2.0), ("abcdef0123", 4.0)):
        store(tmp_path / "runs" / machine, {"a": [result("waco", 1.0), result("mkl", seconds)]})
    assert waco("report", tmp_path / "runs", "--out", tmp_path, "--format", "csv", "--json") == 0
    runs = json.loads(capsys.readouterr().out)["runs"]
    assert [run["speedups"][0]["mean"] for run in runs] == pytest.approx([2, 4])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--format", "html,docx"), "docx"),
        (("--fit", "poster"), "poster"),
        (("--subject", "magic"), "magic"),
        (("--subject", "waco", "--baseline", "waco"), "both"),
    ],
)
def test_a_mistake_gives_one_line_and_no_report(tmp_path, capsys, options, cause):
    store(tmp_path / "run", {"a": [result("waco", 1.0)]})
    assert waco("report", tmp_path / "run", "--out", tmp_path / "report", *options) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "report").exists()


def test_a_report_with_no_inventory_is_known_by_its_main_files(report, tmp_path):
    folder = shutil.copytree(report, tmp_path / "report")
    (folder / INVENTORY).unlink()
    for name in ("index.html", "report.md", "report.tex", "report.pdf", "tables/run1-results.csv"):
        check_folder(folder, [name, "figures/run1-profiles.svg"])
        (folder / name).write_text("my own work")
        with pytest.raises(InputError, match=name):
            check_folder(folder, [name])
