"""Which rows are bundled, and the products of bundles."""

import re

import numpy as np
import pytest
import scipy.sparse

import waco
from waco_kernels.errors import InputError
from waco_kernels.ir.arguments import Argument, Field
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.packed import pack
from waco_kernels.schedule.nest import nests
from waco_kernels.schedule.text import read
from waco_kernels.tensor.sparse import Sparse

LEVELS = "levels=i.1:U,k.slot:R,i.0:U,k:S16"
LOOPS = "loops=i.1:parallel,k.slot,i.0:lanes"
REST = f"order=length:64 split=i:8 {LEVELS} {LOOPS}"


def bundles(size, percent=90, lanes=4):
    return f"rows=alike:{percent} bundle={size} order=length:512 split=i:{size * lanes} {LEVELS} {LOOPS}"


def planted(sets, columns=5000, length=6):
    """Rows of one set have the same columns."""
    generator = np.random.default_rng(0)
    own = np.sort([generator.choice(columns, length, replace=False) for _ in range(sets.max() + 1)])
    values = generator.uniform(1, 2, length * len(sets)).astype(np.float32)
    return scipy.sparse.csr_array(
        (values, own[sets].ravel(), length * np.arange(len(sets) + 1)), (len(sets), columns)
    )


def packed_parts(text, matrix, shares=1):
    parts = nests(read(text), Problem.parse("spmv"), matrix.shape)
    return pack(parts, Sparse.from_scipy(matrix), shares).parts


def rows_of(part):
    return part.arguments[Argument(Field.ROWS)][: part.rows]


@pytest.mark.parametrize("columns", [5000, 10**9])
def test_equal_rows_are_found_wherever_they_lie(columns):
    sets = np.random.default_rng(1).permutation(np.repeat(np.arange(300), [3] * 100 + [2] * 100 + [1] * 100))
    threes, twos, rest = packed_parts(f"{bundles(3)} | {bundles(2)} | {REST}", planted(sets, columns))
    for part, size, first in ((threes, 3, 0), (twos, 2, 100)):
        members = sets[rows_of(part)].reshape(-1, size, 4)
        assert (members == members[:, :1]).all()
        assert sorted(members[:, 0].ravel()) == list(range(first, first + 100))
        assert len(part.arguments[Argument(Field.LEVEL, 3, "coordinates")]) == 6 * 100
    assert sorted(sets[rows_of(rest)]) == list(range(200, 300))


def test_rows_that_fill_too_little_stay_apart():
    """Each pair has 8 nonzeros in 6 columns."""
    pair = np.array([[1, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1]], np.float32)
    matrix = scipy.sparse.block_diag([scipy.sparse.csr_array(pair)] * 8, "csr")
    assert [packed_parts(f"{bundles(2, each)} | {REST}", matrix)[0].rows for each in (66, 67)] == [16, 0]


def test_two_long_rows_do_not_pad_a_slice():
    pairs = [np.ones((2, length), np.float32) for length in (900, 3, 3, 3, 3)]
    first, rest = packed_parts(f"{bundles(2)} | {REST}", scipy.sparse.block_diag(pairs, "csr"))
    assert first.sizes[-1] == 24 and list(rows_of(rest)) == [0, 1]


def test_threads_own_stretches_of_rows_that_cost_alike():
    matrix = planted(np.r_[np.arange(3000) // 6, 500 + np.arange(3000)], length=30)
    parts = packed_parts(f"{bundles(6)} | {REST}", matrix, shares=2)
    cuts = [
        part.arguments[Argument(Field.CUTS)][1] * height for part, height in zip(parts, (24, 8), strict=True)
    ]
    first, second = zip(
        *(np.split(rows_of(part), [cut]) for part, cut in zip(parts, cuts, strict=True)), strict=True
    )
    assert len(second[0]) == 0 and first[1].max() < second[1].min() + 8
    assert 3300 < sum(map(len, first)) < 4200  # Bundled rows are cheaper.


@pytest.mark.parametrize("text", [REST, f"{bundles(2)} | {REST}"], ids=["rows", "bundles"])
def test_spread_slices_have_no_padding_and_follow_the_rows(text):
    lengths = np.random.default_rng(0).permutation(np.repeat([1, 2, 3, 4], 200))
    matrix = scipy.sparse.block_diag([np.ones((2, length), np.float32) for length in lengths], "csr")
    part = packed_parts(re.sub(r"length:\d+", "spread:16", text), matrix)[0]
    assert part.sizes[-1] == matrix.nnz and sorted(rows_of(part)) == list(range(1600))
    assert np.abs(rows_of(part) - np.arange(1600)).max() < 100


@pytest.mark.parametrize(
    "text",
    [
        f"{bundles(8, 60, 2)} | {bundles(5, 60, 8)} gather | {bundles(2, 50, 16)} ahead | {REST}",
        f"{bundles(3, 70, 3).replace(':lanes', ':unrolled')} chunk=2"
        " | order=near:4 levels=i:U,k:C loops=i:parallel,k",
        f"rows=long:9 levels=i:U,k:C loops=i:parallel,k | {bundles(4, 70)} values=repeated | {REST}",
    ],
)
def test_products_and_new_values(text):
    generator = np.random.default_rng(2)
    kinds = generator.random((40, 90)) < 0.1
    mask = kinds[generator.integers(0, 40, 3001)] & (generator.random((3001, 90)) < 0.93)
    x, op = generator.random(90), waco.compile(scipy.sparse.csr_array(1.0 * mask), schedule=text, threads=3)
    np.testing.assert_allclose(op @ x, mask @ x)
    dense = mask * generator.uniform(1, 2, mask.shape)
    op.update_values(scipy.sparse.csr_array(dense))
    np.testing.assert_allclose(op @ x, dense @ x)
    assert "Bundles of" in str(op.explain())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("bundle=3", "", "go together"),
        ("alike", "long", "go together"),
        ("bundle=3", "bundle=9", "from 2 to 8"),
        ("order=length:512", "", "sorted slices"),
        ("slot:R", "slot:U", "sorted slices"),
        ("i:12", "i:16", "whole bundles"),
        ("i:12", "i:9", "power of two"),
    ],
)
def test_refusals(old, new, cause):
    with pytest.raises(InputError, match=cause):
        waco.compile(scipy.sparse.eye_array(9), schedule=f"{bundles(3).replace(old, new)} | {REST}")
