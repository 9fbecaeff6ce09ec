"""The forward pass in NumPy. `waco.training.network` is the same in torch, and names the weights."""

from collections.abc import Mapping

import numpy as np

from waco.model.architecture import LEAST_MAGNITUDE, MAGNITUDE_SPREAD
from waco.model.convolution import activations
from waco.model.sites import Sites

Weights = Mapping[str, np.ndarray]


def pool(weights: Weights, sites: Sites) -> np.ndarray:
    """WACONet: each layer's channels, averaged over its active sites."""
    kernels = [weights[f"waconet.kernels.{number}"] for number in range(len(sites.layers))]
    pooled = [average for _, average in activations(kernels, sites)]
    return np.stack(pooled) if pooled else np.zeros((0, 1), np.float32)


def describe(weights: Weights, pooled: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """The feature of one pattern in one setting."""
    magnitude = pooled.mean(axis=-1, keepdims=True) + LEAST_MAGNITUDE
    pattern = np.concatenate([pooled / magnitude, np.log(magnitude) / MAGNITUDE_SPREAD], axis=-1).ravel()
    clipped = np.clip(inputs, weights["input_low"], weights["input_high"])
    scaled = (clipped - weights["input_mean"]) * weights["input_scale"]
    hidden = linear(weights, "from_pattern", pattern - weights["pattern_mean"])
    return linear(weights, "to_feature", relu(hidden + linear(weights, "from_inputs", scaled)))


def embed(weights: Weights, tokens: np.ndarray) -> np.ndarray:
    table = weights["settings.weight"]
    hidden = np.zeros((len(tokens), table.shape[1]), np.float32)
    for column in tokens.T:
        hidden += table[column]
    return linear(weights, "to_embedding", relu(hidden))


def schedule_half(weights: Weights, embeddings: np.ndarray) -> np.ndarray:
    """The part of the head's first layer that does not depend on the pattern."""
    return linear(weights, "head_schedule", embeddings)


def feature_half(weights: Weights, feature: np.ndarray) -> np.ndarray:
    return linear(weights, "head_feature", feature)


def cost(weights: Weights, halves: np.ndarray) -> np.ndarray:
    """The rest of the head, on the sums of a feature's half and each schedule's."""
    return linear(weights, "head_cost", relu(linear(weights, "head_hidden", relu(halves))))[:, 0]


def linear(weights: Weights, name: str, values: np.ndarray) -> np.ndarray:
    return _product(values, weights[f"{name}.weight"].T) + weights[f"{name}.bias"]


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if not len(right):  # Over an empty axis, `einsum` may multiply zero by whatever lies in memory.
        return np.zeros((*left.shape[:-1], right.shape[1]), np.float32)
    # Not `@`: BLAS would wake its own threads, which then spin while the finalists are being timed.
    return np.einsum("...i,io->...o", left, right)


def relu(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0)
