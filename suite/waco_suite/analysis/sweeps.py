"""GFLOP/s along a sweep of widths or of a method's parameter, and the effect of renumbering a matrix."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pandas as pd

from waco_suite.analysis.cases import CaseResults
from waco_suite.analysis.speedups import Focus
from waco_suite.analysis.statistics import Estimate, geometric_mean

Points = Mapping[Any, tuple[CaseResults, str]]  # At each value, the case and the method that was timed.


@dataclass(frozen=True)
class Sweep:
    """All points are over the same matrices: a method that lacks one of them has no point there."""

    title: str
    parameter: str
    matrices: int
    curves: dict[str, dict[Any, float]]

    @property
    def values(self) -> list[Any]:
        values = list(dict.fromkeys(value for curve in self.curves.values() for value in curve))
        return values if any(isinstance(value, str) for value in values) else sorted(values)


def width_sweeps(focus: Focus) -> Iterator[Sweep]:
    groups: dict[str, dict[int, CaseResults]] = {}
    for case in focus.cases:
        name, _, width = case.op.partition(":")
        if width:
            groups.setdefault(name + case.label.removeprefix(case.op), {})[int(width)] = case
    for title, cases in groups.items():
        methods = dict.fromkeys(method for case in cases.values() for method in case.methods)
        curves = {method: {width: (case, method) for width, case in cases.items()} for method in methods}
        if len(cases) > 1:
            leading = focus.subject if focus.subject in curves else next(iter(curves))
            yield from _sweep(title, "width", {leading: curves[leading]}, curves)


def parameter_sweeps(focus: Focus) -> Iterator[Sweep]:
    """A curve for each setting of the other parameters. The reference and the tuner lie level beside them."""
    for base, points in swept(focus).items():
        for parameter in next(iter(points.values())):
            if len(values := dict.fromkeys(each[parameter] for each in points.values())) < 2:
                continue
            for case in focus.cases:
                curves: dict[str, dict[Any, tuple[CaseResults, str]]] = {}
                for method, setting in points.items():
                    rest = ",".join(f"{name}={value}" for name, value in setting.items() if name != parameter)
                    curves.setdefault(f"{base}[{rest}]" if rest else base, {})[setting[parameter]] = (
                        case,
                        method,
                    )
                others = [name for name in (focus.reference, focus.subject, "waco") if name not in points]
                level = {name: dict.fromkeys(values, (case, name)) for name in others}
                yield from _sweep(f"{base} on {case.label}", parameter, curves, level)


def swept(focus: Focus) -> dict[str, dict[str, dict[str, Any]]]:
    """For each method that was swept, its points by name, with their parameters."""
    found: dict[str, dict[str, dict[str, Any]]] = {}
    for name, about in focus.run.header["methods"].items():
        if about["parameters"]:
            found.setdefault(about["base"], {})[name] = about["parameters"]
    return {base: points for base, points in found.items() if len(points) > 1}


def _sweep(
    title: str, parameter: str, leading: Mapping[str, Points], others: Mapping[str, Points]
) -> Iterator[Sweep]:
    """The matrices are those that every point of the `leading` curves has, unless it has none."""
    points = (point for curve in leading.values() for point in curve.values())
    held = [among for case, method in points if len(among := case.common([method]))]
    if not held or (among := reduce(pd.Index.intersection, held)).empty:
        return
    curves = {
        name: {
            value: rate
            for value, (case, method) in curve.items()
            if among.isin(case.common([method])).all() and (rate := case.rate(method, among))
        }
        for name, curve in {**leading, **others}.items()
    }
    if any(curves.values()):
        yield Sweep(title, parameter, len(among), {name: curve for name, curve in curves.items() if curve})


def renumbered(focus: Focus) -> dict[str, pd.Series]:
    """For each ordering, the names of its matrices by those of their originals."""
    table = focus.run.tables["matrices"].select(["matrix", "original", "ordering"]).to_pandas()
    groups = table[table.ordering != ""].groupby("ordering", sort=False)
    return {ordering: rows.set_index("original").matrix for ordering, rows in groups}


def renumbering_gain(case: CaseResults, method: str, copies: pd.Series) -> tuple[Estimate, int] | None:
    """How many times faster a method is on the copies than on their originals, and on how many."""
    seconds = case.seconds[method]
    ratios = (seconds.reindex(copies.index) / seconds.reindex(copies).to_numpy()).dropna()
    return (geometric_mean(ratios, case.matrices.family[ratios.index]), len(ratios)) if len(ratios) else None
