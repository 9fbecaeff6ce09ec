"""The variables that give every method in a worker the same threads."""


def worker_environment(threads: int, *, bind: bool = False) -> dict[str, str]:
    """Thread pools read these once, as they load, so they are set before the worker starts."""
    variables = {
        "OMP_NUM_THREADS": str(threads),
        "MKL_NUM_THREADS": str(threads),
        # NumPy's BLAS has a pool of its own, which would spin on the cores of the timed kernels.
        "OPENBLAS_NUM_THREADS": "1",
        "VECLIB_MAXIMUM_THREADS": "1",
    }
    if bind:
        variables |= {"OMP_PROC_BIND": "close", "OMP_PLACES": "cores"}
    return variables
