"""`waco.tune` with the shipped models."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from cases import assert_close, dense_answer, masks, operands_of, posed, sparse_of

import waco
from waco.search import plans, ranking, tuner
from waco.search.economics import Economics
from waco.search.survey import survey
from waco_kernels.measure import objective
from waco_kernels.measure.objective import Measurement
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.packed import pack
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.text import read
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse

MATRIX = scipy.sparse.random_array((900, 700), density=0.2, format="csr", rng=0, dtype=np.float32)
SPMV, _, SPARSE = posed("spmv", "float32")


@pytest.mark.parametrize("label", ["spmv", "spmm:24", "sddmm:24", "mttkrp:16"])
def test_each_operation(label):
    problem, dense, sparse = posed(label, "float32")
    operands = operands_of(problem, dense.shape)
    op = waco.tune(sparse.to_scipy(), problem.name, width=problem.width, threads=2, measure=3, cache=False)
    found = op(*operands)
    assert isinstance(found, scipy.sparse.csr_array) == (problem.name == "sddmm")
    assert_close(found.data if problem.name == "sddmm" else found, dense_answer(problem, dense, operands))


@pytest.mark.parametrize("label", ["spmv", "sddmm:32", "mttkrp:16"])
def test_no_finalist_has_a_part_that_the_matrix_leaves_empty(label):
    problem = Problem.parse(label, "float32")
    shape = (300, 5, 5) if problem.order == 3 else (300, 25)
    sparse = Sparse.from_scipy(scipy.sparse.random_array(shape, density=0.3, rng=0, dtype=np.float32))
    raced = tuner.search(sparse, problem, Target.detect(threads=2), measure=40).measurements
    assert len(raced) > 10
    assert not [one for one in raced if "rows=long" in str(one.schedule)]


@pytest.mark.parametrize("name", ["no nonzeros", "0x5", "5x0", "1x1"])
def test_degenerate_matrices(name):
    dense, sparse = sparse_of(masks(2)[name], "float64")
    x = np.ones(dense.shape[1])
    assert_close(waco.tune(sparse.to_scipy(), measure=2, cache=False) @ x, dense @ x)


@pytest.mark.parametrize(
    ("text", "width", "shapes", "answer"),
    [
        (
            "C[i,j] = relu(A[i,k] * B[k,j] + b[j])",
            8,
            [(700, 8), (8,)],
            lambda B, b: np.maximum(MATRIX @ B + b, 0),
        ),
        ("y[k] = A[i,k] * x[i]", None, [(900,)], lambda x: MATRIX.T @ x),
    ],
)
def test_another_expression_borrows_a_model(text, width, shapes, answer):
    operands = [np.random.default_rng(0).normal(size=shape) for shape in shapes]
    assert_close(waco.tune(MATRIX, text, width=width, measure=3, cache=False)(*operands), answer(*operands))


def test_the_matrix_is_copied_made_canonical_and_never_changed():
    matrix = scipy.sparse.csr_array(([1, 2, 3], [1, 0, 1], [0, 3]), shape=(1, 2))
    op = waco.tune(matrix, measure=0)
    assert (list(matrix.data), list(matrix.indices)) == ([1, 2, 3], [1, 0, 1])
    matrix.data[:] = 0
    assert op.dtype == np.float64 and op @ [1, 10] == [42]
    assert (op @ np.ones((2, 1))).shape == (1, 1)


@pytest.mark.parametrize(
    ("matrix", "options", "cause"),
    [
        (np.eye(3), {}, "SciPy sparse"),
        (scipy.sparse.csr_array(([1.0], [5], [0, 1]), shape=(1, 2)), {}, "malformed"),
        (MATRIX.astype(np.longdouble), {}, "float32 or float64"),
        (MATRIX, {"threads": 0}, "threads"),
        (MATRIX, {"measure": -1}, "measure"),
        (MATRIX, {"budget": "soon"}, "budget"),
        (MATRIX, {"model": "missing.safetensors"}, "missing.safetensors"),
    ],
)
def test_bad_input(matrix, options, cause):
    with pytest.raises(waco.InputError, match=cause):
        waco.tune(matrix, **options)


def test_finalists_of_several_families_with_plain_csr_among_them():
    sparse = sparse_of(masks(2)["banded"], "float32")[1]
    tuning = tuner.search(sparse, SPMV, Target.detect(2))
    finalists = [each.schedule for each in tuning.measurements][:7]
    assert read("levels=i:U,k:C loops=i,k") in finalists
    assert len({tuple(part.levels for part in schedule.parts) for schedule in finalists}) >= 3
    assert all(each.seconds for each in tuning.measurements)
    assert tuning.model_hash and set(tuning.phases) == {"feature", "walk", "pack", "compile", "measure"}


def raced(monkeypatch, measure=10, **changes):
    """With a forecast that is at home on this CPU, and otherwise as given."""
    changes = {"doubted": frozenset()} | changes
    monkeypatch.setattr(tuner, "forecast", lambda *given: replace(ranking.forecast(*given), **changes))
    return tuner.search(Sparse.from_scipy(MATRIX), SPMV, Target.detect(2), measure=measure).measurements


def test_the_tuner_times_fewer_the_surer_the_model_is(monkeypatch):
    assert len(raced(monkeypatch, error=0.001)) == 2  # Its choice, and plain CSR.
    assert len(raced(monkeypatch, error=2.0)) == 10


def test_the_tuner_times_more_where_the_cpu_is_new_to_the_model(monkeypatch):
    assert len(raced(monkeypatch, error=0.001, doubted=frozenset({"threads", "span"}))) > 2


@pytest.mark.parametrize("measure", [1, 2, 4])
def test_a_few_measurements_are_never_exceeded(monkeypatch, measure):
    assert len(raced(monkeypatch, measure, error=2.0, doubted=frozenset({"threads"}))) == measure


@pytest.mark.parametrize(("handicap", "repeated", "winner"), [(1, 1.04, 0), (1.06, 1.04, 1), (1, 0.9, 1)])
def test_a_close_race_is_run_again_and_the_model_has_a_say(monkeypatch, handicap, repeated, winner):
    rivals = [read(f"levels=i:U,k:{level} loops=i,k") for level in ("C", "C16")]
    seconds = iter([1.04, repeated])
    monkeypatch.setattr(objective.Objective, "_race", lambda *_: {rivals[0]: 1.0, rivals[1]: next(seconds)})
    race = objective.Objective(SPARSE, SPMV, Target.detect(1))
    race.measure(rivals)
    race.handicaps = {rivals[0]: handicap}
    race.run_off()
    assert race.winner() == rivals[winner]


def test_the_model_alone_times_nothing():
    assert tuner.search(SPARSE, SPMV, Target.detect(2), measure=0).measurements == ()


@pytest.mark.parametrize("limit", [{"budget": 0.001}, {"calls": 10}])
def test_no_search_where_it_cannot_pay(limit):
    tuning = tuner.search(SPARSE, SPMV, Target.detect(2), **limit)
    assert (
        tuning.hurried
        and str(tuning.schedule) == "levels=i:U,k:C loops=i,k"
        and "feature" not in tuning.phases
    )


def test_the_race_stops_within_its_budget(monkeypatch):
    now, measure = [0.0], objective.Objective._measure

    def slow(self, schedules):
        now[0] += len(schedules)
        return measure(self, schedules)

    monkeypatch.setattr(objective.Objective, "_measure", slow)
    monkeypatch.setattr(tuner, "clock", lambda: now[0])
    tuning = tuner.search(SPARSE, SPMV, Target.detect(2), budget=5.5)
    assert tuning.hurried and len(tuning.measurements) == now[0] == 4


def test_a_wrong_kernel_never_wins(monkeypatch):
    def spoilt(parts, sparse, *rest, **options):
        factor = 2 if parts[0].part.levels[1].bits == 16 else 1
        return pack(parts, sparse.with_values(sparse.values * factor), *rest, **options)

    monkeypatch.setattr(objective, "pack", spoilt)
    race = objective.Objective(SPARSE, SPMV, Target.detect(1))
    wrong, right = race.measure([read("levels=i:U,k:C16 loops=i,k"), read("levels=i:U,k:C loops=i,k")])
    assert wrong.seconds is None and "wrong result" in wrong.failure
    assert race.winner() == right.schedule


def test_the_survey_keeps_to_its_trials():
    tuning = survey(SPARSE, Problem.parse("spmv"), Target.detect(2), trials=22)
    assert len({each.schedule for each in tuning.measurements}) == 22


def test_a_plan_keeps_its_finalists(monkeypatch, tmp_path):
    monkeypatch.setattr(plans, "cache_folder", lambda: tmp_path)
    options = {"measure": 3, "model": None, "budget": None, "calls": None}
    first, again = (plans.planned_search(SPARSE, SPMV, Target.detect(1), **options) for _ in range(2))
    assert first.earlier is None and again.schedule == first.schedule
    assert first.measurements and first.predicted
    race = tuple(Measurement(read(text), *result) for text, result in again.earlier.race.items())
    predicted = {read(text): cost for text, cost in again.earlier.predicted.items()}
    assert (race, predicted) == (first.measurements, first.predicted)


def test_plans(monkeypatch, tmp_path):
    searches, search = [], plans.search
    monkeypatch.setattr(plans, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(
        plans, "search", lambda *given, **named: searches.append(1) or search(*given, **named)
    )

    def searched(matrix=MATRIX, **options):
        before = len(searches)
        x = np.ones(matrix.shape[1], matrix.dtype)
        assert_close(waco.tune(matrix, **{"measure": 0, "threads": 2} | options) @ x, matrix @ x)
        return len(searches) > before

    assert searched(budget=0) and searched() and not searched() and not searched(2 * MATRIX)
    (stored,) = tmp_path.glob("plans/*")
    assert searched(threads=1) and searched(MATRIX[1:]) and searched(MATRIX.astype(np.float64))
    for damage in ("{", json.dumps(json.loads(stored.read_text()) | {"schedule": "nonsense"})):
        stored.write_text(damage)
        assert searched() and not searched()


def test_tuning_imports_neither_torch_nor_pandas():
    code = (
        "import sys, scipy.sparse, waco; waco.tune(scipy.sparse.eye_array(99), measure=2, cache=False);"
        "print(sorted({'torch', 'pandas', 'hnswlib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_bundles_must_promise_more_the_fewer_the_calls():
    sparse, target = Sparse.from_scipy(MATRIX), Target.detect(2)
    space = Space(sparse, SPMV, target)
    choices = {choice[0][1]: choice for choice in space.shortlist()}
    few, many = (Economics(sparse, SPMV, target, 10, n).prices(space, choices.values()) for n in (200, 10**6))
    assert few[choices["bundles"]] > 0.5 and many[choices["bundles"]] < 0.01
    assert few[choices["slices"]] == many[choices["slices"]]


def test_a_plan_for_few_calls_is_not_followed_for_many(monkeypatch, tmp_path):
    monkeypatch.setattr(plans, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(Economics, "allowed", lambda *_: np.inf)

    def is_followed(calls):
        options = {"measure": 0, "model": None, "budget": None, "calls": calls}
        return plans.planned_search(SPARSE, SPMV, Target.detect(1), **options).earlier is not None

    assert [is_followed(calls) for calls in (200, 300, 9000)] == [False, True, False]


def test_the_model_has_a_say_after_many_races_too(monkeypatch):
    rivals = [read(f"levels=i:U,k:C loops=i:parallel,k chunk={number}") for number in range(1, 5)]
    seconds = dict(zip(rivals, (1.0, 1.04, 2.0, 2.0), strict=True))
    monkeypatch.setattr(
        objective.Objective, "_race", lambda _, field, *__: {one: seconds[one] for one in field}
    )
    race = objective.Objective(SPARSE, SPMV, Target.detect(1))
    for rival in rivals:
        race.measure([rival])
    race.handicaps = {rivals[0]: 1.06}
    assert race.winner() == rivals[1]
