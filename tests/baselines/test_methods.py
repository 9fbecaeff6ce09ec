"""Every competing method against a dense float64 product."""

import gc
import shutil
import sys

import numpy as np
import pytest
from scipy.sparse import coo_array

from waco_baselines import Method, registry
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.sparse import Sparse
from waco_kernels.runtime.target import Target

OPERATIONS = ["spmv", "spmm:1", "spmm:37", "sddmm:19", "mttkrp:5"]
MATRIX_ONLY = ["mkl", "mkl-naive", "aocl", "aocl-naive", "scipy"]
CASES = [("fixed-csr", op) for op in OPERATIONS] + [
    (name, op) for name in MATRIX_ONLY for op in OPERATIONS[:3]
]


def load(name, **options):
    if reason := registry.unavailable(name):
        pytest.skip(reason)
    return registry.load(name, **options)


def patterns(order):
    """Dense arrays: ordinary ones, empty ones, and one with empty rows around a full one."""
    random = np.random.default_rng(0)
    for rows, columns, density in [(7, 13, 0.3), (13, 7, 0.3), (1, 9, 1), (9, 1, 1), (701, 53, 0.1),
                                   (5, 6, 0), (0, 4, 1), (4, 0, 1)]:  # fmt: skip
        shape = (rows, columns, 3)[:order]
        yield random.normal(size=shape) * (random.random(shape) < density)
    gaps = np.zeros((300, 40, 3)[:order])
    gaps[[5, 170]] = random.normal(size=gaps.shape[1:])
    yield gaps


def dense_answer(name, dense, operands):
    wide = [operand.astype(np.float64) for operand in operands]
    if name == "sddmm":
        return (dense * (wide[0] @ wide[1].T))[dense != 0]
    return np.einsum("ikl,kj,lj->ij", dense, *wide) if name == "mttkrp" else dense @ wide[0]


def check(method, problem, target, dense):
    dense = dense.astype(problem.dtype)
    sparse = Sparse.from_scipy(coo_array(dense))
    prepared = method.prepare(sparse, problem, target)
    shapes, output_shape = problem.operand_shapes(sparse.shape), problem.output_shape(sparse)
    del sparse
    random = np.random.default_rng(1)
    out = np.full(output_shape, 0 if prepared.reads_output else np.nan, problem.dtype)
    tolerance = 1e-4 if problem.dtype == np.float32 else 1e-12
    # The second call finds the first one's answer in `out`, and must not add to it.
    for _ in range(2):
        operands = [random.normal(size=shape).astype(problem.dtype) for shape in shapes]
        prepared.call(*operands, out=out)
        expected = dense_answer(problem.name, dense.astype(np.float64), operands)
        np.testing.assert_allclose(out, expected, rtol=tolerance, atol=tolerance)
    return prepared


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "operation"), CASES)
def test_answers_match_a_dense_product(name, operation, dtype):
    method, problem = load(name), Problem.parse(operation, dtype)
    assert isinstance(method, Method) and method.name == name and method.supports(problem)
    for dense in patterns(problem.order):
        check(method, problem, Target.detect(threads=2), dense)


@pytest.mark.parametrize("name", MATRIX_ONLY)
def test_libraries_claim_only_the_operations_that_they_have(name):
    assert not any(load(name).supports(Problem.parse(operation)) for operation in ("sddmm", "mttkrp"))


@pytest.mark.parametrize("name", ["fixed-csr", *MATRIX_ONLY])
def test_a_call_outlives_its_record_and_refuses_a_wrong_shape(name):
    sparse = Sparse.from_scipy(coo_array(2 * np.eye(500)))
    call = load(name).prepare(sparse, Problem.parse("spmv", "float64"), Target.detect(threads=1)).call
    sparse.values[:] = np.nan
    gc.collect()
    out = np.empty(500)
    call(np.arange(500.0), out=out)
    assert out.tolist() == list(range(0, 1000, 2))
    with pytest.raises(ValueError, match="shape"):
        call(np.zeros(3), out=out)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")
@pytest.mark.parametrize("operation", OPERATIONS)
def test_fixed_csr_needs_no_openmp(operation, tmp_path_factory):
    compiler = tmp_path_factory.getbasetemp() / "cc-without-openmp"
    compiler.write_text('#!/bin/sh\ncase "$*" in *-fopenmp*) exit 1;; esac\nexec cc "$@"\n')
    compiler.chmod(0o755)
    problem, target = Problem.parse(operation), Target.detect(threads=3, compiler=str(compiler))
    for dense in patterns(problem.order):
        assert "-fopenmp" not in check(load("fixed-csr"), problem, target, dense).notes["flags"]


def test_fixed_csr_shares_one_object_between_widths_and_keeps_subnormals():
    dense, target = next(patterns(2)), Target.detect(threads=1)
    check(load("fixed-csr"), Problem.parse("spmm:3"), target, dense)
    assert check(load("fixed-csr"), Problem.parse("spmm:11"), target, dense).already_compiled
    assert sys.float_info.min / 2 > 0


@pytest.mark.parametrize(("name", "options"), [("waco", {}), ("waco-survey", {"trials": 2})])
def test_the_tuners_answer_and_report_their_schedule(name, options):
    method = load(name, **options)
    prepared = check(method, Problem.parse("spmv"), Target.detect(threads=1), next(patterns(2)))
    assert prepared.schedule and "measure" in prepared.phases and not method.peer
