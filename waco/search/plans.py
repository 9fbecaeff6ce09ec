"""Stored plans: the schedule that a search chose, kept for the next time that the same is asked."""

import contextlib
import hashlib
import json
from dataclasses import replace
from pathlib import Path

from waco.model.storage import model_hash
from waco.search.economics import Economics
from waco.search.ranking import nearest_operation
from waco.search.tuner import search
from waco.search.tuning import Standings, Tuning, conclude
from waco_kernels.kernel import GENERATOR_VERSION
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.redundancy import redundancies
from waco_kernels.phases import Phases
from waco_kernels.runtime import cache
from waco_kernels.runtime.cache import cache_folder
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.text import read
from waco_kernels.tensor.sparse import Sparse

VERSION = 1


def planned_search(
    sparse: Sparse,
    problem: Problem,
    target: Target,
    *,
    measure: int,
    model: Path | None,
    budget: float | None,
    calls: int | None,
) -> Tuning:
    """Follow the stored plan, or else search, and store the choice unless it was hurried."""
    expression, economics = problem.expression, Economics(sparse, problem, target, measure, calls)
    key = {
        "pattern": sparse.fingerprint,
        "expression": repr((expression.output, expression.sparse, expression.factors, expression.epilogue)),
        "width": problem.width,
        "dtype": problem.dtype.name,
        "threads": target.threads,
        "machine": [target.cpu, target.unit.name, target.named_compiler and target.named_compiler.version],
        "model": model_hash(nearest_operation(problem), model),
        "generator": GENERATOR_VERSION,
        "measure": measure,
        "compiles": economics.compiles,
    }
    if economics.is_thrifty:
        key["thrifty"] = len(str(calls))  # A plan serves promises of the same order of magnitude.
    if expression.reduction != "sum":
        key["reduce"] = expression.reduction
    if found := redundancies(sparse, problem):
        key["values"] = list(found)
    path = cache_folder() / "plans" / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]}.json"
    # A plan is only a shortcut: one that is missing, damaged or newer is searched for again.
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        plan = json.loads(cache.read(path))
        if plan["version"] == VERSION and plan["key"] == key:
            earlier = Standings(
                {text: (seconds, failure) for text, seconds, failure in plan.get("race", ())},
                dict(plan.get("predicted", ())),
            )
            schedule = read(plan["schedule"])
            return replace(conclude(sparse, problem, target, schedule, Phases()), earlier=earlier)
    tuning = search(sparse, problem, target, measure=measure, model=model, budget=budget, calls=calls)
    if not tuning.hurried:
        with contextlib.suppress(OSError):
            cache.write(path, json.dumps({"version": VERSION, "key": key, **_outcome(tuning)}).encode())
    return tuning


def _outcome(tuning: Tuning) -> dict[str, object]:
    standings = tuning.standings
    return {
        "schedule": str(tuning.schedule),
        "race": [(text, *result) for text, result in standings.race.items()],
        "predicted": list(standings.predicted.items()),
    }
