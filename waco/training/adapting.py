"""Fit a trained model to another machine, in NumPy alone.

How a pattern is read stays as it is, since a few hundred patterns would only spoil that. The schedule's
embedder and the head learn, by the focused loss of `ranking.py`, and are pulled back towards their start.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from waco.model import CostModel
from waco.model.forward import Weights, relu
from waco.model.vocabulary import PADDING, Vocabulary
from waco.training.examples import SMALL_ERROR, Example, errors, focus, typical_error

_STEPS, _BATCH = 400, 8
_RATE, _PULL = 1e-3, 0.02
_FIRST_MOMENT, _SECOND_MOMENT = 0.9, 0.99
_TABLE = "settings.weight"


def example_costs(model: CostModel, example: Example) -> np.ndarray:
    """Infinite for a choice that the model can't score, and so would never propose."""
    costs = model.score(model.described(example.sites, example.inputs), list(example.seconds))
    return np.where(np.isnan(costs), np.inf, costs)


def regrets(model: CostModel, examples: Sequence[Example], most: int) -> np.ndarray:
    """The mean share of the best speed that is lost by timing only the first choice, the first two, ..."""
    kept = []
    for example in examples:
        seconds = np.array(list(example.seconds.values()))
        best = np.minimum.accumulate(seconds[np.argsort(example_costs(model, example), kind="stable")])
        kept.append(seconds.min() / best.take(range(most), mode="clip"))
    return 1 - np.mean(kept, axis=0)


def measured_error(model: CostModel, examples: Sequence[Example]) -> float:
    """What `CostModel.error` should say, if the model has not learnt from these."""
    found = []
    for example in examples:
        costs, seconds = example_costs(model, example), np.array(list(example.seconds.values()))
        known = np.isfinite(costs)
        found += [typical_error(model.cost_scale * costs[known], seconds[known])] if known.any() else []
    return float(np.mean(found))


def adapt(model: CostModel, examples: Sequence[Example], provenance: Mapping[str, Any]) -> CostModel:
    """Settings that the model has never seen join its vocabulary."""
    seen = Vocabulary.of(choice for example in examples for choice in example.seconds).settings
    vocabulary = Vocabulary(tuple(dict.fromkeys([*model.vocabulary.settings, *seen])))
    added = len(vocabulary.settings) - len(model.vocabulary.settings)
    start = {**model.weights_in_log_time, _TABLE: np.pad(model.weights[_TABLE], ((0, added), (0, 0)))}
    lessons = []
    for example in examples:
        tokens = vocabulary.encode(list(example.seconds))
        held = np.zeros((len(tokens), 1 + len(vocabulary.settings)), np.float32)
        np.put_along_axis(held, tokens, 1, axis=1)
        held[:, PADDING] = 0
        seconds = np.array(list(example.seconds.values()), np.float32)
        lessons.append((model.described(example.sites, example.inputs), held, seconds))
    threads = [*model.trained_threads, *(round(2 ** example.inputs["threads"]) for example in examples)]
    record = {
        **provenance,
        "machines": {**model.provenance.get("machines", {}), **provenance["machines"]},
        "threads": [min(threads), max(threads)],
        "cost_scale": 1.0,
        "fine_tuned_from": {"hash": model.hash, **model.provenance},
    }
    return replace(model, vocabulary=vocabulary, weights=_descend(start, lessons), provenance=record, hash="")


def _descend(start: Weights, lessons: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> Weights:
    """Adam, at a rate that falls to nothing."""
    weights, random = dict(start), np.random.default_rng(0)
    means: dict[str, Any] = dict.fromkeys(start, 0)
    squares = dict(means)
    for step in range(1, _STEPS + 1):
        batch = [
            gradients(weights, *lessons[number]) for number in random.integers(len(lessons), size=_BATCH)
        ]
        pace = 1 - step / _STEPS
        for name in batch[0]:
            slope = sum(each[name] for each in batch)
            means[name] += (1 - _FIRST_MOMENT) * (slope - means[name])
            squares[name] += (1 - _SECOND_MOMENT) * (slope**2 - squares[name])
            spread = np.sqrt(squares[name] / (1 - _SECOND_MOMENT**step)) + 1e-6
            change = _RATE * means[name] / spread + _PULL * (weights[name] - start[name])
            weights[name] = weights[name] - pace * change
    return weights


def gradients(weights: Weights, feature: np.ndarray, held: np.ndarray, seconds: np.ndarray) -> Weights:
    """Of one pattern's loss. `held` marks each choice's settings."""
    inputs: dict[str, np.ndarray] = {}
    found: dict[str, np.ndarray] = {}

    def forward(name: str, values: np.ndarray) -> np.ndarray:
        inputs[name] = values
        return values @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def backward(name: str, slopes: np.ndarray) -> np.ndarray:
        found[f"{name}.weight"], found[f"{name}.bias"] = slopes.T @ inputs[name], slopes.sum(axis=0)
        return slopes @ weights[f"{name}.weight"]

    embeddings = forward("to_embedding", relu(held @ weights[_TABLE]))
    joined = relu(forward("head_schedule", embeddings) + forward("head_feature", feature[None]))
    costs = forward("head_cost", relu(forward("head_hidden", joined)))
    logs, weighing = focus(costs[:, 0], seconds)
    pulls = weighing * np.clip(errors(costs[:, 0], logs, weighing) / SMALL_ERROR, -1, 1)
    slopes = (pulls - weighing * pulls.sum())[:, None]
    for name in ("head_cost", "head_hidden"):
        slopes = backward(name, slopes) * (inputs[name] > 0)
    backward("head_feature", slopes.sum(axis=0, keepdims=True))
    slopes = backward("to_embedding", backward("head_schedule", slopes)) * (inputs["to_embedding"] > 0)
    return found | {_TABLE: held.T @ slopes}
