"""Training the `best-format` method's classifiers on collected samples."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.sparse import coo_array

from waco_baselines.tuners.best_format.classifier import Classifier
from waco_baselines.tuners.best_format.features import features
from waco_baselines.tuners.best_format.fitting import Case, fit
from waco_baselines.tuners.formats import format_of
from waco_baselines.tuners.search.knobs import Knobs
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import UNITS, Target
from waco_kernels.space.knobs import Choice
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse
from waco_suite.collect.completion import Times, log_slowdowns, often_measured
from waco_suite.collect.examples import Division, Key
from waco_suite.store.samples import Origin, Setting


def train(
    operation: str, division: Division, describe: Callable[[Origin], dict[str, float]], seed: int = 0
) -> Classifier:
    """The candidates are the choices that were often measured. A training pattern's gaps are guessed."""
    times = {
        key: {
            choice: trial.seconds for choice, trial in division.samples.trials[key].items() if trial.seconds
        }
        for key in (*division.training, *division.validation)
        if key[1].values == "seeded"
    }
    groups: dict[Setting, list[Key]] = {}
    for key in times:
        groups.setdefault(key[1], []).append(key)
    reference = _space(Setting("", operation, "float32", 2, 64))
    knobs, candidates = Knobs(reference), {}
    for choice in often_measured([times[key] for key in division.training if key in times]):
        # Samples of an older space may name a choice that this one lacks.
        with suppress(InputError):
            candidates[knobs.choice(dict(choice))] = format_of(reference.build(choice))
    if not candidates:
        raise InputError(f"no {operation} schedule was measured on many patterns: collect without --family")

    def cases(wanted: Sequence[Key]) -> Iterator[Case]:
        for setting, keys in groups.items():
            if not (keys := sorted({*keys}.intersection(wanted), key=repr)):
                continue
            problem, measured = Problem.parse(setting.op, setting.dtype), [times[key] for key in keys]
            choices = [choice for choice in often_measured(measured) if choice in candidates]
            for (origin, _), logs in zip(
                keys, log_slowdowns(measured, choices) if choices else (), strict=False
            ):
                inputs = features(describe(origin), problem, setting.threads, setting.vector_bytes)
                seconds = _by_schedule(
                    dict(zip(choices, np.exp(logs).tolist(), strict=True)), candidates, setting
                )
                yield Case(origin.family, inputs, seconds)

    training, validation = (list(cases(keys)) for keys in (division.training, division.validation))
    classifier = fit(candidates, training, validation, seed)
    about = division.provenance()
    kept = {name: about[name] for name in ("machines", "families", "validation_families")}
    vectors = sorted({setting.vector_bytes for _, setting in division.training})
    return replace(classifier, record={**classifier.record, **kept, "vector_bytes": vectors, "seed": seed})


def _by_schedule(times: Times, choices: Iterable[Choice], setting: Setting) -> dict[Choice, float]:
    """Choices that build one schedule were measured only once, so the schedule's text finds them too."""
    by_text = {_text(choice, setting): seconds for choice, seconds in times.items()}
    return {choice: by_text[text] for choice in choices if (text := _text(choice, setting)) in by_text}


@cache
def _text(choice: Choice, setting: Setting) -> str:
    return str(_space(setting).build(choice))


def _space(setting: Setting) -> Space:
    """Only for building schedules, which looks at no pattern."""
    problem = Problem.parse(setting.op, setting.dtype)
    unit = {unit.bytes: unit for unit in UNITS.values()}[setting.vector_bytes]
    empty = Sparse.from_scipy(coo_array((1,) * problem.order))
    return Space(empty, problem, replace(Target.detect(setting.threads), unit=unit))
