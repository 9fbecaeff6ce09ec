"""For `choose_bank.py`: each choice's time on the train split, measured or predicted."""

import math
import random
from dataclasses import dataclass

import numpy as np

from waco.model import CostModel, forward, load_model
from waco.model.inputs import input_values, setting_inputs
from waco_kernels.bank.catalogue import DTYPES, THREADS, Entry, thread_variants
from waco_kernels.notation.problem import Problem
from waco_kernels.space.choices import as_choice, choices_of
from waco_kernels.space.knobs import Choice
from waco_kernels.targets.units import UNITS, VectorUnit
from waco_suite.collect.examples import Corpus
from waco_suite.store.samples import Samples

# How much each width counts. Those with a `~` share their code with their like.
WIDE = {"8": 1, "16": 1.5, "32": 4, "64": 1.5, "128": 1.5, "256": 6, "~19": 2}
WIDE |= dict.fromkeys(("~4", "~12", "~28", "~48", "~100", "~192", "~300", "~1024"), 0.4)
WIDTHS = {"spmv": {"": 1.0}, "spmm": WIDE, "sddmm": WIDE, "mttkrp": WIDE | {"16": 8}}
DTYPE_WEIGHTS = {"float32": 0.7, "float64": 0.3}
# Standard deviations of the model's error in a log time, for each value of a knob.
ERRORS = {"family": 0.12, "gather": 0.15, "masked": 0.1, "stream": 0.08, "registers": 0.06, "bits": 0.0}
OTHER_ERROR, OWN_ERROR = 0.04, 0.02
PATTERNS, DRAWS, FINALISTS = 100, 3, 200
USUAL = {"threads": "static", "bits": "16"}
# Banked at every width, beside plain CSR. Their blocks are small, so that they have few kinds of tail.
EVERYWHERE = {
    "spmm": "rows bits=32 registers=1/4",
    "sddmm": "rows bits=32 registers=1/4 unroll=2",
    "mttkrp": "rows bits=32 registers=1/4",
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
