"""Index notation, other layouts and plug-ins, raced under the harness's own checks."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse

from waco_baselines import Prepared, registry
from waco_baselines.common import variants
from waco_baselines.common.layouts import BY_COLUMN, COPIED, NATIVE
from waco_kernels.errors import InputError
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse
from waco_suite.bench.methods import Loader, name_files
from waco_suite.bench.race import Race, SpoiltInputs
from waco_suite.bench.settings import Settings
from waco_suite.operations.labels import read_problem, split_ops
from waco_suite.operations.plugin import full_labels, name_plugins, plugin_of, problem_of
from waco_suite.store.records import Case
from waco_suite.workers import rounds

WIDE, SQUARE = (
    scipy.sparse.random_array(shape, density=0.2, rng=0).tocsr() for shape in ((13, 21), (30, 30))
)
POWER = """
width = 3
def operands(A, width, rng): return rng.uniform(-1, 1, (A.shape[1], width))
def reference(A, X): return A.T @ (A @ X)
def flops(A, X): return 4 * A.nnz * X.shape[1]
"""
IN_C = """
#include <stdlib.h>
void waco_sptrsv(const waco_sparse *L, const real *b, real *x) {
    for (int i = 0; i < L->shape[0]; i++) {
        int p = L->pointers[i];
        for (x[i] = b[i]; L->columns[p] < i; p++) x[i] -= L->values[p] * x[L->columns[p]];
        x[i] /= L->values[p];
    }
}
void waco_spgemm(const waco_sparse *A, const waco_sparse *B, waco_sparse *C) {
    const int rows = C->shape[0], n = C->shape[1];
    int32_t *pointers = malloc(4 * (rows + 1)), *columns = malloc(4 * rows * n);
    real *values = calloc(rows * n, sizeof(real));
    for (int i = 0; i <= rows; i++) pointers[i] = i * n;
    for (int p = 0; p < rows * n; p++) columns[p] = p % n;
    for (int i = 0; i < rows; i++)
        for (int p = A->pointers[i]; p < A->pointers[i + 1]; p++)
            for (int q = B->pointers[A->columns[p]]; q < B->pointers[A->columns[p] + 1]; q++)
                values[i * n + B->columns[q]] += A->values[p] * B->values[q];
    C->pointers = pointers, C->columns = columns, C->values = values;
}
"""


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr(rounds, "MOST_ROUNDS", 2)
    monkeypatch.setattr(rounds, "LEAST_BATCH_SECONDS", 1e-5)


def installed(*names):
    return [name for name in names if not registry.unavailable(name)]


def race(matrix, op, methods, dtype="float32", op_files=(), files=()):
    """`methods` are names, or functions from the SciPy matrix to a call."""
    plugins, files = name_plugins(op_files, [op]), name_files(files, None)
    problem, loader = problem_of(op, dtype, plugins), Loader(Settings((op,), (), (2,), files=files))

    def method(function):
        return SimpleNamespace(prepare=lambda sparse, *_: Prepared(function(sparse.to_scipy()), {}))

    loads = {each: partial(loader.suited, each, problem) for each in methods if isinstance(each, str)}
    loads |= {each.__name__: partial(method, each) for each in methods if callable(each)}
    given = Sparse.from_scipy(matrix), Case(op, dtype, 2), Target.detect(2), 0, lambda *_: None
    return {each.method: each for each in Race(*given, plugin=plugin_of(op, plugins)).run(loads)}


def failures(results):
    return {name: each.detail for name, each in results.items() if each.status != "ok"}


def test_labels():
    typed = ["SpMM.t:8,32, y[k] =  A[i,k] * x[i],spmm.f", "C[i,j] = max(A[i,k] * B[k,j], 0):4,SPGEMM"]
    labels = split_ops([*typed, "y[i]=A[i,k]*x[k]"])
    assert full_labels(labels, name_plugins([], labels)) == (
        *("spmm.T:8", "spmm.T:32", "y[k] = A[i,k] * x[i]", "spmm.F:256"),
        *("C[i,j] = max(A[i,k] * B[k,j], 0):4", "spgemm", "spmv"),
    )
    assert read_problem("D[k,j] = A[i,k,l] * B[i,j] * C[l,j]").label.endswith(":16")


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        ("gemm", "unknown operation"),
        ("spmv.T:4", "no width"),
        ("sptrsv:4", "no width"),
        ("spmm.F:x", "whole number"),
        ("y[i] = A[i,k]", "no dense operand"),
        ("y[i] = x[i]", "sparse operand"),
    ],
)
def test_a_faulty_label(label, cause):
    with pytest.raises(InputError, match=cause):
        full_labels([label], name_plugins([], [label]))


@pytest.mark.parametrize(
    "op", ["spmv.T", "spmm.T:3", "C[a,b] = A[a,c] * B[b,c]:3", "C[j,k] = A[i,k] * B[i,j]:3"]
)
def test_peers_take_the_caller_s_layout(op):
    assert failures(race(WIDE, op, installed("scipy", "mkl", "fixed-csr"))) == {}


def test_peers_copy_a_transposed_operand_of_sddmm():
    assert (
        failures(race(WIDE, "D[i,j] = A[i,j] * B[i,k] * C[k,j]:3", installed("graphblas", "fixed-csr"))) == {}
    )


@pytest.mark.parametrize("way", [NATIVE, COPIED, BY_COLUMN])
def test_each_way_to_a_column_major_product(way, monkeypatch):
    monkeypatch.setattr(variants, "fastest", lambda calls, *_: way if way in calls else next(iter(calls)))
    libraries = ("mkl", "graphblas", "aocl", "torch", "eigen") if way == NATIVE else ("mkl", "scipy")
    results = race(WIDE, "spmm.T.F:3", installed(*libraries))
    assert failures(results) == {} and all(each.schedule.endswith(way) for each in results.values())


def test_an_untransposed_product_is_wrong():
    def plain(A):
        return lambda x, out: np.copyto(out, A @ x)

    def transposed(A):
        return lambda x, out: np.copyto(out, A.T @ x)

    assert list(failures(race(SQUARE, "spmv.T", [plain, transposed]))) == ["plain"]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("matrix", [WIDE, SQUARE, scipy.sparse.csr_array([[0, 1.0], [0, 0]])])
def test_the_libraries_multiply_two_sparse_matrices(matrix, dtype):
    results = race(matrix, "spgemm", installed("scipy", "mkl", "graphblas"), dtype)
    left = matrix.toarray() != 0
    right = left if left.shape[0] == left.shape[1] else left.T
    assert failures(results) == {} and results["scipy"].flops == 2 * (left.astype(int) @ right).sum()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_libraries_solve_as_dense_algebra_does(dtype):
    def dense(L):
        return lambda b, out: np.copyto(out, np.linalg.solve(L.toarray(), b))

    def jacobi(L):
        return lambda b, out: np.copyto(out, (2 * b - L @ (b / L.diagonal())) / L.diagonal())

    results = race(SQUARE, "sptrsv", [dense, jacobi, *installed("scipy", "mkl", "mkl-naive")], dtype)
    assert list(failures(results)) == ["jacobi"]


def test_faulty_sparse_products_are_wrong():
    def dense(A):
        return lambda B: scipy.sparse.coo_array(A.toarray() @ B.toarray())

    def keeps_the_pattern(A):
        pattern = (abs(A) @ abs(A)) != 0
        return lambda B: (A @ B) * pattern

    def remembers(A):
        kept = {}
        return lambda B: kept.setdefault(id(B), A @ B)

    def drops(A):
        return lambda B: scipy.sparse.triu(A @ B, -28)

    def not_sparse(A):
        return lambda B: (A @ B).toarray()

    def nan(A):
        return lambda B: A @ B * np.float32("nan")

    cheats = [keeps_the_pattern, remembers, drops, not_sparse, nan]
    results = race(SQUARE, "spgemm", [dense, *cheats])
    assert [each.status for each in results.values()] == ["ok"] + ["wrong"] * len(cheats)


def test_a_sparse_operand_must_not_change():
    def spoils(A):
        return lambda B: (A @ B, B.indices.fill(0))[0]

    with pytest.raises(SpoiltInputs):
        race(SQUARE, "spgemm", [spoils])


@pytest.mark.parametrize("op", ["spgemm", "sptrsv"])
def test_a_plug_in_s_method_in_c(op, tmp_path):
    (file := tmp_path / "mine.c").write_text(IN_C)
    assert failures(race(SQUARE, op, ["mine"], files=[file])) == {}


def test_a_user_s_operation(tmp_path):
    def right(A):
        return lambda X, out: np.copyto(out, (A.T @ A) @ X)

    def nearly(A):
        return lambda X, out: np.copyto(out, 1.001 * (A.T @ (A @ X)))

    (file := tmp_path / "power.py").write_text(POWER)
    results = race(WIDE, "power:5", [right, nearly], op_files=[file])
    assert list(failures(results)) == ["nearly"] and results["right"].flops == 20 * WIDE.nnz
    assert results["right"].read_seconds > 0 and results["right"].limit_seconds is None
    assert full_labels(["spmv"], name_plugins([file], [])) == ("spmv", "power:3")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (POWER.replace("def flops", "def work"), "defines no flops"),
        (POWER + "name = 'spmm'", "already an operation"),
        (POWER + "name = 'spgemm'", "already an operation"),
        (POWER + "name = 'a:b'", "letters, digits"),
        (POWER + "1 / 0", "line 6: ZeroDivisionError"),
    ],
)
def test_a_faulty_plug_in(tmp_path, text, cause):
    (file := tmp_path / "power.py").write_text(text)
    with pytest.raises(InputError, match=cause):
        name_plugins([file], [])
