"""For `choose_bank.py`: bank what lowers the regret most for its seconds of compiling."""

import math
import random
from collections import Counter, defaultdict
from functools import cache

import numpy as np
from bank_evidence import USUAL, WIDTHS, Evidence, groups_of, spelt

from waco_kernels.bank.catalogue import DTYPES, Entry
from waco_kernels.bank.keys import part_key
from waco_kernels.errors import InputError
from waco_kernels.lowering.program import lower
from waco_kernels.notation.problem import Problem
from waco_kernels.schedule import rules
from waco_kernels.space.choices import as_choice, choices_of
from waco_kernels.targets.c.joined import render_step
from waco_kernels.targets.units import VectorUnit

SECONDS_A_CHARACTER, LEAST_SECONDS = 1.6e-5, 0.05  # Of C, with gcc 12 on a Zen 3.
# Each listed choice is scored in every tuning, so it has a price even where its code is banked already.
SECONDS_A_LINE, MOST_LINES = 0.05, 64
SPARE_DRAWS = 1000


class Selection:
    def __init__(self, evidence: Evidence, unit: VectorUnit) -> None:
        self.operation, self.unit = evidence.operation, unit
        self.settings, self.groups = groups_of(evidence, unit)
        self.listed: dict[int, list[str]] = defaultdict(list)
        self.banked: set[tuple[str, str]] = set()
        self.seconds, self.priced, self._wanted = 0.0, {}, {}
        self.keys, self.reach = cache(self._keys), cache(self._reach)

    def _keys(self, number: int, width: str, dtypes: tuple[str, ...] = DTYPES) -> frozenset:
        entry, found = Entry(self.operation, self.unit.name, self.settings[number], width), set()
        for dtype in dtypes:
            for nest, general in entry.parts(dtype, self.unit):
                found.add(key := (dtype, part_key(nest, self.unit.bytes, general)))
                self._wanted[key] = nest, general
        return frozenset(found)

    def _key_seconds(self, key: tuple[str, str]) -> float:
        nest, general = self._wanted[key]
        try:
            rules.check_part(nest)
        except InputError:
            return math.inf
        program = lower([nest], self.unit.bytes, general)
        return SECONDS_A_CHARACTER * sum(
            len(render_step(step, program.vector.scalar)[1]) for step in program.steps
        )

    def _reach(self, number: int, width: str) -> list[int]:
        """The groups that a choice serves once it is banked at a width."""
        if not width or width.isdecimal():
            return [place for place, group in enumerate(self.groups) if group.width == width]
        return [
            place
            for place, group in enumerate(self.groups)
            if self.keys(number, group.width, (group.dtype,)) <= self.keys(number, width)
        ]

    def price(self, number: int, width: str) -> float:
        for key in self.keys(number, width) - self.priced.keys():
            self.priced[key] = self._key_seconds(key)
        return sum(self.priced[key] for key in self.keys(number, width) - self.banked)

    def least_price(self, number: int, width: str) -> float:
        """A price takes lowering, so it is found only for a choice that would be the best at this one."""
        code = sum(self.priced.get(key, LEAST_SECONDS) for key in self.keys(number, width) - self.banked)
        return code + SECONDS_A_LINE * (0.1 if number in self.listed else 1)

    def add(self, number: int, width: str) -> None:
        self.seconds += self.price(number, width)
        self.banked |= self.keys(number, width)
        self.listed[number].append(width)
        for place in self.reach(number, width):
            group = self.groups[place]
            group.best = np.minimum(group.best, group.times[:, number])

    def grow(self, seconds: float) -> None:
        widths = list(WIDTHS[self.operation])
        while True:
            gains = np.array([group.gains() for group in self.groups])
            own = gains.reshape(len(widths), len(DTYPES), -1).sum(axis=1)
            if len(self.listed) >= MOST_LINES:
                own[:, [n for n in range(len(self.settings)) if n not in self.listed]] = 0
            # Only the greatest gains at each width, and the listed choices, are worth a closer look.
            offers = {
                (int(n), w)
                for w, row in zip(widths, own, strict=True)
                for n in np.argsort(-row)[:24]
                if row[n]
            }
            offers |= {(n, w) for n in self.listed for w, row in zip(widths, own, strict=True) if row[n]}
            gained = {(n, w): sum(gains[place, n] for place in self.reach(n, w)) for n, w in sorted(offers)}
            while gained:
                offer = max(gained, key=lambda each: gained[each] / self.least_price(*each))
                if not self.keys(*offer) <= self.priced.keys():
                    self.price(*offer)
                elif self.seconds + self.price(*offer) > seconds:
                    del gained[offer]
                else:
                    break
            if not gained:
                return
            self.add(*offer)

    def spare(self, seconds: float) -> list[str]:
        """Choices that add the parts which the space draws most often, for those who sample it."""
        named, generator, first = Problem.parse(self.operation), random.Random(0), len(self.settings)
        families = [each for each in choices_of(named, self.unit).families.values() if each.name != "paper"]
        for family in generator.choices(families, [each.weight for each in families], k=SPARE_DRAWS):
            drawn = {
                knob.name: generator.choices(knob.values, knob.weights or None)[0] for knob in family.knobs
            }
            self.settings.append(spelt(as_choice(family, drawn | USUAL), named, self.unit))
        draws, added = range(first, len(self.settings)), []
        for key, _ in Counter(key for n in draws for key in sorted(self.keys(n, ""))).most_common():
            number = min((n for n in draws if key in self.keys(n, "")), key=lambda n: self.price(n, ""))
            if key not in self.banked and self.seconds + self.price(number, "") <= seconds:
                self.seconds += self.price(number, "")
                self.banked |= self.keys(number, "")
                added.append(self.settings[number])
        return added

    def regrets(self) -> str:
        regrets = (np.mean(group.best - group.times.min(axis=1)) for group in self.groups)
        return " ".join(
            f"{g.width}:{r:.3f}" for g, r in zip(self.groups, regrets, strict=True) if g.dtype == DTYPES[0]
        )
