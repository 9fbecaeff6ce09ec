"""A trained cost model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from waco.model import forward
from waco.model.architecture import Architecture
from waco.model.graph import Graph
from waco.model.inputs import pattern_inputs, setting_inputs
from waco.model.sites import find_sites
from waco.model.vocabulary import UNKNOWN, Vocabulary
from waco_kernels.errors import InputError

if TYPE_CHECKING:
    from waco_kernels.notation.problem import Problem
    from waco_kernels.packing.sparse import Sparse
    from waco_kernels.runtime.target import Target
    from waco_kernels.schedule.knobs import Choice


@dataclass(frozen=True, eq=False)
class CostModel:
    """Costs only order the choices of one pattern: lower is faster, and they are not seconds."""

    operation: str
    architecture: Architecture
    inputs: tuple[str, ...]
    vocabulary: Vocabulary
    weights: forward.Weights
    graph: Graph
    # Where, on what and how well it was trained.
    provenance: Mapping[str, Any]
    # The SHA-256 of its file; empty until it has been read from one.
    hash: str = ""

    def feature(self, sparse: Sparse, problem: Problem, target: Target) -> np.ndarray:
        if sparse.order != self.architecture.order:
            raise InputError(
                f"the {self.operation} model reads {self.architecture.order} dimensions, not {sparse.order}"
            )
        named = pattern_inputs(sparse) | setting_inputs(
            problem.width, problem.dtype.itemsize, target.threads, target.unit.bytes
        )
        inputs = np.array([named[name] for name in self.inputs], np.float32)
        pooled = forward.pool(self.weights, find_sites(sparse, self.architecture, target))
        return forward.describe(self.weights, pooled, inputs)

    def score(self, feature: np.ndarray, choices: Sequence[Choice]) -> np.ndarray:
        """Each choice's cost, or NaN if it has a setting that training never saw."""
        tokens = self.vocabulary.encode(choices)
        known = (tokens != UNKNOWN).all(axis=1)
        costs = np.full(len(choices), np.nan, np.float32)
        costs[known] = self.scorer(feature)(tokens[known])
        return costs

    def scorer(self, feature: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function from encoded choices to their costs, with the pattern's share of the work done once."""
        half = forward.feature_half(self.weights, feature)
        return lambda tokens: forward.cost(self.weights, half + forward.schedule_half(self.weights, tokens))
