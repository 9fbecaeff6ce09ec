"""`waco history`, `waco bisect` and `--build`. A commit's build states its time, and a model adds noise."""

import hashlib
import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

from waco_kernels.errors import InputError
from waco_suite.cli import main
from waco_suite.compare import revisions, survey
from waco_suite.compare.building import Build, installed_packages
from waco_suite.compare.checkout import Revision, check_out
from waco_suite.compare.findings import Thresholds
from waco_suite.compare.paired_timing import Failure, PairedTiming, SideWorker
from waco_suite.compare.plan import Plan
from waco_suite.compare.sides import open_side
from waco_suite.corpus.generators import mesh
from waco_suite.corpus.source import Source
from waco_suite.store.records import Case

EXAMPLE = Path(__file__).parents[3] / "examples/library"
CASE = Case("spmv", "float32", 1)
BUILD = "if grep error cost; then exit 1; fi; cp cost built"


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)
    return done.stdout.decode().strip()


def commit(folder, *costs):
    """A cost is that of SpMV, and perhaps after a space that of SpMM."""
    for cost in costs:
        (folder / "cost").write_text(str(cost))
        git(folder, "add", "cost")
        git(folder, "commit", "--allow-empty", "-m", f"Cost <{cost}>")
    return git(folder, "log", "--first-parent", "--reverse", "--format=%H").split()


class ModelledWorker:
    """Its process's luck is `noise`, as a standard deviation."""

    noise, started, interrupt_at = 0.005, 0, None

    def __init__(self, side, *settings):
        ModelledWorker.started += 1
        if self.started == self.interrupt_at:
            raise KeyboardInterrupt
        self.side, self.costs = side, (side.code / "built").read_text().split()
        self.luck = np.random.default_rng(self.started).lognormal(0, self.noise)

    def __enter__(self):
        return self

    def __exit__(self, *exception): ...

    def await_start(self): ...

    def check_libraries(self): ...

    def ask(self, request, *arguments):
        if request == "load":
            self.matrix, self.op, _, (self.operand,), _ = arguments
            return True
        if self.costs == ["crash"]:
            raise Failure(self, "it crashed")
        seconds = float(self.costs[0 if self.op == "spmv" else -1]) * self.luck
        product = self.matrix @ (arguments[1][0] if request == "check_again" else self.operand)
        return {"tune": ("", 0.0, product), "time": (1, seconds), "time_scaled": 1.0}.get(request, product)


@pytest.fixture
def home(tmp_path, monkeypatch):
    (home := tmp_path / "mine").mkdir()
    git(home, "init", "--initial-branch", "main")
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def waco(home, monkeypatch, capsys):
    """The method's file is in no commit."""

    def run(*arguments, noise=0.005, as_json=True):
        monkeypatch.setattr(ModelledWorker, "noise", noise)
        usual = ["--method-file", "method.py", "--build", BUILD, "--ops", "spmv", *["--json"] * as_json]
        monkeypatch.setattr(sys, "argv", ["waco", arguments[0], *usual, *arguments[1:], "tiny.npz"])
        with pytest.raises(SystemExit) as ended:
            main()
        printed, complaint = capsys.readouterr()
        return ended.value.code or 0, json.loads(printed) if printed and as_json else printed, complaint

    (home / "method.py").touch()
    scipy.sparse.save_npz("tiny.npz", scipy.sparse.random_array((9, 7), density=0.4, rng=0).tocsr())
    monkeypatch.setattr(ModelledWorker, "started", 0)
    for module in (revisions, survey):
        monkeypatch.setattr(module, "SideWorker", ModelledWorker)
    return run


def test_a_history_names_its_steps_and_resumes(waco, home, monkeypatch):
    line = commit(home, 1, 1, "error: no good", 1.1, 1.1, "crash", 1.1, 1.13, 0.9)
    command = "history", f"{line[0]}..", "--out", "times", "--report", "page"
    monkeypatch.setattr(ModelledWorker, "interrupt_at", 25)
    assert waco(*command)[0] == 130
    kept = json.loads(Path("times/history.json").read_text())["times"]
    status, found, _ = waco(*command)
    assert kept and json.loads(Path("times/history.json").read_text())["times"][: len(kept)] == kept
    assert (status, found["drift"], found["unclear"]) == (0, [], [])
    assert [(step["commit"], step["verdict"], step["candidates"]) for step in found["steps"]] == [
        (line[3], "slower", line[2:4]),
        (line[8], "faster", line[8:]),
    ]
    assert found["steps"][0]["ratio"] == pytest.approx(1.1, abs=0.01)
    assert "no good" in found["commits"][2]["failure"] and "crashed" in found["commits"][5]["failure"]
    assert "Cost &lt;1.13&gt;" in Path("page/index.html").read_text()

    started = ModelledWorker.started
    assert f"Step at {line[8][:10]} (Cost <0.9>): -2" in waco(*command, as_json=False)[1]
    assert ModelledWorker.started == started
    assert "began with another --seed" in waco(*command, "--seed", "1")[2]


def test_drift_is_no_step_and_has_no_first_commit(waco, home):
    line = commit(home, *(1.012**number for number in range(9)))
    _, found, _ = waco("history", f"{line[0]}..main")
    (drift,) = found["drift"]
    assert (found["steps"], drift["previous"], drift["commit"]) == ([], line[0], line[-1])
    assert drift["ratio"] == pytest.approx(1.1, abs=0.01)
    status, found, _ = waco("bisect", line[0], "main")
    assert (status, found["commit"]) == (3, None)


def test_equal_commits_raise_no_alarm_and_noise_is_admitted(waco, home):
    line = commit(home, 1, 1, 1, 1)
    status, found, _ = waco("history", f"{line[0]}..main", noise=0.015)
    assert (status, found["steps"], found["drift"]) == (0, [], [])
    status, found, _ = waco("history", f"{line[0]}..main", "--pairs", "8", noise=0.3)
    assert (status, found["steps"]) == (3, [])
    status, found, _ = waco("bisect", line[0], "main", noise=0.015)
    assert (status, found["commit"]) == (0, None)
    commit(home, 1.3)
    status, found, _ = waco("bisect", line[0], "main", "--pairs", "8", noise=0.5)
    assert (status, found["commit"]) == (3, None)


def test_bisect_names_the_first_of_several_slow_commits_in_any_case(waco, home):
    line = commit(home, 1, 1, "1 1.1", "1 1.1", "error", "crash", "1 1.1", "2 1.1", "2 1.6")
    status, found, _ = waco("bisect", line[0], "main", "--ops", "spmv,spmm:2")
    assert (status, found["commit"], found["step"]["op"]) == (0, line[2], "spmm:2")
    _, printed, _ = waco("bisect", line[0], "main", as_json=False)
    assert f"The first slow commit is {line[7]} (Cost <2 1.1>)" in printed
    assert f"Passed over: {line[5][:10]}" in printed


def test_bisect_follows_a_merge_into_its_branch(waco, home):
    (first,) = commit(home, 1)
    git(home, "checkout", "-b", "side")
    branch = commit(home, 1, "error", 1.2, 1.2)
    git(home, "checkout", "main")
    git(home, "commit", "--allow-empty", "-m", "Meanwhile")
    git(home, "merge", "side", "--no-ff", "-m", "Merge")
    _, found, _ = waco("bisect", first, "main")
    assert (found["commit"], found["candidates"]) == (branch[3], branch[2:4])


def test_a_clear_change_below_the_threshold_is_small(waco, home):
    line = commit(home, 1, 1.03)
    status, printed, _ = waco("compare", *line, as_json=False)
    assert status == 0 and "small change" in printed and "uses the working tree's" in printed
    assert waco("compare", *line, "--fail-above", "2%")[0] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("history", "main"), "OLD..NEW"),
        (("history", "main..main~1"), "give the older revision first"),
        (("bisect", "main", "main"), "the same commit"),
        (("bisect", "absent", "main"), "absent is not a revision"),
        (("history", "main~1..", "--build", "seq 99; exit 4"), "98\n99\n"),
        (("compare", "main", "main", "--build", "sleep 9", "--timeout", "0.1"), "--timeout of 0.1 s"),
    ],
)
def test_a_mistake_is_named(waco, home, arguments, cause):
    commit(home, 1, 2)
    status, printed, complaint = waco(*arguments)
    assert (status, printed) == (2, "")
    assert cause in complaint


def test_a_build_has_its_own_commit_submodules_and_python(home, tmp_path, monkeypatch):
    (other := tmp_path / "other").mkdir()
    git(other, "init")
    commit(other, "pinned")
    git(home, "-c", "protocol.file.allow=always", "submodule", "add", str(other), "part")
    first, last = commit(home, 1, 2)
    commit(home / "part", "later")
    script = "import numpy, site; print(site.getsitepackages()[0])"
    build = Build(f"(git rev-parse HEAD; cat part/cost; echo; python -c '{script}') > built", 60)
    monkeypatch.setenv("GIT_DIR", str(home / ".git"))  # As in a hook.
    with check_out(Revision.find(home, first), build=False, command=build) as tree:
        assert (tree / "built").read_text().splitlines() == [first, "pinned", str(installed_packages(tree))]
    assert git(home, "rev-parse", "HEAD") == last


def test_an_installed_copy_of_the_repositorys_package_is_refused(home, tmp_path, monkeypatch):
    (about := tmp_path / "site/mine-1.dist-info").mkdir(parents=True)
    (about / "direct_url.json").write_text(json.dumps({"url": home.as_uri()}))
    (about / "RECORD").write_text("mine.py,,\n")
    (tmp_path / "site/mine.py").touch()
    monkeypatch.syspath_prepend(about.parent)
    (home / "method.py").write_text("import mine\nprepare = lambda *given: lambda x, out: None")
    commit(home, 1)
    plan = Plan([Source("mesh", "mesh", None)], [CASE], Thresholds(), 8, Path("method.py"), 0, 60, None)
    timing = PairedTiming(mesh((5, 5)), CASE, seed=0)
    with (
        open_side(Revision.find(home, "main"), plan) as side,
        SideWorker(side, 1, 60, {"PYTHONPATH": str(about.parent)}) as worker,
        pytest.raises(Failure, match=r"mine was loaded from .*site"),
    ):
        worker.await_start()
        timing.load(worker)
        timing.tune(worker)


def test_the_example_runs_on_its_own_library_and_on_no_other(tmp_path):
    runpy.run_path(str(EXAMPLE / "make_history.py"))["make_history"](home := tmp_path / "example")
    assert git(home, "rev-list", "--count", "HEAD") == "16"
    source, timing = Source("mesh", "mesh", None), PairedTiming(mesh((5, 5)), CASE, seed=0)

    def libraries(method, build=None, **environment):
        plan = Plan([source], [CASE], Thresholds(), 8, Path(method), 0, 60, None, build and Build(build, 60))
        with (
            open_side(Revision.find(home, "slow"), plan) as side,
            SideWorker(side, 1, 60, environment) as one,
        ):
            one.await_start()
            assert timing.load(one) and timing.tune(one)
        return side

    cmake = "cmake -B build && cmake --build build"
    side = libraries("bench/minisparse.cpp", cmake)
    built = (side.code / "build/libminisparse.so").read_bytes()
    assert side.libraries["libminisparse.so"] == hashlib.sha256(built).hexdigest()

    for folder in (tmp_path / "installed", home / "build"):
        folder.mkdir()
        (folder / "libminisparse.so").write_bytes(built)
    with pytest.raises(InputError, match=r"loaded .*installed/libminisparse\.so, which belongs to the repo"):
        libraries("bench/minisparse.cpp", cmake, LD_LIBRARY_PATH=str(tmp_path / "installed"))
    for flags in (f"-L{tmp_path}/installed -lminisparse", f"-I{home}/include", f"{home}/src/csr.cpp"):
        (home / "shared.cpp").write_text(f"// waco-flags: {flags}\n")
        with pytest.raises(InputError, match="outside that revision's tree"):
            libraries("shared.cpp")
    (home / "shared.cpp").write_text(f"// waco-flags: -L{tmp_path} -lrenamed\n")
    with pytest.raises(InputError, match=r"uses .*librenamed\.so"):
        libraries("shared.cpp", f"cc -shared -x c /dev/null -o {tmp_path}/librenamed.so")
    with pytest.raises(InputError, match="the command that makes it with --build"):
        libraries("build/libminisparse.so")
