"""Make a git repository of this library with 16 commits, of which one is slower and one doesn't build.

    python make_history.py /tmp/minisparse
    cd /tmp/minisparse
    waco history first..HEAD demo/mesh --method-file bench/minisparse.cpp \\
        --build "cmake -B build && cmake --build build"

The tags are `first`, `broken` and `slow`.
"""

import argparse
import os
import shutil
import subprocess
from pathlib import Path

SOURCE = "src/csr.cpp"
BEGIN, END = "#pragma omp parallel", "    }\n}\n\ntemplate void"
# Waiting for a share of the call's own time costs the same on every machine, as no real mistake would.
WAIT = """\
    }}
    for (const double end = began + {factor} * (omp_get_wtime() - began); omp_get_wtime() < end;) {{}}
}}

template void"""
ADDITIONS = {
    "Count the entries": "std::int64_t entries(const Csr<float> &A) { return A.pointers[A.rows]; }",
    "Tell an empty matrix": "bool empty(const Csr<float> &A) { return !A.pointers[A.rows]; }",
    "Give a row's length": "int length(Csr<float> A, int i) { return A.pointers[i + 1] - A.pointers[i]; }",
    "Give a row's columns": "const int *columns(Csr<float> A, int i) { return A.columns + A.pointers[i]; }",
    "Give a row's values": "const float *values(Csr<float> A, int i) { return A.values + A.pointers[i]; }",
    "State the version": 'const char *version() { return "1.0"; }',
    "Count the flops": "std::int64_t flops(const Csr<float> &A) { return 2 * entries(A); }",
    "Count the bytes": "std::int64_t bytes(const Csr<float> &A) { return 8 * entries(A) + 4 * A.rows; }",
    "Give the mean length": "double mean_length(const Csr<float> &A) { return 1.0 * entries(A) / A.rows; }",
    "Tell an empty row": "bool empty(const Csr<float> &A, int i) { return !length(A, i); }",
    "Take the first rows": "Csr<float> head(Csr<float> A, int rows) { return A.rows = rows, A; }",
    "Tell the most threads": "int most_threads() { return omp_get_max_threads(); }",
    "Count the cores": "int cores() { return omp_get_num_procs(); }",
}
# The same commits then have the same hashes, and are built once.
DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-01-01T12:00:00Z")
BROKEN = 8
PLACES = [number for number in range(1, 16) if number not in (BROKEN, BROKEN + 1)]


def make_history(folder: Path, slowdown: float = 0.1, at: int = 11) -> None:
    """The first commit has the number 0. With no `slowdown`, the commit `at` changes only a comment."""

    def git(*arguments: str) -> None:
        identity = ("-c", "user.name=example", "-c", "user.email=example@localhost")
        unsigned = ("-c", "commit.gpgsign=false", "-c", "tag.gpgsign=false")
        command = ["git", *identity, *unsigned, *arguments]
        subprocess.run(command, cwd=folder, env=os.environ | DATES, check=True, capture_output=True)

    def commit(subject: str, text: str, tag: str = "") -> None:
        (folder / SOURCE).write_text(text)
        git("add", "--all")
        git("commit", "--message", subject)
        if tag:
            git("tag", tag)

    shutil.copytree(Path(__file__).parent, folder, ignore=shutil.ignore_patterns("*.py*", "__*", "build"))
    (folder / ".gitignore").write_text("build/\n")
    git("init")
    text, additions = (folder / SOURCE).read_text(), iter(ADDITIONS.items())
    commit("Multiply CSR by a vector", text, "first")
    for number in range(1, 16):
        if number == at:
            text = text.replace(BEGIN, f"    // Each thread takes a band of rows.\n{BEGIN}")
            if slowdown:
                text = text.replace(BEGIN, f"    const double began = omp_get_wtime();\n{BEGIN}")
                text = text.replace(END, WAIT.format(factor=1 + slowdown))
            commit("Tidy the product's threads", text, "slow")
        elif number == BROKEN:
            commit("Rename the pointers", text.replace("A.pointers[row]", "A.starts[row]"), "broken")
        else:
            subject, function = next(additions)
            text = text.replace("}  // namespace", f"{function}\n\n}}  // namespace")
            commit(subject + " and mend the build" * (number == BROKEN + 1), text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to make it")
    parser.add_argument("--slowdown", type=float, default=0.1, help="as a share; 0 for none")
    parser.add_argument("--at", type=int, choices=PLACES, default=11, help="the slow commit's number")
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists already")
    make_history(options.folder, options.slowdown, options.at)
