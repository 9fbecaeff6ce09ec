"""WACONet in torch: strided sparse convolutions over the raw pattern."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from waco.model.architecture import Architecture
from waco.model.convolution import activations, kernel_slopes
from waco.model.sites import Sites


class WACONet(nn.Module):
    """A convolution of stride 1, then 3-wide ones of stride 2, with ReLU and no bias.

    A layer means what MinkowskiEngine's does: it is active at the distinct halved coordinates of
    its input, and its kernel is (taps, channels in, channels out) with the first coordinate's
    offset varying fastest.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        channels = architecture.channels
        self.kernels = nn.ParameterList(
            # Kaiming's initialisation, by fan-out.
            torch.randn(taps, channels if number else 1, channels) * (2 / (taps * channels)) ** 0.5
            for number, taps in enumerate(architecture.taps)
        )

    def forward(self, sites: Sites) -> Tensor:
        """Each layer's channels, averaged over its active sites."""
        if not self.kernels:
            return torch.zeros(0, 1)
        return _Layers.apply(sites, *self.kernels)  # type: ignore[no-untyped-call]


class _Layers(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, sites: Sites, *kernels: Tensor) -> Tensor:
        arrays = [kernel.detach().numpy() for kernel in kernels]
        outputs, pooled = zip(*activations(arrays, sites), strict=True)
        context.kept = arrays, sites, outputs
        return torch.from_numpy(np.stack(pooled))

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        kernels, sites, outputs = context.kept
        return None, *map(
            torch.from_numpy, kernel_slopes(kernels, sites, outputs, slopes[0].contiguous().numpy())
        )
