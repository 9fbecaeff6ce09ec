"""The whole cost model in torch. `waco.model.forward` is the same in NumPy."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waco.model.architecture import LEAST_MAGNITUDE, MAGNITUDE_SPREAD, Architecture
from waco.model.sites import Sites
from waco.model.vocabulary import PADDING
from waco.training.waconet import WACONet

# A hundred patterns are easily told apart by WACONet's hundreds of numbers. Dropping some of them,
# and often all, leaves the network only what carries over to other patterns. Each of these is
# scaled by the network's `caution`.
_CHANNEL_DROPOUT = 0.3
_PATTERN_DROPOUT = 0.3
_INPUT_NOISE = 0.25
_HIDDEN_DROPOUT = 0.1


class Network(nn.Module):
    input_low: Tensor
    input_high: Tensor
    input_mean: Tensor
    input_scale: Tensor
    pattern_mean: Tensor

    def __init__(self, architecture: Architecture, inputs: int, settings: int) -> None:
        super().__init__()
        hidden, embedding, self.caution = architecture.hidden, architecture.embedding, 1.0
        self.waconet: nn.Module = WACONet(architecture)
        with warnings.catch_warnings(action="ignore"):  # Of the empty weights where there is no WACONet.
            self.from_pattern = nn.Linear(architecture.pooled, hidden)
        self.from_inputs = nn.Linear(inputs, hidden)
        self.to_feature = nn.Linear(hidden, embedding)
        # A sum of one vector for each setting is a linear layer over one-hot knobs, for any set of knobs.
        self.settings = nn.Embedding(settings + 1, hidden, padding_idx=PADDING)
        self.settings.weight.data *= 0.02
        self.to_embedding = nn.Linear(hidden, embedding)
        self.head_feature = nn.Linear(embedding, hidden)
        self.head_schedule = nn.Linear(embedding, hidden)
        self.head_hidden = nn.Linear(hidden, embedding)
        self.head_cost = nn.Linear(embedding, 1)
        for name in ("input_low", "input_high", "input_mean", "input_scale"):
            self.register_buffer(name, torch.zeros(inputs))
        self.register_buffer("pattern_mean", torch.zeros(architecture.pooled))

    @torch.no_grad()
    def calibrate(self, pooled: Tensor, inputs: Tensor) -> None:
        """Centre on the training set. Inputs are held to their range there, so a constant has no effect."""
        self.pattern_mean = _split(pooled).mean(dim=0)
        self.input_low, self.input_high = inputs.aminmax(dim=0)
        self.input_mean = inputs.mean(dim=0)
        spread = inputs.std(dim=0, correction=0)
        self.input_scale = torch.where(self.input_high > self.input_low, 1 / spread.clamp(min=0.05), 0)

    @torch.no_grad()
    def widen(self, inputs: Tensor) -> None:
        """Extend the inputs' ranges. One that varies for the first time starts with no effect."""
        self.input_low = torch.minimum(self.input_low, inputs.amin(dim=0))
        self.input_high = torch.maximum(self.input_high, inputs.amax(dim=0))
        new = (self.input_scale == 0) & (self.input_high > self.input_low)
        self.input_scale[new] = 2 / (self.input_high - self.input_low)[new].clamp(min=0.1)
        self.from_inputs.weight[:, new] = 0

    def restore(self, weights: Mapping[str, np.ndarray], rows: np.ndarray) -> None:
        """Load exported weights, whose settings now have the numbers `rows`."""
        state = {name: torch.tensor(array) for name, array in weights.items()}
        table = self.settings.weight.detach().clone()
        table[torch.from_numpy(rows).long()] = state["settings.weight"][1:]
        self.load_state_dict(state | {"settings.weight": table})

    def pool(self, sites: Sequence[Sites]) -> Tensor:
        return torch.stack([self.waconet(one) for one in sites])

    def describe(self, pooled: Tensor, inputs: Tensor) -> Tensor:
        centred = _split(pooled) - self.pattern_mean
        scaled = (inputs.clamp(self.input_low, self.input_high) - self.input_mean) * self.input_scale
        if self.training:
            kept = functional.dropout(torch.ones(len(centred), 1), self.caution * _PATTERN_DROPOUT)
            centred = kept * functional.dropout(centred, self.caution * _CHANNEL_DROPOUT)
            scaled = scaled + self.caution * _INPUT_NOISE * torch.randn_like(scaled) * (self.input_scale > 0)
        hidden = torch.relu(self.from_pattern(centred) + self.from_inputs(scaled))
        return self.to_feature(functional.dropout(hidden, self.caution * _HIDDEN_DROPOUT, self.training))

    def embed(self, tokens: Tensor) -> Tensor:
        held = torch.zeros(len(tokens), len(self.settings.weight)).scatter_(1, tokens.long(), 1.0)
        return self.to_embedding(torch.relu(held[:, 1:] @ self.settings.weight[1:]))

    def forward(self, pooled: Tensor, inputs: Tensor, tokens: Tensor, numbers: Tensor) -> Tensor:
        """Costs with the shape of `numbers`, which holds for each pattern some rows of `tokens`."""
        feature = self.head_feature(self.describe(pooled, inputs))
        schedules = self.head_schedule(self.embed(tokens)).index_select(0, numbers.flatten())
        hidden = torch.relu(feature[:, None] + schedules.view(*numbers.shape, -1))
        return self.head_cost(torch.relu(self.head_hidden(hidden)))[..., 0]

    def export(self) -> dict[str, np.ndarray]:
        return {name: tensor.numpy().copy() for name, tensor in self.state_dict().items()}


def _split(pooled: Tensor) -> Tensor:
    """WACONet's output, each layer as a direction and a log magnitude.

    With no normalisation between layers, dense and scattered patterns end orders of magnitude apart.
    """
    magnitude = pooled.mean(dim=-1, keepdim=True) + LEAST_MAGNITUDE
    return torch.cat([pooled / magnitude, magnitude.log() / MAGNITUDE_SPREAD], dim=-1).flatten(1)
