"""One case of a run as a table of matrices by methods. Methods need not cover the same matrices."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from waco_suite.analysis.statistics import typical

BEST_PEER = "best peer"

_INDEX_BYTES = 4
# The collection's words for a repeat of a problem, or for what a pattern doesn't show.
_QUALIFIERS = re.compile(r"^(duplicate|subsequent) |\b(un)?weighted | sequence$| problem\b")


@dataclass(frozen=True)
class CaseResults:
    name: str
    label: str  # The name, less what all of the run's cases share.
    op: str
    dtype: str
    threads: int
    matrices: pd.DataFrame  # The family, kind and size of each.
    rows: dict[str, pd.DataFrame]  # For each method and the best peer, its results by matrix, failures too.
    seconds: pd.DataFrame  # Missing where there is no verified time.

    @property
    def methods(self) -> list[str]:
        return [method for method in self.rows if method != BEST_PEER]

    def common(self, methods: Iterable[str]) -> pd.Index:
        """The matrices on which all these methods were verified."""
        return self.seconds.reindex(columns=list(dict.fromkeys(methods))).dropna().index

    def ratios(self, method: str, over: str) -> pd.Series:
        """How many times faster `method` is, on each matrix where both were verified."""
        if method not in self.rows or over not in self.rows:
            return pd.Series([], dtype=float)
        return (self.seconds[over] / self.seconds[method]).dropna()

    def rate(self, method: str, among: pd.Index | None = None) -> float | None:
        """Geometric-mean GFLOP/s, over the method's verified matrices that have work to do."""
        rates = self.rows[method].gflops if among is None else self.rows[method].gflops.reindex(among)
        return typical(rates[rates > 0]) if (rates > 0).any() else None

    def verified(self, methods: Iterable[str]) -> list[str]:
        """Those of the methods that have a time here."""
        return [each for each in dict.fromkeys(methods) if each in self.rows and self.rows[each].ok.any()]


def split_cases(frame: pd.DataFrame) -> list[CaseResults]:
    varying = [frame[column].nunique() > 1 for column in ("dtype", "threads")]
    return [_case_results(name, results, varying) for name, results in frame.groupby("case", sort=False)]


def _case_results(name: str, results: pd.DataFrame, varying: list[bool]) -> CaseResults:
    results = results.set_index("matrix")
    op, *settings = name.rsplit(", ", 2)
    label = ", ".join([op, *(text for text, varies in zip(settings, varying, strict=True) if varies)])
    rows = dict(iter(results.groupby("method", sort=False)))
    if (best := results.method == results.best_peer).any():
        rows[BEST_PEER] = results[best]
    matrices = results[["family", "generated", "kind", "nnz", "bytes"]].groupby("matrix", sort=False).first()
    seconds = pd.DataFrame({method: each.seconds for method, each in rows.items()}, matrices.index)
    dtype, threads = results["dtype"].iloc[0], int(results.threads.iloc[0])
    return CaseResults(name, label, op, dtype, threads, matrices, rows, seconds)


def kinds(case: CaseResults) -> pd.Series:
    """A matrix of no stated kind goes by its family."""
    matrices = case.matrices
    stated = matrices.kind.fillna("").map(lambda kind: _QUALIFIERS.sub("", kind))
    return stated.where(stated != "", matrices.family)


def working_bytes(case: CaseResults) -> pd.Series:
    """What one call in CSR touches: the limit's bytes, and an index for each nonzero."""
    return (case.matrices["bytes"] + _INDEX_BYTES * case.matrices.nnz).astype(np.float64).dropna()


def profiles(case: CaseResults, subject: str) -> list[pd.DataFrame]:
    """After Dolan and Moré: times over the fastest, by matrix and method, and infinite for a failure.

    Methods that were given the same matrices share a profile, the widest first. The subject and the
    best peer join each of the others, on its matrices.
    """
    solved = case.seconds.dropna(how="all").index
    cohorts: dict[frozenset[str], list[str]] = {}
    for method in case.methods:
        cohorts.setdefault(frozenset(case.rows[method].index.intersection(solved)), []).append(method)
    found = []
    for place, tried in enumerate(sorted(filter(None, cohorts), key=len, reverse=True)):
        added = case.verified([subject, BEST_PEER]) if place else []
        seconds = case.seconds.loc[solved[solved.isin(tried)], list(dict.fromkeys(added + cohorts[tried]))]
        found.append(seconds.div(seconds.min(axis=1), axis=0).fillna(np.inf))
    return found
