"""Compare two stored runs of `waco bench`. `waco reproduce` pairs their results in the same way."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from waco_kernels.errors import InputError
from waco_suite.compare.anchoring import Rounds, machine_change, summarise_rounds
from waco_suite.compare.findings import Aspect, Comparison, Finding, Subject, Thresholds, percent
from waco_suite.compare.statistics import SHORTEST_TUNING, Change, Drift, judge, mean_pair, rules_out
from waco_suite.store.header import conditions
from waco_suite.store.records import Case
from waco_suite.store.runs import Run, read_run

Row = dict[str, Any]

_KEY = ["matrix", "op", "dtype", "threads", "method", "repeat"]
# A tuning is timed once, and may have waited this long for a core or for a library's pages.
_STALL_SECONDS = 0.1


@dataclass(frozen=True)
class Pairing:
    """Each run's rows. A tuner's repeats stay apart."""

    old: dict[Subject, Row]
    new: dict[Subject, Row]

    @staticmethod
    def of(old: Run, new: Run) -> "Pairing":
        return Pairing(_rows(old), _rows(new))

    def verified(self) -> dict[Subject, tuple[Row, Row]]:
        """What both runs verified."""
        both = {subject: (row, self.new[subject]) for subject, row in self.old.items() if subject in self.new}
        return {subject: rows for subject, rows in both.items() if all(row["status"] == "ok" for row in rows)}

    def lost(self) -> dict[Subject, Row | None]:
        """What only the old run verified, with the new run's row if it has one."""
        kept, verified = self.verified(), (key for key, row in self.old.items() if row["status"] == "ok")
        return {key: self.new.get(key) for key in verified if key not in kept}


def _rows(run: Run) -> dict[Subject, Row]:
    rows = {}
    for row in run.tables["results"].drop_columns(["code", "trace"]).to_pylist():
        method = f"{row['method']}, repeat {row['repeat']}" if row["repeat"] else row["method"]
        rows[Subject(row["matrix"], Case(row["op"], row["dtype"], row["threads"]), method)] = row
    return rows


@dataclass(frozen=True)
class _Pair:
    """`variance` is that of the log ratio within the two processes, and None if they are one and the same.

    `machine` is the part of it that the anchor explains, and `doubt` the variance of that. `hidden` is a
    slowdown outside the calm rounds, which may be the method's own.
    """

    subject: Subject
    aspect: Aspect
    old: float
    new: float
    variance: float | None
    schedules: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())
    machine: float = 0.0
    doubt: float = 0.0
    hidden: float = 0.0

    @property
    def log_ratio(self) -> float:
        return math.log(self.new / self.old) - self.machine


def compare_runs(old_folder: Path, new_folder: Path, thresholds: Thresholds) -> Comparison:
    old, new = read_run(old_folder), read_run(new_folder)
    _require_alike(old, new)
    pairing, rounds = Pairing.of(old, new), [summarise_rounds(run, _KEY) for run in (old, new)]
    # Another compiler makes another anchor.
    anchored = old.header["target"]["compiler_version"] == new.header["target"]["compiler_version"]
    anchored &= all(each.anchors for run in rounds for each in run.values())
    errors = [
        f"{subject} broke: {row['status']}, {row['detail']}" if row else f"{subject} vanished"
        for subject, row in pairing.lost().items()
    ]
    calls, tunings = list[_Pair](), list[_Pair]()
    for subject, (row, other) in pairing.verified().items():
        if old.hashes[subject.matrix] != new.hashes[subject.matrix]:
            errors.append(f"{subject} has another pattern or other values in NEW")
            continue
        timed = [each[tuple(row[column] for column in _KEY)] for each in rounds]
        calls.append(_call_pair(subject, row, other, timed, anchored))
        tunings += _tuning_pair(calls[-1], row, other)
    errors += [
        f"{subject} is new, and failed: {row['status']}, {row['detail']}"
        for subject, row in pairing.new.items()
        if subject not in pairing.old and row["status"] != "ok"
    ]
    if not calls and not errors:
        errors.append("no case could be compared")

    changes = [*_changes(calls, anchored), *_changes(tunings, False)]
    findings = []
    for pair, change in changes:
        verdict, times = judge(change, thresholds.of(pair.aspect), len(changes)), ((pair.old, pair.new),)
        at_worst = replace(change, centre=change.centre + pair.hidden)
        if verdict != "slower" and pair.hidden > 0 and not rules_out(at_worst, thresholds.of(pair.aspect)):
            verdict = "unclear"
        findings.append(Finding(pair.subject, pair.aspect, times, change, verdict, *pair.schedules))
    notes = (*_machine_notes(calls, anchored), *_notes(old, new, pairing.old, pairing.new))
    return Comparison(str(old_folder), str(new_folder), thresholds, tuple(findings), tuple(errors), notes)


def _require_alike(old: Run, new: Run) -> None:
    ids = [{run.header["machine"]["id"], *run.tables["results"]["machine"].to_pylist()} for run in (old, new)]
    if ids[0] != ids[1]:
        named = " and ".join(", ".join(sorted(each)) for each in ids)
        raise InputError(f"the runs are from different machines: {named}")
    before, after = (sorted(run.header["settings"]["threads"]) for run in (old, new))
    if before != after:
        raise InputError(f"the runs have different thread counts: {before} and {after}")
    before, after = (sorted(team["threads_obtained"] for team in run.header["teams"]) for run in (old, new))
    if before != after:
        raise InputError(f"the runs obtained different thread counts: {before} and {after}")
    first, second = (conditions(run.header) for run in (old, new))
    # A tuner's budget is part of its task. A run without tuners has none.
    if all(budgets := [run.header["settings"]["trials"] for run in (old, new)]):
        first["--trials"], second["--trials"] = budgets
    for name in first:
        if first[name] != second[name]:
            raise InputError(
                f"the runs measure different things: {name} is {first[name]} in OLD and {second[name]} in NEW"
            )


def _call_pair(subject: Subject, old: Row, new: Row, rounds: Sequence[Rounds], anchored: bool) -> _Pair:
    one_measurement = all(old[column] == new[column] for column in ("process", "seconds", "tune_seconds"))
    aspect: Aspect = "kernel" if old["schedule"] == new["schedule"] else "choice"
    times, schedules = (old["seconds"], new["seconds"]), ((old["schedule"],), (new["schedule"],))
    variance = (
        None
        if one_measurement
        else sum(each.anchored_variance if anchored else each.variance for each in rounds)
    )
    pair = _Pair(subject, aspect, *times, variance, schedules)
    if not anchored:
        return pair
    threads = old["method_threads"] if old["method_threads"] == new["method_threads"] else None
    machine, doubt = machine_change(rounds[0], rounds[1], threads)
    return replace(pair, machine=machine, doubt=doubt, hidden=rounds[1].unexplained - rounds[0].unexplained)


def _tuning_pair(call: _Pair, old: Row, new: Row) -> Iterator[_Pair]:
    before, after = (max(row["tune_seconds"], SHORTEST_TUNING) for row in (old, new))
    if max(before, after) > SHORTEST_TUNING and not _compiled(old) and not _compiled(new):
        stall = min(abs(after - before), _STALL_SECONDS) / max(before, after)
        yield _Pair(call.subject, "tuning", before, after, None if call.variance is None else stall**2)


def _compiled(row: Row) -> bool:
    return row["already_compiled"] is False


def _changes(pairs: list[_Pair], anchored: bool) -> Iterator[tuple[_Pair, Change]]:
    """Each pair, and after each method's pairs on one case their geometric mean."""
    groups: dict[tuple[Case, str], list[_Pair]] = defaultdict(list)
    for pair in pairs:
        groups[pair.subject.case, pair.subject.method].append(pair)
    drift = Drift.estimate(([pair.log_ratio for pair in each] for each in groups.values()), anchored=anchored)
    for group in groups.values():
        for pair in group:
            yield pair, _change(pair, drift, 1)
        if len(group) > 1:
            mean = _mean(group)
            yield mean, _change(mean, drift, len(group))


def _change(pair: _Pair, drift: Drift, matrices: int) -> Change:
    if pair.variance is None:
        return Change(0.0, 0.0)
    between = drift.variance(matrices, chosen_apart=pair.aspect == "choice")
    return Change(pair.log_ratio, math.sqrt(pair.variance + pair.doubt + between))


def _mean(group: list[_Pair]) -> _Pair:
    old, new = mean_pair((pair.old, pair.new) for pair in group)
    variances = [pair.variance for pair in group if pair.variance is not None]
    subject = replace(group[0].subject, matrix=f"mean of {len(group)} patterns")
    aspect = "choice" if any(pair.aspect == "choice" for pair in group) else group[0].aspect
    mean = _Pair(subject, aspect, old, new, sum(variances) / len(group) ** 2 if variances else None)
    # What the anchor fails to cancel may be the same for every matrix.
    machine, doubt = fmean(each.machine for each in group), fmean(each.doubt for each in group)
    return replace(mean, machine=machine, doubt=doubt, hidden=fmean(each.hidden for each in group))


def _machine_notes(calls: list[_Pair], anchored: bool) -> Iterator[str]:
    if not anchored:
        yield "The runs share no anchor, so the machine's drift hides all but very large changes."
    elif calls and (change := fmean(each.machine for each in calls)):
        yield f"By the anchor, the machine changed times by {percent(math.exp(change))}, which is taken out."


def _notes(old: Run, new: Run, before: dict[Subject, Row], after: dict[Subject, Row]) -> Iterator[str]:
    compiled = sum(_compiled(row) or _compiled(after[key]) for key, row in before.items() if key in after)
    counts = {
        "Cases that failed in OLD": sum(row["status"] != "ok" for row in before.values()),
        "Cases that only NEW has": len(after.keys() - before.keys()),
        "Tuning times that include compiling": compiled,
    }
    yield from (f"{what}, and are not compared: {count}." for what, count in counts.items() if count)
    for name, about in old.header["methods"].items():
        now = new.header["methods"].get(name, about)
        if about["commit"] != now["commit"]:
            yield f"{name} went from commit {about['commit'][:10]} to {now['commit'][:10]}."
        if odd := [
            key for key, value in about["libraries"].items() if now["libraries"].get(key, value) != value
        ]:
            yield f"{name} loaded another {', '.join(odd)} in NEW."
    for part, name in (("target", "compiler_version"), ("target", "flags"), ("settings", "model")):
        if (one := old.header[part].get(name)) != (other := new.header[part].get(name)):
            yield f"The runs differ in {name.replace('_', ' ')}: {one} and {other}."
