"""How near does the tuner come to the best of many measured schedules, and how near do searches without it?

Each pattern is surveyed once, and searched at random and by Bayesian optimisation. Those winners then meet
the model's, a fixed list's and best-format's in two races: the first names the best, and the second times
all. Further sources, operations and dtypes may be added to one folder.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from waco.model import load_model
from waco.search.survey import survey
from waco.search.tuner import search
from waco_kernels.errors import InputError
from waco_kernels.measure.objective import Objective
from waco_kernels.measure.operands import seeded_values
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.space.knobs import Choice
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse
from waco_suite import options
from waco_suite.corpus.sources import Source, resolve
from waco_suite.options import count, flag, option
from waco_suite.store.samples import read_samples
from waco_suite.store.studies import Row, Study
from waco_suite.studies.model.controls import FIXED_LIST, Controls, Picks, fixed_list
from waco_suite.studies.model.quality_findings import BEST, DEFAULT, FIRST, MODEL, present
from waco_suite.studies.model.racing import Trials, race_twice
from waco_suite.workers.recorder import Cell, Recorder, Session

__all__ = ["present", "run"]


@dataclass(frozen=True)
class _Case:
    source: Source
    problem: Problem
    target: Target
    seed: int
    budgets: Sequence[int]

    def load(self) -> tuple[Sparse, Problem, Target]:
        return seeded_values(self.source.load(), self.problem.dtype, self.seed), self.problem, self.target


def run(
    session: Session,
    sources: options.Sources = None,
    ops: options.Ops = options.ALL_OPS,
    dtype: options.Dtype = "float32",
    every: Annotated[int, count("Take the first and every Nth pattern.")] = 1,
    min_nnz: options.MinNnz = 0,
    trials: Trials = 200,
    budgets: Annotated[
        str | None, option("N,N", "Also race the model against its controls, at so many measurements.")
    ] = None,
    samples: Annotated[
        list[Path] | None,
        option("FOLDER", "Samples to choose the fixed list from; repeatable.", "--list-from"),
    ] = None,
    model: options.Model = None,
    again: Annotated[bool, flag("--again", "Repeat the races, keeping the surveys.")] = False,
    seed: options.Seed = 0,
    threads: options.ThreadLimit = None,
    cc: options.Compiler = None,
    corpus: options.Corpus = None,
) -> Study:
    """The model's first choice and the default tuner, against the best of many measured schedules."""
    problems = [Problem.parse(op, dtype) for op in options.split_list("--ops", ops)]
    target, counts = Target.detect(threads, cc), _counts(budgets)
    if counts:
        options.require("--budgets", "studies", "skopt")
    models = {problem.label: load_model(str(problem.name), model) for problem in problems}
    hashes = {label: loaded.hash if loaded else None for label, loaded in models.items()}
    found = resolve(sources or [], corpus=corpus)
    large = [source for source in found if not min_nnz or source.load().nnz >= min_nnz]
    cases = {
        f"{source.name}, {problem.label}, {problem.dtype.name}": _Case(source, problem, target, seed, counts)
        for problem in problems
        for source in [one for one in large if one.order == problem.order][::every]
    }
    if not cases:
        raise InputError(f"no source is a pattern for {', '.join(hashes)} with enough nonzeros")
    lists: dict[Problem, list[Choice]] = {}
    if samples and counts:
        measured = read_samples(samples)
        lists = {problem: fixed_list(measured, problem, target, counts[-1]) for problem in problems}
    settings = {"schedules": trials, "threads": target.threads, "compiler": target.compiler.version}
    recorder = Recorder(session, "quality", settings | {"seed": seed, "budgets": counts})
    stored = recorder.study.cells
    for name, case in cases.items():
        earlier = stored.get(f"survey {name}")
        if earlier and earlier[0].get("pattern") != case.source.load().pattern_hash:
            raise InputError(f"{case.source.name} is not the pattern that was surveyed: give another --out")
    surveys = {f"survey {name}": partial(_survey, case, trials) for name, case in cases.items()}
    recorder.measure(surveys, target.threads, together=True)
    races: dict[str, Cell] = {}
    for name, case in cases.items():
        key, used = f"race {name}", hashes[case.problem.label]
        # Surveys are kept whatever the model.
        if key in stored and (again or stored[key][0]["model"] != used):
            del stored[key]
        if surveyed := stored.get(f"survey {name}"):
            races[key] = partial(_race, case, surveyed[0], lists.get(case.problem), model, used)
    recorder.measure(races, target.threads, together=True)
    return recorder.finish()


def _counts(budgets: str | None) -> list[int]:
    words = options.split_list("--budgets", budgets) if budgets is not None else []
    if not all(word.isdecimal() and int(word) for word in words):
        raise InputError(f"--budgets must be numbers of measurements, as in 1,2,4, not {budgets!r}")
    return sorted(set(map(int, words)))


def _survey(case: _Case, trials: int) -> list[Row]:
    about, seed = case.load(), case.seed
    tuning = survey(*about, trials=trials, seed=seed)
    measured, winner = {one.schedule: one for one in tuning.measurements}, tuning.schedule
    # A survey ends early once the fastest schedules have no new neighbours.
    if (missing := trials - len(measured)) > 0:
        drawn, objective = Space(*about).sample(trials, seed), Objective(*about, seed)
        objective.measure([winner, *[schedule for schedule in drawn if schedule not in measured][:missing]])
        measured, winner = objective.results | measured, objective.winner() or winner
    row = {"kind": "survey", "matrix": case.source.name, "op": case.problem.label, "winner": str(winner)}
    row |= {"dtype": case.problem.dtype.name, "pattern": about[0].pattern_hash}
    picks = Controls(*about, seed, case.budgets).searches() if case.budgets else {}
    return [row | {"measured": sum(one.seconds is not None for one in measured.values()), "picks": picks}]


def _race(
    case: _Case, surveyed: Row, listed: Sequence[Choice] | None, model: Path | None, used: str | None
) -> list[Row]:
    about = case.load()
    tune = partial(search, *about, model=model, seed=case.seed)
    tunings = {FIRST: tune(measure=0), DEFAULT: tune()}
    tunings |= {f"{MODEL} at {budget}": tune(measure=budget) for budget in case.budgets}
    picks: Picks = {"survey": surveyed["winner"], **surveyed.get("picks", {})}
    picks |= {arm: str(tuning.schedule) for arm, tuning in tunings.items()}
    if case.budgets:
        controls = Controls(*about, case.seed, case.budgets)
        picks |= controls.best_format() | (controls.in_order(FIXED_LIST, listed) if listed else {})
    picks[BEST], seconds = race_twice(*about, set(picks.values()), case.seed)
    row = {
        "case": f"{case.problem.label}, {case.problem.dtype.name}",
        "family": case.source.family,
        "model": used,
        "measured": surveyed.get("measured") or len(surveyed["measurements"]),
        "spent": {arm: len(tuning.measurements) for arm, tuning in tunings.items()},
        "seconds": {arm: seconds[schedule] for arm, schedule in picks.items()},
        "schedules": {arm: picks[arm] for arm in (BEST, "survey", FIRST, DEFAULT)},
    }
    return [{"kind": "race", "matrix": case.source.name, **row}]
