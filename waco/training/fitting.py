"""Fit a cost model, keeping the epoch that chooses best on the validation examples."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from waco.model import CostModel, forward
from waco.model.architecture import Architecture
from waco.model.inputs import INPUTS
from waco.model.vocabulary import PADDING, UNKNOWN, Vocabulary
from waco.training.examples import Example
from waco.training.neighbours import build_graph
from waco.training.network import Network
from waco.training.ranking import hinge_loss, regret

_BATCH = 8
_RATE = 2e-3
_WACONET_RATE = 3e-4
_WEIGHT_DECAY = 0.7
# WACONet is most of a step's cost. So each pass through it is followed by a few that reuse its outputs.
_REPLAYS = 5


@dataclass(frozen=True)
class Verdict:
    """How well the network ranks the validation examples after an epoch."""

    epoch: int
    loss: float
    top_1_regret: float
    top_10_regret: float

    @property
    def key(self) -> tuple[float, float]:
        return self.top_1_regret + self.top_10_regret, self.loss


class _Tensors:
    """Examples as padded tensors."""

    def __init__(self, examples: Sequence[Example], vocabulary: Vocabulary) -> None:
        self.sites = [example.sites for example in examples]
        self.inputs = torch.tensor([[example.inputs[name] for name in INPUTS] for example in examples])
        encoded = torch.from_numpy(vocabulary.encode([choice for one in examples for choice in one.seconds]))
        tokens = pad_sequence(list(encoded.split([len(one.seconds) for one in examples])), batch_first=True)
        seconds = [torch.tensor(list(example.seconds.values())) for example in examples]
        self.seconds = pad_sequence(seconds, batch_first=True, padding_value=torch.nan)
        self.unknown = (tokens == UNKNOWN).any(dim=-1)
        self.tokens = tokens.clamp(min=PADDING)


def fit(
    operation: str,
    architecture: Architecture,
    training: Sequence[Example],
    validation: Sequence[Example],
    *,
    epochs: int,
    seed: int = 0,
    provenance: Mapping[str, Any] | None = None,
    on_epoch: Callable[[Verdict], None] = lambda verdict: None,
) -> CostModel:
    vocabulary = Vocabulary.of(choice for example in training for choice in example.seconds)
    with _repeatable(seed):
        network = Network(architecture, len(INPUTS), len(vocabulary.settings))
        taught, held_out = _Tensors(training, vocabulary), _Tensors(validation, vocabulary)
        verdict, weights = _descend(network, taught, held_out, epochs, on_epoch)

    examples = [*training, *validation]
    worked = {choice for one in examples for choice, seconds in one.seconds.items() if seconds < torch.inf}
    tokens = vocabulary.encode(sorted(worked))
    tokens = tokens[(tokens != UNKNOWN).all(axis=1)]
    graph = build_graph(tokens, forward.embed(weights, tokens), seed)
    record = {**(provenance or {}), "epochs": epochs, "seed": seed, "validation": asdict(verdict)}
    return CostModel(operation, architecture, INPUTS, vocabulary, weights, graph, record)


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """One thread, too: the products are small, and a team stalls badly on a machine that is also in use."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def _descend(
    network: Network, taught: _Tensors, held_out: _Tensors, epochs: int, on_epoch: Callable[[Verdict], None]
) -> tuple[Verdict, forward.Weights]:
    with torch.no_grad():
        patterns = network.patterns(taught.sites)
    network.calibrate(patterns, taught.inputs)
    rest = [weight for name, weight in network.named_parameters() if not name.startswith("waconet.")]
    groups: list[dict[str, Any]] = [
        {"params": rest},
        {"params": network.waconet.parameters(), "lr": _WACONET_RATE},
    ]
    optimiser = torch.optim.AdamW(groups, lr=_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    annealing = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)

    def step(batch: Tensor, described: Tensor) -> None:
        optimiser.zero_grad()
        costs = network(described, taught.inputs[batch], taught.tokens[batch])
        hinge_loss(costs, taught.seconds[batch]).backward()
        optimiser.step()

    best = None
    for epoch in range(1, epochs + 1):
        network.train()
        for batch in torch.randperm(len(patterns)).split(_BATCH):
            described = network.patterns([taught.sites[number] for number in batch.tolist()])
            patterns[batch] = described.detach()
            step(batch, described)
        for _ in range(_REPLAYS):
            for batch in torch.randperm(len(patterns)).split(_BATCH):
                step(batch, patterns[batch])
        annealing.step()
        verdict = _judge(network, held_out, epoch)
        if best is None or verdict.key < best[0].key:
            best = verdict, network.export()
        on_epoch(verdict)
    if best is None:
        raise ValueError("training needs at least one epoch")
    return best


@torch.no_grad()
def _judge(network: Network, held_out: _Tensors, epoch: int) -> Verdict:
    network.eval()
    costs = network(network.patterns(held_out.sites), held_out.inputs, held_out.tokens)
    loss = hinge_loss(costs, held_out.seconds.masked_fill(held_out.unknown, torch.nan))
    # The model would never propose these, so where one is the fastest that counts against it.
    costs = costs.masked_fill(held_out.unknown, torch.finfo(costs.dtype).max)
    return Verdict(
        epoch, float(loss), regret(costs, held_out.seconds, 1), regret(costs, held_out.seconds, 10)
    )
