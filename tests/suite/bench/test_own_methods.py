"""Users' own methods, from folders outside the checkout."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import waco_suite
from waco_baselines.own import MethodFile, load_file, local_dependencies
from waco_baselines.own.calling import header
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse
from waco_suite.bench.methods import method_names, name_files
from waco_suite.cli import main
from waco_suite.store.runs import open_run, read_run

EXAMPLES = Path(__file__).parents[3] / "examples" / "methods"
MATRIX = scipy.sparse.random_array((36, 24), density=0.2, rng=0, format="csr")
PLUGIN = """
import atexit, ctypes, os
import numpy as np
print("chatter that must stay out of the JSON")
os.write(1, b"a native library's banner")
ctypes.CDLL(None).puts(b"what C holds back until the process ends")
atexit.register(print, "farewell")

class Dense:
    description = f"From {__file__}"

    def supports(self, problem):
        return problem.name == "spmv"

    def prepare(self, sparse, problem, target):
        dense = sparse.to_scipy().toarray()
        from waco_baselines import Prepared
        call = lambda x, out: np.matmul(dense, x, out=out)
        return Prepared(call, {__file__: 0}, __file__, notes={__file__: __file__}, code=f"open({__file__!r})")
"""
SPMV = """
void waco_spmv(const waco_sparse *A, const real *x, real *y) {
    for (int i = 0; i < A->shape[0]; i++) {
        y[i] = 0;
        for (int p = A->pointers[i]; p < A->pointers[i + 1]; p++)
            y[i] += FACTOR * A->values[p] * x[A->columns[p]];
    }
}
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("outside") / "a secret" / "project"
    home.mkdir(parents=True)
    shutil.copy(EXAMPLES / "balanced.c", home)
    shutil.copy(EXAMPLES / "blocks.py", home)
    (home / "doubled.c").write_text(SPMV.replace("FACTOR", "2"))
    (home / "data").mkdir()
    scipy.sparse.save_npz(home / "data/random.npz", MATRIX)
    (home / "data/cube.tns").write_text("1 1 1 1.0\n2 3 1 2.0\n2 3 4 2.0\n4 2 5 3.0\n")
    # The interpreter finds packages in its working folder.
    (home / "plugin.py").write_text(PLUGIN)
    (home / "plugin-1.5.dist-info").mkdir()
    (home / "plugin-1.5.dist-info/METADATA").write_text("Name: plugin\nVersion: 1.5\n")
    (home / "plugin-1.5.dist-info/entry_points.txt").write_text("[waco.methods]\nplugged = plugin:Dense\n")
    command = "bench data --ops spmv,spmm:5,sddmm:5,mttkrp:5 --methods scipy,plugged --threads 2 --json"
    command += " --method-file balanced.c --method-file blocks.py --method-file doubled.c"
    command += " --subject balanced --baseline scipy --out run --report report"
    ran = subprocess.run(
        [sys.executable, "-m", "waco_suite.cli", *command.split()], cwd=home, capture_output=True
    )
    assert ran.returncode == 0, ran.stderr.decode()
    assert json.loads(ran.stdout)["runs"][0]["complete"]
    return home


def test_the_examples_and_an_entry_point_get_the_same_checks_as_any_method(home):
    rows = pd.read_csv(home / "run/summary.csv")
    assert {method: dict(zip(own.op, own.status, strict=True)) for method, own in rows.groupby("method")} == {
        "balanced": dict.fromkeys(("spmv", "spmm:5", "sddmm:5", "mttkrp:5"), "ok"),
        "blocks": {"spmv": "ok", "spmm:5": "ok"},
        "scipy": {"spmv": "ok", "spmm:5": "ok"},
        "plugged": {"spmv": "ok"},
        "doubled": {"spmv": "wrong"},
    }


def test_the_run_records_the_subject_the_source_and_the_package(home):
    run = read_run(home / "run")
    code = dict(zip(*run.tables["results"].select(["method", "code"]).to_pydict().values(), strict=True))
    assert code["balanced"] == (EXAMPLES / "balanced.c").read_text()
    assert code["blocks"] == (EXAMPLES / "blocks.py").read_text()
    assert "waco_spmv" not in (home / "run/summary.csv").read_text()
    assert (run.header["settings"]["subject"], run.header["packages"]["plugin"]) == ("balanced", "1.5")


def test_no_text_of_a_method_brings_a_path_into_the_run_or_the_report(home):
    run = read_run(home / "run")
    assert run.header["methods"]["plugged"]["description"] == "From plugin.py"
    stored = repr((run.header, [table.to_pylist() for table in run.tables.values()]))
    assert "secret" not in stored + (home / "report/index.html").read_text()


def test_a_change_to_what_a_method_needs_is_noticed(tmp_path):
    (tmp_path / "include").mkdir()
    files = {
        "helper.py": "import deep",
        "deep.py": "",
        "libk.a": "",
        "k.o": "",
        "include/k.h": "",
        "other.py": "",
    }
    files["mine.py"] = "import numpy\ndef prepare(*given):\n    import helper"
    files["mine.c"] = "// waco-flags: -I$HERE/include -L$HERE -lk -lm $HERE/k.o"
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    in_python, in_c = (local_dependencies(MethodFile.read(tmp_path / name)) for name in ("mine.py", "mine.c"))
    assert (list(in_python), list(in_c)) == (["deep.py", "helper.py"], ["include/k.h", "k.o", "libk.a"])


def test_resuming_refuses_a_method_whose_package_has_changed(home, tmp_path):
    folder = shutil.copytree(home / "run", tmp_path / "run")
    header = read_run(folder).header
    assert header["methods"]["plugged"]["dependencies"] == {"package": "plugin 1.5"}
    header["methods"]["plugged"]["dependencies"]["package"] = "plugin 1.6"
    with pytest.raises(InputError, match="plugged has changed"), open_run(folder, header, resume=True):
        pass


def test_an_installed_method_is_among_all(home, monkeypatch):
    assert "plugged" not in method_names(["all"], [])
    monkeypatch.syspath_prepend(home)
    assert {"waco", "scipy", "plugged", "mine"} < set(method_names(["all"], ["mine"]))


def product(path, dtype="float32"):
    sparse, problem = Sparse.from_scipy(MATRIX.astype(dtype)), Problem.parse("spmv", dtype)
    call = load_file(MethodFile.read(path)).prepare(sparse, problem, Target.detect(1)).call
    return call(np.ones(24, dtype), out=np.empty(36, dtype))


def test_link_flags_reach_a_library_beside_the_file(tmp_path):
    (tmp_path / "mine.c").write_text(
        '// waco-flags: "-L$HERE" -lfactor\nint factor(void);\n' + SPMV.replace("FACTOR", "factor()")
    )
    # The second library must not be hidden by the compile cache.
    for factor in (3, 4):
        (tmp_path / "factor.c").write_text(f"int factor(void) {{ return {factor}; }}")
        subprocess.run(
            "cc -fPIC -c factor.c && ar rc libfactor.a factor.o", shell=True, cwd=tmp_path, check=True
        )
        assert product(tmp_path / "mine.c", "float64") == pytest.approx(factor * MATRIX.sum(axis=1))


def test_cxx_finds_the_shared_library_that_it_links(tmp_path):
    (tmp_path / "five.cpp").write_text("namespace five { int factor() { return 5; } }")
    subprocess.run("c++ -shared -fPIC five.cpp -o libfive.so", shell=True, cwd=tmp_path, check=True)
    opening = "// waco-flags: -L$HERE -lfive\nnamespace five { int factor(); }\n"
    (tmp_path / "mine.cpp").write_text(opening + SPMV.replace("FACTOR", "five::factor()"))
    assert product(tmp_path / "mine.cpp") == pytest.approx(5 * MATRIX.sum(axis=1), rel=1e-5)


def test_a_run_records_a_methods_commit_and_libraries_and_an_anchor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("linked", "late", "other/linked"):
        (source := Path(f"{name}.c")).parent.mkdir(exist_ok=True)
        source.write_text(f"int one(void) {{ return 1; }} char name[] = {json.dumps(name)};")
        subprocess.run(
            ["cc", "-shared", "-fPIC", source, "-o", source.with_name(f"lib{source.stem}.so")], check=True
        )
    for name in ("first.c", "other/second.c"):
        Path(name).write_text(
            "// waco-flags: -L$HERE -llinked\nint one(void);" + SPMV.replace("FACTOR", "one()")
        )
    Path("lazy.py").write_text(
        "import ctypes, numpy\ndef prepare(sparse, *rest):\n"
        f"    ctypes.CDLL({str(tmp_path / 'liblate.so')!r})\n"
        "    return lambda x, out: numpy.copyto(out, sparse.to_scipy() @ x)"
    )
    scipy.sparse.save_npz("small.npz", MATRIX)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for words in ("init", "add .", "commit -m first", "rev-parse HEAD"):
        commit = subprocess.check_output([*git, *words.split()], text=True).strip()

    options = {"ops": ["spmv"], "methods": ["scipy"], "threads": [1], "out": "run"}
    with pytest.raises(InputError, match=r"link different files named liblinked\.so"):
        waco_suite.bench(["small.npz"], method_file=["first.c", "other/second.c"], **options)
    samples = waco_suite.bench(["small.npz"], method_file=["first.c", "lazy.py"], **options).samples
    assert (samples.anchor_seconds > 0).all() and (
        samples.groupby("round").anchor_seconds.nunique() == 1
    ).all()
    methods = read_run(Path("run")).header["methods"]
    for method, library in (("first", "liblinked.so"), ("lazy", "liblate.so")):
        assert methods[method]["commit"] == commit
        assert methods[method]["libraries"][library] == hashlib.sha256(Path(library).read_bytes()).hexdigest()


def test_a_built_library_is_a_method_and_flushes_nobodys_subnormals(tmp_path):
    (tmp_path / "mine.c").write_text(header() + SPMV.replace("FACTOR", "(WACO_FLOAT64 ? 2 : 3)"))
    build = (
        "cc -fPIC -c mine.c -DWACO_FLOAT64=1 && cc -shared -fPIC -ffast-math mine.c mine.o -o libmine.so.1"
    )
    subprocess.run(build, shell=True, cwd=tmp_path, check=True)
    library, smallest = tmp_path / "libmine.so.1", sys.float_info.min
    assert product(library) == pytest.approx(3 * MATRIX.sum(axis=1), rel=1e-5)
    assert product(library, "float64") == pytest.approx(2 * MATRIX.sum(axis=1))
    assert smallest / 2 > 0
    assert list(name_files([library], None)) == ["libmine"]
    read = MethodFile.read(library)
    (tmp_path / "mine.c").replace(library)
    with pytest.raises(InputError, match="has changed since"):
        load_file(read).supports(Problem.parse("spmv"))


def test_local_headers_count_as_source_however_it_was_saved(tmp_path):
    text = '#include "factor.h"\n#include "factor.h"\n' + SPMV
    (tmp_path / "factor.h").write_text("#pragma once\nenum { FACTOR = 5 };\n")
    (tmp_path / "mine.c").write_text(text)
    clean = MethodFile.read(tmp_path / "mine.c").hash
    (tmp_path / "mine.c").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert MethodFile.read(tmp_path / "mine.c").hash == clean
    assert product(tmp_path / "mine.c") == pytest.approx(5 * MATRIX.sum(axis=1), rel=1e-5)
    (tmp_path / "factor.h").write_text("#pragma once\nenum { FACTOR = 6 };\n")
    assert MethodFile.read(tmp_path / "mine.c").hash != clean


def test_a_name_that_is_taken_keeps_its_suffix(tmp_path):
    for name in ("mine.c", "mine.py", "scipy.py", "other.PY"):
        (tmp_path / name).write_text("def prepare(sparse, problem, target): ...")
    assert list(name_files(sorted(tmp_path.iterdir()), None)) == ["mine.c", "mine.py", "other", "scipy.py"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("mine.c", None, "no such method file"),
        ("mine.f90", "", ".cpp or .py"),
        ("mine.c", "\n\nvoid waco_spmv(float *y) {}", "mine.c:3"),
        ("mine.c", "void spmv(void) {}", "defines none of waco_spmv"),
        ("mine.c", "int absent(void);" + SPMV.replace("FACTOR", "absent()"), "absent"),
        ("mine.c", "// waco-flags: -Ofast\n", "-Ofast"),
        ("mine.cpp", "void waco_spmv(float *y) {}", "other arguments"),
        ("mine.c", "// waco-flags: -labsent\n", "cannot find -labsent"),
        ("libmine.so", "no library", "can't load libmine.so"),
        ("mine.py", "\n1 / 0", "line 2: ZeroDivisionError"),
        ("mine.py", "def prepare(:", "SyntaxError"),
        ("mine.py", "x = 1", "prepare(sparse, problem, target)"),
        ("mine.py", "prepare = print\nsupports = lambda problem: False", "supports none of spmv"),
    ],
)
def test_a_faulty_file_gives_one_line_before_anything_is_timed(
    tmp_path, monkeypatch, capsys, name, text, cause
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    if text is not None:
        Path(name).write_text(text)
    monkeypatch.setattr(sys, "argv", f"waco bench --ops spmv --methods scipy --method-file {name}".split())
    with pytest.raises(SystemExit) as ended:
        main()
    complaint = capsys.readouterr().err
    assert (ended.value.code, complaint.count("\n")) == (2, 1)
    assert cause in complaint
    assert not Path("results").exists()
