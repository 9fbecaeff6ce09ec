"""How much faster one method is than another in a run, and which two its report is about."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from waco_kernels.errors import InputError
from waco_suite.analysis.cases import BEST_PEER, CaseResults, split_cases
from waco_suite.analysis.results import repeat_frame, result_frame
from waco_suite.analysis.statistics import TIE, geometric_mean
from waco_suite.store.runs import Run

_BEST_PEER = "best-peer"  # As it is typed.


@dataclass(frozen=True)
class Speedup:
    """Over the `matrices` on which both sides were verified; `left_out` counts the method's others.

    `wins` counts every ratio above 1. `clear_wins`, `ties` and `losses` allow for the margin of a tie.
    """

    case: str
    op: str
    dtype: str
    threads: int
    method: str
    over: str
    mean: float
    low: float | None
    high: float | None
    families: int
    matrices: int
    generated: int
    left_out: int
    wins: int
    worst: float
    worst_matrix: str
    clear_wins: int
    ties: int
    losses: int

    @property
    def ahead(self) -> bool:
        """By more than a tie, and with any interval clear of 1."""
        return self.mean > TIE and (self.low is None or self.low > 1)

    @property
    def behind(self) -> bool:
        return self.mean < 1 / TIE and (self.high is None or self.high < 1)


def speedup(case: CaseResults, method: str, over: str, among: pd.Index | None = None) -> Speedup | None:
    """None where the two have no matrix in common, `among` those given."""
    ratios = case.ratios(method, over)
    if among is not None:
        ratios = ratios[ratios.index.isin(among)]
    if ratios.empty:
        return None
    matrices = case.matrices.loc[ratios.index]
    values = ratios.to_numpy()
    clear_wins, losses = int((values > TIE).sum()), int((values < 1 / TIE).sum())
    return Speedup(
        case=case.name,
        op=case.op,
        dtype=case.dtype,
        threads=case.threads,
        method=method,
        over=over,
        **asdict(geometric_mean(values, matrices.family)),
        matrices=len(values),
        generated=int(matrices.generated.sum()),
        left_out=len(case.rows[method]) - len(values),
        wins=int((values > 1).sum()),
        worst=float(values.min()),
        worst_matrix=ratios.index[values.argmin()],
        clear_wins=clear_wins,
        ties=len(values) - clear_wins - losses,
        losses=losses,
    )


def speedups(frame: pd.DataFrame, baseline: str | None = None) -> list[Speedup]:
    """Every method over the best peer and the baseline, and each that is no peer over every other."""
    found = []
    for case in split_cases(frame):
        for method in case.methods:
            others = case.methods if not case.rows[method].peer.any() else filter(None, [baseline])
            found += [speedup(case, method, over) for over in (BEST_PEER, *others) if over != method]
    return list(filter(None, found))


@dataclass(frozen=True)
class Focus:
    run: Run
    subject: str
    reference: str  # A method, or BEST_PEER.
    frame: pd.DataFrame
    repeats: pd.DataFrame  # The rows before a tuner's seeds were combined.
    cases: list[CaseResults]

    @property
    def compared(self) -> list[CaseResults]:
        """The cases in which the subject has a speedup over the reference."""
        return [each for each in self.cases if len(each.ratios(self.subject, self.reference))]

    def headline(self) -> list[tuple[CaseResults, Speedup]]:
        """The subject over the reference; in a run of peers alone, each of them."""
        methods = self.frame.method.unique() if self.frame.peer.all() else [self.subject]
        return [
            (case, found)
            for case in self.cases
            for method in methods
            if method != self.reference and (found := speedup(case, method, self.reference))
        ]


def focus_on(runs: Sequence[Run], subject: str | None = None, baseline: str | None = None) -> list[Focus]:
    """A run that lacks the subject or the baseline keeps those that it was made with."""
    known = list(dict.fromkeys(method for run in runs for method in run.header["methods"]))
    for role, name, choices in (("subject", subject, known), ("baseline", baseline, [*known, _BEST_PEER])):
        if name is not None and name not in choices:
            raise InputError(f"the {role} {name!r} is in none of the runs, which have: {', '.join(known)}")
    if subject is not None and subject == baseline:
        raise InputError(f"{subject!r} can't be both the subject and the baseline")
    return [_focus(run, subject, baseline) for run in runs]


def _focus(run: Run, subject: str | None, baseline: str | None) -> Focus:
    methods, stored = run.header["methods"], run.header["settings"]
    if baseline not in (*methods, _BEST_PEER):
        baseline = stored["baseline"] if stored["baseline"] != subject else None
    baseline = baseline if baseline in methods else None
    if subject not in methods:
        subject = stored["subject"] if stored["subject"] in methods.keys() - {baseline} else None
    frame = result_frame(run, subject, baseline)
    if subject is None:
        ranked = sorted(methods, key=lambda name: (name == baseline, name != "waco", methods[name]["peer"]))
        subject = ranked[0]
    return Focus(run, subject, baseline or BEST_PEER, frame, repeat_frame(run), split_cases(frame))
