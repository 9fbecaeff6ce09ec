import json
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse
import torch
from torch.nn import functional

from waco.model.architecture import Architecture
from waco.training.waconet import WACONet
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.space.space import Space
from waco_suite.cli import main
from waco_suite.collect.completion import log_slowdowns
from waco_suite.corpus import generators
from waco_suite.store.samples import Origin, Samples, Setting, Trial, write_part
from waco_suite.store.studies import read_study
from waco_suite.studies.model import compilers, controls, dataset, extractors
from waco_suite.workers import recorder
from waco_suite.workers.progress import Progress
from waco_suite.workers.supervisor import Outcome


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Samples of a world in which a schedule's time is set by its first knob after the family."""
    folder = tmp_path_factory.mktemp("studies")
    (folder / "corpus").mkdir()
    samples = Samples(machines={"m": {}})
    for number, split in enumerate(["train"] * 3 + ["validation"]):
        sparse = generators.uniform((40, 40), 200, seed=number)
        scipy.sparse.save_npz(folder / "corpus" / f"m{number}.npz", sparse.to_scipy())
        choices = Space(sparse, Problem.parse("spmm:8"), Target.detect(2)).choices(40, family="rows")
        trials = [Trial(one, "", "random", 0, 1e-3 if one[1] == choices[0][1] else 4e-3) for one in choices]
        origin = Origin(f"m{number}", split, split, False, sparse.pattern_hash, None, sparse.pattern_hash)
        samples.add(origin, Setting("m", "spmm:8", "float32", 2, 32), trials)
    write_part(folder / "samples", samples)
    return folder


@pytest.fixture
def waco(home, monkeypatch, capsys):
    monkeypatch.chdir(home)

    def run(command):
        monkeypatch.setattr(sys, "argv", ["waco", *command.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def study(waco):
    """Runs a study and draws its report."""

    def run(name, arguments):
        code, output, error = waco(f"study {name} {arguments} --json")
        assert code == 0, error
        printed = json.loads(output)
        assert waco(f"report {printed['folder']} --out page")[0] == 0
        page = Path("page/index.html").read_text()
        assert all(cell in page for table in printed["tables"] for row in table["rows"] for cell in row)
        assert ("image/svg+xml" in page) == printed["complete"] == ("unfinished" not in page)
        return read_study(Path(printed["folder"]))

    return run


@pytest.fixture
def in_process(monkeypatch):
    """Saves each worker's import of torch. The other studies' tests use real workers."""

    def run_job(job, receive, **limits):
        return Outcome("ok", job(SimpleNamespace(begin=lambda step: None, send=receive)))

    monkeypatch.setattr("waco_suite.workers.supervisor.run_job", run_job)


@pytest.mark.parametrize(("name", "arms"), [("extractors", 7), ("loss", 5)])
def test_every_arm_learns_a_plain_rule(study, in_process, name, arms):
    rows = study(name, "samples --corpus corpus --epochs 8 --seeds 1 --processes 1").rows("arm")
    assert len(rows) == arms
    assert all(row["first"] == 1 and row["misordered"] < 0.2 for row in rows), rows


def test_the_curves_follow_steps_and_patterns(study, in_process):
    rows = study("curves", "samples --corpus corpus --epochs 12 --processes 1").rows("arm")
    assert [row["arm"] for row in rows] == ["WACONet, 3 patterns", "statistics, 3 patterns"]
    for row in rows:
        steps, losses = zip(*row["curve"], strict=True)
        assert steps == tuple(range(3, 37, 3)) and losses[-1] < losses[0] / 2


def test_the_fixed_list_covers_kinds_of_pattern_and_ignores_the_validation_split():
    samples, target = Samples(), Target.detect(2)
    one, twin, other, cheat = ((("family", name),) for name in ("one", "twin", "other", "cheat"))
    kinds = (
        [("train", (1, 1.01, 3, 9))] * 6 + [("train", (2, 2, 1, 9))] * 3 + [("validation", (9, 9, 9, 1))] * 40
    )
    for number, (split, seconds) in enumerate(kinds):
        trials = [
            Trial(choice, "", "", 0, time)
            for choice, time in zip((one, twin, other, cheat), seconds, strict=True)
        ]
        origin = Origin(str(number), "", split, True, "", None, "")
        samples.add(origin, Setting("m", "spmv", "float32", 2, target.unit.bytes), trials)
    assert controls.fixed_list(samples, Problem.parse("spmv"), target, 2) == [one, other]


def test_a_gap_in_the_samples_is_guessed_from_like_patterns():
    choices = [(("family", str(number)),) for number in range(12)]
    truth = np.array([[1 + (pattern + number) % 2 for number in range(12)] for pattern in range(60)], float)
    seen = np.random.default_rng(0).random(truth.shape) < 0.7
    seen[:, :2] = True  # So that each pattern's best time is known.
    cases = [
        {choices[n]: row[n] for n in np.flatnonzero(kept)} for row, kept in zip(truth, seen, strict=True)
    ]
    assert np.abs(log_slowdowns(cases, choices) - np.log(truth)).max() < np.log(2) / 2


def test_quality_races_the_controls_at_each_budget(waco, study, in_process):
    assert waco("collect corpus/m0.npz --ops spmv --schedules 6 --threads 1 --out own")[0] == 0
    arguments = "corpus/m1.npz --ops spmv --trials 2 --threads 1 --list-from own --out controls"
    [raced] = study("quality", f"{arguments} --budgets 1,2").rows("race")
    arms = {f"{arm} at {budget}" for arm in ("model", *controls.CONTROLS) for budget in (1, 2)}
    assert arms <= raced["seconds"].keys() and raced["spent"]["model at 1"] == 1
    assert raced["seconds"]["model at 1"] == raced["seconds"]["first choice"]
    assert waco(f"study quality {arguments} --budgets 1,x")[0] == 2


def test_the_walk_finds_what_exhaustive_scoring_does(waco, study):
    assert waco("train samples --corpus corpus --epochs 1 --out models")[0] == 0
    found = study("search", "corpus/m3.npz --model models --seconds 0.3 --seeds 1 --processes 1")
    rows = {row["arm"]: row for row in found.rows("search")}
    assert len(rows) == 6
    assert rows["walk"]["recall"] == 1
    assert rows["walk"]["trace"][-1][1] == pytest.approx(0, abs=1e-3)
    assert rows["exhaustive"]["scored"] == 40
    for row in rows.values():
        costs = [cost for _, cost in row["trace"]]
        assert costs == sorted(costs, reverse=True)
    assert not list(Path().glob("opentuner*"))


def test_coupling_keeps_each_arm_to_its_knobs(study, in_process):
    found = study("coupling", "corpus/m0.npz corpus/m1.npz --width 32 --trials 3 --seeds 1")
    for row in found.rows("winner"):
        assert row["measured"] == 3
        assert row["arm"] != "schedule alone" or "levels=i:U,k:C " in row["schedule"]
        assert row["arm"] != "format alone" or row["schedule"].endswith(",j chunk=32")
    crossed = {(row["matrix"], row["owner"]) for row in found.rows("race") if row["seconds"]}
    assert len(crossed) == 4


def test_compilers_scores_patterns_that_it_did_not_learn(study, in_process):
    found = study("compilers", "--cc cc --patterns 2 --epochs 1 --seeds 1")
    assert [row["pattern"] for row in found.rows("costs")] == [1]
    [code] = found.rows("code")
    assert len(set(code["schedules"])) == 24
    assert code["bytes"][-1] >= 16


def test_vector_multiplies_are_told_from_scalar_ones():
    assert compilers.vector_bytes("vfmadd231ss %xmm0, %xmm1, %xmm2\nvmovups %ymm0, (%rax)") == 0
    assert compilers.vector_bytes("mulps %xmm0, %xmm1\nvfmadd213ps (%rax), %ymm1, %ymm2") == 32
    assert [compilers.vector_bytes(line) for line in ("fmla v0.4s, v1.4s, v2.4s", "fmul s0, s1, s2")] == [
        16,
        0,
    ]


def test_quality_resumes_and_keeps_its_survey(waco, study):
    arguments = "corpus --every 4 --ops spmv --trials 3 --threads 1"
    assert not study("quality", f"{arguments} --minutes 0").cells
    first = study("quality", arguments)
    [surveyed], [raced] = first.rows("survey"), first.rows("race")
    assert (raced["matrix"], surveyed["measured"]) == ("m0", 3)
    assert raced["schedules"]["survey"] == surveyed["winner"]
    assert waco(f"study quality {arguments} --again")[0] == 0
    later = read_study(Path("results/studies/quality"))
    assert later.rows("survey") == [surveyed]
    assert later.rows("race") != [raced]
    code, _, error = waco(f"study quality {arguments} --trials 4")
    assert code == 2
    assert "differs in schedules" in error


def test_a_study_does_not_go_on_with_a_file_that_has_changed(waco, in_process, tmp_path):
    file = tmp_path / "m.npz"
    commands = [
        f"study {name} {file} --out {tmp_path / name[:3]}" for name in ("coupling --minutes 0", "quality")
    ]
    commands[1] += " --ops spmv --trials 2 --threads 1"
    for seed, status in ((0, 0), (1, 2)):
        scipy.sparse.save_npz(file, generators.uniform((40, 40), 200, seed=seed).to_scipy())
        ends = [waco(command) for command in commands]
        assert [code for code, _, _ in ends] == [status, status]
    assert all("pattern" in error for _, _, error in ends)


def test_a_failed_cell_is_recorded_and_the_rest_is_done(tmp_path):
    keeper = recorder.Recorder(recorder.Session(tmp_path, Progress()), "loss", {})
    keeper.compute({"bad": partial(int, "x"), "good": partial(list, [{"kind": "row"}])}, processes=1)
    keeper.finish()
    stored = read_study(tmp_path)
    assert (stored.complete, list(stored.cells), list(stored.failures)) == (False, ["good"], ["bad"])


def test_submanifold_tables_give_a_masked_dense_convolution():
    sparse = generators.uniform((12, 9), 50, seed=0)
    network = WACONet(Architecture(first_kernel=3, layers=dataset.SUBMANIFOLD_LAYERS, channels=4))
    features = mask = torch.from_numpy(sparse.to_scipy().toarray()).float()[None]
    expected = []
    for kernel in network.kernels:
        weight = kernel.unflatten(0, (3, 3)).permute(3, 2, 1, 0)
        features = torch.relu(functional.conv2d(features, weight, padding=1)) * mask
        expected.append(features.sum(dim=(1, 2)) / sparse.nnz)
    torch.testing.assert_close(
        network(extractors.submanifold(sparse)), torch.stack(expected), rtol=1e-4, atol=1e-6
    )


def test_sparsine_is_the_pattern_of_its_normal_equations():
    terms = np.zeros((50, 50))
    for row in range(50):
        terms[row, [(factor * (row + 1) - 1) % 50 for factor in (1, 2, 3, 5, 7, 11)]] = 1
    np.testing.assert_array_equal(generators.sparsine(50).to_scipy().toarray(), terms.T @ terms > 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("{", "damaged"), ('{"format": "waco-study", "version": 99}', "newer"), ("[]", "not describe")],
)
def test_a_bad_study_file_gives_one_line(waco, tmp_path, content, cause):
    (tmp_path / "study.json").write_text(content)
    code, _, error = waco(f"report {tmp_path}")
    assert (code, error.count("\n")) == (2, 1)
    assert cause in error


def test_the_test_split_is_refused(waco):
    code, _, error = waco("study coupling tensors-test")
    assert code == 2
    assert "test split" in error
