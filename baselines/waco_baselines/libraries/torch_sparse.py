"""PyTorch's sparse CSR tensors.

Scaling SDDMM's sums by the matrix's values is part of the call. On x86-64 the products run in the copy of MKL
that torch embeds, without the inspector.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from waco_baselines.common import native
from waco_baselines.common.csr import pack_csr
from waco_baselines.common.layouts import is_column_major
from waco_baselines.method import Prepared
from waco_kernels.notation.problem import Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.launch import threads_obtained
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse


class TorchSparse:
    name = "torch"
    description = "torch.sparse on CSR: addmv, addmm and sampled_addmm"
    peer = True

    def supports(self, problem: Problem) -> bool:
        return problem.name in ("spmv", "spmm", "sddmm") or is_column_major(problem)

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        if sparse.nnz == 0 or problem.width == 0:
            return Prepared(native.zero_product, {}, threads=1)
        import torch

        # torch has only this one setting for the whole process. The other methods name their own counts.
        torch.set_num_threads(target.threads)
        phases = Phases()
        with phases("pack"), warnings.catch_warnings(action="ignore", category=UserWarning):
            csr = pack_csr(sparse, problem.dtype)
            pointers, columns, values = map(torch.from_numpy, (csr.pointers, csr.columns, csr.values))
            matrix = torch.sparse_csr_tensor(pointers, columns, values, sparse.shape, check_invariants=False)
            product = _product(problem.name or "spmm", matrix)
        shapes = [*problem.operand_shapes(sparse.shape), problem.output_shape(sparse)]
        by_columns = is_column_major(problem)
        known: list[int] = []
        arrays: tuple[np.ndarray, ...] = ()
        tensors: list[torch.Tensor] = []

        def call(*operands: np.ndarray, out: np.ndarray) -> None:
            nonlocal known, arrays, tensors
            # torch's users already hold tensors, so it isn't charged for wrapping the same arrays again.
            if (given := [*map(id, operands), id(out)]) != known:
                if [array.shape for array in (*operands, out)] != shapes:
                    raise ValueError(f"expected operands and an output of shapes {shapes}")
                tensors = [torch.from_numpy(array.T if by_columns else array) for array in (*operands, out)]
                known, arrays = given, (*operands, out)
            product(*tensors)

        threads = threads_obtained(target.threads)
        return Prepared(
            call, dict(phases.seconds), threads=threads, notes={"version": str(torch.__version__)}
        )


def _product(operation: str, matrix: Any) -> Callable[..., object]:
    """A function of the operands and then the output, which it writes with no allocation."""
    import torch

    if operation != "sddmm":
        add = torch.addmv if operation == "spmv" else torch.addmm
        if operation == "spmm" and not torch.backends.mkl.is_available():
            # Without MKL, as on Arm, it multiplies the output by beta, so a NaN there would stay.
            return lambda operand, out: add(out.zero_(), matrix, operand, beta=0, out=out)
        return lambda operand, out: add(out, matrix, operand, beta=0, out=out)
    values, sums = matrix.values(), matrix.clone()
    # Even with beta at 0 it multiplies by the pattern's values, so those are zeros.
    pattern = torch.zeros_like(values)
    pattern = torch.sparse_csr_tensor(
        matrix.crow_indices(), matrix.col_indices(), pattern, matrix.shape, check_invariants=False
    )

    def sampled(left: Any, right: Any, out: Any) -> None:
        torch.sparse.sampled_addmm(pattern, left, right.T, beta=0, out=sums)
        torch.mul(sums.values(), values, out=out)

    return sampled
