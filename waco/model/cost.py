"""A trained cost model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from waco.model import forward, paper
from waco.model.architecture import Architecture
from waco.model.graph import Graph
from waco.model.inputs import input_values, nearest_lanes, pattern_inputs, setting_inputs
from waco.model.sites import Sites, find_sites
from waco.model.vocabulary import UNKNOWN, Vocabulary
from waco_kernels.errors import InputError

if TYPE_CHECKING:
    from waco_kernels.notation.problem import Problem
    from waco_kernels.runtime.target import Target
    from waco_kernels.space.knobs import Choice
    from waco_kernels.tensor.sparse import Sparse

_USUAL_SCALE, USUAL_ERROR = 0.15, 0.15  # Of a model that doesn't record its own.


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

    @property
    def trained_threads(self) -> tuple[int, int]:
        """The least and the greatest thread limit in training. It can't tell apart limits beyond them."""
        least, most = self.provenance["threads"]
        return least, most

    @property
    def cost_scale(self) -> float:
        """About how much the logarithm of a time rises with one unit of cost."""
        return self.provenance.get("cost_scale", _USUAL_SCALE)

    @property
    def error(self) -> float:
        """The typical error of its log times, among the validation patterns' fast choices."""
        return self.provenance.get("error", USUAL_ERROR)

    @property
    def weights_in_log_time(self) -> forward.Weights:
        """With the last layer scaled so that a unit of cost is a unit of log time."""
        last = ("head_cost.weight", "head_cost.bias")
        return {**self.weights, **{name: self.weights[name] * np.float32(self.cost_scale) for name in last}}

    def knows(self, cpu: str) -> bool:
        """Whether any of its samples came from such a CPU."""
        machines = self.provenance.get("machines", {}).values()
        return any(cpu in (one.get("cpu"), f"{one.get('cpu')} ({one.get('generation')})") for one in machines)

    def feature(
        self, sparse: Sparse, problem: Problem, target: Target, equal_values: bool = False
    ) -> np.ndarray:
        named = self.read(sparse, problem, target, equal_values)
        return self.described(find_sites(sparse, self.architecture), named)

    def read(self, sparse: Sparse, problem: Problem, target: Target, equal_values: bool) -> dict[str, float]:
        """The named inputs. With `equal_values`, costs will be those of the choices' pooled variants."""
        if sparse.order != self.architecture.order:
            raise InputError(
                f"the {self.operation} model reads {self.architecture.order} dimensions, not {sparse.order}"
            )
        setting = setting_inputs(problem.width, problem.dtype.itemsize, target.threads, target.unit.bytes)
        return pattern_inputs(sparse, [nearest_lanes(setting)]) | setting | {"equal_values": equal_values}

    def strangeness(self, named: Mapping[str, float]) -> float:
        """How many standard deviations the furthest input lies beyond all that training saw."""
        inputs, weights = np.array(input_values(named, self.inputs), np.float32), self.weights
        beyond = inputs - np.clip(inputs, weights["input_low"], weights["input_high"])
        return float(np.abs(beyond * weights["input_scale"]).max())

    def described(self, sites: Sites, named: Mapping[str, float]) -> np.ndarray:
        """The feature of a pattern that has been read, in a setting that may be another machine's."""
        inputs = np.array(input_values(named, self.inputs), np.float32)
        pooled = forward.pool(self.weights, sites)
        describe = paper.describe if self.architecture.paper else forward.describe
        return describe(self.weights, pooled, inputs)

    def score(self, feature: np.ndarray, choices: Sequence[Choice]) -> np.ndarray:
        """Each choice's cost, or NaN if it has a setting that training never saw."""
        known, halves = self._schedule_halves(tuple(choices))
        costs = np.full(len(choices), np.nan, np.float32)
        costs[known] = forward.cost(self.weights, forward.feature_half(self.weights, feature) + halves)
        return costs

    @cached_property
    def _schedule_halves(self) -> Callable[[tuple[Choice, ...]], tuple[np.ndarray, np.ndarray]]:
        """Which choices are known, and their share of the work. Every tuning asks about the bank's."""

        @lru_cache(maxsize=8)
        def halves(choices: tuple[Choice, ...]) -> tuple[np.ndarray, np.ndarray]:
            spelt = list(map(paper.as_permutations, choices)) if self.architecture.paper else choices
            tokens = self.vocabulary.encode(spelt)
            known = (tokens != UNKNOWN).all(axis=1)
            return known, self._schedule_half(tokens[known])

        return halves

    def _schedule_half(self, tokens: np.ndarray) -> np.ndarray:
        embed = paper.embed if self.architecture.paper else forward.embed
        return forward.schedule_half(self.weights, embed(self.weights, tokens))

    def scorer(self, feature: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function from encoded choices to their costs, with the pattern's share of the work done once."""
        half = forward.feature_half(self.weights, feature)
        return lambda tokens: forward.cost(self.weights, half + self._schedule_half(tokens))
