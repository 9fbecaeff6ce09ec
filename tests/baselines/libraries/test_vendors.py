"""That the libraries are driven as their makers intend, and stay within their threads."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import eye_array

from waco_baselines import registry
from waco_baselines.common import native
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse


def needs(name):
    if reason := registry.unavailable(name):
        pytest.skip(reason)


@pytest.mark.parametrize(("operation", "kind"), [("spmv", "mv"), ("spmm:8", "mm")])
@pytest.mark.parametrize(("name", "prefix"), [("mkl", "mkl_sparse_"), ("aocl", "aoclsparse_")])
def test_only_the_inspecting_method_hints_and_optimises(name, prefix, operation, kind, monkeypatch):
    needs(name)
    called, checked = [], native.checked

    def spy(library, function, *arguments):
        called.append(function.removeprefix(prefix))
        checked(library, function, *arguments)

    monkeypatch.setattr(native, "checked", spy)
    job = (Sparse.from_scipy(eye_array(50)), Problem.parse(operation), Target.detect(threads=1))
    assert "inspect" not in registry.load(f"{name}-naive").prepare(*job).phases
    assert not [function for function in called if "hint" in function or "optimize" in function]
    assert "inspect" in registry.load(name).prepare(*job).phases
    assert called[-3:] == ["set_memory_hint", f"set_{kind}_hint", "optimize"]


# OpenMP keeps the threads that it starts, so counting them afterwards shows the largest team.
COUNT_THREADS = """
import ctypes, json, os, sys
import numpy as np
from scipy.sparse import diags_array
from waco_baselines import registry
from waco_kernels.notation.problem import Problem
from waco_kernels.tensor.sparse import Sparse
from waco_kernels.runtime.target import Target

sparse = Sparse.from_scipy(diags_array([1.0] * 9, offsets=range(9), shape=(20000, 20000)))
before, teams = len(os.listdir("/proc/self/task")), []
for threads in (1, 2):
    for operation in ("spmv", "spmm:16"):
        problem = Problem.parse(operation)
        prepared = registry.load(sys.argv[1]).prepare(sparse, problem, Target.detect(threads))
        operand = np.ones(problem.operand_shapes(sparse.shape)[0], np.float32)
        prepared.call(operand, out=np.zeros_like(operand))
    teams.append([prepared.threads, len(os.listdir("/proc/self/task")) - before + 1])
default = ctypes.CDLL("libgomp.so.1").omp_get_max_threads()
print(json.dumps([teams, default, prepared.notes, "libiomp5" in open("/proc/self/maps").read()]))
"""


@pytest.mark.skipif(sys.platform != "linux" or (os.cpu_count() or 1) < 2, reason="needs /proc and two cores")
@pytest.mark.parametrize("name", ["mkl", "aocl", "fixed-csr", "graphblas"])
def test_the_thread_limit_is_used_and_not_passed(name):
    needs(name)
    environment = {**os.environ, "OMP_NUM_THREADS": "5", "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, "-c", COUNT_THREADS, name], env=environment)
    teams, default, notes, has_second_pool = json.loads(output)
    assert teams == [[1, 1], [2, 2]]
    assert default == 5 and not has_second_pool
    if name == "mkl":
        assert notes["threading"] == "libmkl_gnu_thread" and notes["code path"].startswith("libmkl_")
        assert "Math Kernel Library" in notes["version"]
        assert ("caveat" in notes) == (notes["code path"] == "libmkl_def")


def test_a_failing_library_call_is_an_error():
    needs("mkl")
    from waco_baselines.libraries import mkl

    with pytest.raises(RuntimeError, match="mkl_sparse_optimize failed"):
        native.checked(mkl.load_library(), "mkl_sparse_optimize", None)


def test_indices_past_32_bits_are_refused():
    from waco_baselines.common.csr import index_array

    with pytest.raises(ValueError, match="32-bit"):
        index_array(np.array([0, 2**31]))


@pytest.mark.parametrize("operation", ["spmv", "spmm:8"])
def test_graphblas_writes_in_place_once_that_has_proved_safe(operation, monkeypatch):
    needs("graphblas")
    from waco_baselines.libraries import graphblas

    given, make_launcher = [], graphblas.make_launcher

    def spy(address, arguments, *others, **options):
        given.extend(arguments)
        return make_launcher(address, arguments, *others, **options)

    monkeypatch.setattr(graphblas, "make_launcher", spy)
    sparse, problem = Sparse.from_scipy(3 * eye_array(50)), Problem.parse(operation, "float64")
    call = registry.load("graphblas").prepare(sparse, problem, Target.detect(threads=1)).call
    operand = np.random.default_rng(0).random(problem.operand_shapes(sparse.shape)[0])
    in_place = []
    for _ in range(2):
        in_place.append(given[-1][0])
        np.testing.assert_array_equal(call(operand, out=np.full_like(operand, np.nan)), 3 * operand)
    assert in_place == [0, 1]


def test_torch_gets_the_thread_limit_and_a_csr_tensor_with_narrow_indices(monkeypatch):
    needs("torch")
    import torch

    seen, addmv, former = [], torch.addmv, torch.get_num_threads()

    def spy(start, matrix, *others, **options):
        seen.append((matrix.layout, matrix.col_indices().dtype, torch.get_num_threads()))
        return addmv(start, matrix, *others, **options)

    monkeypatch.setattr(torch, "addmv", spy)
    sparse, problem = Sparse.from_scipy(eye_array(5)), Problem.parse("spmv", "float64")
    for threads in (1, 2):
        registry.load("torch").prepare(sparse, problem, Target.detect(threads)).call(
            np.ones(5), out=np.ones(5)
        )
    torch.set_num_threads(former)
    assert seen == [(torch.sparse_csr, torch.int32, 1), (torch.sparse_csr, torch.int32, 2)]
