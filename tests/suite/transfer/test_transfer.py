import hashlib
import json
import os
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import scipy.io
import scipy.stats

import waco_suite
from waco.model import load_model
from waco.model.calibrated import calibration_file
from waco.model.storage import write_model
from waco_kernels.errors import InputError
from waco_kernels.kernel import generate
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import UNITS, Target
from waco_kernels.schedule import text
from waco_suite import cli
from waco_suite.collect.examples import Corpus, divide
from waco_suite.corpus import generators
from waco_suite.corpus.sources import resolve
from waco_suite.store.samples import read_samples
from waco_suite.store.studies import read_study
from waco_suite.studies.findings import findings
from waco_suite.transfer import measure as transfer
from waco_suite.transfer.job import Case, TargetOptions, Timed, time_cases
from waco_suite.transfer.judging import Times, judge
from waco_suite.transfer.plan import Plan
from waco_suite.transfer.runs import gather, read_description
from waco_suite.workers.executor import Done, Executor, Shard
from waco_suite.workers.progress import Progress

PLAN = Plan.released()
# Six matrices to learn from, two to be judged on, and a further round of one.
SMALL = replace(PLAN, rounds=[[*PLAN.rounds[0][:6], *PLAN.rounds[0][100:102]], PLAN.rounds[0][6:7]])


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def measure(plan, folder, executor=None, **request):
    with Progress() as progress:
        request = transfer.Request(**{"target_options": TargetOptions(threads=1), **request})
        return transfer.measure(plan, request, folder, executor or Executor(), progress)


@pytest.fixture
def waco(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["waco", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def timed(monkeypatch):
    """Planted times, and the cases asked for. Which families are fast depends on the threads."""
    asked = []

    def time_cases(cases, target_options, timeout):
        asked.extend((case.source.name, case.op) for case in cases)
        favoured = {1: ("slices", "tiles"), 2: ("mixed", "rows")}[target_options.threads]
        return [
            Timed(
                case,
                case.source.load().pattern_hash,
                [(1e-5 if choice[0][1] in favoured else 2e-5, None) for choice in case.schedules],
                None if case.source.split == "train" else 3e-5,
            )
            for case in cases
        ]

    monkeypatch.setattr(transfer, "time_cases", time_cases)
    return asked


def test_the_released_plan_never_changes():
    recipes = [recipe for each in PLAN.rounds for recipe in each]
    calls = [(recipe.load.func.__name__, recipe.load.args) for recipe in recipes]
    assert len(set(calls)) == len(calls)
    cases = [
        list(PLAN.schedules(source, op, unit).items())
        for source in resolve(["transfer"])[98:102]
        for op in PLAN.pools
        for unit in ("avx512", "avx2", "neon", "portable")
    ]
    patterns = [recipe.load().pattern_hash for recipe in recipes[:5] + recipes[100:106]]
    assert PLAN.version == 1
    assert [digest(calls), digest(cases), digest(patterns)] == [
        "63f453ea13bb3dde",
        "5e6f893b4f9bb215",
        "e5a675e9135b0423",
    ]


def test_no_generator_is_both_learnt_from_and_judged_on():
    sources = resolve(["transfer", "transfer-more"])
    learnt, judged = ({one.load.func for one in sources if one.split == s} for s in ("train", "validation"))
    assert (len(learnt), len(judged), learnt & judged) == (5, 6, set())


@pytest.mark.parametrize("unit", UNITS)
def test_every_schedule_is_legal_and_distinct_on_every_vector_unit(unit):
    for op, pool in PLAN.pools.items():
        schedules = {text.read(texts[unit]) for texts in pool.values()}
        assert len(schedules) == 40
        for schedule in schedules:
            assert generate(schedule, Problem.parse(op), (1_000, 1_000), UNITS[unit]).text


def test_the_new_generators_have_their_structure():
    rows, columns = generators.diagonals(500, 3_000, seed=1).coordinates
    assert len(set((columns - rows) % 500)) <= 6
    matrix = generators.elements(300, seed=1, unknowns=3).to_scipy()
    assert (matrix != matrix.T).nnz == 0
    assert matrix.tobsr((3, 3)).data.all()


def test_a_real_run_is_ordinary_samples_that_training_can_read(tmp_path):
    pools = {"spmv": dict(list(PLAN.pools["spmv"].items())[:2])}
    plan = replace(PLAN, pools=pools, rounds=[[PLAN.rounds[0][0], PLAN.rounds[0][100]]])
    (summary,) = measure(plan, tmp_path, target_options=TargetOptions("portable", 1))
    assert (summary.complete, summary.matrices, summary.samples, summary.faults) == (True, 2, 4, [])
    assert sorted(file.name for file in tmp_path.iterdir()) == ["spmv.parquet", "transfer.json"]
    division = divide(read_samples([tmp_path]), "spmv", seed=0)
    for origin, setting in division.training + division.validation:
        assert Corpus([]).pattern(origin).nnz > 0
        assert (setting.vector_bytes, setting.threads) == (16, 1)
        trials = division.samples.trials[origin, setting].values()
        assert {one.schedule for one in trials if one.seconds} == {
            t["portable"] for t in pools["spmv"].values()
        }
    assert list(read_description(tmp_path).fixed_csr["spmv"]) == ["circuit-transfer-1"]


def test_a_crash_fails_its_case_and_no_other():
    (source,) = resolve(["transfer/grid-transfer-1"])
    choice, texts = next(iter(PLAN.pools["spmv"].items()))
    good = Case(source, "spmv", {choice: texts["portable"]})
    # Its schedules are read only in the worker, which then dies.
    deadly = replace(good, schedules=Deadly(good.schedules))
    first, second = time_cases([deadly, good], TargetOptions("portable", 1), timeout=300)
    assert first.results[0][1].startswith("crash")
    assert second.results[0][0] > 0


class Deadly(dict):
    def __reduce__(self):
        return partial(SimpleNamespace, values=partial(os._exit, 3)), ()


def test_a_run_is_continued_and_enlarged_but_never_mixed(tmp_path, timed, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(transfer, "time_cases", Mock(side_effect=KeyboardInterrupt))
        measure(SMALL, tmp_path)
    with pytest.raises(InputError, match="unfinished"):
        gather([tmp_path])
    assert measure(SMALL, tmp_path, minutes=1e-12)[0].samples == 2 * (6 * 16 + 2 * 40)
    (summary,) = measure(SMALL, tmp_path, minutes=60)
    assert (summary.complete, summary.matrices) == (True, 9)
    assert len(timed) == len(set(timed)) == 18
    with pytest.raises(InputError, match="differs in its threads"):
        measure(SMALL, tmp_path, target_options=TargetOptions(threads=2))
    (tmp_path / "transfer.json").write_text('{"format": "waco-transfer", "version": 3}')
    with pytest.raises(InputError, match="upgrade"):
        measure(SMALL, tmp_path)
    (tmp_path / "transfer.json").unlink()
    with pytest.raises(InputError, match="something other"):
        measure(SMALL, tmp_path)


def test_shards_join_into_the_whole_run(tmp_path, timed, waco):
    measure(SMALL, tmp_path / "whole")
    for number in (1, 2):
        measure(SMALL, tmp_path / f"shard{number}", shard=Shard(number, 2))
    joined, whole = gather([tmp_path])
    assert joined.samples.trials == whole.samples.trials
    assert joined.description.fixed_csr == whole.description.fixed_csr
    with pytest.raises(InputError, match="one of 2 shards"):
        gather([tmp_path / "whole", tmp_path / "shard2"])
    assert waco("merge", *tmp_path.glob("shard*"), "--out", tmp_path / "merged")[0] == 0
    (merged,) = gather([tmp_path / "merged"])
    assert merged.samples.trials == whole.samples.trials
    assert merged.description.fixed_csr == whole.description.fixed_csr


def test_each_kind_of_machine_in_a_cluster_gets_the_whole_plan(tmp_path, timed):
    class Mixed(Executor):
        remote = True

        def run(self, tasks):
            return (Done(task.name, task.machine, task.call()) for task in tasks)

    cluster = Mixed()
    (here,) = cluster.machines.values()
    cluster.machines = {name: {**here, "id": name, "cpu": name} for name in ("one", "two")}
    measure(SMALL, tmp_path, cluster)
    runs = gather([tmp_path])
    assert [(run.name, run.role, list(run.samples.machines), len(run.samples)) for run in runs] == [
        (name, "real CPU", [name], 352) for name in ("one", "two")
    ]


def test_the_figures_of_a_ranking():
    seconds = np.arange(1.0, 13)
    times = Times(6 * 10**9, 12.0, {(("n", str(one)),): one for one in seconds})
    costs = np.array([np.nan, 2, 0, 1, *range(4, 12)])
    assert judge([times], [costs]) == {
        "gflops": 2,
        "speedups": [4],
        "best_of_ten": 6,
        "regret": pytest.approx(2 / 3, abs=1e-4),
        "hit": 0,
        "correlation": pytest.approx(scipy.stats.spearmanr([99, *costs[1:]], seconds)[0], abs=1e-4),
    }
    assert judge([times], [np.array([seconds, -seconds])])["hit"] == 0.5


def test_the_study_finds_a_planted_difference_and_fine_tuning_mends_it(tmp_path, timed, waco, monkeypatch):
    monkeypatch.setattr(Plan, "released", lambda: replace(PLAN, pools={"spmm:256": PLAN.pools["spmm:256"]}))
    for name, threads in (("home", 1), ("other", 2)):
        measure(SMALL, tmp_path / "runs" / name, target_options=TargetOptions(threads=threads))
        about = json.loads((file := tmp_path / "runs" / name / "transfer.json").read_text())
        about["target"]["departures"] = ["2 threads"] * (threads - 1)
        file.write_text(json.dumps(about))
    shutil.copytree(tmp_path / "runs/home", tmp_path / "runs/later")
    command = ("transfer", "study", tmp_path / "runs", "--out", tmp_path / "study", "--seeds", 1)
    command += ("--report", tmp_path / "report")
    assert "needs 100" in waco(*command)[2]
    status, printed, _ = waco(*command, "--finetune", "0,6", "--epochs", 20, "--processes", 1, "--json")
    assert status == 0
    targets = json.loads(printed)["tables"][0]
    assert "transfer between machines is unmeasured" in targets["title"]
    roles = [row[1] for row in targets["rows"]]
    assert roles == ["real CPU", "repeat of home", "emulation on home, held to 2 threads"]

    study = read_study(tmp_path / "study")
    regrets = {(row["source"], row["target"], row["finetune"]): row["regret"] for row in study.rows("model")}
    assert [regrets["home", "home", 0], regrets["other", "other", 0]] == [0, 0]
    assert [regrets["home", "other", 0], regrets["home", "other", 6]] == [0.5, 0]
    controls = {row["control"]: row["regret"] for row in study.rows("control") if row["target"] == "home"}
    # Twelve of the forty are fast, and the others half as fast.
    assert controls.pop("random order") == pytest.approx(0.5 * 28 / 40, abs=0.04)
    assert controls == {"best measured": 0, "times of the other measurement": 0, "times on other": 0.5}

    page = (tmp_path / "report/index.html").read_text()
    assert "100% won back" in page
    assert "1.26" in page
    study.cells["targets"][2] |= {"cpu": "Another", "role": "real CPU"}
    assert findings(study).blocks[0].text.startswith("2 real CPUs")


def test_a_users_matrices_and_calibrated_model_are_judged_without_their_files(tmp_path, waco, monkeypatch):
    pools = {"spmv": dict(list(PLAN.pools["spmv"].items())[:3])}
    monkeypatch.setattr(Plan, "released", lambda: replace(SMALL, pools=pools, rounds=[SMALL.rounds[0][4:]]))
    monkeypatch.setenv("WACO_CACHE_DIR", str(tmp_path / "cache"))
    shipped = load_model("spmv")
    contrary = shipped.weights | {"head_cost.weight": -shipped.weights["head_cost.weight"]}
    write_model(replace(shipped, weights=contrary), calibration_file("spmv", Target.detect()))
    scipy.io.mmwrite(file := tmp_path / "mine.mtx", generators.banded(300, 3_000, 0).to_scipy())
    command = ("transfer", "measure", "--out", tmp_path / "run", "--threads", 1)
    method = tmp_path / "my_kernel.py"
    method.write_text((Path(__file__).parents[3] / "examples/methods/blocks.py").read_text())
    for _ in range(2):
        assert waco(*command, file, "--methods", "scipy", "--method-file", method)[0] == 0
    raced = waco_suite.load_run(tmp_path / "run/methods").results
    assert list(raced.matrix) == ["mine"] * 3 and set(raced.status) == {"ok"}
    assert "differs in its matrices" in waco(*command)[2]
    file.unlink()
    shutil.rmtree(tmp_path / "cache")
    brief = ("--finetune", 0, "--epochs", 1, "--seeds", 1, "--processes", 1, "--report", tmp_path / "report")
    assert waco("transfer", "study", tmp_path / "run", "--out", tmp_path / "study", *brief)[0] == 0

    (origin, _), trials = next(
        item for item in read_samples([tmp_path / "run"]).trials.items() if item[0][0].source == "mine"
    )
    assert (origin.split, origin.generated) == ("validation", False)
    sparse = generators.banded(300, 3_000, 0)
    costs = shipped.score(shipped.feature(sparse, Problem.parse("spmv"), Target.detect(1)), list(trials))
    seconds = np.array([trial.seconds for trial in trials.values()])
    rows = {row["model"]: row for row in read_study(tmp_path / "study").rows("ready")}
    for label, first in (("shipped model", costs.argmin()), ("model calibrated on run", costs.argmax())):
        assert rows[label]["regret"] == pytest.approx(1 - seconds.min() / seconds[first], abs=1e-4)
        assert rows[label]["gflops"] == pytest.approx(2e-9 * sparse.nnz / seconds[first], abs=1e-4)
    page = (tmp_path / "report/index.html").read_text()
    assert "model calibrated on run" in page and "scipy" in page
