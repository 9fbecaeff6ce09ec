"""Awkward patterns, and dense float64 answers that share nothing with the product."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.sparse

from waco_kernels.kernel import load
from waco_kernels.notation.problem import Problem
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse

EINSUM = {"spmv": "ik,k->i", "spmm": "ik,kj->ij", "sddmm": "ij,ik,jk->ij", "mttkrp": "ikl,kj,lj->ij"}


def masks(order):
    generator = np.random.default_rng(order)
    if order == 3:
        shapes = [(19, 7, 23), (1, 1, 9), (9, 1, 1), (0, 3, 4), (3, 0, 4), (3, 4, 0)]
    else:
        shapes = [(67, 53), (1, 37), (37, 1), (7, 13), (13, 7), (1, 1), (0, 5), (5, 0)]
    found = {
        "x".join(map(str, shape)): generator.random(shape) < (0.15 if shape[0] > 15 else 0.7)
        for shape in shapes
    }
    gaps = found["x".join(map(str, shapes[0]))]
    gaps[[0, 11, -1]] = False
    gaps[3] = True
    found["no nonzeros"] = np.zeros((6, 5, 4)[:order], bool)
    if order == 2:
        rows, columns = np.indices((131, 127))
        found["banded"] = (np.abs(rows - columns) < 3) | ((rows > 70) & (generator.random(rows.shape) < 0.05))
        found["banded"][40:48, 100:110] = True
        kinds = generator.random((30, 41)) < 0.25
        found["rows alike"] = kinds[generator.integers(0, 30, 420)] & (generator.random((420, 41)) < 0.95)
        found["one full row"] = generator.random((5, 4099)) < 0.002
        found["one full row"][2] = True
    return found


def sparse_of(mask, dtype):
    """The dense array, and the same as the compiler's value."""
    generator = np.random.default_rng(1)
    dense = (mask * generator.uniform(0.5, 1, mask.shape) * generator.choice([-1, 1], mask.shape)).astype(
        dtype
    )
    return dense, Sparse.from_scipy(scipy.sparse.coo_array(dense))


def operands_of(problem, shape):
    generator = np.random.default_rng(2)
    return [generator.uniform(-1, 1, each).astype(problem.dtype) for each in problem.operand_shapes(shape)]


def dense_answer(problem, dense, operands):
    """An unnamed problem is a plain product, whose text gives the subscripts."""
    output, *inputs = (each.replace(",", "") for each in re.findall(r"\[(.*?)]", problem.expression.text))
    subscripts = EINSUM.get(problem.name, f"{','.join(inputs)}->{output}")
    answer = np.einsum(subscripts, *(np.asarray(each, np.float64) for each in (dense, *operands)))
    return answer[dense != 0] if problem.expression.sparse_output else answer


def assert_close(found, expected, note=""):
    tolerance = 2e-5 if found.dtype == np.float32 else 1e-13
    scale = 1 + np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale, err_msg=str(note))


def posed(label, dtype):
    """A problem, with its first awkward pattern."""
    problem = Problem.parse(label, dtype)
    return problem, *sparse_of(next(iter(masks(problem.order).values())), dtype)


def precompiled(schedules, problem, shape, target):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda schedule: load(schedule, problem, shape, target), schedules))
    return schedules


def sampled(problem, sparse, target, each_family=2, seed=0):
    """The shortlist, and a few of every family, the paper's above all."""
    space = Space(sparse, problem, target)
    choices = space.shortlist()
    for family in space.knobs[0].values:
        choices += space.choices(each_family * (4 if family == "paper" else 1), seed, family)
    return list(dict.fromkeys(map(space.build, choices)))
