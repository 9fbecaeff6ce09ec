"""Choosing the five formats, and growing the classifier that picks among them."""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from waco_baselines.tuners.best_format.classifier import Classifier
from waco_kernels.errors import InputError
from waco_kernels.space.knobs import Choice

FORMATS = 5
_TREES, _LEAVES, _FOLDS = 48, 96, 5
_HOPELESS = 4  # Times the best. An average counts no time, and no refusal, as more.
# Cross-validated: the slowdown at which a tree stops telling formats apart, and a leaf's fewest cases.
_SETTINGS = tuple(itertools.product((2, _HOPELESS), (3, 1, 6)))


@dataclass(frozen=True)
class Case:
    """One pattern in one setting. A candidate that failed, or that the pattern doesn't admit, has no time."""

    family: str
    features: Mapping[str, float]
    seconds: Mapping[Choice, float]


def fit(
    candidates: Mapping[Choice, Hashable], training: Sequence[Case], validation: Sequence[Case], seed: int = 0
) -> Classifier:
    """`candidates` gives each one's format. The validation cases only judge the result."""
    formats = commonest_winners(candidates, training)
    training, costs = _costs(formats, training)
    families = sorted({case.family for case in training})
    folds = [set(families[start::_FOLDS]) for start in range(min(_FOLDS, len(families)))]

    def held_out_cost(setting: tuple[int, int]) -> float:
        total = 0.0
        for fold in folds if len(folds) > 1 else ():
            forest = _grow(formats, [case for case in training if case.family not in fold], *setting, seed)
            judged = judge(forest, [case for case in training if case.family in fold])
            total += judged["cases"] * math.log(judged["classifier"]["slowdown"])
        return total

    classifier = _grow(formats, training, *min(_SETTINGS, key=held_out_cost), seed)
    wins = np.bincount(costs.argmin(axis=1), minlength=len(formats)).tolist()
    record = {"cases": len(training), "wins": wins, "validation": judge(classifier, validation)}
    return replace(classifier, record=record)


def _grow(formats: Sequence[Choice], cases: Sequence[Case], worst: int, leaf: int, seed: int) -> Classifier:
    """The trees learn each format's slowdown, so a near miss counts for little and a bad one for much."""
    from sklearn.ensemble import ExtraTreesRegressor

    names = tuple(cases[0].features)
    forest = ExtraTreesRegressor(
        _TREES, min_samples_leaf=leaf, max_leaf_nodes=_LEAVES, max_features=0.5, random_state=seed
    )
    inputs = [[case.features[name] for name in names] for case in cases]
    goals = np.minimum(_costs(formats, cases)[1], math.log(worst))
    trees = [each.tree_ for each in forest.fit(inputs, goals if len(formats) > 1 else goals[:, 0])]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [
        np.stack([tree.children_left, tree.children_right], axis=1) + root
        for tree, root in zip(trees, roots, strict=True)
    ]
    return Classifier(
        tuple(formats),
        names,
        {},
        roots.astype(np.int16),
        np.concatenate([np.maximum(tree.feature, -1) for tree in trees]).astype(np.int8),
        np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        np.concatenate(children).astype(np.int16),
        np.concatenate([tree.value[:, :, 0] for tree in trees]).astype(np.float16),
    )


def commonest_winners(candidates: Mapping[Choice, Hashable], cases: Sequence[Case]) -> list[Choice]:
    """The five formats that win most often. Each one's default schedule is its best on average."""
    choices = list(candidates)
    means = np.minimum(_costs(choices, cases)[1], math.log(_HOPELESS)).mean(axis=0)
    defaults: dict[Hashable, Choice] = {}
    for number in np.argsort(means, kind="stable"):
        defaults.setdefault(candidates[choices[number]], choices[number])
    formats = list(defaults.values())
    # The second count is among the five alone.
    for _ in range(2):
        wins = np.bincount(_costs(formats, cases)[1].argmin(axis=1), minlength=len(formats))
        formats = [formats[number] for number in np.argsort(-wins, kind="stable")[:FORMATS]]
    return formats


def judge(classifier: Classifier, cases: Sequence[Case]) -> dict[str, Any]:
    """Beside always choosing the commonest. Where a pattern doesn't admit a format, both take their next."""
    cases, costs = _costs(classifier.formats, cases)

    def scores(rankings: Sequence[Sequence[int]]) -> dict[str, float]:
        paid = np.array(
            [next(filter(math.isfinite, row[order])) for row, order in zip(costs, rankings, strict=True)]
        )
        return {"slowdown": float(np.exp(paid.mean())), "accuracy": float(np.mean(paid == 0))}

    return {
        "cases": len(cases),
        "classifier": scores([classifier.ranking(case.features) for case in cases]),
        "commonest": scores([list(range(len(classifier.formats)))] * len(cases)),
    }


def _costs(choices: Sequence[Choice], cases: Sequence[Case]) -> tuple[list[Case], np.ndarray]:
    """The cases where some choice has a time, and there the logarithm of each time over the least."""
    timed = [case for case in cases if any(choice in case.seconds for choice in choices)]
    if not timed:
        raise InputError("a split of the samples has no time for any of the formats")
    logarithms = np.log([[case.seconds.get(choice, math.inf) for choice in choices] for case in timed])
    return timed, logarithms - logarithms.min(axis=1, keepdims=True)
