"""A stored run as DataFrames."""

import json
from dataclasses import asdict, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from waco_suite.analysis.cases import BEST_PEER
from waco_suite.analysis.speedups import Speedup, focus_on, speedups
from waco_suite.operations.labels import name_and_width
from waco_suite.store import runs

_READ_FIGURES = ("mean", "low", "high", "worst")


class Run:
    """`header` is its `run.json`.

    A table with `op` and `method` also has `width`, `base` (the method that a sweep's point comes from) and
    a column for each swept parameter.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self._stored = folder, runs.read_run(folder)
        self.header: dict[str, Any] = self._stored.header

    def __repr__(self) -> str:
        return f"<run in {self.folder}: {len(self.results):,} results on {len(self.matrices):,} matrices>"

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each matrix, case and method, failures too."""
        frame = self._stored.tables["results"].to_pandas()
        for column in ("phases", "notes"):
            frame[column] = frame[column].map(json.loads)
        return self._with_axes(frame.assign(gflops=frame.flops / frame.seconds / 1e9))

    @cached_property
    def samples(self) -> pd.DataFrame:
        """A row for each timed batch."""
        return self._with_axes(self._stored.tables["samples"].to_pandas())

    @cached_property
    def matrices(self) -> pd.DataFrame:
        return self._stored.tables["matrices"].to_pandas()

    def speedups(self, subject: str | None = None, baseline: str | None = None) -> pd.DataFrame:
        """For each case, the geometric `mean` of each `method` `over` the best peer and others.

        The `read_` columns are the same for calls that one read of the output follows.
        """
        plain, read = (
            _speedups(run, subject, baseline) for run in (self._stored, self._stored.with_reading())
        )
        key = ["case", "method", "over"]
        read = read.set_index(key)[list(_READ_FIGURES)].add_prefix("read_").reset_index()
        return self._with_axes(plain.merge(read, how="left", on=key))

    def _with_axes(self, frame: pd.DataFrame) -> pd.DataFrame:
        methods, taken = self.header["methods"], {*frame.columns, "width", "base"}
        axes = {
            "width": frame.op.map({op: name_and_width(op)[1] for op in frame.op.unique()}).astype("Int64")
        }
        axes["base"] = frame.method.map({name: about["base"] for name, about in methods.items()})
        for key in dict.fromkeys(key for about in methods.values() for key in about["parameters"]):
            values = frame.method.map({name: about["parameters"].get(key) for name, about in methods.items()})
            axes[f"{key}_parameter" if key in taken else key] = values.convert_dtypes()
        return frame.assign(**axes)


def _speedups(run: runs.Run, subject: str | None, baseline: str | None) -> pd.DataFrame:
    found = []
    if len(run.tables["results"]):
        [focus] = focus_on([run], subject, baseline)
        found = speedups(focus.frame, None if focus.reference == BEST_PEER else focus.reference)
    frame = pd.DataFrame(map(asdict, found), columns=[each.name for each in fields(Speedup)])
    return frame.astype(dict.fromkeys(_READ_FIGURES, float))
