"""An operator that was tuned on redundant values, and then meets others. Bytes decide the races here."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from cases import assert_close

import waco
from waco.search import tuner, variants
from waco.search.survey import survey
from waco_kernels.measure import objective, sampling
from waco_kernels.measure.operands import valued
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse

SIDE = 90
GRID = Sparse.from_scipy(
    scipy.sparse.diags_array([1.0] * 5, offsets=[-SIDE, -1, 0, 1, SIDE], shape=(SIDE**2,) * 2)
)
X = np.random.default_rng(0).uniform(-1, 1, SIDE**2)
WAYS = {"ones": "repeated", "symmetric": "mirrored", "few": "coded", "scaled": "shared"}
WAYS = {kind: f"values={way}" for kind, way in WAYS.items()}
WORDS = {"ones": "stored once", "symmetric": "mirror image", "few": "a byte", "scaled": "in common"}
kinds = pytest.mark.parametrize("kind", WAYS)


def matrix(kind):
    if kind == "few":
        return GRID.with_values(np.random.default_rng(0).integers(1, 30, GRID.nnz) / 4).to_scipy()
    if kind == "scaled":
        weights = np.random.default_rng(0).uniform(1, 2, SIDE**2)
        return GRID.with_values(weights[GRID.indices[0]]).to_scipy()
    return valued(GRID, kind, "float64", 0).to_scipy()


@pytest.fixture(autouse=True)
def fewest_bytes_win(monkeypatch, tmp_path):
    sizes, bind = {}, objective.bind

    def noted(code, schedule, parts, packed, target):
        sizes[schedule] = 1e-9 * packed.bytes
        return bind(code, schedule, parts, packed, target)

    monkeypatch.setenv("WACO_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(tuner, "at_hand", lambda *_: True)  # Whichever variants the bank has.
    monkeypatch.setattr(variants, "_SHARING_ROWS", 4)
    monkeypatch.setattr(objective, "bind", noted)
    monkeypatch.setattr(
        objective.Objective, "_race", lambda _, guesses, *more: {one: sizes[one] for one in guesses}
    )


@kinds
def test_new_values_and_pickles(kind):
    op, other = waco.tune(A := matrix(kind), cache=False), matrix("seeded")
    tuned = op.schedule
    assert WAYS[kind] in str(tuned)
    assert WORDS[kind] in op.explain()
    almost = A.copy()
    almost.data[[1, 2]] = np.inf, 3
    for each in (op, pickle.loads(pickle.dumps(op))):
        assert_close(each @ X, A @ X)
        for values, keeps in ((other, False), (2 * A, True), (almost, True)):
            each.update_values(values)
            assert each.schedule == tuned if keeps else "values=" not in repr(each)
            for copy in (each, pickle.loads(pickle.dumps(each))):
                assert_close(copy @ X, values @ X)
    op.update_values(other)
    assert "These are not" in op.explain()
    assert_close(op.T @ X, other.T @ X)


def test_each_kind_of_values_has_its_own_plan():
    for stored in (False, True):
        for kind in (*WAYS, "seeded"):
            op = waco.tune(A := matrix(kind))
            assert (op._state.decision.how == "stored") == stored
            assert WAYS[kind] in str(op.schedule) if kind in WAYS else "values=" not in str(op.schedule)
            assert_close(op @ X, A @ X)


@kinds
def test_a_given_schedule_is_kept(kind):
    schedule, other = waco.tune(matrix(kind), cache=False).schedule, matrix("seeded")
    op = waco.compile(other, schedule=str(schedule))
    assert op.schedule == schedule
    assert_close(op @ X, other @ X)


@kinds
def test_a_matrix_that_races_on_a_sample(kind, monkeypatch):
    monkeypatch.setattr(sampling, "_STREAMED_MATRIX", 150_000)
    monkeypatch.setattr(objective, "race", lambda *given, **options: [2.0, 1.0])
    op = waco.tune(A := matrix(kind), cache=False)
    assert WAYS[kind] in str(op.schedule)
    assert_close(op @ X, A @ X)


@pytest.mark.parametrize("kind", ["symmetric", "scaled"])
def test_the_survey_looks_at_the_values(kind):
    sparse, problem = Sparse.from_scipy(A := matrix(kind)), Problem.parse("spmv", "float64")
    trials = len(Space(sparse, problem, target := Target.detect(2)).shortlist()) + 4
    tuning = survey(sparse, problem, target, trials=trials)
    assert WAYS[kind] in str(tuning.schedule)
    assert len(tuning.measurements) == trials
    assert_close(tuning.call(X), A @ X)


def test_a_large_matrix_races_with_prefetching(monkeypatch):
    A = scipy.sparse.random_array((SIDE**2,) * 2, density=0.001, format="csr")
    for far in (False, True):
        monkeypatch.setattr(variants, "_FAR", 0 if far else A.nnz * 100)
        race = waco.tune(A, cache=False)._state.decision.standings.race
        assert any("ahead" in text and seconds for text, (seconds, _) in race.items()) == far


@pytest.mark.parametrize("kind", ["ones", "few", "scaled"])
def test_weights_that_start_redundant_and_are_trained(kind):
    torch = pytest.importorskip("torch")
    from waco.torch import SparseMatrix, spmm

    A, x = SparseMatrix(matrix(kind)), torch.from_numpy(X)
    weights = torch.tensor(matrix(kind).data, requires_grad=True)
    for _ in range(3):
        y = spmm(A, x, values=weights)
        assert_close(y.detach().numpy(), GRID.with_values(weights.detach().numpy()).to_scipy() @ X)
        (gradient,) = torch.autograd.grad(y @ x, weights)
        assert_close(gradient.numpy(), np.prod([X[mode] for mode in GRID.coordinates], axis=0))
        weights.data += gradient
    assert any(WAYS[kind] in str(each.schedule) for each in A._handle.pattern.decisions.values())
