"""Exported C, built with the compiler alone and given other matrices than it was tuned for."""

import ctypes
import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from arbitrary import legal_schedule
from cases import assert_close, dense_answer, masks, operands_of, posed, sparse_of

from waco_kernels.errors import InputError
from waco_kernels.export import export
from waco_kernels.levels import KINDS
from waco_kernels.measure.operands import valued
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import UNITS, Target
from waco_kernels.schedule.text import read
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse

TARGET = Target.detect(2)
SPMV = Problem.parse("spmv", "float64")
DIAGONALS = read("split=i:8 levels=i.1:U,k.diagonal:C16,i.0:U loops=i.1:parallel,k.diagonal,i.0:lanes")
# So many more of every family, and as many arbitrary schedules, for a longer run by hand.
EXTRA = int(os.environ.get("WACO_TEST_EXPORTS", "0"))


class Exported:
    def __init__(self, folder, problem, schedule, shape, unit=TARGET.unit, command=("cc",)):
        paths = export(folder, "mine", problem, schedule, shape, unit)
        sources = [str(path) for path in paths if path.suffix == ".c"]
        subprocess.run([*command, "-shared", "-fPIC", *sources, "-o", folder / "mine.so"], check=True)
        self.library, self.problem, self.schedule = ctypes.CDLL(str(folder / "mine.so")), problem, schedule
        self.library.mine_schedule.restype = ctypes.c_char_p
        self.library.mine_nonzeros.restype = ctypes.c_int64

    def pack(self, shape, pointers, indices, values, threads=3):
        matrix = ctypes.c_void_p()
        arrays = [
            np.int64(shape),
            np.int32(pointers),
            *map(np.int32, indices),
            self.problem.dtype.type(values),
        ]
        return self.library.mine_pack(
            ctypes.byref(matrix), *(each.ctypes for each in arrays), threads
        ), matrix

    def run(self, sparse, operands):
        """The result, and the schedule that gave it."""
        status, matrix = self.pack(sparse.shape, sparse.pointers, sparse.indices, sparse.values)
        assert status == 0
        out = np.empty(self.problem.output_shape(sparse), self.problem.dtype)
        for _ in range(2):
            out.fill(np.nan)
            assert self.library.mine_run(matrix, *(each.ctypes for each in operands), out.ctypes) == 0
        used = read(self.library.mine_schedule(matrix).decode())
        self.library.mine_free(matrix)
        return out, used


def features(schedule):
    """What makes a layout's description and arguments differ."""
    found = {f"{len(schedule.parts)} parts"}
    for part in schedule.parts:
        found |= {f"{level.axis.kind}:{level.kind}" for level in part.levels}
        found |= {
            f"rows={part.rows.name}",
            f"order={part.order.name}",
            f"copy={part.copy}",
            f"fresh={part.fresh > 0}",
            f"chunk={part.chunk > 0}",
        }
        found.add(f"parallel={part.parallel and part.parallel.axis.index}")
    return found


def covering(problem, sparse):
    """Few of the space's schedules that have, between them, every feature that a large sample has."""
    space = Space(sparse, problem, TARGET)
    pool = [each for each in map(space.build, space.shortlist()) if space.admits(each)] + space.sample(60)
    wanted, chosen = set().union(*map(features, pool)), []
    while wanted:
        chosen.append(max(pool, key=lambda each: len(features(each) & wanted)))
        wanted -= features(chosen[-1])
    for family in space.knobs[0].values:
        chosen += map(space.build, space.choices(EXTRA, 1, family))
    return chosen + [legal_schedule(problem, sparse.shape, random.Random(seed)) for seed in range(EXTRA)]


@pytest.mark.parametrize(
    ("label", "dtype"),
    [("spmv", "float32"), ("spmm:200", "float64"), ("sddmm:5", "float32"), ("mttkrp:3", "float64")],
)
def test_the_schedules_of_the_space(tmp_path, label, dtype):
    problem, _, tuned_for = posed(label, dtype)
    schedules = covering(problem, tuned_for)

    def built(number):
        return Exported(tmp_path / str(number), problem, schedules[number], tuned_for.shape)

    with ThreadPoolExecutor(2) as pool:
        exports = list(pool.map(built, range(len(schedules))))
    for number, (name, mask) in enumerate(masks(problem.order).items()):
        dense, sparse = sparse_of(mask, dtype)
        operands = operands_of(problem, dense.shape)
        expected = dense_answer(problem, dense, operands)
        for each in exports:
            out, used = each.run(sparse, operands)
            assert_close(out, expected, (name, each.schedule))
            assert number or EXTRA or used == each.schedule


@pytest.fixture(scope="module")
def diagonals(tmp_path_factory):
    return Exported(tmp_path_factory.mktemp("export"), SPMV, DIAGONALS, (100, 100), command=("cc", "-O2"))


def test_a_matrix_too_large_for_the_tuned_coordinates(diagonals):
    matrix = scipy.sparse.diags_array([1.0, -2.0, 3.0], offsets=[-1, 0, 66_000], shape=(70_001, 70_003))
    x = np.random.default_rng(0).normal(size=70_003)
    out, used = diagonals.run(Sparse.from_scipy(matrix), [x])
    assert_close(out, matrix @ x)
    assert used == DIAGONALS


def test_a_matrix_that_the_format_would_swell_runs_in_plain_csr(tmp_path):
    ell = read("levels=i:U,k.slot:U,k:S loops=i,k.slot")
    matrix = scipy.sparse.vstack([np.ones((1, 3000)), scipy.sparse.eye_array(3000)])
    out, used = Exported(tmp_path, SPMV, ell, (9, 9)).run(Sparse.from_scipy(matrix), [x := np.arange(3000.0)])
    assert_close(out, matrix @ x)
    assert str(used) == "levels=i:U,k:C loops=i,k"


def test_padding_changes_no_answer(diagonals):
    matrix, x = scipy.sparse.csr_array(masks(2)["banded"] * 1.0), np.ones(127)
    x[[3, 100]] = np.inf, np.nan
    np.testing.assert_array_equal(diagonals.run(Sparse.from_scipy(matrix), [x])[0], matrix @ x)


@pytest.mark.parametrize(
    "text", [f"{DIAGONALS} values=coded", "levels=i:U,k:C16 loops=i:parallel,k:lanes16 values=shared"]
)
def test_coded_and_shared_values_of_any_kind(tmp_path, text):
    exported, generator = (
        Exported(tmp_path, SPMV, schedule := read(text), (100, 100)),
        np.random.default_rng(0),
    )
    wide = scipy.sparse.diags_array([1.0] * 9, offsets=range(49_200, 49_209), shape=(50, 50_000))
    for pattern in (*(sparse_of(mask, "float64")[1] for mask in masks(2).values()), Sparse.from_scipy(wide)):
        x = generator.uniform(-1, 1, pattern.shape[1])
        for distinct in (1, 3, 99, 9999):
            sparse = pattern.with_values(2.0 + generator.integers(0, distinct, pattern.nnz))
            out, used = exported.run(sparse, [x])
            assert_close(out, sparse.to_scipy() @ x)
            assert distinct > 1 or used == schedule


def test_pooled_values_of_any_kind(tmp_path):
    schedule = read(
        f"rows=filled:40 {DIAGONALS} values=mirrored | order=length:64 split=i:4 "
        "levels=i.1:U,k.slot:R,i.0:U,k:S16 loops=i.1:parallel,k.slot,i.0:lanes values=repeated"
    )
    exported, banded = Exported(tmp_path, SPMV, schedule, (100, 100)), masks(2)["banded"][:127]
    for mask in (*masks(2).values(), banded | banded.T):
        for kind in ("ones", "symmetric", "seeded"):
            sparse = valued(sparse_of(mask, "float64")[1], kind, "float64", 0)
            out, used = exported.run(sparse, operands := operands_of(SPMV, mask.shape))
            assert_close(out, sparse.to_scipy() @ operands[0])
            assert used == schedule


def test_unsorted_and_repeated_entries(diagonals):
    status, matrix = diagonals.pack([1, 2], [0, 3], [[1, 0, 1]], [1, 2, 3])
    x, out = np.array([1.0, 10.0]), np.empty(1)
    diagonals.library.mine_run(matrix, x.ctypes, out.ctypes)
    assert (status, diagonals.library.mine_nonzeros(matrix), out[0]) == (0, 2, 42)


@pytest.mark.parametrize(
    ("shape", "pointers", "columns", "threads"),
    [
        ([1, 2], [0, 1], [2], 1),
        ([1, 2], [0, 1], [-1], 1),
        ([2, 2], [0, 1, 0], [0], 1),
        ([1, 2], [1, 1], [0], 1),
        ([-1, 2], [0], [0], 1),
        ([1, 2**31], [0, 1], [0], 1),
        ([1, 2], [0, 1], [0], 0),
    ],
)
def test_bad_input_is_refused(diagonals, shape, pointers, columns, threads):
    status, matrix = diagonals.pack(shape, pointers, [columns], [1], threads)
    assert (status, matrix.value) == (1, None)


def test_only_its_own_names_are_exported(diagonals):
    for name in ("plan_packing", "sort_entries", "run_tasks", "waco_kernel"):
        assert not hasattr(diagonals.library, name)


@pytest.mark.parametrize("command", [("clang", "-O1"), ("gcc", "-fopenmp")])
def test_other_compilers_and_a_fused_expression(tmp_path, command):
    if not shutil.which(command[0]) and not os.environ.get("WACO_TEST_ALL"):
        pytest.skip(f"{command[0]} is missing")
    problem = Problem.create("y[i] = relu(alpha * A[i,k] * x[k] + b[i])", 2, "float64", None)
    dense, sparse = sparse_of(masks(2)["banded"], "float64")
    alpha, x, b = operands_of(problem, dense.shape)
    out, used = Exported(tmp_path, problem, DIAGONALS, dense.shape, command=command).run(
        sparse, [alpha, x, b]
    )
    assert_close(out, np.maximum(alpha * dense @ x + b, 0))
    assert used == DIAGONALS


def test_a_result_along_a_tensors_last_mode(tmp_path):
    problem = Problem.create("y[l] = A[i,k,l] * b[i] * c[k]", 3, "float64", None)
    schedule = read("order=near:4 levels=l:U,i:C,k:C loops=l:parallel,i,k")
    dense, sparse = sparse_of(masks(3)["19x7x23"], "float64")
    b, c = operands_of(problem, dense.shape)
    out, used = Exported(tmp_path, problem, schedule, dense.shape).run(sparse, [b, c])
    assert_close(out, np.einsum("ikl,i,k->l", dense, b, c))
    assert used == schedule


def test_a_level_that_makes_arrays_in_python_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(type(KINDS["C"]), "derive", lambda *given: {}, raising=False)
    with pytest.raises(InputError, match=r"k\.diagonal makes its arrays in Python"):
        export(tmp_path, "mine", SPMV, DIAGONALS, (9, 9), TARGET.unit)


def test_another_cpu_runs_plain_csr(tmp_path):
    foreign = UNITS["avx2" if TARGET.unit.name == "neon" else "neon"]
    dense, sparse = sparse_of(masks(2)["banded"], "float64")
    out, used = Exported(tmp_path, SPMV, DIAGONALS, dense.shape, foreign).run(sparse, [x := np.arange(127.0)])
    assert_close(out, dense @ x)
    assert str(used) == "levels=i:U,k:C loops=i:parallel,k"


def test_only_an_earlier_export_is_replaced(tmp_path):
    for _ in range(2):
        export(tmp_path, "first", SPMV, DIAGONALS, (9, 9), TARGET.unit)
    (tmp_path / "mine.c").write_text("int precious;")
    with pytest.raises(InputError, match=r"mine\.c exists"):
        export(tmp_path, "mine", SPMV, DIAGONALS, (9, 9), TARGET.unit)
    assert [path.read_text() for path in tmp_path.glob("mine*")] == ["int precious;"]
    with pytest.raises(InputError, match="C identifier"):
        export(tmp_path, "../up", SPMV, DIAGONALS, (9, 9), TARGET.unit)


@pytest.mark.parametrize("way", ["", "copy"])
def test_column_major_arrays(tmp_path, way):
    problem = Problem.create("C[j,i] = A[i,k] * B[j,k]", 2, "float32", 11)
    dense, sparse = sparse_of(masks(2)["banded"], "float32")
    schedule = read(f"levels=i:U,k:C loops=i:parallel,k,j:lanes turn=16 {way}")
    operands = operands_of(problem, dense.shape)
    found, used = Exported(tmp_path, problem, schedule, sparse.shape).run(sparse, operands)
    assert_close(found, dense_answer(problem, dense, operands))
    assert used == schedule
