"""`waco compare` as a user types it. The code under comparison moves a fake clock, so its times are exact."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

from waco_kernels.measure.rates import Level, Limits
from waco_suite.bench.settings import Settings
from waco_suite.cli import main
from waco_suite.compare.checkout import Revision, check_out
from waco_suite.compare.paired_timing import PairedTiming, Side, SideWorker
from waco_suite.corpus.generators import mesh
from waco_suite.corpus.source import Source
from waco_suite.store.provenance import describe_machine, describe_placement, describe_software
from waco_suite.store.records import Case, Pattern, Result, Sample
from waco_suite.store.runs import open_run
from waco_suite.store.tables import matrix_rows

CLOCK = """
import os, time
now = [0.0]
time.perf_counter = lambda: now[0]
"""
# A stand-in for the library, in which the width selects what a commit has changed.
LIBRARY = """
class compile:
    def __init__(self, A, operation, *, schedule, width, threads):
        self.A, self.schedule, self.change = A, schedule, CHANGES.get(width)

    def __call__(self, B, out):
        now[0] += 4e-4 * (1.1 if self.change == "kernel" else 1) * (1.5 if self.schedule == "poor" else 1)
        if self.change == "address":
            B = vars(self).setdefault("first", B.copy())
        if self.change == "content" and B.tobytes() not in vars(self).setdefault("seen", set()):
            self.seen.add(B.tobytes())
            now[0] += 1e-3
        out[:] = (self.A @ B) * (2 if self.change == "wrong" else 1)
        if self.change == "spoils":
            B[0] = 0
        if self.change == "crash":
            os._exit(7)
        if self.change == "stray":
            import waco_accelerators
        if self.change == "hang":
            time.sleep(600)

def tune(A, operation, *, width, threads, cache):
    now[0] += 2 if CHANGES.get(width) == "tuning" else 1
    schedule = "poor" if CHANGES.get(width) == "choice" else "good"
    return compile(A, operation, schedule=schedule, width=width, threads=threads)
"""
METHOD = """
from mine.costs import CALL, OPERATIONS

def supports(problem):
    return problem.label in OPERATIONS

def prepare(sparse, problem, target):
    A = sparse.to_scipy()
    def call(B, out):
        now[0] += CALL
        out[:] = A @ B
    return call
"""


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True).stdout


def commit(folder, tag, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", "-A")
    git(folder, "commit", "-m", tag)
    git(folder, "tag", tag)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("a repository")
    git(home, "init")
    scipy.sparse.save_npz(home / "tiny.npz", scipy.sparse.random_array((9, 7), density=0.4, rng=0).tocsr())
    costs = "CALL, OPERATIONS = {}, {}"
    own = {"method.py": CLOCK + METHOD, "mine/__init__.py": ""}
    commit(home, "own", own | {"mine/costs.py": costs.format(4e-4, ["spmv", "spmm:2"])})
    commit(home, "own-slower", {"mine/costs.py": costs.format(5e-4, ["spmv", "spmm:3"])})
    setup = "import setuptools; setuptools.setup(name='stand-in', packages=['waco'])"
    for tag, changes in {
        "base": {},
        "slower": {2: "kernel", 3: "choice", 4: "tuning"},
        "broken": {1: "wrong", 2: "crash", 3: "stray", 4: "hang", 6: "address", 7: "content", 8: "spoils"},
    }.items():
        commit(home, tag, {"setup.py": setup, "waco/__init__.py": f"CHANGES = {changes}{CLOCK}{LIBRARY}"})
    commit(home, "unbuildable", {"setup.py": "raise SystemExit('error: no good')"})
    return home


@pytest.fixture
def waco(home, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["waco", "compare", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    monkeypatch.chdir(home)
    return run


def changes(printed):
    findings = json.loads(printed)["findings"]
    return {
        (each["matrix"], each["op"], each["aspect"], each["verdict"]): round(each["ratio"], 4)
        for each in findings
        if each["verdict"] != "same"
    }


def test_revisions_tell_kernel_choice_and_tuning_apart(waco, home):
    (home / "waco/__init__.py").write_text("work in progress")
    before = git(home, "status", "--porcelain"), (home / ".git/index").read_bytes()
    status, printed, _ = waco("base", "slower", "tiny.npz", "--ops", "spmm:1,spmm:2,spmm:3,spmm:4", "--json")
    assert status == 1
    assert changes(printed) == {
        ("tiny", "spmm:2", "kernel", "slower"): 1.1,
        ("tiny", "spmm:3", "choice", "slower"): 1.5,
        ("tiny", "spmm:4", "tuning", "slower"): 2.0,
    }
    assert (home / ".git/index").read_bytes() == before[1]
    assert git(home, "status", "--porcelain") == before[0]


def test_a_slowdown_below_the_threshold_passes(waco):
    status, printed, _ = waco("base", "slower", "tiny.npz", "--ops", "spmm:2", "--fail-above", "12%")
    assert status == 0
    assert "+10.0%" in printed


def test_a_case_that_broke_is_an_error(waco):
    status, printed, complaint = waco("base", "broken", "tiny.npz", "--ops", "spmm:1,spmm:2,spmm:3", "--json")
    wrong, crash, stray = json.loads(printed)["errors"]
    assert status == 2
    assert "broke: wrong result" in wrong
    assert "exited with status 7" in crash
    assert "waco_accelerators was loaded from" in stray
    assert complaint.splitlines()[-1].startswith("waco: waco on tiny (spmm:1")


def test_a_revision_that_remembers_its_answer_or_spoils_its_inputs_is_an_error(waco):
    status, printed, _ = waco("base", "broken", "tiny.npz", "--ops", "spmm:6,spmm:7,spmm:8", "--json")
    address, content, spoils = json.loads(printed)["errors"]
    assert status == 2
    assert "wrong result: row" in address
    assert "remembers" in content
    assert "changed its inputs" in spoils


def test_a_hang_is_an_error(waco):
    status, _, complaint = waco("base", "broken", "tiny.npz", "--ops", "spmm:4", "--timeout", "0.5")
    assert status == 2
    assert "no answer within 0.5 s" in complaint


def test_mending_a_case_passes(waco):
    status, printed, _ = waco("broken", "base", "tiny.npz", "--ops", "spmm:1,spmm:5")
    assert status == 0
    assert "fails on OLD" in printed


def test_an_own_method_runs_with_its_revisions_modules(waco, home, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(home))
    options = ("--method-file", "method.py", "--ops", "spmv,spmm:2,spmm:3", "--json")
    status, printed, _ = waco("own", "own-slower", "tiny.npz", *options)
    assert changes(printed) == {("tiny", "spmv", "kernel", "slower"): 1.25}
    assert status == 2
    (error,), (note,) = (json.loads(printed)[part] for part in ("errors", "notes"))
    assert "spmm:2" in error and "vanished" in error
    assert "spmm:3" in note and "is new" in note


@pytest.mark.skipif(not (Path(__file__).parents[3] / ".git").exists(), reason="needs this project's history")
def test_this_project_builds_and_answers_a_worker(tmp_path, monkeypatch):
    monkeypatch.setenv("WACO_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("WACO_BANK", "none")
    timing = PairedTiming(mesh((5, 5)), Case("spmv", "float32", 1), seed=0)
    with (
        check_out(Revision.find(Path(__file__).parent, "HEAD"), build=True) as code,
        SideWorker(Side(code, tmp_path / "kernels"), 1, 600, {}) as worker,
    ):
        worker.await_start()
        timing.load(worker)
        assert timing.race([(worker, None)])[worker, None]
    assert list((tmp_path / "kernels").rglob("*.so"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("base", "missing"), "missing is neither a run folder nor a revision"),
        (("base", "base", "--repo", "/"), "no repository"),
        (("own", "base"), "name your method with --method-file"),
        (("base", "base", "--method-file", "other.c"), "has no file other.c"),
        (("base", "base", "--method-file", "../method.py"), "outside the repository"),
        (("base", "unbuildable"), "does not build: error: no good"),
        (("base", "base", "tiny.npz", "--ops", "mttkrp"), "applies to none of the sources"),
        (("base", "base", "--fail-above", "0.05"), "write 0.05% or 5%"),
        (("base", "base", "--fail-above", "nan"), "positive percentage"),
        (("base", "base", "--json", "--markdown"), "not both"),
    ],
)
def test_a_mistake_is_named(waco, arguments, cause):
    status, printed, complaint = waco(*arguments)
    assert (status, printed) == (2, "")
    assert cause in complaint.splitlines()[-1]


def store(folder, rows, machine="m1", threads=1, **settings):
    """`rows` maps each matrix to what differs from a call of one second."""
    limits = Limits(1, (Level("memory", None, 100.0),), {"float32": 1000.0, "float64": 10.0}).to_dict()
    description = {
        "settings": Settings(("spmv",), ("waco",), (threads,), **{"trials": 50} | settings).to_record(),
        "methods": {"waco": {"description": "waco", "peer": False}},
        "machine": describe_machine() | {"id": machine},
        "software": describe_software(),
        "target": dict.fromkeys(("compiler", "compiler_version", "flags", "vector_unit"), "any"),
        "teams": [
            {"threads": threads, "threads_obtained": threads, "limits": limits, **describe_placement()}
        ],
        "matrices": list(rows),
    }
    usual = {"status": "ok", "seconds": 1.0, "tune_seconds": 1.0, "schedule": "good", "hash": "same"}
    with open_run(folder, description, resume=False) as writer:
        for matrix, row in rows.items():
            fields = usual | row
            pattern = Pattern((2, 2), 2, fields.pop("hash"), ((1,),))
            anchors = fields.pop("anchors", [(None, None)] * 5)
            times = fields.pop("rounds", [fields["seconds"]] * len(anchors))
            samples = tuple(Sample(n, 0, 1, times[n], None, *each) for n, each in enumerate(anchors))
            fields |= {"flops": 1.0, "bytes": 1.0} | ({} if fields["status"] == "ok" else {"seconds": None})
            result = Result(Case("spmv", "float32", threads), "waco", samples=samples, **fields)
            writer.add(matrix, matrix_rows(Source(matrix, matrix, None), pattern, [result], machine, 0))
        writer.finish()
    return folder


def drifting(seed, scatter, count=30):
    draws = np.random.default_rng(seed).lognormal(0, scatter, (count, 2)).tolist()
    return {f"m{n}": {"seconds": call, "tune_seconds": tuning} for n, (call, tuning) in enumerate(draws)}


def test_runs_tell_kernel_choice_and_tuning_apart(waco, tmp_path):
    old, rows = store(tmp_path / "old", drifting(0, 0.005)), drifting(1, 0.005)
    assert waco(old, store(tmp_path / "unchanged", rows))[0] == 0
    rows["m1"]["seconds"] = 1.3
    rows["m2"] |= {"seconds": 1.3, "schedule": "poor"}
    rows["m3"]["tune_seconds"] = 2.0
    rows["m4"] |= {"tune_seconds": 9.0, "already_compiled": False}
    status, printed, _ = waco(old, store(tmp_path / "new", rows), "--json")
    assert status == 1
    assert {(key[0], key[2]) for key in changes(printed)} == {
        ("m1", "kernel"),
        ("m2", "choice"),
        ("m3", "tuning"),
    }


def test_drift_between_runs_is_no_regression_though_their_rounds_agree(waco, tmp_path):
    old = store(tmp_path / "old", drifting(0, 0.2))
    assert waco(old, store(tmp_path / "new", drifting(1, 0.2)))[0] == 3
    assert waco(old, shutil.copytree(old, tmp_path / "copy"))[0] == 0
    lone = store(tmp_path / "lone", {"m": {}})
    assert waco(lone, store(tmp_path / "half", {"m": {"seconds": 1.5}}))[0] == 3
    assert waco(lone, store(tmp_path / "thrice", {"m": {"seconds": 3.0}}))[0] == 1


@pytest.mark.parametrize(
    ("seconds", "anchors", "ratio", "status"),
    [
        (1.5, [(1.0, 1.0)] * 5, 1.5, 1),
        (1.2, [(0.8, 0.8)] * 5, 1.5, 1),  # A faster machine hides it.
        (1.5, [(1.5, 1.5)] * 5, 1.0, 3),
        (2.0, [(2.0, 1.0)] * 5, 1.414, 3),  # A neighbour has taken one core.
        (3.0, [(1.0, 1.0)] * 3 + [(20.0, 1.0)] * 2, 3.0, 3),  # It takes both, now and then.
    ],
)
def test_the_anchor_tells_a_slower_method_from_a_slower_machine(
    waco, tmp_path, seconds, anchors, ratio, status
):
    old = store(tmp_path / "old", {"m": {"anchors": [(1.0, 1.0)] * 5}})
    ended, printed, _ = waco(
        old, store(tmp_path / "new", {"m": {"seconds": seconds, "anchors": anchors}}), "--json"
    )
    (call,) = (each for each in json.loads(printed)["findings"] if each["aspect"] == "kernel")
    assert (round(call["ratio"], 3), ended) == (ratio, status)


@pytest.mark.parametrize(("slowdown", "status"), [(1.5, 1), (1.0, 3)])
def test_rounds_that_the_anchor_shows_to_be_hindered_are_left_out(waco, tmp_path, slowdown, status):
    old = store(tmp_path / "old", {"m": {"anchors": [(1.0, 1.0)] * 15}})
    rounds, anchors = [2 * slowdown] * 10 + [slowdown] * 5, [(1.6, 1.0)] * 10 + [(1.0, 1.0)] * 5
    new = store(tmp_path / "new", {"m": {"seconds": 2 * slowdown, "rounds": rounds, "anchors": anchors}})
    ended, printed, _ = waco(old, new, "--json")
    (call,) = (each for each in json.loads(printed)["findings"] if each["aspect"] == "kernel")
    assert (round(call["ratio"], 3), ended) == (slowdown, status)


@pytest.mark.parametrize(("anchor", "status"), [(1.5, 0), (1.0, 3)])
def test_slow_rounds_are_excused_only_where_the_anchor_was_slow_too(waco, tmp_path, anchor, status):
    steady = {"anchors": [(1.0, 1.0)] * 15}
    fitful = {"rounds": [1.5] * 10 + [1.0] * 5, "anchors": [(anchor, 1.0)] * 10 + [(1.0, 1.0)] * 5}
    rows = {f"m{n}": steady for n in range(30)}
    old, new = (
        store(tmp_path / "old", rows),
        store(tmp_path / "new", rows | {"m0": fitful | {"seconds": 1.5}}),
    )
    assert waco(old, new)[0] == status


@pytest.mark.parametrize(
    ("rows", "others", "cause"),
    [
        ({"a": {}}, {}, "waco on b (spmv, float32, 1 thread) vanished"),
        ({"a": {}, "b": {"status": "wrong"}}, {}, "broke: wrong"),
        ({"a": {}, "b": {"hash": "other"}}, {}, "another pattern"),
        ({"a": {}, "b": {}}, {"machine": "m2"}, "different machines: m1 and m2"),
        ({"a": {}, "b": {}}, {"threads": 2}, "different thread counts"),
        ({"a": {}, "b": {}}, {"values": "ones"}, "--values is seeded in OLD and ones in NEW"),
        ({"a": {}, "b": {}}, {"cold": True}, "--cold is off in OLD and on in NEW"),
        ({"a": {}, "b": {}}, {"bind": True}, "--bind is off in OLD and on in NEW"),
        ({"a": {}, "b": {}}, {"trials": 9}, "--trials is 50 in OLD and 9 in NEW"),
    ],
)
def test_runs_that_do_not_match_are_an_error(waco, tmp_path, rows, others, cause):
    status, _, complaint = waco(
        store(tmp_path / "old", {"a": {}, "b": {}}), store(tmp_path / "new", rows, **others)
    )
    assert status == 2
    assert cause in complaint


def test_runs_refuse_what_only_revisions_take(waco, tmp_path):
    run = store(tmp_path / "run", {"a": {}})
    assert "--ops is for revisions" in waco(run, run, "--ops", "spmv")[2]
    assert "no such run: base" in waco(run, "base")[2]


def test_a_name_stays_text_in_markdown(waco, tmp_path):
    name = "<b>|[x](y)"
    old, new = store(tmp_path / "old", {name: {}}), store(tmp_path / "new", {name: {"seconds": 9.0}})
    status, printed, _ = waco(old, new, "--markdown")
    assert status == 1
    assert r"| \<b\>\|\[x\](y) | spmv, float32, 1 thread | waco | kernel | 1 s | 9 s | +800.0% |" in printed
    assert "<b>" not in printed
