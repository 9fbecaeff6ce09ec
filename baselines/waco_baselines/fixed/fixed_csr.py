"""FixedCSR, the WACO paper's untuned baseline: TACO's loops on CSR, or on CSF for a tensor.

Rows go out in dynamic chunks of 128 for SpMV and 32 otherwise, and the width is a run-time argument, as in
TACO. It is built with -O3 for the same vector unit as WACO's kernels. Sums may be reordered, so that they
vectorise as under the paper's icc. With gcc, OpenMP hands out the chunks. Otherwise WACO's own threads do, so
that no second pool competes with the other methods.
"""

import numpy as np

from waco_baselines.common import native
from waco_baselines.common.csr import index_array, pack_csr, value_array
from waco_baselines.method import Prepared
from waco_kernels.notation.problem import Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.launch import make_launcher, threads_obtained
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse

_CHUNKS = {"spmv": 128, "spmm": 32, "sddmm": 32, "mttkrp": 32}


class FixedCsr:
    name = "fixed-csr"
    description = "A reimplementation of TACO's CSR and CSF loops, with rows shared out in dynamic chunks"
    peer = True

    def supports(self, problem: Problem) -> bool:
        return problem.name in _CHUNKS

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        operation = str(problem.name)
        phases = Phases()
        with phases("pack"):
            if problem.order == 2:
                csr = pack_csr(sparse, problem.dtype)
                arrays = [csr.pointers, csr.columns, csr.values]
            else:
                arrays = [*_csf_levels(sparse), value_array(sparse, problem.dtype)]
        with phases("compile"):
            flags = native.loop_flags(problem, target)
            library, flags = native.build_with_openmp("fixed/fixed_csr.c", problem, target, flags)
        chunk, scratch = _CHUNKS[operation], len(problem.operand_shapes(sparse.shape)) + 1
        own_team = "-fopenmp" in flags
        call = make_launcher(
            library.address(operation),
            [sparse.shape[0], problem.width or 0, chunk, target.threads, scratch, *arrays],
            problem,
            sparse,
            threads=1 if own_team else target.threads,
            scratch_bytes=0 if own_team else 8,
            keep=(library,),
        )
        return Prepared(
            call,
            dict(phases.seconds),
            schedule=f"{'CSR' if problem.order == 2 else 'CSF'}, dynamic chunks of {chunk}",
            already_compiled=library.was_cached,
            threads=threads_obtained(target.threads),
            notes={"flags": " ".join(flags), "reimplementation": "of the loops that TACO emits"},
        )


def _csf_levels(sparse: Sparse) -> list[np.ndarray]:
    """The pointers and the indices of each compressed level, outermost first."""
    arrays = []
    parents = np.zeros(1, np.int64)
    starts_node = np.zeros(sparse.nnz, bool)
    for coordinate in sparse.coordinates:
        starts_node |= np.diff(coordinate, prepend=-1) != 0
        nodes = np.flatnonzero(starts_node)
        pointers = np.append(np.searchsorted(nodes, parents), len(nodes))
        arrays += [index_array(pointers), index_array(coordinate[nodes])]
        parents = nodes
    return arrays
