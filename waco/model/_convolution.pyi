import numpy as np

def convolve(
    sizes: tuple[int, int, int, int, int],
    sources: np.ndarray,
    shares: np.ndarray,
    inputs: np.ndarray,
    kernel: np.ndarray,
    outputs: np.ndarray,
    pooled: np.ndarray,
    output_slopes: np.ndarray = ...,
    kernel_slopes: np.ndarray = ...,
    input_slopes: np.ndarray = ...,
    /,
) -> None: ...
