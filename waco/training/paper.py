"""The paper's network in torch. `waco.model.paper` is the same in NumPy.

The embedder has a 32-wide slot for each split, format bit, chunk, parallel index and thread share, and for
the permutations of the loops and of the levels. Unlike the paper's, it reads the shape as logarithms, and
shares the tuner's optimiser and choice of epoch.
"""

import numpy as np
import torch
from torch import Tensor, nn

from waco.model.architecture import Architecture
from waco.training.network import Network

_SLOT = 32


class PaperNetwork(Network):
    """WACONet's plain averages and the shape on one side, a fixed-width embedder on the other."""

    slots: Tensor

    def __init__(self, architecture: Architecture, inputs: int, settings: int, slots: np.ndarray) -> None:
        super().__init__(architecture, inputs, settings)
        hidden, embedding = architecture.hidden, architecture.embedding
        self.from_inputs = nn.Linear(inputs, 2 * _SLOT)
        self.to_shape = nn.Linear(2 * _SLOT, _SLOT)
        self.from_pattern = nn.Linear(architecture.layers * architecture.channels + _SLOT, 2 * hidden)
        self.to_feature = nn.Linear(2 * hidden, embedding)
        # Summing a vector for each entry of a permutation matrix is a linear layer over that matrix.
        self.settings = nn.Embedding(settings + 1, _SLOT)
        self.register_buffer("slots", torch.from_numpy(slots))
        self.from_settings = nn.Linear(slots.shape[1] * _SLOT, hidden)
        self.head_hidden = nn.Linear(hidden, hidden // 2)
        self.head_cost = nn.Linear(hidden // 2, 1)

    def describe(self, pooled: Tensor, inputs: Tensor) -> Tensor:
        shape = self.to_shape(torch.relu(self.from_inputs((inputs - self.input_mean) * self.input_scale)))
        return self.to_feature(torch.relu(self.from_pattern(torch.cat([pooled.flatten(1), shape], dim=-1))))

    def embed(self, tokens: Tensor) -> Tensor:
        joined = torch.einsum("...kd,ks->...sd", self.settings(tokens), self.slots).flatten(-2)
        return self.to_embedding(torch.relu(self.from_settings(joined)))
