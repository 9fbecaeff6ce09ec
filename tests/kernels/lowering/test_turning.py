"""Column-major operands and results: sampled, banked and hand-written schedules against dense float64."""

import random

import numpy as np
import pytest
from arbitrary import legal_schedule
from cases import assert_close, dense_answer, masks, operands_of, precompiled, sparse_of
from guarded import against_guard

from waco_kernels.bank.catalogue import COLUMN_MAJOR
from waco_kernels.errors import InputError
from waco_kernels.kernel import banked_choices, build
from waco_kernels.notation.orders import column_major, row_major, transposed
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.schedule import rules
from waco_kernels.schedule.nest import nests
from waco_kernels.schedule.text import read
from waco_kernels.space.space import Space

TARGET = Target.detect(threads=3)
BOTH = "C[j,i] = A[i,k] * B[j,k]"


def check(problem, schedules, patterns):
    for mask in patterns:
        dense, sparse = sparse_of(mask, problem.dtype)
        operands, space = operands_of(problem, dense.shape), Space(sparse, problem, TARGET)
        expected = dense_answer(problem, dense, operands)
        arrays = *operands, np.empty(expected.shape, problem.dtype)
        placed = [[against_guard(each, side) for each in arrays] for side in ("start", "end")]
        admitted = list(filter(space.admits, schedules))
        assert admitted
        for schedule in admitted:
            call = build(sparse, problem, schedule, TARGET).call
            for sign, (first, *others, out) in zip((1, -1), placed, strict=True):
                out[...], first[...] = (
                    np.nan,
                    sign * operands[0],
                )  # So that nothing of the last call is right.
                assert_close(call(first, *others, out=out), sign * expected, (problem, mask.shape, schedule))


def test_the_orders_are_in_the_indices():
    named = Problem.parse("spmm:5")
    turned = transposed(named, ["B"], output=True)
    assert turned == Problem.create(BOTH, 2, "float32", 5) and turned.expression.text == BOTH
    assert column_major(turned.expression) == (("B",), True)
    assert row_major(turned).name == "spmm"
    also_added = Problem.create("C[j,i] = A[i,k] * B[j,k] + B[j,i]", 2, "float32", 5)
    assert column_major(also_added.expression) == ((), True)


@pytest.mark.parametrize(("number", "text"), list(enumerate(COLUMN_MAJOR)))
def test_sampled_schedules(number, text):
    problem = Problem.create(text, 2, ("float64", "float32")[number % 2], (19, 77, 6)[number % 3])
    _, sparse = sparse_of(masks(2)["67x53"], problem.dtype)
    space = Space(sparse, problem, TARGET)
    families = set(space.knobs[0].values) - {"plain", "paper"}
    choices = [
        each for name in families for each in space.choices(2 if name == "turned" else 1, number, name)
    ]
    check(
        problem,
        precompiled(list(map(space.build, choices)), problem, sparse.shape, TARGET),
        masks(2).values(),
    )


@pytest.mark.parametrize("text", COLUMN_MAJOR)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_banked_kernels_at_every_kind_of_width(monkeypatch, text, dtype):
    if not banked_choices(Problem.parse("spmv"), TARGET):
        pytest.skip("built with WACO_BANK=none")
    monkeypatch.setenv("CC", "no-such-compiler")
    mask = masks(2)["67x53"]
    for width in (1, 2, 3, 4, 7, 8, 13, 16, 32, 33, 45, 64, 91, 128, 256):
        problem = Problem.create(text, 2, dtype, width)
        space = Space(sparse_of(mask, dtype)[1], problem, TARGET)
        check(problem, list(dict.fromkeys(map(space.build, banked_choices(problem, TARGET)))), [mask])


def test_a_window_follows_any_pattern():
    """It slides along a band, goes back, jumps ahead and passes empty rows."""
    rows, columns = np.indices((400, 2000))
    band = np.abs(5 * rows - columns) < 7
    stray = band | (np.random.default_rng(0).random(band.shape) < 2e-5)
    patterns = [band, band[::-1], stray, band & (rows % 200 > 90), band | (columns == 0)]
    problem = Problem.create(BOTH, 2, "float64", 70)
    texts = [
        "split=j:32 levels=i:U,k:C16 loops=j.1:parallel,i,k,j.0:lanes copy turn=8",
        "split=i:3,j:8 levels=i.1:U,i.mask:U,k:C,i.0:M "
        "loops=i.1:parallel,j.1,i.mask:unrolled,k,i.0:unrolled,j.0:lanes copy turn=7",
    ]
    check(problem, list(map(read, texts)), patterns)


@pytest.mark.parametrize(("seed", "text"), list(enumerate(COLUMN_MAJOR)))
def test_any_legal_schedule_may_turn(seed, text):
    problem, generator, found = Problem.create(text, 2, "float32", 11), random.Random(seed), []
    while len(found) < 1 + seed % 2:
        schedule = read(f"{legal_schedule(problem, (67, 53), generator)} turn=16")
        found += [schedule] * rules.is_legal(nests(schedule, problem, (67, 53)))
    check(problem, precompiled(found, problem, (67, 53), TARGET), [masks(2)["67x53"], masks(2)["7x13"]])


@pytest.mark.parametrize(
    ("operation", "text", "cause"),
    [
        ("spmm", "levels=i:U,k:C loops=i,k,j turn=8", "dense index comes first"),
        (BOTH, "order=length:8 levels=i:U,k:C loops=i,k,j:lanes turn=8", "all rows in order"),
        (BOTH, "levels=i:U,k:C loops=i:parallel,k,j:lanes chunk=4 copy turn=8", "copy needs"),
    ],
)
def test_refusals(operation, text, cause):
    with pytest.raises(InputError, match=cause):
        rules.check(nests(read(text), Problem.create(operation, 2, "float32", 4), (9, 9)))
