"""The sampler of WACO's released code."""

from itertools import islice

import numpy as np
import pytest
from cases import assert_close, dense_answer, operands_of, posed

from waco_baselines.tuners.waco_paper import with_freedoms
from waco_kernels.kernel import build
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.text import read
from waco_kernels.space.artifact import ArtifactSpace
from waco_suite.corpus import generators

TARGET = Target.detect(2)
OPS = ["spmv", "spmm:256", "sddmm:256", "mttkrp:16"]


def space_of(label):
    problem = Problem.parse(label)
    return ArtifactSpace(generators.uniform((600,) * problem.order, 900, seed=0), problem, TARGET)


@pytest.mark.parametrize("label", OPS)
def test_levels_follow_the_loops_and_outer_loops_come_first(label):
    space = space_of(label)
    for choice in islice(space.draws(), 300):
        [part] = space.build(choice).parts
        loops, levels = ([str(each.axis) for each in some] for some in (part.loops, part.levels))
        assert levels == [axis for axis in loops if axis in levels]
        assert all(loops.index(f"{index}.1") < loops.index(f"{index}.0") for index, _ in part.splits)
        assert all(size <= 256 for _, size in part.splits) and 1 <= part.chunk <= 256
        assert label == "spmv" or dict(choice)[f"loop{len(space.frame.sparse)}.0"] == str(
            2 * len(space.frame.sparse) + 1
        )
        assert str(part.parallel.axis) in (levels[:1] if label == "sddmm:256" else ("i", "i.1"))


def test_spmv_has_six_orders_and_sixteen_formats():
    drawn = [dict(choice) for choice in islice(space_of("spmv").draws(), 400)]
    for knob, count in (("loop", 6), ("format", 16)):
        assert len({tuple(one[name] for name in one if name.startswith(knob)) for one in drawn}) == count


def test_plain_csr_is_in_it():
    space = space_of("spmv")
    assert [*map(space.build, space.shortlist())] == [read("levels=i:U,k:C loops=i:parallel,k chunk=128")]


@pytest.mark.parametrize("label", ["spmv", "spmm:24", "sddmm:24", "mttkrp:16"])
def test_kernels_are_right_with_the_freedoms_of_fixed_csr(label):
    problem, dense, sparse = posed(label, "float32")
    target, operands = with_freedoms(problem, TARGET), operands_of(problem, dense.shape)
    assert "-fassociative-math" in target.flags
    for schedule in ArtifactSpace(sparse, problem, target).sample(3):
        out = np.full(problem.output_shape(sparse), np.nan, np.float32)
        build(sparse, problem, schedule, target).call(*operands, out=out)
        assert_close(out, dense_answer(problem, dense, operands))
