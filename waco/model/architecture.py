"""The sizes of a network. Every model file carries its own, so the defaults are free to change.

WACONet has 14 sparse convolutions of 32 channels, 5 × 5 and then 3 × 3 with stride 2, with MinkowskiEngine's
meaning and weight layout. Unlike the paper's, its output splits each layer into a direction and a log
magnitude. A pattern past the caps is represented by eight fixed, aligned regions, and the statistics must
then speak for the whole. A choice is embedded as the sum of a vector for each setting, and one more layer.
"""

from dataclasses import dataclass, replace

# Keeps the logarithm of a layer's magnitude finite where nothing is active.
LEAST_MAGNITUDE = 1e-12
# Log magnitudes spread about this much wider than the channels beside them.
MAGNITUDE_SPREAD = 4.0


@dataclass(frozen=True)
class Architecture:
    order: int = 2
    first_kernel: int = 5
    layers: int = 14  # With none there is no WACONet, and the named inputs alone describe a pattern.
    channels: int = 32
    hidden: int = 128
    embedding: int = 64
    # A pattern past either cap is represented by a sample of its regions.
    most_nonzeros: int = 1 << 22
    most_sites: int = 1 << 23
    regions: int = 8
    # The paper's embedder and inputs, which serve its space alone.
    paper: bool = False

    @staticmethod
    def for_order(order: int, paper: bool = False) -> "Architecture":
        """The paper's WACONet for matrices; a narrower one for tensors, which have 27 taps a site."""
        if paper:
            return replace(Architecture.for_order(order), embedding=128, paper=True)
        if order == 2:
            return Architecture()
        return Architecture(order=3, first_kernel=3, channels=16, most_nonzeros=1 << 21)

    @property
    def taps(self) -> list[int]:
        """The kernel volume of each layer."""
        return [(3 if layer else self.first_kernel) ** self.order for layer in range(self.layers)]

    @property
    def pooled(self) -> int:
        """The length of WACONet's output: each layer's channels and their magnitude."""
        return self.layers * (self.channels + 1)
