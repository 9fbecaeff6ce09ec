"""A run's results as one frame, each row set against the best peer of its matrix and the roofline."""

import json

import numpy as np
import pandas as pd

from waco_kernels.measure.roofline import Limits
from waco_suite.store.records import Case
from waco_suite.store.runs import Run

UNSTEADY_RATIO = 1.5


def result_frame(run: Run) -> pd.DataFrame:
    """The stored columns, in the order of the run's cases, with these added.

    `speedup` is over `best_peer`. `break_even` is the calls after which the time saved on that peer has
    paid for all tuning: infinite where nothing is saved. `roofline` is the least time over the measured.
    """
    settings = run.header["settings"]
    frame = run.tables["results"].to_pandas()
    matrices = run.tables["matrices"].select(["matrix", "family", "generated", "nnz"]).to_pandas()
    frame = frame.merge(matrices, on="matrix")
    cases = [
        str(Case(op, dtype, threads))
        for op in settings["ops"]
        for dtype in settings["dtypes"]
        for threads in settings["threads"]
    ]
    frame["case"] = [str(Case(*key)) for key in zip(frame.op, frame.dtype, frame.threads, strict=True)]
    frame = frame.sort_values("case", key=lambda column: column.map(cases.index), kind="stable")
    frame["peer"] = frame.method.isin(
        [name for name, about in run.header["methods"].items() if about["peer"]]
    )
    frame["ok"] = frame.status == "ok"
    for column in ("phases", "notes"):
        frame[column] = [json.loads(text) for text in frame[column]]

    best = frame[frame.ok & frame.peer].sort_values("seconds").drop_duplicates(["matrix", "case"])
    best = best.rename(columns={"method": "best_peer", "seconds": "best_peer_seconds"})
    frame = frame.merge(
        best[["matrix", "case", "best_peer", "best_peer_seconds"]], how="left", on=["matrix", "case"]
    )
    frame["speedup"] = frame.best_peer_seconds / frame.seconds
    saved = frame.best_peer_seconds - frame.seconds
    frame["break_even"] = np.ceil(frame.tune_seconds / saved).mask(saved <= 0, np.inf)

    limits = {team["threads"]: Limits.from_dict(team["limits"]) for team in run.header["teams"]}
    frame["roofline"] = [
        limits[row.threads].seconds(row.flops, row.bytes, row.dtype) / row.seconds if row.ok else np.nan
        for row in frame.itertuples()
    ]
    return frame


def unsteady_times(run: Run) -> int:
    """How many results have rounds whose quartiles lie more than UNSTEADY_RATIO apart."""
    rounds = run.tables["samples"].to_pandas().groupby(["matrix", "op", "dtype", "threads", "method"]).seconds
    return int((rounds.quantile(0.75) > UNSTEADY_RATIO * rounds.quantile(0.25)).sum())


def caveats(frame: pd.DataFrame) -> dict[str, list[str]]:
    """Each warning that a method gave about its own times, with the methods that gave it."""
    found: dict[str, dict[str, None]] = {}
    for method, notes in zip(frame.method, frame.notes, strict=True):
        if "caveat" in notes:
            found.setdefault(notes["caveat"], {})[method] = None
    return {caveat: list(methods) for caveat, methods in found.items()}
