"""The samples of the matrix operations that the studies of the cost model share."""

import hashlib
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from waco.model.architecture import Architecture
from waco.model.vocabulary import Vocabulary
from waco.training.examples import Example
from waco_kernels.errors import InputError
from waco_suite.collect.examples import Corpus, Division, divide
from waco_suite.store.samples import Origin, read_samples
from waco_suite.workers.progress import Progress

SUBMANIFOLD_LAYERS = 6
NO_WACONET = Architecture(layers=0)
_OPERATIONS = ("spmv", "spmm", "sddmm")


@dataclass(frozen=True)
class Lessons:
    """One operation. The first `taught` examples are for training. The rest hold only known settings."""

    examples: Sequence[Example]
    origins: Sequence[Origin]
    taught: int
    vocabulary: Vocabulary

    def only(self, origins: set[Origin]) -> "Lessons":
        """Taught by these alone, and judged as before."""
        kept = [n for n, origin in enumerate(self.origins) if n >= self.taught or origin in origins]
        examples, owners = [self.examples[n] for n in kept], [self.origins[n] for n in kept]
        return Lessons(examples, owners, len(kept) - len(self.origins) + self.taught, self.vocabulary)


@dataclass(frozen=True)
class Dataset:
    lessons: Mapping[str, Lessons]
    taught: Sequence[Origin]  # The patterns, in a random order.

    @property
    def origins(self) -> set[Origin]:
        return {origin for each in self.lessons.values() for origin in each.origins}

    def first(self, count: int) -> "Dataset":
        lessons = {name: each.only(set(self.taught[:count])) for name, each in self.lessons.items()}
        return Dataset({name: each for name, each in lessons.items() if each.taught}, self.taught[:count])

    def describe(self) -> dict[str, Any]:
        times = [
            list(example.seconds.values()) for each in self.lessons.values() for example in each.examples
        ]
        return {
            "samples": hashlib.sha256(repr(times).encode()).hexdigest()[:12],
            "training patterns": len(self.taught),
            "validation patterns": len(self.origins) - len(self.taught),
            "measurements": sum(map(len, times)),
        }


def load(
    samples: Sequence[Path],
    corpus: Corpus,
    architecture: Architecture,
    patterns: int,
    max_nnz: int | None,
    progress: Progress,
) -> Dataset:
    """At most so many patterns to learn from, and as many to be judged on."""
    measured = read_samples(samples)
    names = [name for name in _OPERATIONS if name in measured.operations] or ["spmm"]
    divisions = {name: divide(measured, name, seed=0) for name in names}
    judged = {origin for each in divisions.values() for origin, _ in each.validation}
    taught = {origin for each in divisions.values() for origin, _ in each.training} - judged
    progress.stage("Reading patterns", min(patterns, len(taught)) + min(patterns, len(judged)))

    def is_small(origin: Origin) -> bool:
        return max_nnz is None or corpus.describe(origin, NO_WACONET)[1]["nonzeros"] <= math.log1p(max_nnz)

    training, validation = (
        list(islice(filter(is_small, random.Random(0).sample(sorted(some, key=repr), len(some))), patterns))
        for some in (taught, judged)
    )
    for origin in (*training, *validation):
        corpus.describe(origin, architecture)
        progress.advance()
    found = {
        name: _lessons(each, {*training}, {*validation}, corpus, architecture)
        for name, each in divisions.items()
    }
    if not (lessons := {name: each for name, each in found.items() if 0 < each.taught < len(each.examples)}):
        raise InputError("no validation pattern has two samples whose settings were also seen in training")
    return Dataset(lessons, training)


def _lessons(
    division: Division, taught: set[Origin], judged: set[Origin], corpus: Corpus, architecture: Architecture
) -> Lessons:
    read = partial(division.examples, corpus=corpus, architecture=architecture, advance=lambda: None)
    training = [key for key in division.training if key[0] in taught]
    validation = [key for key in division.validation if key[0] in judged]
    examples, origins = read(training), [origin for origin, _ in training]
    vocabulary = Vocabulary.of({choice for example in examples for choice in example.seconds})
    known = set(vocabulary.settings)
    for (origin, _), example in zip(validation, read(validation), strict=True):
        seconds = {choice: time for choice, time in example.seconds.items() if known.issuperset(choice)}
        if len(seconds) > 1 and min(seconds.values()) < math.inf:
            examples.append(replace(example, seconds=seconds))
            origins.append(origin)
    return Lessons(examples, origins, len(training), vocabulary)
