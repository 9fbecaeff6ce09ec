"""WACONet's layers on the distinct sites of a pattern, and their gradients."""

from collections.abc import Iterator, Sequence

import numpy as np

from waco.model._convolution import convolve
from waco.model.sites import Sites

_ONE = np.ones((1, 1), np.float32)


def activations(kernels: Sequence[np.ndarray], sites: Sites) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each layer's channels: at every distinct site, and averaged over the active ones."""
    inputs = _ONE
    for kernel, layer in zip(kernels, sites.layers, strict=True):
        (count, taps), channels = layer.sources.shape, kernel.shape[2]
        outputs, pooled = np.empty((count, channels), np.float32), np.zeros(channels, np.float32)
        convolve((count, taps, *inputs.shape, channels), *layer, inputs, kernel, outputs, pooled)
        yield (inputs := outputs), pooled


def kernel_slopes(
    kernels: Sequence[np.ndarray], sites: Sites, outputs: Sequence[np.ndarray], pooled_slopes: np.ndarray
) -> list[np.ndarray]:
    """From the slopes of the averages, and the `outputs` that `activations` gave."""
    found, slopes = [np.zeros_like(kernel) for kernel in kernels], np.zeros_like(outputs[-1])
    for number, layer in reversed(list(enumerate(sites.layers))):
        inputs, turned = outputs[number - 1] if number else _ONE, kernels[number].transpose(0, 2, 1).copy()
        earlier = np.zeros_like(inputs)
        sizes = (len(layer.sources), len(turned), len(inputs), inputs.shape[1], slopes.shape[1])
        arrays = (*layer, inputs, turned, outputs[number], pooled_slopes[number], slopes, found[number])
        convolve(sizes, *arrays, *([earlier] if number else []))
        slopes = earlier
    return found
