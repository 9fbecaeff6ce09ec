import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from threadpoolctl import threadpool_limits

import waco
from waco.model import load_model
from waco.model.calibrated import calibrated_model
from waco.model.inputs import pattern_inputs, setting_inputs
from waco.model.sites import find_sites
from waco.training.adapting import example_costs, gradients
from waco.training.examples import Example
from waco_baselines import registry
from waco_kernels.kernel import banked_choices
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import UNITS, Target
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse
from waco_suite.calibrate.run import reset, settle
from waco_suite.corpus.generators import banded
from waco_suite.doctor.conditions import model_condition

TARGET, SPMV = Target.detect(1), Problem.parse("spmv")
ABOUT = {"machines": {"here": {"cpu": TARGET.cpu}}}


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("WACO_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("waco.training.adapting._STEPS", 80)
    with threadpool_limits(1, "blas"):  # A team stalls where other tests use the cores.
        yield


def examples(seconds):
    """Of a machine on which `seconds(example's number, choice, shipped cost)` is the truth."""
    shipped, found = load_model("spmv"), []
    for number in range(12):
        sparse = banded(500 + 100 * number, 5_000, number)
        choices = list(
            dict.fromkeys([*Space(sparse, SPMV, TARGET).shortlist(), *banked_choices(SPMV, TARGET)])
        )
        inputs = pattern_inputs(sparse) | setting_inputs(None, 4, 1, TARGET.unit.bytes)
        example = Example(find_sites(sparse, shipped.architecture), inputs, dict.fromkeys(choices, 1.0))
        costs = np.minimum(example_costs(shipped, example), 20)
        times = {one: seconds(number, one, cost) for one, cost in zip(choices, costs, strict=True)}
        found.append(replace(example, seconds=times))
    return found


def csr_is_fastest(number, choice, cost):
    return 1.0 if choice[0] == ("family", "plain") else 3.0


def test_tunings_follow_a_calibration_until_it_is_reset():
    matrix = banded(900, 5_000, 99).to_scipy()

    def first_choice():
        return waco.tune(matrix, measure=0, threads=1)

    before = first_choice()
    verdict = settle("spmv", TARGET, examples(csr_is_fastest), ABOUT)
    assert verdict.shipped_regrets[0] == pytest.approx(2 / 3) and verdict.calibrated_regrets[0] == 0
    for after in (first_choice(), first_choice()):
        assert after.schedule == waco.compile(matrix, threads=1, schedule="levels=i:U,k:C loops=i,k").schedule
        assert "calibrated" in str(after.explain())
    assert "calibrated" in registry.load("waco").prepare(Sparse.from_scipy(matrix), SPMV, TARGET).notes
    assert model_condition(TARGET).state == "calibrated to this CPU for spmv"
    other = UNITS["neon" if TARGET.unit.name == "portable" else "portable"]
    assert calibrated_model("spmv", replace(TARGET, unit=other)) is None
    assert reset(TARGET) == 1
    assert first_choice().schedule == before.schedule != after.schedule
    assert "calibrated" not in str(first_choice().explain())


def test_a_fit_that_loses_on_the_patterns_held_back_is_dropped_and_too_few_change_nothing():
    def misleading(number, choice, cost):
        return csr_is_fastest(number, choice, cost) if number % 4 else float(np.exp(cost))

    settle("spmv", TARGET, examples(csr_is_fastest), ABOUT)
    assert settle("spmv", TARGET, examples(misleading)[:3], ABOUT).file
    verdict = settle("spmv", TARGET, examples(misleading), ABOUT)
    assert verdict.file is None and verdict.shipped_regrets[0] == 0
    assert calibrated_model("spmv", TARGET) is None


def test_doctor_suggests_it_on_an_unknown_cpu(monkeypatch):
    monkeypatch.setattr(Target, "cpu", "Abacus")
    assert "waco calibrate" in model_condition(TARGET).harm


def test_the_gradients_are_those_of_torch():
    torch = pytest.importorskip("torch")
    from waco.training.network import Network
    from waco.training.ranking import focused_loss

    model, random = load_model("spmv"), np.random.default_rng(0)
    network = Network(model.architecture, len(model.inputs), len(model.vocabulary.settings)).eval()
    network.restore(model.weights, np.arange(1, 1 + len(model.vocabulary.settings)))
    tokens = model.graph.tokens[:30].astype(np.int64)
    seconds = np.append(random.lognormal(size=29), np.inf).astype(np.float32)
    read = network.pool([find_sites(banded(9, 9, 0), model.architecture)]), network.input_mean[None]
    focused_loss(
        network(*read, torch.tensor(tokens), torch.arange(30)[None]), torch.tensor(seconds[None])
    ).backward()
    held = scipy.sparse.eye_array(1 + len(model.vocabulary.settings)).toarray()[tokens].sum(axis=1)
    held[:, 0] = 0
    feature = network.describe(*read).detach().numpy()[0]
    for name, found in gradients(model.weights, feature, held, seconds).items():
        np.testing.assert_allclose(found, network.get_parameter(name).grad, atol=1e-5)


def test_the_command_needs_no_torch():
    code = "import sys; sys.modules['torch'] = None; from waco_suite.cli import main; main()"
    command = [sys.executable, "-c", code, "calibrate", "--minutes", "0.04", "--threads", "1", "--json"]
    verdicts = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert [one["operation"] for one in verdicts] == ["spmv", "spmm", "sddmm", "mttkrp"]
    assert verdicts[0]["patterns"] > 0
