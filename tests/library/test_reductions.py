"""The mean, the greatest and the least of each row's terms, against dense NumPy."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from cases import assert_close, masks, operands_of, precompiled, sparse_of
from guarded import against_guard

import waco
from waco.search.tuner import _with_epilogue
from waco.search.tuning import conclude
from waco_kernels.kernel import banked_choices, build
from waco_kernels.measure.objective import Measurement
from waco_kernels.notation.problem import Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.target import Target
from waco_kernels.space.space import Space

TARGET = Target.detect(3)


def answer(dense, x, reduce, stored=None):
    stored = (dense != 0 if stored is None else stored)[:, :, None]
    with np.errstate(invalid="ignore"):
        terms = dense.astype(np.float64)[:, :, None] * (x[:, None] if x.ndim == 1 else x)
        if reduce == "mean":
            found = terms.sum(1, where=stored) / np.maximum(stored.sum(1), 1)
        else:
            found = getattr(terms, reduce)(1, where=stored, initial=-np.inf if reduce == "max" else np.inf)
    return np.where(stored.any(1), found, 0).reshape(len(dense), *x.shape[1:])


def matrix(dtype="float32"):
    dense, sparse = sparse_of(masks(2)["67x53"], dtype)
    return dense, sparse.to_scipy(), np.random.default_rng(0).normal(size=(53, 19)).astype(dtype)


@pytest.mark.parametrize(
    ("label", "dtype", "reduce"),
    [("spmm:37", "float32", "max"), ("spmv", "float64", "min"), ("spmv", "float32", "mean")],
)
def test_a_schedule_of_each_family_between_guard_pages(label, dtype, reduce):
    problem, patterns = Problem.parse(label, dtype).reduced(reduce), masks(2)
    space = Space(sparse_of(patterns["67x53"], dtype)[1], problem, TARGET)
    legal = {choice[0]: choice for choice in space.shortlist() if space.is_legal(space.build(choice))}
    schedules = list(map(space.build, [*legal.values(), *space.choices(3, family="paper")]))
    assert len(precompiled(schedules, problem, (67, 53), TARGET)) >= 4
    for name in ("67x53", "banded", "7x13", "0x5", "5x0", "no nonzeros"):
        dense, sparse = sparse_of(patterns[name], dtype)
        (x,) = operands_of(problem, dense.shape)
        x[3:4], x[5:6], x[7:8] = np.inf, np.nan, -np.inf
        expected = answer(dense, x, reduce)
        for schedule in filter(Space(sparse, problem, TARGET).admits, schedules):
            out = against_guard(np.full(expected.shape, 7, dtype), "end")
            build(sparse, problem, schedule, TARGET).call(against_guard(x, "end"), out=out)
            assert_close(out, expected, (name, schedule))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("reduce", ["max", "min"])
def test_every_width_is_banked(monkeypatch, reduce, dtype):
    monkeypatch.setenv("CC", "no-such-compiler")
    dense, sparse = sparse_of(masks(2)["67x53"], dtype)
    for width in (1, 2, 3, 7, 8, 19, 33, 64, 100):
        problem = Problem.parse(f"spmm:{width}", dtype).reduced(reduce)
        if not (choices := banked_choices(problem, TARGET)):
            pytest.skip("built with WACO_BANK=none")
        (x,) = operands_of(problem, dense.shape)
        x[5, ::2] = np.nan
        for schedule in map(Space(sparse, problem, TARGET).build, choices):
            found = build(sparse, problem, schedule, TARGET).call(against_guard(x, "end"))
            assert_close(found, answer(dense, x, reduce), (width, schedule))


@pytest.mark.parametrize("reduce", ["mean", "max", "min"])
def test_a_tuned_operator_keeps_its_reduction(reduce):
    dense, A, x = matrix()
    waco.tune(A, "spmm", width=19, measure=2)  # Whose plan it must not take.
    op = waco.tune(A, "spmm", width=19, reduce=reduce, measure=2)
    assert op._state.decision.how == "raced"
    assert reduce in repr(op)
    assert reduce in op.explain()
    again = waco.tune(A, "spmm", width=19, reduce=reduce, measure=2)
    assert again._state.decision.how == "stored"
    for each in (op, again, pickle.loads(pickle.dumps(op))):
        assert_close(each @ x, answer(dense, x, reduce))
    assert_close(op(x[:, :5]), answer(dense, x[:, :5], reduce))
    values = -A.data
    values[::3] = 0
    op.update_values(values)
    changed = scipy.sparse.csr_array((values, A.indices, A.indptr), A.shape).toarray()
    assert_close(op(x), answer(changed, x, reduce, dense != 0))


def test_a_padded_winner_gives_way_to_the_next_fastest():
    sparse, problem = sparse_of(masks(2)["banded"], "float32")[1], Problem.parse("spmm:8")
    space = Space(sparse, problem, TARGET)
    padded, tiles, rows = (space.build((("family", name),)) for name in ("slices", "tiles", "rows"))
    race = (Measurement(rows, 3.0), Measurement(padded, 1.0), Measurement(tiles, 2.0))
    bare = replace(conclude(sparse, problem, TARGET, padded, Phases()), measurements=race)
    assert _with_epilogue(bare, sparse, problem.reduced("max"), TARGET, 0).schedule == tiles


def test_a_vector_is_tuned_among_formats_with_no_padding():
    dense, A, x = matrix("float64")
    op = waco.tune(A, reduce="max", measure=2)
    assert not any(failure for _, failure in op._state.decision.standings.race.values())
    assert_close(op(x[:, 0]), answer(dense, x[:, 0], "max"))


@pytest.mark.filterwarnings("ignore:.*SciPy stands in")
@pytest.mark.parametrize("reduce", ["mean", "max", "min"])
def test_with_no_compiler(monkeypatch, tmp_path, reduce):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setenv("WACO_CACHE_DIR", str(tmp_path))
    dense, A, x = matrix()
    op = waco.tune(A, "spmm", width=19, reduce=reduce)
    for operand in (x, x[:, 0]):
        assert_close(op(operand), answer(dense, operand, reduce))


def test_refusals():
    _, A, x = matrix()
    with pytest.raises(waco.InputError, match="sum, mean, max, min, not 'prod'"):
        waco.tune(A, reduce="prod")
    with pytest.raises(waco.InputError, match="spmv and spmm, not sddmm"):
        waco.tune(A, "sddmm", width=4, reduce="max")
    with pytest.raises(waco.InputError, match="a vector or a matrix, not an array of shape"):
        waco.compile(A, "spmm", width=19, reduce="min")(x[None])
    with pytest.raises(waco.InputError, match="no padding"):
        waco.compile(A, schedule="levels=i:U,k:U loops=i,k", reduce="max")
    with pytest.raises(waco.InputError, match="no order"):
        waco.compile(A * 1j, reduce="min")
    with pytest.raises(waco.InputError, match="no order"):
        waco.compile(A, "spmm", width=19, reduce="min")(x * 1j)
