"""Fit cost models, each keeping the late epoch with the least validation loss."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from waco.model import CostModel, forward, paper
from waco.model.architecture import Architecture
from waco.model.cost import USUAL_ERROR
from waco.model.inputs import RICH_INPUTS
from waco.model.vocabulary import UNKNOWN, Vocabulary
from waco.training.descent import Pupil, Tensors, descend, repeatable
from waco.training.examples import Example, typical_error
from waco.training.neighbours import build_graph
from waco.training.network import Network
from waco.training.paper import PaperNetwork
from waco.training.ranking import cost_scale, focused_loss, plain_hinge_loss, regret
from waco_kernels.space.knobs import Choice

_LEAST_SCALE = 0.02  # So that the costs keep their order, however little the validation patterns bear it out.
_DOUBTING_PATTERNS = 5
_MOST_CHOICES = 2000  # In the graph, which every tuning loads.


@dataclass(frozen=True)
class Course:
    """One operation's examples. With `start`, a model of the same architecture, go on from that."""

    operation: str
    training: Sequence[Example]
    validation: Sequence[Example]
    start: CostModel | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class EpochScore:
    """How well the network ranks the validation examples after an epoch."""

    epoch: int
    steps: int
    loss: float
    top_1_regret: float
    top_10_regret: float


def fit(
    operation: str,
    architecture: Architecture,
    training: Sequence[Example],
    validation: Sequence[Example],
    *,
    epochs: int,
    seed: int = 0,
    start: CostModel | None = None,
) -> CostModel:
    return fit_together(architecture, [Course(operation, training, validation, start)], epochs, seed)[0]


def fit_together(
    architecture: Architecture,
    courses: Sequence[Course],
    epochs: int,
    seed: int = 0,
    on_epoch: Callable[[list[EpochScore]], None] = lambda scores: None,
) -> list[CostModel]:
    """One WACONet serves them all. It knows a pattern again where their examples share its `sites`."""
    if epochs < 1:
        raise ValueError("training needs at least one epoch")
    with repeatable(seed):
        fits = [_Fit(architecture, course) for course in courses]
        pupils, fine_tuning = [one.pupil for one in fits], courses[0].start is not None
        for epoch, steps in enumerate(descend(pupils, epochs, fine_tuning=fine_tuning), start=1):
            # A few validation patterns would often crown a network that has barely trained.
            on_epoch([one.validate(epoch, steps, eligible=2 * epoch > epochs) for one in fits])
    return [one.model(seed) for one in fits]


class _Fit:
    def __init__(self, architecture: Architecture, course: Course) -> None:
        if architecture.paper:
            rewritten = ([*map(_as_permutations, some)] for some in (course.training, course.validation))
            course = replace(course, training=next(rewritten), validation=next(rewritten))
        self._architecture, self._course, start = architecture, course, course.start
        choices = list(dict.fromkeys(choice for example in course.training for choice in example.seconds))
        self._vocabulary = Vocabulary.of([*choices, start.vocabulary.settings] if start else choices)
        inputs = paper.shape_inputs(architecture.order) if architecture.paper else RICH_INPUTS
        self._inputs = start.inputs if start else inputs
        sizes = architecture, len(self._inputs), len(self._vocabulary.settings)
        network = PaperNetwork(*sizes, paper.slots(choices[0])) if architecture.paper else Network(*sizes)
        if start:
            weights = start.weights if architecture.paper else start.weights_in_log_time
            network.restore(weights, self._vocabulary.encode([start.vocabulary.settings])[0])
        tensors = partial(Tensors, vocabulary=self._vocabulary, inputs=self._inputs)
        loss = plain_hinge_loss if architecture.paper else focused_loss
        self.pupil = Pupil(network, tensors(course.training), loss)
        self._held_out = tensors(course.validation)
        self._scores: list[EpochScore] = []
        self._best: tuple[EpochScore, dict[str, np.ndarray], dict[str, float]] | None = None

    def validate(self, epoch: int, steps: int, eligible: bool) -> EpochScore:
        held_out, network = self._held_out, self.pupil.network
        costs, seconds = held_out.costs(network), held_out.seconds
        lost = self.pupil.loss(costs, seconds.masked_fill(held_out.unknown, torch.nan))
        # The model would never propose these, so where one is the fastest that counts against it.
        ranked = costs.masked_fill(held_out.unknown, torch.finfo(costs.dtype).max)
        score = EpochScore(epoch, steps, float(lost), regret(ranked, seconds, 1), regret(ranked, seconds, 10))
        self._scores.append(score)
        if eligible and (self._best is None or score.loss < self._best[0].loss):
            if self._architecture.paper:
                units = {"cost_scale": max(cost_scale(costs, seconds), _LEAST_SCALE)}
            else:
                units = {"cost_scale": 1.0, "error": _error(costs, seconds)}
            self._best = score, network.export(), units
        return score

    def model(self, seed: int) -> CostModel:
        assert self._best is not None
        (score, weights, units), course, start = self._best, self._course, self._course.start
        threads = [round(2 ** example.inputs["threads"]) for example in course.training]
        record = {**course.provenance, "epochs": len(self._scores), "seed": seed, "validation": asdict(score)}
        record["curve"] = [
            [one.steps, round(one.loss, 5), round(one.top_1_regret, 4)] for one in self._scores
        ]
        record, worked = record | units, set(_most_useful([*course.training, *course.validation]))
        if start:
            worked.update(map(start.vocabulary.decode, start.graph.tokens))
            threads += start.trained_threads
            record["fine_tuned_from"] = {"hash": start.hash, **start.provenance}
        record["threads"] = [min(threads), max(threads)]
        tokens = self._vocabulary.encode(sorted(worked))
        tokens = tokens[(tokens != UNKNOWN).all(axis=1)]
        embed = paper.embed if self._architecture.paper else forward.embed
        graph = build_graph(tokens, embed(weights, tokens), seed)
        about = course.operation, self._architecture, self._inputs, self._vocabulary
        return CostModel(*about, weights, graph, record)


def _error(costs: torch.Tensor, seconds: torch.Tensor) -> float:
    """A few patterns prove little, so their error is pulled towards the usual one."""
    found = typical_error(costs.numpy(), seconds.numpy())
    return (len(costs) * found + _DOUBTING_PATTERNS * USUAL_ERROR) / (len(costs) + _DOUBTING_PATTERNS)


def _most_useful(examples: Sequence[Example]) -> list[Choice]:
    """Of the choices that worked, those that came nearest to winning somewhere."""
    slowdowns: dict[Choice, float] = {}
    for example in examples:
        best = min(example.seconds.values())
        for choice, seconds in example.seconds.items():
            if seconds / best < slowdowns.get(choice, np.inf):
                slowdowns[choice] = seconds / best
    return sorted(slowdowns, key=slowdowns.__getitem__)[:_MOST_CHOICES]


def _as_permutations(example: Example) -> Example:
    seconds = {paper.as_permutations(choice): time for choice, time in example.seconds.items()}
    return replace(example, seconds=seconds)
