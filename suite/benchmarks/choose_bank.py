"""Chooses the kernels that the package carries, and writes `kernels/waco_kernels/bank/choices.csv`.

Run `python suite/benchmarks/choose_bank.py results/samples/* --corpus FOLDER`, and
then install again. Only samples of the train split are used.

A choice's time on a pattern is the measured one where there is a sample, and elsewhere the shipped model's,
with errors drawn for each setting. So the list gets varied choices, and those that may win on other CPUs.
The next to be banked is always the one that lowers the regret most for its seconds of compiling.
"""

import argparse
import math
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from waco.model import CostModel, forward, load_model
from waco.model.inputs import input_values, setting_inputs
from waco_kernels.bank.catalogue import DTYPES, EVERY_WIDTH, FILE, SPARE, THREADS, Entry, thread_variants
from waco_kernels.bank.keys import part_key
from waco_kernels.errors import InputError
from waco_kernels.files import write_atomically
from waco_kernels.lowering.program import lower
from waco_kernels.notation.problem import OPERATIONS, Problem
from waco_kernels.schedule import rules
from waco_kernels.space.choices import as_choice, choices_of
from waco_kernels.space.knobs import Choice
from waco_kernels.targets.c.joined import render_step
from waco_kernels.targets.units import UNITS, VectorUnit
from waco_suite.collect.examples import Corpus
from waco_suite.store.samples import Samples, read_samples

# Seconds of one core's compiling. An x86-64 wheel has three units, and an Arm wheel one.
SECONDS = {"avx512": 82, "avx2": 82, "portable": 14, "neon": 90}
SHARES = {"spmv": 0.15, "spmm": 0.36, "sddmm": 0.32, "mttkrp": 0.17}
SECONDS_A_CHARACTER, LEAST_SECONDS = 1.6e-5, 0.05  # Of C, with gcc 12 on a Zen 3.
# Each listed choice is scored in every tuning, so it has a price even where its code is banked already.
SECONDS_A_LINE, MOST_LINES = 0.05, 64
# How much each width counts. Those with a `~` share their code with their like.
WIDE = {"8": 1, "16": 1.5, "32": 4, "64": 1.5, "128": 1.5, "256": 6, "~19": 2}
WIDE |= dict.fromkeys(("~4", "~12", "~28", "~48", "~100", "~192", "~300", "~1024"), 0.4)
WIDTHS = {"spmv": {"": 1.0}, "spmm": WIDE, "sddmm": WIDE, "mttkrp": WIDE | {"16": 8}}
DTYPE_WEIGHTS = {"float32": 0.7, "float64": 0.3}
# Standard deviations of the model's error in a log time, for each value of a knob.
ERRORS = {"family": 0.12, "gather": 0.15, "masked": 0.1, "stream": 0.08, "registers": 0.06, "bits": 0.0}
OTHER_ERROR, OWN_ERROR = 0.04, 0.02
PATTERNS, DRAWS, FINALISTS, SPARE_DRAWS = 100, 3, 200, 1000
USUAL = {"threads": "static", "bits": "16"}
# Banked at every width, beside plain CSR. Their blocks are small, so that they have few kinds of tail.
EVERYWHERE = {
    "spmm": "rows bits=32 registers=1/4",
    "sddmm": "rows bits=32 registers=1/4 unroll=2",
    "mttkrp": "rows bits=32 registers=1/4",
}
# Each was measured to win on train or validation patterns, whatever the model expects.
UNDERRATED = {
    "spmv": [
        ("stencils", ""),
        ("stencils vectors=1 unroll=2", ""),
        ("slices long=512 order=spread:256", ""),
        ("bundles", ""),
        ("bundles sizes=3+2 long=512 order=spread:2048", ""),
        ("bundles sizes=2 diagonals=60 windows=60", ""),
        ("bundles sizes=4+2 stricter=10 long=512 order=spread:2048", ""),
        ("bundles sizes=2 stricter=-5 windows=60", ""),
        ("bundles stricter=10", ""),
        ("bundles sizes=3+2 stricter=10 diagonals=60 windows=60", ""),
        ("stencils vectors=1", ""),
        ("stencils diagonals=60", ""),
    ],
    "spmm": [
        ("slices long=128", "8 16"),
        ("slices height=8", "8 ~4"),
        ("slices height=8 order=none", "8 ~4"),
        ("slices height=2 order=clusters:64 unroll=2", "16 32"),
        ("bundles", "8 16"),
        ("columns unroll=2", "8 16"),
        ("tiles bits=32 registers=3/4 height=3", "32 64 128 256"),
        ("tiles bits=32 registers=3/4 order=near:8 height=3", "32 64 128 256"),
        ("panels bits=32 registers=3/4 height=3", "128 256"),
        ("panels bits=32 registers=3/4 order=near:8 height=3", "128 256"),
        ("rows bits=32 unroll=2", "16 32 64 128 256"),
        ("rows bits=32 order=near:64", "32 64 128 256"),
        ("rows bits=32 stream=yes prefetch=fresh", "128 256"),
        ("rows bits=32 order=near:64 stream=yes prefetch=fresh", "128 256"),
        ("pieces", "128 256"),
        ("bundles bits=32 sizes=6+3 alike=80", "16 32 64"),
        ("bundles bits=32 alike=80", "16 32 64"),
        ("bundles sizes=6+3 alike=80", "8"),
        ("bundles alike=80", "8"),
        ("slices height=8 words=no long=128", "8"),
        ("slices order=length:4096 long=128", "8 16"),
        ("rows bits=32 prefetch=16", "32 64 128 256"),
        ("rows bits=32 prefetch=3", "128 256"),
        ("rows bits=32 registers=3/4 unroll=2", "32 256"),
        ("tiles bits=32 registers=3/4 prefetch=8 height=3", "256"),
        ("rows bits=32 registers=3/4 order=near:64 prefetch=16", "256"),
        ("rows bits=32 order=near:64 long=shared", "256"),
        ("rows bits=32 prefetch=fresh", "256"),
        ("pieces block=24", "256"),
    ],
    "sddmm": [
        ("microtiles bits=32 lines=2", "32 64 128 256"),
        ("microtiles bits=32 prefetch=8 columns=2 lines=2", "128 256"),
        ("microtiles bits=32 order=near:128 prefetch=8 columns=2 lines=2", "128 256"),
        ("microtiles bits=32 order=near:32 prefetch=8 height=2", "128 256"),
        ("microtiles bits=32 height=3", "256"),
        ("microblocks bits=32", "256"),
        ("microbands bits=32 band=24", "256"),
        ("tiles bits=32", "256 128 32"),
        ("tiles bits=32 registers=3/4", "256"),
        ("bands bits=32 band=32 unroll=4", "256 128 64 32"),
        ("rows bits=32 registers=1/4 prefetch=8 unroll=4", "256 128 64 32"),
        ("rows bits=32 registers=3/4 prefetch=8 unroll=4", "256"),
        ("microtiles bits=32 prefetch=8 columns=2", "128 256"),
        ("microtiles bits=32 prefetch=3 columns=2", "256"),
        ("microtiles bits=32 order=near:32 prefetch=3 height=2", "128 256"),
        ("microtiles bits=32", "128 256"),
        ("microtiles bits=32 order=near:128 prefetch=8 columns=2", "128 256"),
        ("microtiles bits=32 order=near:8 prefetch=8 columns=2 lines=2", "128 256"),
        ("microtiles bits=32 prefetch=8 columns=3 lines=2", "32 64"),
        ("microtiles bits=32 columns=2 lines=2", "16 32 64"),
    ],
    "mttkrp": [
        ("slices order=length:4096", "8 16 32"),
        ("slices order=length:4096 long=32", "16"),
        ("segments", "16 32"),
        ("lists order=none together=yes", "16"),
        ("panels registers=1/4", "128 256"),
        ("rows bits=32 stream=yes unroll=2", "256"),
        ("rows bits=32 stream=yes prefetch=8", "256"),
        ("rows bits=32 stream=yes prefetch=8 fibres=hoisted", "256"),
        ("rows order=length:256", "16 32"),
        ("rows order=length:256 unroll=2", "16 32"),
        ("rows order=length:256 long=shared", "16"),
        ("rows unroll=2 fibres=hoisted", "16 32"),
        ("rows order=length:256 unroll=2 long=shared fibres=hoisted", "16 32"),
        ("rows order=length:256 stream=yes prefetch=16", "16"),
        ("segments order=length:256", "16 32"),
        ("slices", "16 32"),
        ("slices order=length:4096 long=128", "16"),
        ("slices long=32", "16"),
        ("segments segment=8", "16"),
    ],
}


@dataclass
class Group:
    """One width and dtype: each choice's log time in each situation, and the best that is banked."""

    width: str
    dtype: str
    weight: float
    times: np.ndarray
    best: np.ndarray

    def gains(self) -> np.ndarray:
        return self.weight * np.maximum(self.best[:, None] - self.times, 0).mean(axis=0)


class Evidence:
    """What the samples and the model say of one operation."""

    def __init__(self, operation: str, samples: Samples, corpus: Corpus) -> None:
        self.operation, self.model = operation, load_model(operation, None)
        assert isinstance(self.model, CostModel)
        self.trials = {key: found for key, found in samples.trials.items() if key[0].split == "train"}
        self.patterns = {}
        for origin, _ in self.trials:
            if origin not in self.patterns:
                sites, inputs = corpus.describe(origin, self.model.architecture)
                self.patterns[origin] = forward.pool(self.model.weights, sites), inputs
        space = choices_of(Problem.parse(operation), UNITS["avx2"])
        known = [self.model.vocabulary.decode(tokens) for tokens in self.model.graph.tokens]
        known += [choice for found in self.trials.values() for choice in found]
        settings = (space.read(choice) for choice in known if choice[0] != ("family", "paper"))
        self.choices = sorted({as_choice(family, each | USUAL) for family, each in settings})

    def predicted(self, origin, problem: Problem, unit: VectorUnit, choices: list[Choice]) -> np.ndarray:
        pooled, inputs = self.patterns[origin]
        named = inputs | setting_inputs(problem.width, problem.dtype.itemsize, 2, unit.bytes)
        feature = forward.describe(
            self.model.weights, pooled, np.float32(input_values(named, self.model.inputs))
        )
        return np.nan_to_num(self.model.cost_scale * self.model.score(feature, choices), nan=9.0)

    def times(self, problem: Problem, unit: VectorUnit, choices: list[Choice], count: int) -> np.ndarray:
        """Log times on the best threads, each row's up to a constant. Measured patterns come first."""
        choices = [variant for choice in choices for variant in thread_variants(choice)]
        generator, places = np.random.default_rng(problem.width or 0), {c: n for n, c in enumerate(choices)}
        here = (problem.label, problem.dtype.name, unit.bytes, 2)
        measured = {
            origin: found
            for (origin, setting), found in self.trials.items()
            if (setting.op, setting.dtype, setting.vector_bytes, setting.threads) == here
        }
        others = [origin for origin in self.patterns if origin not in measured]
        random.Random(problem.width).shuffle(others)
        values = sorted({setting for choice in choices for setting in choice})
        errors = np.array(
            [[ERRORS.get(v[0], OTHER_ERROR) * (v in choice) for choice in choices] for v in values]
        )
        rows = []
        for origin in [*measured, *others][: max(count, len(measured))]:
            expected = self.predicted(origin, problem, unit, choices)
            drawn = expected + generator.normal(size=(DRAWS, len(values))) @ errors
            drawn += OWN_ERROR * generator.normal(size=drawn.shape)
            seen = {
                places[c]: math.log(t.seconds)
                for c, t in measured.get(origin, {}).items()
                if t.seconds and c in places
            }
            if seen:
                logs = np.array(list(seen.values()))
                drawn[1:, list(seen)] = logs - np.median(logs - expected[list(seen)])
            rows.append(drawn.reshape(DRAWS, -1, len(THREADS)).min(axis=2))
        return np.concatenate(rows)


def problem_at(operation: str, width: str, dtype: str) -> Problem:
    return Problem.parse(f"{operation}:{width.lstrip('~')}" if width else operation, dtype)


def spelt(choice: Choice, problem: Problem, unit: VectorUnit) -> str:
    family, settings = choices_of(problem, unit).read(choice)
    changed = [f"{k.name}={settings[k.name]}" for k in family.knobs if settings[k.name] != k.values[0]]
    return " ".join([family.name, *changed])


def groups_of(evidence: Evidence, unit: VectorUnit) -> tuple[list[str], list[Group]]:
    """The choices that ever come close to the best, and their times."""
    operation, widths = evidence.operation, WIDTHS[evidence.operation]
    places = np.zeros(len(evidence.choices))
    for width in sorted(widths, key=widths.get)[-3:]:
        times = evidence.times(problem_at(operation, width, "float32"), unit, evidence.choices, PATTERNS)
        places += np.exp((times.min(axis=1, keepdims=True) - times) / 0.05).sum(axis=0)
    choices = [
        evidence.choices[number] for number in np.argsort(-places)[: FINALISTS * (1 + (len(widths) == 1))]
    ]
    named = Problem.parse(operation)
    space = choices_of(named, unit)
    for settings in ("plain", EVERYWHERE.get(operation, "plain")):
        family, read = space.read(Entry(operation, unit.name, settings, "").choice)
        choices.append(as_choice(family, read | USUAL))
    choices = list(dict.fromkeys(choices))
    # With a dense index, wide coordinates cost little time, and need only one kernel for any shape.
    twins = [n for n, choice in enumerate(choices) if ("bits", "16") in choice and named.width]
    wide = [tuple(("bits", "32") if s == ("bits", "16") else s for s in choices[n]) for n in twins]
    groups = []
    for width, weight in widths.items():
        for dtype in DTYPES:
            problem = problem_at(operation, width, dtype)
            times = evidence.times(problem, unit, choices, PATTERNS if weight > 1 else PATTERNS // 2)
            build, first, row_bytes = (
                choices_of(problem, unit).build,
                {},
                (problem.width or 1) * problem.dtype.itemsize,
            )
            times = times[:, [first.setdefault(build(choice), n) for n, choice in enumerate(choices)]]
            # Streaming part of a cache line is many times slower, which the model hasn't seen.
            times[:, [("stream", "yes") in choice for choice in choices]] += 9.0 * bool(row_bytes % 64)
            times = np.hstack([times, times[:, twins] + 2 / (row_bytes + 8)]).astype(np.float32)
            share = weight * DTYPE_WEIGHTS[dtype] / sum(widths.values())
            groups.append(Group(width, dtype, share, times, times.min(axis=1) + 2))
    return [spelt(choice, named, unit) for choice in (*choices, *wide)], groups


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


def choose(evidence: Evidence, unit: VectorUnit) -> list[Entry]:
    selection, operation = Selection(evidence, unit), evidence.operation
    for settings in ("plain", EVERYWHERE.get(operation, "plain")):
        selection.add(selection.settings.index(settings), EVERY_WIDTH if operation in EVERYWHERE else "")
    for width, weight in WIDTHS[operation].items():
        if (
            width.startswith("~") and weight > 1
        ):  # Speedups are told against plain CSR, so it gets its own code.
            selection.add(selection.settings.index("plain"), width.lstrip("~"))
    selection.grow(SECONDS[unit.name] * SHARES[operation])
    spare = [] if operation in EVERYWHERE else selection.spare(SECONDS[unit.name] * SHARES[operation])
    summary = f"{len(selection.listed)} choices, {len(selection.banked)} parts, {selection.seconds:.0f} s"
    print(f"{operation} {unit.name}: {summary}; regret by width {selection.regrets()}", flush=True)
    lines = [
        (selection.settings[number], " ".join(widths).strip()) for number, widths in selection.listed.items()
    ]
    lines += UNDERRATED.get(operation, []) if unit.name != "portable" else []
    return [Entry(operation, unit.name, *line) for line in (*lines, *((each, SPARE) for each in spare))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, nargs="+")
    parser.add_argument("--corpus", type=Path, action="append", default=[], help="the sampled matrices")
    parser.add_argument("--operation", choices=OPERATIONS, action="append", help="keep the others' choices")
    parser.add_argument("--unit", choices=UNITS, action="append", help="keep the others' choices")
    asked = parser.parse_args()
    samples, corpus = read_samples(asked.samples), Corpus(asked.corpus)
    for operation in asked.operation or OPERATIONS:
        evidence = Evidence(operation, samples.of(operation), corpus)
        for unit in asked.unit or UNITS:
            fresh = [",".join(entry) for entry in choose(evidence, UNITS[unit])]
            kept = [
                line
                for line in FILE.read_text().splitlines()[1:]
                if not line.startswith(f"{operation},{unit},")
            ]
            lines = sorted([*kept, *fresh], key=lambda line: line.split(",")[:2])
            write_atomically(FILE, "\n".join([",".join(Entry._fields), *lines, ""]))


if __name__ == "__main__":
    main()
