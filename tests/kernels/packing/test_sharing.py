"""Shared sums and coded values: CSR's answers for any values, and fewer loads or bytes for redundant ones."""

import numpy as np
import pytest
import scipy.sparse
from cases import assert_close, masks, sparse_of
from guarded import against_guard

from waco_kernels.errors import InputError
from waco_kernels.ir.arguments import Argument, Field, of_sums
from waco_kernels.kernel import build
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.redundancy import redundancies
from waco_kernels.packing.sharing.factors import factors_of
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.text import read
from waco_kernels.tensor.sparse import Sparse

TARGET = Target.detect(3)
SHARED = read("levels=i:U,k:C16 loops=i:parallel,k:lanes32 values=shared")
CODED = read("split=i:2 levels=i.1:U,k:C16,i.0:U loops=i.1:parallel,k,i.0:lanes values=coded")
SCHEDULES = [
    SHARED,
    read("levels=i:U,k:C loops=i,k:unrolled3 values=shared"),
    CODED,
    read("split=i:16 levels=i.1:U,k.slot:R,i.0:U,k:S loops=i.1,k.slot,i.0:lanes values=coded"),
]
dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])


def elements(side, unknowns=3):
    """The pattern of bilinear finite elements on a square."""
    line = scipy.sparse.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(side, side))
    blocks = scipy.sparse.kron(scipy.sparse.kron(line, line, "coo"), np.ones((unknowns,) * 2), "csr")
    return Sparse.from_scipy(blocks)


def graph(nodes, loops=False):
    half = scipy.sparse.random_array((nodes, nodes), density=6 / nodes, rng=0)
    upper = scipy.sparse.triu(half + half.T, 1)
    return Sparse.from_scipy(upper + upper.T + scipy.sparse.eye_array(nodes) if loops else upper + upper.T)


def factored(pattern, dtype):
    (rows, columns), generator = pattern.coordinates, np.random.default_rng(0)
    down, across = (np.bincount(mode)[mode].astype(dtype) for mode in (rows, columns))
    return {
        "equal": np.full(pattern.nnz, -0.3, dtype),
        "by row": 1 / down,
        "by column": generator.uniform(-2, 2, pattern.shape[1]).astype(dtype)[columns],
        "roots": 1 / np.sqrt(down) * (1 / np.sqrt(across)),
        "powers": down**-0.5 * across**-0.5,
    }


def fillings(pattern, dtype):
    generator = np.random.default_rng(1)
    yield from factored(pattern, dtype).values()
    for odd in ([0.0, -0.0], [np.nan, np.inf, -np.inf]):
        changed = np.ones(pattern.nnz, dtype)
        changed[3::41] = np.resize(odd, len(changed[3::41]))
        yield changed
    for distinct in (1, 2, 3, 4, 7, 8, 15, 16, 31, 32, 255, 256, 9999):  # Padding adds a zero.
        yield generator.permutation(np.resize(generator.uniform(-1, 1, distinct), pattern.nnz)).astype(dtype)


@dtypes
def test_any_values_between_guard_pages(dtype):
    problem = Problem.parse("spmv", dtype)
    for pattern in (*(sparse_of(mask, dtype)[1] for mask in masks(2).values()), elements(9), graph(99)):
        x = np.random.default_rng(1).uniform(-1, 1, pattern.shape[1]).astype(dtype)
        out = against_guard(np.empty(pattern.shape[0], dtype), "end")
        placed, every = [against_guard(x, side) for side in ("start", "end")], list(fillings(pattern, dtype))
        answers = [pattern.with_values(np.float64(values)).to_scipy() @ x for values in every]
        for schedule in SCHEDULES:
            kernel = build(pattern, problem, schedule, TARGET)
            for number, (values, expected) in enumerate(zip(every, answers, strict=True)):
                out[...], kernel = 7, kernel.with_values(values)
                assert_close(kernel.call(placed[number % 2], out=out), expected, (number, schedule))


def hard_patterns():
    """Rows that take all the narrow numbers, or more; many blocks; and more shared sums than fit."""
    yield scipy.sparse.csr_array(np.ones((3, 49152)))
    yield scipy.sparse.csr_array(np.ones((2, 49153)))
    yield scipy.sparse.csr_array(np.tri(400))
    yield elements(52, 5).to_scipy()
    columns = np.random.default_rng(0).integers(0, 49000, (9000, 5))
    pairs = np.c_[np.tile(columns, (2, 1)), np.arange(18000) % 152 + 49000]
    yield scipy.sparse.csr_array((np.ones(pairs.size), pairs.ravel(), np.arange(18001) * 6))


def test_whole_numbers_add_up_exactly_at_the_limits():
    generator, problem = np.random.default_rng(0), Problem.parse("spmv", "float64")
    for pattern in map(Sparse.from_scipy, hard_patterns()):
        x = generator.integers(-999, 999, pattern.shape[1]).astype(float)
        for distinct in (1, 2, 999):
            sparse = pattern.with_values(1.0 + generator.integers(0, distinct, pattern.nnz))
            found = build(sparse, problem, SHARED, Target.detect(1)).call(x)
            np.testing.assert_array_equal(found, sparse.to_scipy() @ x)


@dtypes
def test_factors_are_found_only_where_they_give_every_bit(dtype):
    pattern = graph(300, loops=True)
    rows, columns = pattern.coordinates
    weights = np.random.default_rng(0).uniform(1, 9, 300).astype(dtype)
    for values in (*factored(pattern, dtype).values(), weights[rows] * weights[columns]):
        down, across = factors_of(pattern.pointers, columns, values, 300)
        assert (np.resize(down, 300)[rows] * np.resize(across, 300)[columns] == values).all()
        assert np.abs(down).max() <= 1
        values[-3] = np.nextafter(values[-3], values.dtype.type(99))
        assert factors_of(pattern.pointers, columns, values, 300) is None


def test_overflow_and_infinities_are_as_in_csr():
    pattern, problem = elements(5), Problem.parse("spmv", "float32")
    large, odd = np.full(75, 1e38, np.float32), np.ones(75, np.float32)
    odd[[0, 40, 74]] = np.inf, -np.inf, np.nan
    for kind in ("by row", "roots"):
        sparse = pattern.with_values(factored(pattern, "float32")[kind])
        call = build(sparse, problem, SHARED, TARGET).call
        assert np.isfinite(call(large)).all()
        for x in (large, odd):
            np.testing.assert_allclose(call(x), sparse.to_scipy() @ np.float64(x), rtol=1e-5)


def test_a_transposed_product_with_an_epilogue():
    pattern = sparse_of(masks(2)["banded"], "float64")[1]
    problem = Problem.create("y[i] = relu(A[k,i] * x[k] / d[k] + b[i])", 2, "float64", None)
    x, d, b = (np.random.default_rng(size).uniform(-1, 2, size) for size in (131, 131, 127))
    for values in (pattern.values, *factored(pattern, "float64").values()):
        sparse = pattern.with_values(values)
        expected = np.maximum(sparse.to_scipy().T @ (x / d) + b, 0)
        assert_close(build(sparse, problem, SHARED, TARGET).call(x, d, b), expected)


def test_what_is_saved():
    pattern, problem = elements(30), Problem.parse("spmv", "float64")
    for values in factored(pattern, "float64").values():
        kernel = build(pattern.with_values(values), problem, SHARED, TARGET)
        assert len(kernel.packed.argument(0, of_sums("terms"))) < pattern.nnz / 6
        assert kernel.stored_bytes < 1.5 * pattern.nnz
    few = build(pattern.with_values(np.arange(pattern.nnz) % 255 + 1.0), problem, CODED, TARGET)
    assert few.packed.argument(0, Argument(Field.DISTINCT)) == 256
    assert few.stored_bytes < few.with_values(np.arange(pattern.nnz) % 256 + 1.0).stored_bytes / 4


def test_a_glance_at_the_values():
    problem, pattern = Problem.parse("spmv", "float64"), graph(2000, loops=True)
    rows, columns = pattern.coordinates
    drawn = np.random.default_rng(0).uniform(1, 2, pattern.nnz)
    laplacian, few = np.where(rows == columns, drawn, -1), np.round(drawn, 1)
    for values in (*factored(pattern, "float64").values(), drawn[rows] * drawn[columns], laplacian):
        assert "shared" in redundancies(pattern.with_values(values), problem)
    assert redundancies(pattern.with_values(few), problem) == ("repeated", "coded")
    assert redundancies(pattern.with_values(drawn), problem) == ()


@pytest.mark.parametrize(
    ("expression", "text", "cause"),
    [
        ("spmv", "levels=i:U,k:C loops=i,k", "a count on the inner loop"),
        ("spmv", "levels=i:C,k:C loops=i,k:lanes8", "loops of CSR"),
        ("spmv", "levels=k:U,i:C loops=k,i:lanes8", "loops of CSR"),
        ("spmv", "order=length:8 levels=i:U,k:C loops=i,k:lanes8", "as they come"),
        ("spmm", "levels=i:U,k:C loops=i,k:unrolled2,j", "no dense index"),
        ("y[i] = A[i,k] * D[i,k]", "levels=i:U,k:C loops=i,k:lanes8", "may depend on i"),
    ],
)
def test_refusals(expression, text, cause):
    problem = Problem.create(expression, 2, "float64", 4 if expression == "spmm" else None)
    with pytest.raises(InputError, match=cause):
        build(elements(2), problem, read(f"{text} values=shared"), TARGET)
