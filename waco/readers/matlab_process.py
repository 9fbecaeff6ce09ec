"""A script: turns the MAT-file on standard input into an `.npz` on standard output."""

import io
import sys

import numpy as np
from scipy.io import loadmat
from scipy.sparse import issparse


def main() -> None:
    try:
        variables = loadmat(io.BytesIO(sys.stdin.buffer.read()), spmatrix=False)
    except Exception as error:
        sys.exit(f"the file is damaged or cut short ({' '.join(str(error).split())})")
    problem = variables.get("Problem")
    if isinstance(problem, np.ndarray) and problem.size == 1 and "A" in (problem.dtype.names or ()):
        variables = {"A": problem["A"].item()}
    matrices = [value for value in variables.values() if issparse(value)]
    if len(matrices) != 1:
        sys.exit(f"it should hold Problem.A or one sparse matrix, and holds {len(matrices)} sparse matrices")
    matrix, converted = matrices[0], io.BytesIO()
    arrays = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
    np.savez(converted, format="csc", shape=matrix.shape, **arrays)
    sys.stdout.buffer.write(converted.getbuffer())


if __name__ == "__main__":
    main()
