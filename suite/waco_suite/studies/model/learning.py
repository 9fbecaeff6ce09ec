"""Train one arm of a study of the cost model, and judge it on the validation examples."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from waco.model.architecture import Architecture
from waco.model.inputs import RICH_INPUTS
from waco.training import ranking
from waco.training.descent import Loss, Pupil, Tensors, descend, repeatable
from waco.training.network import Network
from waco.training.waconet import WACONet
from waco_suite.store.samples import Origin
from waco_suite.store.studies import Row
from waco_suite.studies.model.dataset import SUBMANIFOLD_LAYERS, Dataset, Lessons

_CHANNELS = 32
# What a failed schedule, or any slower one, counts as in a regression: this many times the best.
_SLOWEST = 50.0


class _Blind(nn.Module):
    def forward(self, view: object) -> Tensor:
        return torch.ones(1, _CHANNELS)


class _DenseConv(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = ((1, 8), (8, 16), (16, 16), (16, _CHANNELS), (_CHANNELS, _CHANNELS))
        self.layers = nn.ModuleList(nn.Conv2d(before, after, 3, 2, 1, bias=False) for before, after in sizes)
        for weight in self.parameters():
            nn.init.kaiming_normal_(weight)

    def forward(self, picture: np.ndarray) -> Tensor:
        features = torch.from_numpy(picture).float()[None, None]
        for layer in self.layers:
            features = torch.relu(layer(features))
        return features.mean(dim=(2, 3))


class _Submanifold(nn.Module):
    """The sparse convolution of WACONet on tables of stride 1, of which only the last layer is pooled."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = WACONet(Architecture(first_kernel=3, layers=SUBMANIFOLD_LAYERS, channels=_CHANNELS))

    def forward(self, sites: object) -> Tensor:
        return self.layers(sites)[-1:]


def _log_times(seconds: Tensor) -> tuple[Tensor, Tensor]:
    best = seconds.nan_to_num(nan=math.inf, posinf=math.inf).amin(dim=1, keepdim=True)
    return (seconds / best).clamp(max=_SLOWEST).log(), best.log()


def _squared_error(costs: Tensor, seconds: Tensor) -> Tensor:
    relative, best = _log_times(seconds)
    # In milliseconds, so that the targets lie around zero, where an untrained network starts.
    return (costs - (relative + best + math.log(1e3)))[~seconds.isnan()].square().mean()


def _relative_squared_error(costs: Tensor, seconds: Tensor) -> Tensor:
    return (costs - _log_times(seconds)[0])[~seconds.isnan()].square().mean()


def weighted_hinge_loss(costs: Tensor, seconds: Tensor) -> Tensor:
    """The paper's hinge without near ties, where fast pairs and clear gaps weigh most."""
    logs, speed = seconds.log(), ranking.relative_speed(seconds)
    gap = logs[:, None, :] - logs[:, :, None]
    weight = speed[:, :, None] * speed.clamp(min=0.05).sqrt()[:, None, :] * gap.clamp(max=math.log(1.5))
    weight = torch.where(gap > math.log(ranking.NEAR_TIE), weight, 0)
    hinge = torch.relu(1 + costs[:, :, None] - costs[:, None, :])
    return ((weight * hinge).sum(dim=(1, 2)) / weight.sum(dim=(1, 2)).clamp(min=1e-12)).mean()


_EXTRACTORS = {"none": _Blind, "picture": _DenseConv, "submanifold": _Submanifold}
_LOSSES: dict[str, Loss] = {
    "focused": ranking.focused_loss,
    "weighted": weighted_hinge_loss,
    "hinge": ranking.plain_hinge_loss,
    "regression": _squared_error,
    "relative": _relative_squared_error,
}


def train_network(
    data: Dataset,
    epochs: int,
    seed: int,
    *,
    loss: str,
    inputs: Sequence[str] = RICH_INPUTS,
    extractor: str = "waconet",
    views: Mapping[Origin, Any] | None = None,
    patterns: int | None = None,
    steps: int | None = None,
) -> list[Row]:
    """The last epoch is judged, since choosing one by the validation examples would flatter every arm."""
    data = data.first(patterns) if patterns else data
    with repeatable(seed):
        architecture = (
            Architecture() if extractor == "waconet" else Architecture(layers=1, channels=_CHANNELS)
        )
        pupils, judges = [], []
        for lessons in data.lessons.values():
            network = Network(architecture, len(inputs), len(lessons.vocabulary.settings))
            if extractor != "waconet":
                network.waconet = _EXTRACTORS[extractor]()
            pairs = zip(lessons.examples, lessons.origins, strict=True)
            examples = [
                replace(example, sites=views[origin]) if views else example for example, origin in pairs
            ]
            tensors = partial(Tensors, vocabulary=lessons.vocabulary, inputs=inputs)
            pupils.append(Pupil(network, tensors(examples[: lessons.taught]), _LOSSES[loss]))
            judges.append(tensors(examples[lessons.taught :]))
        rows: list[Row] = [{"op": name, "curve": []} for name in data.lessons]
        for done in descend(pupils, epochs, steps=steps):
            for row, pupil, judge in zip(rows, pupils, judges, strict=True):
                costs = judge.costs(pupil.network)
                row["curve"].append([done, round(float(pupil.loss(costs, judge.seconds)), 5)])
                row |= _judge(costs, judge.seconds)
                row["hinge"] = float(ranking.plain_hinge_loss(costs, judge.seconds))
    return rows


def train_trees(data: Dataset, epochs: int, seed: int, statistics: Mapping[Origin, np.ndarray]) -> list[Row]:
    """Boosted trees on the logarithm of a time over its pattern's best, weighted towards the fast."""
    return [{"op": name, **_trees(each, epochs, seed, statistics)} for name, each in data.lessons.items()]


def _trees(data: Lessons, epochs: int, seed: int, statistics: Mapping[Origin, np.ndarray]) -> Row:
    from sklearn.ensemble import HistGradientBoostingRegressor

    tensors = Tensors(data.examples, data.vocabulary, RICH_INPUTS)
    owners, places = np.nonzero(~tensors.seconds.isnan().numpy())
    settings = np.zeros((len(tensors.tokens), len(data.vocabulary.settings) + 1), np.float32)
    np.put_along_axis(settings, tensors.tokens.numpy().astype(np.int64), 1, axis=1)
    described = np.hstack(
        [tensors.inputs.numpy(), np.array([statistics[one] for one in data.origins], np.float32)]
    )
    features = np.hstack([described[owners], settings[tensors.numbers.numpy()[owners, places], 1:]])
    targets, taught = _log_times(tensors.seconds)[0].numpy()[owners, places], owners < data.taught
    trees = HistGradientBoostingRegressor(
        max_iter=25 * epochs, learning_rate=0.1, max_features=0.4, early_stopping=False, random_state=seed
    )
    trees.fit(features[taught], targets[taught], sample_weight=np.exp(-targets[taught] / 2))
    costs = np.zeros(tensors.seconds.shape, np.float32)
    costs[owners[~taught], places[~taught]] = trees.predict(features[~taught])
    return _judge(torch.from_numpy(costs)[data.taught :], tensors.seconds[data.taught :])


def _judge(costs: Tensor, seconds: Tensor) -> Row:
    return {
        "misordered": ranking.misordered(costs, seconds),
        "first": 1 - ranking.regret(costs, seconds, 1),
        "five": 1 - ranking.regret(costs, seconds, 5),
    }
