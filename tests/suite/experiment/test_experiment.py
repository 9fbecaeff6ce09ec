"""Experiments: their file, sweeps and orderings, and the manual's path from a kernel to its curves."""

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from typer.testing import CliRunner

import waco_suite
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse
from waco_suite.bench.run import Benchmark
from waco_suite.cli import app
from waco_suite.corpus.orderings import renumber
from waco_suite.corpus.sources import resolve
from waco_suite.experiment.file import load_experiment, store_experiment
from waco_suite.experiment.plan import Plan
from waco_suite.workers.executor import inline_source

ROOT = Path(__file__).parents[3]
MANUAL = (ROOT / "docs" / "benchmarking.md").read_text().partition("## Experiments")[2]
METHOD, COMMAND, CONFIG, PROGRAM, OPERATION = re.findall(r"(?ms)^```\w+\n(.*?)^```", MANUAL)[:5]
PATH = scipy.sparse.diags_array([1.0, 2, 3], offsets=[-1, 0, 1], shape=(200, 200))
SCALED = """
#ifndef SCALE
#define SCALE 1
#endif
void waco_spmv(const waco_sparse *A, const real *x, real *y) { y[0] = SCALE * x[0]; }
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("matrices").mkdir()
    scipy.io.mmwrite("matrices/path.mtx", PATH)
    Path("bands.py").write_text(METHOD)
    Path("scaled.c").write_text(SCALED)


def plan(config=None, **options):
    return Plan(load_experiment(config and Path(config), options))


def test_the_manual_s_sweep_is_stored_drawn_and_repeated():
    ended = CliRunner().invoke(app, [*shlex.split(COMMAND)[1:], "--threads", "1"], catch_exceptions=False)
    assert ended.exit_code == 0 and "bands[rows=512]" in Path("reports/bands/index.html").read_text()
    assert "bands[rows=512]" in ended.stdout.partition("over each method")[0]
    run = waco_suite.load_run("results/bands")
    results = run.results.set_index(["method", "width"])
    assert set(results.status) == {"ok"} and len(results) == 6
    assert results.rows["bands[rows=64]", 32] == 64 and results.base["bands[rows=64]", 8] == "bands"
    medians = run.samples.groupby(["method", "width"]).read_seconds.median()
    assert (medians == results.read_seconds[medians.index]).all()
    found = run.speedups().set_index(["method", "over", "width"]).loc["bands[rows=64]", "scipy", 32]
    ratios = results.loc["scipy", 32][["seconds", "read_seconds"]] / results.loc["bands[rows=64]", 32]
    assert (found["mean"], found.read_mean) == pytest.approx((ratios.seconds, ratios.read_seconds))

    exec(PROGRAM, names := {})
    assert len(names["run"].results) == 6 and waco_suite.load_run("results/python").results.gflops.all()

    Path("mine.toml").write_text(CONFIG)
    for again in (plan("results/bands/experiment.toml"), plan("mine.toml", methods="scipy", threads=1)):
        assert again.settings.to_record() | {"threads": [1]} == run.header["settings"] | {
            name: getattr(again.settings, name) for name in ("ops", "methods", "dtypes", "reorder")
        }
        assert list(again.settings.methods) == list(run.header["methods"])
        assert list(again.settings.ops) == ["spmm:8", "spmm:32"]


def test_the_manual_s_operation_and_orderings_from_python():
    Path("power.py").write_text(OPERATION)
    Path("twice.py").write_text(
        "def supports(problem): return problem.name == 'power'\n"
        "def prepare(sparse, problem, target):\n"
        "    A = sparse.to_scipy()\n"
        "    return lambda x, out: out.__setitem__(..., A.T @ (A @ x))\n"
    )
    scipy.io.mmwrite("matrices/wide.mtx", PATH.tocsr()[:50])
    options = {"op_file": "power.py", "method_file": "twice.py", "methods": ["scipy"], "threads": 1}
    run = waco_suite.bench("matrices", ops=["sptrsv"], reorder=["rcm"], out="run", **options)
    assert set(run.results.status) == {"ok"} and run.results.read_seconds.isna().all()
    assert list(run.results.query("op == 'sptrsv'").matrix) == ["path", "path@rcm"]
    assert list(run.results.query("op == 'power'").matrix) == ["path", "path@rcm", "wide", "wide@rcm"]
    assert list(run.matrices.original + run.matrices.ordering) == ["", "pathrcm", "", "widercm"]
    Path("power.py").write_text(OPERATION + "\n")
    with pytest.raises(InputError, match="an --op-file has changed"):
        waco_suite.bench(config="run/experiment.toml", out="run", resume=True)


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_run_as_frames(version):
    run = waco_suite.load_run(ROOT / "tests" / "stored" / f"v{version}" / "run")
    stored = pd.read_parquet(run.folder / "results.parquet").drop(columns=["phases", "notes"])
    pd.testing.assert_frame_equal(run.results[stored.columns], stored)
    assert run.header["version"] == version
    assert len(run.matrices) and len(run.samples) and run.results.compile_seconds.isna().all()
    assert (run.speedups()["mean"] > 0).all() and run.speedups().read_mean.isna().all()


def test_a_run_s_file_finds_far_paths_and_does_not_show_them(monkeypatch, tmp_path):
    far = Path("/", "scratch", "alice", "mine.c")
    Path("results/run").mkdir(parents=True)
    given = {"sources": [tmp_path / "matrices", "demo"], "method_file": far, "cc": "/opt/alice/gcc -m64"}
    store_experiment(load_experiment(None, given | {"scheduler": "tcp://node:1"}), Path("results/run"))
    text = Path("results/run/experiment.toml").read_text()
    assert not any(word in text for word in ("alice", str(tmp_path), "node"))
    assert tomllib.loads(text)["sources"] == ["../../matrices", "demo"]
    monkeypatch.chdir("results")
    read = load_experiment(Path("run/experiment.toml"), {"seed": 3})
    assert read.sources == (str(tmp_path.resolve() / "matrices"), "demo") and read.seed == 3
    assert (read.method_file, read.cc) == ((far,), given["cc"])


def test_a_file_s_values_travel_to_a_cluster():
    carried = inline_source(*resolve(["matrices"]), timeout=60, values=True)
    assert (carried.load().to_scipy() != PATH).nnz == 0


def test_a_macro_is_swept():
    benchmark = Benchmark(
        plan(ops="spmv", methods="scipy", method_file="scaled.c", sweep="SCALE=2,0.5").settings
    )
    one, out = Sparse.from_scipy(scipy.sparse.eye_array(1)), np.zeros(1, np.float32)
    for name, scale in (("scaled[SCALE=2]", 2), ("scaled[SCALE=0.5]", 0.5)):
        benchmark.methods[name].prepare(one, Problem.parse("spmv"), Target.detect(1)).call(
            out + 3 - out, out=out
        )
        assert out[0] == 3 * scale


def test_a_tuner_s_trials_are_swept():
    benchmark = Benchmark(
        plan(ops="spmv", methods="random", sweep={"random.trials": [3, 9]}, seeds=2).settings
    )
    assert [method.trials for method in benchmark.methods.values()] == [3, 9]
    assert [len(entrants) for entrants in benchmark.entrants("any", 2).values()] == [4]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("thread = 2", "no option 'thread'; did you mean threads"),
        ("seeds = 'many'", "--seeds takes a whole number"),
        ("cold = 'no'", "true or false"),
        ("ops = [", "mine.toml"),
        ("reorder = 'metis'", "--reorder takes"),
        ("sweep.mkl.side = [2]", "must start with one of the methods"),
        ("sweep.scipy.side = [2]", "scipy has no parameter side"),
        ("sweep.bands.row = [2]", "unexpected keyword argument 'row'"),
        ("sweep.bands.rows = ['/data/mine/rows']", "no absolute path"),
        ("sweep.bands.rows = []", "one list of values"),
        ("sweep.scaled.BLOCK = [2]", "doesn't use the macro BLOCK"),
        ("sweep.fixed.SCALE = [2]", "defines SCALE itself"),
    ],
)
def test_a_faulty_experiment(text, cause):
    Path("fixed.c").write_text(SCALED.replace("#ifndef SCALE", "#if 1"))
    Path("mine.toml").write_text(
        f"methods = 'scipy'\nmethod-file = ['bands.py', 'scaled.c', 'fixed.c']\n{text}"
    )
    with pytest.raises(InputError, match=cause):
        Benchmark(plan("mine.toml").settings)


def test_orderings_scatter_a_band_and_restore_it():
    def bandwidth(sparse):
        return abs(np.subtract(*sparse.coordinates)).max()

    scattered = renumber(Sparse.from_scipy(PATH), "random", 0)
    assert bandwidth(scattered) > 100 and (scattered.to_scipy().diagonal() == 2).all()
    restored = renumber(scattered, "rcm", 0).to_scipy().toarray()
    assert any((restored == each).all() for each in (PATH.toarray(), PATH.T.toarray()))


@pytest.mark.parametrize("ordering", ["rcm", "random"])
@pytest.mark.parametrize("shape", [(9, 14), (5, 6, 7)])
def test_renumbering_keeps_each_slice_whole(ordering, shape):
    before = scipy.sparse.random_array(shape, density=0.2, rng=0)
    after = renumber(Sparse.from_scipy(before), ordering, 0).to_scipy().toarray()
    assert (after != before.toarray()).any()
    for mode, side in enumerate(shape):
        sums = (
            np.sort(np.moveaxis(each, mode, 0).reshape(side, -1).sum(1)) for each in (before.toarray(), after)
        )
        assert np.allclose(*sums)
