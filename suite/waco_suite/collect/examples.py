"""From collected samples back to their patterns, and so to the examples that training reads."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from waco.model.architecture import Architecture
from waco.model.inputs import pattern_inputs, setting_inputs
from waco.model.sites import Sites, find_sites
from waco.training.examples import Example
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.tensor.sparse import Sparse
from waco_suite.corpus.augment import augment
from waco_suite.corpus.held_out import held_out_hashes
from waco_suite.corpus.sources import Source, resolve
from waco_suite.corpus.suites import SUITES
from waco_suite.store.samples import Origin, Samples, Setting

_HELD_OUT_SHARE = 0.2

Key = tuple[Origin, Setting]


class Corpus:
    """Finds the patterns that samples name, and reads each once however many operations use it.

    A pattern whose hash is among the `statistics` needs no file, unless WACONet is to read it.
    """

    def __init__(
        self, folders: Sequence[Path], statistics: Mapping[str, dict[str, float]] | None = None
    ) -> None:
        self._statistics = statistics or {}
        found = resolve([str(folder) for folder in folders]) if folders else []
        self._files = [source for source in found if source.split != "test"]
        self._generated = {source.name: source for suite in SUITES.values() for source in suite()}
        self._hashes: dict[Source, str | None] = {}
        self._read: dict[tuple[str, Architecture], tuple[Sites, dict[str, float]]] = {}
        self._originals: dict[str, Sparse] = {}

    def pattern(self, origin: Origin) -> Sparse:
        # Samples are read in the order of their sources, so a source's variants come together.
        pattern = self._originals.get(origin.source_hash) or self._find(origin)
        self._originals = {origin.source_hash: pattern}
        if origin.augmentation is not None:
            pattern = augment(pattern, origin.augmentation)
        if pattern.pattern_hash != origin.pattern_hash:
            raise InputError(f"augmenting {origin.source} no longer gives the pattern that was measured")
        return pattern

    def describe(self, origin: Origin, architecture: Architecture) -> tuple[Sites, dict[str, float]]:
        if not architecture.layers and origin.pattern_hash in self._statistics:
            return Sites((), 0), self._statistics[origin.pattern_hash]
        if (key := (origin.pattern_hash, architecture)) not in self._read:
            pattern = self.pattern(origin)
            self._read[key] = find_sites(pattern, architecture), pattern_inputs(pattern)
        return self._read[key]

    def _find(self, origin: Origin) -> Sparse:
        """The hash decides. The name only says where to look first, since files get renamed."""
        if origin.generated:
            candidates = [self._generated[origin.source]] if origin.source in self._generated else []
        else:
            candidates = sorted(self._files, key=lambda source: source.name != origin.source)
        for source in candidates:
            if self._hashes.get(source, origin.source_hash) == origin.source_hash:
                try:
                    pattern = source.load()
                except InputError:
                    if source.name == origin.source:
                        raise
                    self._hashes[source] = None
                    continue
                self._hashes[source] = pattern.pattern_hash
                if pattern.pattern_hash == origin.source_hash:
                    return pattern
        if origin.generated:
            raise InputError(f"no built-in suite still generates {origin.source} as it was measured")
        raise InputError(f"no file under --corpus has the pattern that was measured as {origin.source}")


@dataclass(frozen=True)
class Division:
    """One operation's usable samples, divided into those that teach and those that choose the epoch."""

    samples: Samples
    training: list[Key]
    validation: list[Key]

    def examples(
        self, keys: Sequence[Key], corpus: Corpus, architecture: Architecture, advance: Callable[[], None]
    ) -> list[Example]:
        examples = []
        for origin, one in keys:
            sites, inputs = corpus.describe(origin, architecture)
            problem, target = Problem.parse(one.op, one.dtype), (one.threads, one.vector_bytes)
            about = setting_inputs(problem.width, problem.dtype.itemsize, *target)
            about |= {"equal_values": one.values == "ones", "result_unread": one.result_unread}
            trials = sorted(self.samples.trials[origin, one].items())
            seconds = {choice: trial.seconds or math.inf for choice, trial in trials}
            examples.append(Example(sites, inputs | about, seconds))
            advance()
        return examples

    def provenance(self) -> dict[str, Any]:
        keys = [*self.training, *self.validation]
        return {
            "machines": self.samples.machines,
            "settings": [vars(setting) for setting in sorted({setting for _, setting in keys}, key=repr)],
            "families": sorted({origin.family for origin, _ in self.training}),
            "validation_families": sorted({origin.family for origin, _ in self.validation}),
            "patterns": len({origin for origin, _ in self.training}),
            "validation_patterns": len({origin for origin, _ in self.validation}),
            "samples": sum(len(self.samples.trials[key]) for key in keys),
        }


def usable(samples: Samples) -> list[Key]:
    """The patterns and settings that have something to rank."""
    timed = (key for key, trials in samples.trials.items() if any(one.seconds for one in trials.values()))
    return sorted((key for key in timed if len(samples.trials[key]) > 1), key=repr)


def divide(samples: Samples, operation: str, seed: int) -> Division:
    """By the samples' own split where some are for validation, and else by holding out whole families."""
    samples = samples.of(operation)
    known = held_out_hashes()
    if tested := [one.source for one, _ in samples.trials if one.split == "test" or one.source_hash in known]:
        raise InputError(f"the samples hold {tested[0]} of the test split, which must never reach training")
    if not (keys := usable(samples)):
        raise InputError(f"the samples hold no pattern with two measured schedules for {operation}")
    held_out = {origin for origin, _ in keys if origin.split == "validation"}
    if not held_out:
        families = sorted({origin.family for origin, _ in keys})
        if len(families) < 2:
            raise InputError(
                f"all {operation} samples are of the family {families[0]}: "
                "choosing a model needs a second family, or a validation split"
            )
        chosen = random.Random(seed).sample(families, math.ceil(_HELD_OUT_SHARE * len(families)))
        held_out = {origin for origin, _ in keys if origin.family in chosen}
    training = [key for key in keys if key[0] not in held_out]
    if not training:
        raise InputError(f"all {operation} samples are of the validation split: collect some to train on")
    return Division(samples, training, [key for key in keys if key[0] in held_out])
