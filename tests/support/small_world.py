"""A small world whose fastest schedule is known: it depends on whether a pattern is made of blocks."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse

from waco.model.architecture import Architecture
from waco.model.inputs import pattern_inputs, setting_inputs
from waco.model.sites import find_sites
from waco.training.examples import Example
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse

CHOICES = [
    (("family", family), *zip(knobs, map(str, values), strict=True))
    for family, knobs in (("rows", "abcd"), ("blocks", "abe"), ("slices", "af"))
    for values in itertools.product(range(6), repeat=len(knobs))
]


def pattern(seed, blocked):
    random = np.random.default_rng(seed)
    side = 4 if blocked else 1
    mask = np.kron(random.random((64 // side, 64 // side)) < random.uniform(0.1, 0.2), np.ones((side, side)))
    return Sparse.from_scipy(scipy.sparse.csr_array(mask))


def true_seconds(choice, blocked):
    settings = dict(choice)
    family = {"rows": 2 if blocked else 1, "blocks": 1 if blocked else 2, "slices": 3}[settings["family"]]
    return 1e-4 * family * (1 + 0.15 * abs(int(settings["a"]) - (4 if blocked else 1)))


@pytest.fixture(scope="session")
def target():
    return Target.detect(threads=1)


@pytest.fixture(scope="session")
def world():
    return SimpleNamespace(choices=CHOICES, pattern=pattern, seconds=true_seconds)


@pytest.fixture(scope="session")
def examples(target):
    architecture = Architecture(layers=4, channels=8)
    made = []
    for seed in range(48):
        random, blocked = np.random.default_rng(seed), seed % 2
        sparse = pattern(seed, blocked)
        # Each family equally often, however many choices it has.
        sizes = {"rows": 6**4, "blocks": 6**3, "slices": 6**2}
        chances = np.array([1 / sizes[choice[0][1]] for choice in CHOICES]) / 3
        drawn = [CHOICES[number] for number in random.choice(len(CHOICES), 60, replace=False, p=chances)]
        seconds = {choice: true_seconds(choice, blocked) * random.uniform(0.99, 1.01) for choice in drawn}
        inputs = pattern_inputs(sparse) | setting_inputs(32, 4, 1, target.unit.bytes)
        made.append(Example(find_sites(sparse, architecture), inputs, seconds))
    return architecture, made


@pytest.fixture(scope="session")
def trained(examples):
    from waco.training.fitting import Course, fit_together

    architecture, made = examples
    scores = []
    [model] = fit_together(architecture, [Course("spmm", made[:40], made[40:])], 8, on_epoch=scores.extend)
    return SimpleNamespace(model=model, scores=scores)
