"""How much faster one method is than another, over the matrices of one run."""

from dataclasses import asdict, dataclass

import pandas as pd

from waco_suite.analysis.statistics import geometric_mean

BEST_PEER = "best peer"


@dataclass(frozen=True)
class Speedup:
    """Over the `matrices` on which both sides were verified; `left_out` counts the case's others."""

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


def speedups(frame: pd.DataFrame) -> list[Speedup]:
    """Every method over the best peer, and each method that is no peer over every other."""
    found = []
    for _, case in frame.groupby("case", sort=False):
        seconds = case.pivot(index="matrix", columns="method", values="seconds")
        for method, rows in case.groupby("method", sort=False):
            rows = rows.set_index("matrix")
            ratios = {BEST_PEER: rows.speedup}
            if not rows.peer.any():
                ratios |= {
                    other: seconds[other] / rows.seconds for other in case.method.unique() if other != method
                }
            found += [
                _summarise(rows, over, ratio.dropna())
                for over, ratio in ratios.items()
                if ratio.notna().any()
            ]
    return found


def headline(frame: pd.DataFrame, found: list[Speedup]) -> list[Speedup]:
    """The methods under test over the best peer; in a run of peers alone, the peers."""
    subjects = set(frame.method[~frame.peer]) or set(frame.method)
    return [speedup for speedup in found if speedup.over == BEST_PEER and speedup.method in subjects]


def _summarise(rows: pd.DataFrame, over: str, ratios: pd.Series) -> Speedup:
    first = rows.iloc[0]
    return Speedup(
        case=first["case"],
        op=first["op"],
        dtype=first["dtype"],
        threads=int(first["threads"]),
        method=first["method"],
        over=over,
        **asdict(geometric_mean(ratios, rows.family[ratios.index])),
        matrices=len(ratios),
        generated=int(rows.generated[ratios.index].sum()),
        left_out=len(rows) - len(ratios),
        wins=int((ratios > 1).sum()),
        worst=float(ratios.min()),
        worst_matrix=ratios.idxmin(),
    )
