"""The stored neighbour graph over the choices that a model was trained on."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Links:
    """One level of the graph, in compressed rows. A node that is not on the level has no links."""

    starts: np.ndarray
    neighbours: np.ndarray

    def of(self, node: int) -> np.ndarray:
        return self.neighbours[self.starts[node] : self.starts[node + 1]]


@dataclass(frozen=True)
class Graph:
    # Each node's choice, as the vocabulary encodes it.
    tokens: np.ndarray
    # The base level, which holds every node, comes first.
    levels: tuple[Links, ...]
    entry: int

    def __len__(self) -> int:
        return len(self.tokens)
