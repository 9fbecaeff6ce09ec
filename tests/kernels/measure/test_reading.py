import mmap
import resource

import numpy as np
import pytest
import scipy.sparse

from waco_kernels.measure import reading
from waco_kernels.measure.objective import Objective
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.space.families.plain import plain_schedule
from waco_kernels.tensor.sparse import Sparse


@pytest.mark.skipif(not hasattr(mmap, "MADV_NOHUGEPAGE"), reason="counts the faults of small pages")
@pytest.mark.parametrize("threads", [1, 3])
def test_every_page_of_the_output_is_read(threads):
    pages = 2000
    memory = mmap.mmap(-1, pages * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    seen, out = [], np.frombuffer(memory, np.float32)
    call = reading.then_read(lambda x, out: seen.append(x), Target.detect(threads))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    call("operand", out=out)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before >= pages
    assert seen == ["operand"]
    assert not out.any()


@pytest.mark.parametrize(("label", "charged"), [("spmm:8", True), ("spmv", False), ("sddmm:8", False)])
def test_the_race_charges_a_read_of_a_dense_matrix(monkeypatch, label, charged):
    shapes = set()
    monkeypatch.setattr(reading._launch, "read_lines", lambda out, *team: shapes.add(out.shape))
    problem, sparse = Problem.parse(label), Sparse.from_scipy(scipy.sparse.eye_array(50, dtype=np.float32))
    assert Objective(sparse, problem, Target.detect(1)).measure([plain_schedule(problem)])[0].seconds
    assert shapes == ({(50, 8)} if charged else set())
