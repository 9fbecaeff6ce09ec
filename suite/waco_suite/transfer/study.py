"""How far does a model trained on one machine serve another, judged by how it ranks schedules there?"""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from waco.model import CostModel, load_model
from waco.model.architecture import Architecture
from waco.model.storage import model_file
from waco.training.examples import Example
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_suite.collect.examples import Corpus, Division
from waco_suite.store.samples import Origin
from waco_suite.store.studies import Row, Study
from waco_suite.transfer.judging import Times, judge
from waco_suite.transfer.plan import DTYPE, Plan
from waco_suite.transfer.runs import AGAIN, BEST, BEST_ON, CALIBRATED, RANDOM, REAL, REPEAT, Run, gather
from waco_suite.workers.progress import Progress
from waco_suite.workers.recorder import Cell, Recorder, Session

# The network that `waco train` fits by default.
_ARCHITECTURE = Architecture(layers=0)
_RANDOM_DRAWS = 200

_EPOCH_JUDGES = 10

Origins = list[Origin]


@dataclass(frozen=True)
class Lessons:
    """One operation on one target. `times` belong to the examples to be judged on."""

    taught: Sequence[Example]
    judged: Sequence[Example]
    times: Sequence[Times]


def run(
    session: Session, folders: Sequence[Path], finetune: list[int], epochs: int, seeds: int, processes: int
) -> Study:
    runs, plan = gather(folders), Plan.released()
    corpus = Corpus([], {key: found for one in runs for key, found in one.description.statistics.items()})
    if runs[0].description.plan != plan.version:
        raise InputError(f"these runs are of plan {runs[0].description.plan}: upgrade waco-bench")
    divisions = {op: _shared_patterns(runs, op, plan, max([2, *finetune])) for op in plan.pools}
    digest = hashlib.sha256(repr([one.samples.trials for one in runs]).encode()).hexdigest()[:12]
    settings = {"runs": [one.name for one in runs], "samples": digest, "plan": plan.version}
    settings |= {"finetune": [0, *finetune], "epochs": epochs, "seeds": seeds}
    ready = {op: _ready_models(runs, op) for op in plan.pools}
    settings["models"] = [model.hash[:12] for models in ready.values() for model in models.values()]
    recorder = Recorder(session, "transfer", settings)
    recorder.study.cells["targets"] = [_describe(one) for one in runs]
    cells: dict[str, Cell] = {}
    for op, (taught, judged) in divisions.items():
        lessons = _lessons(runs, op, taught, judged, corpus, session.progress)
        counts = {"taught": len(taught), "schedules": len(plan.pools[op])}
        about = {"kind": "operation", "op": op, "families": [one.family for one in judged], **counts}
        about["own"] = bool(runs[0].description.matrices)
        recorder.study.cells[f"{op} controls"] = [about, *_controls(runs, op, lessons)]
        recorder.study.cells[f"{op} ready models"] = [
            {"kind": "ready", "op": op, "model": label, "target": name, **_judged(model, target)}
            for label, model in ready[op].items()
            for name, target in lessons.items()
        ]
        for one in runs:
            cell = partial(_train, op, one.name, lessons, finetune if one.role == REAL else [], epochs)
            for seed in range(seeds):
                cells[f"{op} trained on {one.name}, seed {seed}"] = partial(cell, seed)
    recorder.compute(cells, processes)
    return recorder.finish()


def _ready_models(runs: Sequence[Run], op: str) -> dict[str, CostModel]:
    """The shipped one, and each that `waco calibrate` had made where a run was measured."""
    operation = op.partition(":")[0]
    models = {"shipped model": load_model(operation)}
    for one in runs:
        for file in filter(
            Path.is_file, (model_file(folder / CALIBRATED, operation) for folder in one.folders)
        ):
            models[f"model calibrated on {one.name}"] = load_model(operation, file)
    return {label: model for label, model in models.items() if model}


def _describe(one: Run) -> Row:
    machine, target = one.description.machine, one.description.target
    return {
        **{"kind": "target", "name": one.name, "role": one.role, "of": one.of},
        "result_unread": one.result_unread,
        **{key: machine[key] for key in ("id", "cpu", "generation")},
        **{key: target[key] for key in ("vector_unit", "compiler_version", "threads", "departures")},
    }


def _shared_patterns(runs: Sequence[Run], op: str, plan: Plan, least: int) -> tuple[Origins, Origins]:
    """Those to learn from and those to be judged on that every run has times for, in the plan's order."""
    usable = [
        {
            origin
            for (origin, setting), trials in one.samples.trials.items()
            if setting == one.description.setting(op, DTYPE)
            and sum(trial.seconds is not None for trial in trials.values()) > 1
            and (origin.split == "train" or origin.source in one.description.fixed_csr.get(op, {}))
        }
        for one in runs
    ]
    shared = {origin.source: origin for origin in set.intersection(*usable)}
    listed = [recipe.name for recipes in plan.rounds for recipe in recipes]
    ordered = [shared[name] for name in dict.fromkeys([*listed, *sorted(shared)]) if name in shared]
    taught, judged = (
        [one for one in ordered if (one.split == "train") == learnt] for learnt in (True, False)
    )
    if not judged:
        raise InputError(f"for {op} these runs share no matrix to be judged on: measure the same on each")
    if len(taught) < least:
        raise InputError(
            f"for {op} these runs share {len(taught)} matrices to learn from, but the study needs {least}: "
            "lower --finetune, or measure with more --minutes"
        )
    return taught, judged


def _lessons(
    runs: Sequence[Run], op: str, taught: Origins, judged: Origins, corpus: Corpus, progress: Progress
) -> dict[str, Lessons]:
    progress.stage("Generating the matrices", len(runs) * (len(taught) + len(judged)))
    counts = (round(math.expm1(corpus.describe(origin, _ARCHITECTURE)[1]["nonzeros"])) for origin in judged)
    flops = [2 * count * (Problem.parse(op).width or 1) for count in counts]
    lessons = {}
    for one in runs:
        keys = [(origin, one.description.setting(op, DTYPE)) for origin in (*taught, *judged)]
        examples = Division(one.samples, keys, []).examples(keys, corpus, _ARCHITECTURE, progress.advance)
        if one.result_unread and op.startswith("spmm"):
            examples = [replace(each, inputs={**each.inputs, "result_unread": True}) for each in examples]
        tests, times = examples[len(taught) :], []
        for work, origin, example in zip(flops, judged, tests, strict=True):
            worked = {choice: seconds for choice, seconds in example.seconds.items() if seconds < np.inf}
            times.append(Times(work, one.description.fixed_csr[op][origin.source], worked))
        lessons[one.name] = Lessons(examples[: len(taught)], tests, times)
    return lessons


def _controls(runs: Sequence[Run], op: str, lessons: Mapping[str, Lessons]) -> list[Row]:
    """The rankings that need no model: by chance, and by the times of the target, its repeat or another."""
    twins = {one.name: one.of for one in runs if one.role == REPEAT and one.of}
    twins |= {first: repeat for repeat, first in twins.items()}
    rows = []
    for name, target in lessons.items():
        random = np.random.default_rng(0)
        costs = {RANDOM: [random.random((_RANDOM_DRAWS, len(one.seconds))) for one in target.times]}
        others = [(BEST_ON + one.name, one.name) for one in runs if one.role != REPEAT and one.name != name]
        for control, source in ((BEST, name), (AGAIN, twins.get(name)), *others):
            if source:
                costs[control] = [
                    np.array([there.seconds.get(choice, np.inf) for choice in here.seconds])
                    for here, there in zip(target.times, lessons[source].times, strict=True)
                ]
        rows += [
            {"kind": "control", "op": op, "target": name, "control": control, **judge(target.times, ranking)}
            for control, ranking in costs.items()
        ]
    return rows


def _train(
    op: str, source: str, lessons: Mapping[str, Lessons], finetune: Sequence[int], epochs: int, seed: int
) -> list[Row]:
    from waco.training.fitting import fit

    def fitted(examples: Sequence[Example], start: CostModel | None = None) -> CostModel:
        """Some of the same examples choose the epoch, so a model said to see ten matrices sees no others."""
        operation, judges = op.partition(":")[0], examples[:_EPOCH_JUDGES]
        return fit(operation, _ARCHITECTURE, examples, judges, epochs=epochs, seed=seed, start=start)

    model, rows = fitted(lessons[source].taught), []
    for name, target in lessons.items():
        for count in (0, *finetune) if name != source else (0,):
            tuned = fitted(target.taught[:count], start=model) if count else model
            about = {"op": op, "source": source, "target": name, "seed": seed, "finetune": count}
            rows.append({"kind": "model", **about, **_judged(tuned, target)})
    return rows


def _judged(model: CostModel, target: Lessons) -> Row:
    """From the examples' own inputs, since their target may be one that this host can't compile for."""
    pairs = zip(target.judged, target.times, strict=True)
    costs = [model.score(model.described(one.sites, one.inputs), list(times.seconds)) for one, times in pairs]
    return judge(target.times, costs)
