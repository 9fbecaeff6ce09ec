"""Gradient descent on networks that may share one view of the pattern, epoch by epoch."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from waco.model.inputs import input_values
from waco.model.vocabulary import PADDING, UNKNOWN, Vocabulary
from waco.training.examples import Example
from waco.training.network import Network

_BATCH, _CHOICES = 16, 64  # Examples in a step, and the most choices of each.
_FEWEST_STEPS = 16  # In a pass, however few the examples are.
_PASSES = 6  # In an epoch.
_RATE, _WACONET_RATE = 3e-3, 6e-4
_WEIGHT_DECAY = 0.7
_FEW = 200  # Examples. With more, a network is held back less.
# A trained network is only nudged, so that a few new samples don't wash out the many old ones.
_FINE_TUNING_PACE = 0.25

Loss = Callable[[Tensor, Tensor], Tensor]


class Tensors:
    """Examples as padded tensors. `numbers` name the rows of `tokens`, which are the distinct choices."""

    def __init__(self, examples: Sequence[Example], vocabulary: Vocabulary, inputs: Sequence[str]) -> None:
        self.sites = [example.sites for example in examples]
        self.inputs = torch.tensor([input_values(example.inputs, inputs) for example in examples])
        places: dict[Any, int] = {}
        numbers = [[places.setdefault(choice, len(places)) for choice in one.seconds] for one in examples]
        self.numbers = pad_sequence([*map(torch.tensor, numbers)], batch_first=True)
        seconds = [torch.tensor(list(example.seconds.values())) for example in examples]
        self.seconds = pad_sequence(seconds, batch_first=True, padding_value=torch.nan)
        tokens = torch.from_numpy(vocabulary.encode(list(places)))
        self.unknown = (tokens == UNKNOWN).any(dim=-1)[self.numbers]
        self.tokens = tokens.clamp(min=PADDING)

    @torch.no_grad()
    def costs(self, network: Network, pooled: Tensor | None = None) -> Tensor:
        network.eval()
        pooled = network.pool(self.sites) if pooled is None else pooled
        return network(pooled, self.inputs, self.tokens, self.numbers)


@dataclass
class Pupil:
    """A network with what it learns from."""

    network: Network
    taught: Tensors
    loss: Loss

    def lost(self, rows: Tensor, pooled: Tensor) -> Tensor:
        """On some of the choices of these examples."""
        seconds, numbers = self.taught.seconds[rows], self.taught.numbers[rows]
        drawn = (torch.rand_like(seconds) + seconds.isnan()).topk(
            min(_CHOICES, seconds.shape[1]), largest=False
        )
        distinct, numbers = numbers.gather(1, drawn.indices).unique(return_inverse=True)
        costs = self.network(pooled, self.taught.inputs[rows], self.taught.tokens[distinct], numbers)
        return self.loss(costs, seconds.gather(1, drawn.indices))


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """One thread, too: the products are small, and a team stalls badly on a machine that is also in use."""
    threads, flushing = torch.get_num_threads(), not torch.tensor(1e-30) * 1e-10
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # The moments of unused weights decay into those, which are slow.
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(flushing)


def descend(
    pupils: Sequence[Pupil], epochs: int, *, steps: int | None = None, fine_tuning: bool = False
) -> Iterator[int]:
    """Train in place, yielding the steps so far after each epoch. All get the first one's WACONet.

    With a WACONet an epoch has one step for each pattern, and with none it is six passes in batches.
    `steps`, if given, are the first kind, and are shared among the epochs.
    """
    extractor, pace = pupils[0].network.waconet, _FINE_TUNING_PACE if fine_tuning else 1.0
    groups: list[dict[str, Any]] = [{"params": [*extractor.parameters()], "lr": pace * _WACONET_RATE}]
    remembered = []
    for pupil in pupils:
        network, inputs = pupil.network, pupil.taught.inputs
        network.waconet, network.caution = extractor, min(1.0, math.sqrt(_FEW / len(inputs)))
        with torch.no_grad():
            remembered.append(network.pool(pupil.taught.sites))
        if fine_tuning:
            network.widen(inputs)
        else:
            network.calibrate(remembered[-1], inputs)
        own = [weight for name, weight in network.named_parameters() if not name.startswith("waconet.")]
        groups.append(
            {"params": own, "lr": pace * _RATE, "weight_decay": pace * _WEIGHT_DECAY * network.caution**2}
        )
    optimiser = torch.optim.AdamW(groups, weight_decay=0.01, fused=True)
    by_pattern = bool(groups[0]["params"]) or steps is not None
    count, losses = (_pattern_steps if by_pattern else _batch_steps)(pupils, remembered)
    count = math.ceil(steps / epochs) if steps else count
    annealing = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * count)
    for epoch in range(1, epochs + 1):
        for pupil in pupils:
            pupil.network.train()
        for loss in islice(losses, count):
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            annealing.step()
        yield epoch * count


def _batch_steps(pupils: Sequence[Pupil], pooled: Sequence[Tensor]) -> tuple[int, Iterator[Tensor]]:
    """The steps of an epoch, and each one's loss without end."""
    counts = [max(math.ceil(len(each) / _BATCH), min(len(each) // 4, _FEWEST_STEPS), 1) for each in pooled]

    def losses() -> Iterator[Tensor]:
        while True:
            for pupil, own, count in zip(pupils, pooled, counts, strict=True):
                for rows in torch.randperm(len(own)).tensor_split(count):
                    yield pupil.lost(rows, own[rows])

    return _PASSES * sum(counts), losses()


def _pattern_steps(pupils: Sequence[Pupil], remembered: Sequence[Tensor]) -> tuple[int, Iterator[Tensor]]:
    """WACONet is most of a step's cost. So it reads one pattern, and its earlier outputs fill the batch."""
    uses: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, pupil in enumerate(pupils):
        for row, sites in enumerate(pupil.taught.sites):
            uses[id(sites)][number].append(row)
    patterns = list(uses.values())

    def losses() -> Iterator[Tensor]:
        while True:
            for place in torch.randperm(len(patterns)).tolist():
                first, rows = next(iter(patterns[place].items()))
                pooled, parts = pupils[first].network.pool([pupils[first].taught.sites[rows[0]]]), []
                for number, rows in patterns[place].items():
                    remembered[number][rows] = pooled.detach()
                    others = torch.randint(len(remembered[number]), (max(0, _PASSES - len(rows)),))
                    both = torch.cat([pooled.expand(len(rows), -1, -1), remembered[number][others]])
                    parts.append(pupils[number].lost(torch.cat([torch.tensor(rows), others]), both))
                yield torch.stack(parts).sum()

    return len(patterns), losses()
