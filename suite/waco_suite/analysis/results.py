"""A run's results as one frame, each row set against the reference of its matrix and the limit."""

import json
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from waco_kernels.measure.rates import Limits
from waco_suite.store.records import Case
from waco_suite.store.runs import Run

UNSTEADY_RATIO = 1.5
_KEY = ["matrix", "case", "method"]


def repeat_frame(run: Run) -> pd.DataFrame:
    """The stored rows, one for each seed of a measuring tuner, in the order of the run's cases."""
    settings = run.header["settings"]
    frame = run.tables["results"].to_pandas()
    matrices = run.tables["matrices"].select(["matrix", "family", "generated", "nnz", "kind"]).to_pandas()
    frame = frame.merge(matrices, on="matrix")
    name = cache(lambda *key: str(Case(*key)))
    cases = [name(*key) for key in product(settings["ops"], settings["dtypes"], settings["threads"])]
    frame["case"] = list(map(name, frame.op.tolist(), frame.dtype.tolist(), frame.threads.tolist()))
    frame = frame.sort_values("case", key=lambda column: column.map(cases.index), kind="stable")
    frame["peer"] = frame.method.map(lambda method: run.header["methods"][method]["peer"]).astype(bool)
    frame["ok"] = frame.status == "ok"
    for column in ("phases", "notes"):
        frame[column] = list(map(cache(json.loads), frame[column].tolist()))
    # Whether a kernel had to be compiled depends on what ran before, so no method's set-up counts it.
    # Runs before format 3 have it within the tuning time.
    within = np.array([phases.get("compile", 0) for phases in frame.phases]) * frame.compile_seconds.isna()
    frame["setup_seconds"] = (frame.tune_seconds - within).clip(lower=0)
    frame["compile_seconds"] = frame.compile_seconds.fillna(within.where(frame.already_compiled.eq(False), 0))
    return frame.reset_index(drop=True)


def result_frame(run: Run, subject: str | None = None, baseline: str | None = None) -> pd.DataFrame:
    """One row for each matrix, case and method: the stored columns, with these added.

    `reference` is the `baseline`, or else the `best_peer`, which a `subject` never is. `speedup` is over
    the reference. `break_even` is the calls after which the time saved on it has paid for the set-up,
    which is tuning less compiling: infinite where nothing is saved. `roofline` is the share of the limit.
    """
    frame = _combine_repeats(repeat_frame(run))
    frame["peer"] &= frame.method != subject
    references = frame.peer if baseline is None else frame.method == baseline
    for name, among in (("best_peer", frame.peer), ("reference", references)):
        best = frame.loc[frame.ok & among, [*_KEY, "seconds"]].sort_values("seconds", kind="stable")
        best = best.drop_duplicates(["matrix", "case"])
        best = best.rename(columns={"method": name, "seconds": f"{name}_seconds"})
        frame = frame.merge(best, how="left", on=["matrix", "case"])
    frame["speedup"] = frame.reference_seconds / frame.seconds
    saved = frame.reference_seconds - frame.seconds
    frame["break_even"] = np.ceil(frame.setup_seconds / saved).mask(saved <= 0, np.inf)
    frame["roofline"] = frame.limit_seconds / frame.seconds
    frame["gflops"] = frame.flops / frame.seconds / 1e9
    return frame


def team_limits(run: Run) -> dict[int, Limits]:
    return {team["threads"]: Limits.from_dict(team["limits"]) for team in run.header["teams"]}


def unsteady_times(run: Run) -> int:
    """How many results have rounds whose quartiles lie more than UNSTEADY_RATIO apart."""
    key = ["matrix", "op", "dtype", "threads", "method", "repeat"]
    rounds = run.tables["samples"].select([*key, "seconds"]).to_pandas().groupby(key, sort=False).seconds
    return int((rounds.quantile(0.75) > UNSTEADY_RATIO * rounds.quantile(0.25)).sum())


def caveats(frame: pd.DataFrame) -> dict[str, list[str]]:
    """Each warning that a method gave about its own times, with the methods that gave it."""
    found: dict[str, dict[str, None]] = {}
    for method, notes in zip(frame.method.tolist(), frame.notes, strict=True):
        if "caveat" in notes:
            found.setdefault(notes["caveat"], {})[method] = None
    return {caveat: list(methods) for caveat, methods in found.items()}


def _combine_repeats(frame: pd.DataFrame) -> pd.DataFrame:
    """Times become geometric means over the verified seeds. All else is the first verified seed's."""
    if not frame["repeat"].any():
        return frame
    times = ["seconds", "tune_seconds", "setup_seconds"]
    verified = frame[frame.ok & frame.duplicated(_KEY, keep=False)]
    logs = np.log(verified[times].clip(lower=1e-12)).groupby([verified[name] for name in _KEY])
    frame.loc[verified.index, times] = np.exp(logs.transform("mean"))
    first = frame.sort_values("ok", ascending=False, kind="stable").drop_duplicates(_KEY)
    return first.sort_index().reset_index(drop=True)


def scaling(frame: pd.DataFrame) -> pd.DataFrame:
    """Geometric-mean GFLOP/s by op, dtype, method and threads.

    A method's curve uses only the matrices verified at every thread count, so its points compare.
    """
    curve = ["op", "dtype", "method"]
    rows = frame[frame.ok & (frame.flops > 0)]
    rows = rows[rows.groupby([*curve, "matrix"]).threads.transform("size") == frame.threads.nunique()]
    logs = rows.assign(rate=np.log(rows.gflops))
    return np.exp(logs.groupby([*curve, "threads"], sort=False).rate.mean()).reset_index()
