"""The subject's figures over the commits of several runs, and the steps in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from waco_suite.analysis.cases import CaseResults
from waco_suite.analysis.speedups import Focus
from waco_suite.analysis.statistics import TIE, Estimate, geometric_mean
from waco_suite.store.header import conditions
from waco_suite.store.provenance import UNKNOWN

# The columns that are followed, and whether more is better.
FIGURES = {"speedup": True, "seconds": False, "tune_seconds": False, "peak_memory_bytes": False}


@dataclass(frozen=True)
class Step:
    figure: str
    before: str
    after: str
    change: Estimate

    @property
    def better(self) -> bool:
        return (self.change.mean > 1) == FIGURES[self.figure]


@dataclass(frozen=True)
class History:
    """One case on one machine. Each figure is a table of matrices by commits, the oldest first."""

    case: str
    runs: list[Focus]
    families: pd.Series
    figures: dict[str, pd.DataFrame]

    def steps(self) -> Iterator[Step]:
        """Changes past the margin of a tie whose interval leaves out 1; with no interval, on every matrix."""
        for figure, values in self.figures.items():
            for before, after in pairwise(values.columns):
                ratios = values[after] / values[before]
                change = geometric_mean(ratios, self.families[ratios.index])
                low, high = change.low or ratios.min(), change.high or ratios.max()
                if (change.mean > TIE and low > 1) or (change.mean < 1 / TIE and high < 1):
                    yield Step(figure, before, after, change)


def commit(focus: Focus) -> str:
    """The subject's own, where it is a user's method from a repository."""
    own = focus.run.header["methods"][focus.subject]
    software = focus.run.header["software"] if own["commit"] == UNKNOWN else own
    return software["commit"][:7] + "+" * bool(software["uncommitted_changes"])


def histories(runs: Sequence[Focus]) -> list[History]:
    """Only runs that agree in machine, subject, reference and conditions are set in one line."""
    lines: dict[tuple[object, ...], list[tuple[Focus, CaseResults]]] = {}
    for focus in sorted(runs, key=lambda each: each.run.header["started"]):
        header = focus.run.header
        alike = header["machine"]["id"], *conditions(header).values(), focus.subject, focus.reference
        budget = header["methods"][focus.subject]["measuring"] and header["settings"]["trials"]
        for case in focus.cases:
            if case.verified([focus.subject]):
                lines.setdefault((*alike, budget, case.name), []).append((focus, case))
    return [found for line in lines.values() if len(line) > 1 and (found := _history(line))]


def _history(line: list[tuple[Focus, CaseResults]]) -> History | None:
    """On the patterns that the runs share, going back from the latest. One that shares none is left out."""
    shared = _patterns(*line[-1])
    kept: list[tuple[Focus, CaseResults]] = []
    for focus, case in reversed(line):
        if both := shared & _patterns(focus, case):
            shared = both
            kept.insert(0, (focus, case))
    commits = [commit(focus) for focus, _ in kept]
    if len(set(commits)) < 2:
        return None
    names, figures = sorted(name for name, _ in shared), {}
    for figure in FIGURES:
        values = pd.DataFrame([case.rows[focus.subject][figure][names] for focus, case in kept], commits)
        logs = np.log(values.astype(float).where(values > 0).dropna(axis=1))
        if not logs.empty:
            figures[figure] = np.exp(logs.groupby(level=0, sort=False).mean()).T
    latest = kept[-1][1]
    return History(latest.name, [focus for focus, _ in kept], latest.matrices.family, figures)


def _patterns(focus: Focus, case: CaseResults) -> set[tuple[str, str]]:
    return {(name, focus.run.hashes[name]) for name in case.common([focus.subject])}
