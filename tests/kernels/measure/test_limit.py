import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import coo_array, eye_array

from waco_kernels.errors import InputError
from waco_kernels.measure import loops, rates
from waco_kernels.measure.limit import Limit, work
from waco_kernels.measure.operands import seeded_operands
from waco_kernels.measure.rates import Level, Limits, measure_limits
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.memory import aligned_copy
from waco_kernels.runtime.target import UNITS, Target
from waco_kernels.tensor.sparse import Sparse

# Four nonzeros, in two of five rows and three of seven columns.
MATRIX = Sparse.from_scipy(coo_array((np.ones(4), ([0, 0, 3, 3], [1, 2, 2, 6])), shape=(5, 7)))
TENSOR = Sparse.from_scipy(coo_array((np.ones(3), ([0, 0, 1], [1, 1, 1], [0, 2, 2])), shape=(4, 5, 6)))
LIMITS = Limits(2, (Level("L1", 100, 50.0), Level("memory", None, 10.0)), {"float32": 8.0, "float64": 4.0})


@pytest.mark.parametrize(
    ("problem", "sparse", "flops", "elements"),
    [
        (Problem.parse("spmv"), MATRIX, 8, 4 + 3 + 5),
        (Problem.parse("spmm:10", "float64"), MATRIX, 80, 4 + 30 + 50),
        (Problem.parse("sddmm:10"), MATRIX, 80, 4 + 20 + 30 + 4),
        (Problem.parse("mttkrp:10"), TENSOR, 60, 3 + 10 + 20 + 40),
        (Problem.create("y[k] = A[i,k] * x[i] + b[k]", 2, "float32", None), MATRIX, 8, 4 + 2 + 7 + 7),
        (Problem.create("y[i] = T[i,k,l] * B[k,l]", 3, "float32", None), TENSOR, 6, 3 + 2 + 4),
    ],
)
def test_work_counts_only_what_is_compulsory(problem, sparse, flops, elements):
    counted = work(problem, sparse)
    assert (counted.flops, counted.bytes) == (flops, elements * problem.dtype.itemsize)


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("stores", [loops.ORDINARY, loops.STREAMING, loops.LIBRARY])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_transfer_reads_each_line_once_and_writes_only_the_output(threads, stores, portable):
    target = Target.detect(threads)
    target = replace(target, unit=UNITS["portable"]) if portable else target
    random = np.random.default_rng(0)
    inputs = [aligned_copy(random.integers(2**30, size=8 * lines)) for lines in (0, 1, 77, 20_001)]
    memory = aligned_copy(np.zeros(64 * 5003, np.uint8))
    loop = loops.transfer([*inputs, inputs[2][1:-1]], memory[63:-63], target, stores)
    loop(1)
    assert loop.tally == sum(array.sum() for array in (*inputs, inputs[2][8:-8]))
    assert memory[64:-64].all() and not memory[:64].any() and not memory[-64:].any()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_arithmetic_does_nearly_all_the_multiply_adds_and_no_more(dtype):
    loop = loops.arithmetic(1_000_000, np.dtype(dtype), Target.detect(2))
    loop(1)
    assert 999_000 < loop.tally <= 1_000_000


def test_the_limit_is_the_longer_loop_in_its_fastest_way_so_far(monkeypatch):
    seconds, read = {loops.ORDINARY: 5.0, loops.STREAMING: 4.0, loops.LIBRARY: 6.0, "arithmetic": 2.0}, set()

    def transfer(inputs, out, target, stores):
        read.add(sum(array.size for array in inputs))
        return lambda calls: seconds[stores]

    monkeypatch.setattr(loops, "transfer", transfer)
    monkeypatch.setattr(loops, "arithmetic", lambda *job: lambda calls: seconds["arithmetic"])
    sparse, problem = Sparse.from_scipy(eye_array(2000, 3000)), Problem.parse("spmm:64")
    job = (problem, sparse, seeded_operands(problem, sparse, 0), np.empty((2000, 64)), Target.detect(1))
    limit = Limit(*job)
    assert limit.seconds == 4 and read == {2000 + 2000 * 64}
    for change, expected in (
        ({loops.STREAMING: 9.0}, 4),
        ({loops.LIBRARY: 3.0}, 3),
        ({loops.ORDINARY: 1.0}, 2),
    ):
        seconds |= change
        for _ in range(12):
            limit.sample()
        assert limit.seconds == expected
    read.clear()
    Limit(*job, reads_values=False)
    assert read == {2000 * 64}


def test_limits_survive_json_and_other_formats_are_refused():
    stored = json.loads(json.dumps(LIMITS.to_dict()))
    assert Limits.from_dict(stored) == LIMITS
    with pytest.raises(InputError, match="upgrade"):
        Limits.from_dict({**stored, "version": 2})
    with pytest.raises(InputError, match="damaged"):
        Limits.from_dict({**stored, "levels": [{}]})


def test_a_machines_rates_are_the_work_of_a_call_over_its_time(monkeypatch):
    def tallying(loop, team):
        loop(1)
        return loop.tally

    monkeypatch.setattr(rates, "_BYTES_BEYOND", 2**22)
    monkeypatch.setattr(rates, "_CAPACITIES", {"small": 2**22})
    monkeypatch.setattr(rates, "_best_seconds", tallying)
    monkeypatch.setattr(np, "ones", lambda size, dtype: aligned_copy(np.full(size // 8, 8)).view(dtype))
    limits = measure_limits(Target.detect(2))
    assert limits.levels == (Level("small", 2**22, 1.0), Level("more", None, 1.0))
    assert limits.flops_per_second == pytest.approx({"float32": 2, "float64": 2}, 0.001)


def test_a_loop_is_timed_once_the_cache_has_settled(monkeypatch):
    def transfer(*job):
        runs = iter([1e-3 - 5e-5 * number for number in range(10)])
        return lambda calls: next(runs, 5e-4)

    monkeypatch.setattr(loops, "transfer", transfer)
    monkeypatch.setattr(loops, "arithmetic", lambda *job: lambda calls: 1e-6)
    problem = Problem.parse("spmv")
    limit = Limit(problem, MATRIX, seeded_operands(problem, MATRIX, 0), np.empty(5), Target.detect(1))
    assert limit.seconds == 5e-4
