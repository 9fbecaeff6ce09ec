"""Pooled values: the same answers for any values, and fewer bytes for redundant ones."""

import numpy as np
import pytest
import scipy.sparse
from cases import assert_close, masks, sparse_of
from guarded import against_guard

from waco_kernels.errors import InputError
from waco_kernels.ir.arguments import Argument, Field
from waco_kernels.kernel import build
from waco_kernels.measure.operands import valued
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.packed import pack
from waco_kernels.packing.redundancy import redundancies
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.nest import nests
from waco_kernels.schedule.text import read
from waco_kernels.space.choices import choices_of
from waco_kernels.space.families.variants import original, pooled
from waco_kernels.tensor.sparse import Sparse

TARGET = Target.detect(3)
CHOICES = [
    ("repeated", "slices long=128"),
    ("repeated", "runs height=3"),
    ("repeated", "columns vectors=0.5 unroll=2"),
    ("repeated", "mixed diagonals=40 span=1 long=128"),
    ("mirrored", "mixed diagonals=40 span=1 long=128"),
    ("mirrored", "diagonals vectors=4"),
]
dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])


def schedules(problem):
    for way, text in CHOICES:
        choice = tuple(tuple(word.split("=")) for word in f"family={text}".split())
        yield pooled(choices_of(problem, TARGET.unit).build(choice), way)


def grid(side):
    offsets = [-side, -1, 0, 1, side]
    return Sparse.from_scipy(scipy.sparse.diags_array([1.0] * 5, offsets=offsets, shape=(side**2,) * 2))


def fillings(pattern, dtype):
    """Redundant values, and the same with a few that differ only in bits, or are not finite."""
    yield valued(pattern, "seeded", dtype, 0).values
    for kind in ("ones", "symmetric"):
        yield (values := valued(pattern, kind, dtype, 0).values)
        for odd in ([0.0, -0.0], [np.nextafter(*np.array([1, 2], dtype))], [np.nan, np.inf, -np.inf]):
            changed = values.copy()
            changed[3::41] = np.resize(odd, len(changed[3::41]))
            yield changed


def patterns():
    yield from (sparse_of(mask, "float64")[1] for mask in masks(2).values())
    yield grid(13)
    gapped = np.random.default_rng(0).random((200, 200)) < 0.002
    gapped |= np.eye(200, k=37, dtype=bool) & (np.arange(200) // 40 != 2)
    yield sparse_of(gapped | gapped.T, "float64")[1]


@dtypes
def test_any_values_between_guard_pages(dtype, monkeypatch):
    # Diagonals of four 64-byte vectors pad a scattered pattern past the usual cap.
    monkeypatch.setattr("waco_kernels.packing.counting.ALWAYS_ALLOWED", 1 << 24)
    problem = Problem.parse("spmv", dtype)
    for pattern in patterns():
        x = np.random.default_rng(1).uniform(-1, 1, pattern.shape[1]).astype(dtype)
        out = against_guard(np.empty(pattern.shape[0], dtype), "end")
        placed, every = [against_guard(x, side) for side in ("start", "end")], list(fillings(pattern, dtype))
        answers = [pattern.with_values(np.float64(values)).to_scipy() @ x for values in every]
        for schedule in schedules(problem):
            first = build(valued(pattern, "ones", dtype, 0), problem, schedule, TARGET)
            for number, (values, expected) in enumerate(zip(every, answers, strict=True)):
                out[...] = 7
                assert_close(first.with_values(values).call(placed[number % 2], out=out), expected, schedule)


@dtypes
def test_a_pool_keeps_every_bit(dtype):
    problem = Problem.parse("spmv", dtype)
    for pattern in (*list(patterns())[-2:], grid(128)):
        for schedule in schedules(problem):
            for values in fillings(pattern, dtype):
                apart, shared = (
                    pack(nests(each, problem, pattern.shape), pattern.with_values(values), 3)
                    for each in (original(schedule), schedule)
                )
                for number, part in enumerate(schedule.parts):
                    found, expected = (
                        each.argument(number, Argument(Field.VALUES)) for each in (shared, apart)
                    )
                    if part.values:
                        places = shared.argument(number, Argument(Field.PLACES))
                        found = found[places[:, None] + np.arange(part.run)]
                    assert found.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("way", "kind", "least", "most"),
    [
        ("repeated", "ones", 0, 0.07),
        ("repeated", "seeded", 1, 1.04),
        ("mirrored", "symmetric", 0.6, 0.66),
        ("mirrored", "seeded", 1, 1.06),
    ],
)
def test_the_bytes_of_a_grid(way, kind, least, most):
    problem, sparse = Problem.parse("spmv", "float64"), valued(grid(100), kind, "float64", 0)
    apart = read("split=i:16 levels=i.1:U,k.diagonal:C16,i.0:U loops=i.1,k.diagonal,i.0:lanes")
    packed, shared = (
        pack(nests(each, problem, sparse.shape), sparse, 1) for each in (apart, pooled(apart, way))
    )
    assert least < shared.bytes / packed.bytes < most
    assert shared.without_values().with_values(sparse.values).bytes == shared.bytes


def test_a_glance_at_the_values():
    problem, pattern = Problem.parse("spmv", "float64"), grid(100)

    def found(sparse, problem=problem):
        return " ".join(redundancies(sparse, problem))

    kinds = {"seeded": "", "symmetric": "mirrored", "ones": "repeated mirrored shared"}
    assert {kind: found(valued(pattern, kind, "float64", 0)) for kind in kinds} == kinds
    assert found(Sparse.from_scipy(scipy.sparse.triu(pattern.to_scipy()))) == "repeated shared"
    assert found(grid(10)) == found(pattern, Problem.parse("spmm:8")) == ""
    assert {found(pattern.with_values(pattern.values * each)) for each in (0, np.nan, np.inf)} == {""}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("levels=i:U,k:C loops=i,k:lanes8 values=repeated", "lanes over the last level"),
        ("split=i:8 levels=i.1:U,k:C,i.0:M loops=i.1,k,i.0:lanes values=repeated", "which is U"),
        ("split=i:8 levels=i.1:U,k:C,i.0:U loops=i.1,k,i.0:lanes values=mirrored", "levels of diagonals"),
        ("levels=i:U,k:C loops=i,k values=few", "one of repeated, mirrored"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(InputError, match=cause):
        build(grid(3), Problem.parse("spmv"), read(text), TARGET)
