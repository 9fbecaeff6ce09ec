"""What `waco transfer measure` times. Runs compare only under one plan, so any change needs a new version.

`plan.json` holds each operation's pool: choices, with the schedule that each meant on every vector
unit when the plan was made. Nothing is drawn from the space again, so the space is free to grow.
"""

import hashlib
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from waco_kernels.errors import InputError
from waco_kernels.space.knobs import Choice
from waco_suite.corpus.source import Source
from waco_suite.corpus.suites import transfer_source
from waco_suite.corpus.transfer_patterns import ROUNDS, Recipe, recipes
from waco_suite.workers.executor import Shard

DTYPE, SEED = "float32", 0
_LEARNT_SCHEDULES = 16
_BATCH = 24


@dataclass(frozen=True)
class Plan:
    """The first round is the plan proper, and the others enlarge it."""

    version: int
    # By operation, then choice, then vector unit.
    pools: Mapping[str, Mapping[Choice, Mapping[str, str]]]
    rounds: Sequence[Sequence[Recipe]]
    own: Sequence[Source] = ()  # Judged on in place of the rounds' own.

    @staticmethod
    def released() -> "Plan":
        stored = json.loads(Path(__file__).with_suffix(".json").read_bytes())
        pools = {
            op: {tuple(entry["choice"].items()): entry["schedules"] for entry in entries}
            for op, entries in stored["pools"].items()
        }
        return Plan(stored["version"], pools, [recipes(number) for number in range(ROUNDS)])

    def judged_on(self, sources: Sequence[Source]) -> "Plan":
        """Whatever their split, these are never learnt from. Tensors are left out."""
        own = [
            one if one.split == "test" else replace(one, split="validation")
            for one in sources
            if one.order == 2
        ]
        if not own:
            raise InputError("transfer is measured on matrices, and these sources hold none")
        learnt = {recipe.name for each in self.rounds for recipe in each if recipe.split == "train"}
        if taken := [one.name for one in own if one.name in learnt]:
            raise InputError(f"{taken[0]} is the name of a matrix that the plan learns from: rename it")
        return replace(self, own=own)

    def schedules(self, source: Source, op: str, unit: str) -> dict[Choice, str]:
        """The whole pool for a matrix to be judged on, and a part of its own for one to learn from."""
        pool = self.pools[op]
        order = sorted(pool, key=lambda one: hashlib.sha256(json.dumps([source.name, one]).encode()).digest())
        count = _LEARNT_SCHEDULES if source.split == "train" else None
        return {choice: pool[choice][unit] for choice in order[:count]}

    def sources(self, number: int, shard: Shard | None = None) -> list[Source]:
        """A round's matrices, with equal shapes together."""
        ordered = [*map(transfer_source, sorted(self.rounds[number], key=lambda recipe: recipe.shape))]
        if self.own:
            ordered = [one for one in ordered if one.split == "train"] + ([] if number else [*self.own])
        share = set(shard.select(ordered) if shard else ordered)
        return [source for source in ordered if source in share]

    def batches(self, sources: Sequence[Source]) -> Iterator[Sequence[Source]]:
        """Starting a worker and generating C for a shape take longer than a matrix, so several share them."""
        shapes: dict[str, object] = {recipe.name: recipe.shape for each in self.rounds for recipe in each}
        for _, group in itertools.groupby(sources, key=lambda source: shapes.get(source.name, source.name)):
            alike = list(group)
            yield from (alike[start : start + _BATCH] for start in range(0, len(alike), _BATCH))
