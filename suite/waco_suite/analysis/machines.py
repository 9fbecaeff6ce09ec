"""One operation on several machines. Times are set side by side, and never pooled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from waco_suite.analysis.cases import CaseResults
from waco_suite.analysis.speedups import Focus, Speedup, speedup
from waco_suite.store.header import conditions


@dataclass(frozen=True)
class Across:
    label: str
    runs: dict[str, Focus]  # By machine, as are the cases.
    cases: dict[str, CaseResults]
    matrices: pd.Index  # Those that have one pattern everywhere.

    @property
    def methods(self) -> list[str]:
        return list(
            dict.fromkeys(name for case in self.cases.values() for name in case.verified(case.methods))
        )

    def having(self, methods: Sequence[str]) -> tuple[dict[str, CaseResults], pd.Index]:
        """The machines that timed all these methods, and the matrices on which each did."""
        cases = {key: case for key, case in self.cases.items() if case.verified(methods) == list(methods)}
        among = self.matrices
        for case in cases.values():
            among = among.intersection(case.common(methods))
        return cases, among

    def flips(self) -> Iterator[dict[str, Speedup]]:
        """For each pair of methods of which either is clearly ahead somewhere, its speedups by machine."""
        for pair in combinations(self.methods, 2):
            cases, among = self.having(pair)
            found = {key: each for key, case in cases.items() if (each := speedup(case, *pair, among))}
            if any(each.ahead for each in found.values()) and any(each.behind for each in found.values()):
                yield found


def across_machines(runs: Sequence[Focus]) -> list[Across]:
    """A machine's latest run of a case counts. Machines with no thread count in common use their highest."""
    groups: dict[tuple[object, ...], dict[str, dict[int, tuple[Focus, CaseResults]]]] = {}
    for focus in sorted(runs, key=lambda each: each.run.header["started"]):
        header = focus.run.header
        # Threads are placed as suits each machine, but these change the work itself.
        work = [conditions(header)[name] for name in ("--cold", "--values")]
        for case in focus.cases:
            machines = groups.setdefault((case.op, case.dtype, *work), {})
            machines.setdefault(header["machine"]["id"], {})[case.threads] = focus, case
    found = []
    for machines in (each for each in groups.values() if len(each) > 1):
        shared = sorted(set.intersection(*map(set, machines.values())))
        for threads in shared or [0]:
            chosen = {key: teams[threads or max(teams)] for key, teams in machines.items()}
            patterns = (
                {(name, focus.run.hashes[name]) for name in case.seconds.dropna(how="all").index}
                for focus, case in chosen.values()
            )
            if names := sorted(name for name, _ in set.intersection(*patterns)):
                cases = {key: case for key, (_, case) in chosen.items()}
                first = next(iter(cases.values()))
                label = first.name if threads else f"{first.op}, {first.dtype}"
                found.append(
                    Across(label, {key: each[0] for key, each in chosen.items()}, cases, pd.Index(names))
                )
    return found
