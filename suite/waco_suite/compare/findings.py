"""What a comparison found, also as table rows, Markdown and JSON."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, field
from typing import Any, Literal

from waco_suite.compare.statistics import Change, Verdict
from waco_suite.report import units
from waco_suite.store.records import Case

Aspect = Literal["kernel", "choice", "tuning"]
"""One schedule's call, the calls of the two sides' chosen schedules, or the time taken to choose."""

NO_REGRESSION, REGRESSION, ERROR, TOO_NOISY = range(4)

FORMAT = "waco-comparison"
VERSION = 2
HEADER = ("pattern", "operation", "method", "of", "OLD", "NEW", "change", "95% interval", "pairs", "verdict")
_MOST_ROWS, _MOST_ERRORS = 60, 20
_URGENCY = ("slower", "unclear", "faster", "small", "same")
_WORDS = {"same": "no change", "small": "small change", "unclear": "unclear"}
_CHOICES = {"slower": "worse", "faster": "better"}


@dataclass(frozen=True)
class Thresholds:
    """The slowdowns that matter, as shares such as 0.05."""

    call: float = 0.05
    tuning: float = 0.25

    def of(self, aspect: Aspect) -> float:
        return self.tuning if aspect == "tuning" else self.call


@dataclass(frozen=True)
class Subject:
    """What is compared."""

    matrix: str
    case: Case
    method: str

    def __str__(self) -> str:
        return f"{self.method} on {self.matrix} ({self.case})"


@dataclass(frozen=True)
class Finding:
    """`pairs` holds OLD's and NEW's seconds, once for each pair of processes."""

    subject: Subject
    aspect: Aspect
    pairs: tuple[tuple[float, float], ...]
    change: Change
    verdict: Verdict
    old_schedules: tuple[str, ...] = ()
    new_schedules: tuple[str, ...] = ()


@dataclass(frozen=True)
class Comparison:
    """`errors` name the cases that vanished or broke. `notes` are what else a reader should know.

    `origins` has the commit and the libraries of "old" and "new", where they are revisions.
    """

    old: str
    new: str
    thresholds: Thresholds
    findings: tuple[Finding, ...]
    errors: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    origins: dict[str, Any] = field(default_factory=dict)

    def having(self, verdict: Verdict) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict == verdict]

    @property
    def status(self) -> int:
        if self.errors:
            return ERROR
        if self.having("slower"):
            return REGRESSION
        return TOO_NOISY if self.having("unclear") else NO_REGRESSION


def title(comparison: Comparison) -> str:
    return f"From {comparison.old} to {comparison.new}"


def conclusion(comparison: Comparison) -> str:
    if comparison.status == ERROR:
        more = len(comparison.errors) - 1
        return f"Error: {comparison.errors[0]}" + (f" (and {more} more)" if more else "")
    if comparison.status == REGRESSION:
        first, *others = by_urgency(comparison.having("slower"))
        worst = f"{_verdict(first)}, {percent(first.change.ratio)}, for {first.subject}"
        return f"Regression: {worst}" + (f", and {len(others)} more." if others else ".")
    if comparison.status == TOO_NOISY:
        unclear = comparison.having("unclear")
        return (
            f"Too noisy to tell: {len(unclear)} of {len(comparison.findings)} findings are unclear, "
            f"with intervals up to {percent(max(finding.change.interval[1] for finding in unclear))}."
        )
    call, tuning = (f"{100 * share:g}%" for share in astuple(comparison.thresholds))
    passed = f"No regression above {call} in a call or {tuning} in tuning."
    if not (small := by_urgency(comparison.having("small"))):
        return passed
    largest = f"{percent(small[0].change.ratio)}, for {small[0].subject}"
    return f"{passed} A small change: {largest}" + (f", and {len(small) - 1} more." if small[1:] else ".")


def rows(comparison: Comparison) -> list[tuple[str, ...]]:
    """All the findings in order or, if they are too many to read, the most urgent."""
    findings = comparison.findings
    return [*map(_row, findings if len(findings) <= _MOST_ROWS else by_urgency(findings)[:_MOST_ROWS])]


def remarks(comparison: Comparison) -> list[str]:
    lines = list(comparison.notes)
    if (hidden := len(comparison.findings) - _MOST_ROWS) > 0:
        lines.append(f"{hidden} less urgent findings are left out; --json has them all.")
    for finding in by_urgency(comparison.having("slower"))[:_MOST_ERRORS]:
        old, new = (" or ".join(side) for side in (finding.old_schedules, finding.new_schedules))
        if finding.aspect == "kernel" and old:
            lines.append(f"{finding.subject} is slower under {old}")
        elif finding.aspect == "choice" and (old or new):
            lines.append(f"{finding.subject} chose {new}, where OLD chose {old}")
    return lines + list(comparison.errors[1:_MOST_ERRORS])


def markdown(comparison: Comparison) -> str:
    blocks = [f"### {_escaped(title(comparison))}", f"**{_escaped(conclusion(comparison))}**"]
    table = rows(comparison)
    if changed := [row for row in table if row[-1] != "no change"]:
        blocks.append(_markdown_table(changed))
    if lines := remarks(comparison):
        blocks.append("\n".join(f"- {_escaped(line)}" for line in lines))
    if rest := [row for row in table if row[-1] == "no change"]:
        blocks += [f"<details><summary>No change: {len(rest)}</summary>", _markdown_table(rest), "</details>"]
    return "\n\n".join(blocks)


def record(comparison: Comparison) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "old": comparison.old,
        "new": comparison.new,
        "status": comparison.status,
        "conclusion": conclusion(comparison),
        "thresholds": asdict(comparison.thresholds),
        "origins": comparison.origins,
        "errors": comparison.errors,
        "notes": comparison.notes,
        "findings": [finding_record(finding) for finding in comparison.findings],
    }


def percent(ratio: float) -> str:
    return f"{ratio - 1:+.1%}" if math.isfinite(ratio) else units.MISSING


def figures(finding: Finding) -> tuple[str, str, str]:
    """The change, its interval and the count of pairs."""
    change = finding.change
    return percent(change.ratio), " to ".join(map(percent, change.interval)), str(len(finding.pairs))


def finding_record(finding: Finding) -> dict[str, Any]:
    subject, change = finding.subject, finding.change
    low, high = change.interval
    return {
        "matrix": subject.matrix,
        **asdict(subject.case),
        "method": subject.method,
        "aspect": finding.aspect,
        "verdict": finding.verdict,
        "ratio": change.ratio,
        "low": low,
        "high": high if math.isfinite(high) else None,
        "p_value": change.p_value,
        "pairs": finding.pairs,
        "old_schedules": finding.old_schedules,
        "new_schedules": finding.new_schedules,
    }


def by_urgency(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: (_URGENCY.index(each.verdict), -abs(each.change.centre)))


def _verdict(finding: Finding) -> str:
    word = _CHOICES.get(finding.verdict) if finding.aspect == "choice" else finding.verdict
    return _WORDS.get(finding.verdict, f"{word} {finding.aspect}")


def _row(finding: Finding) -> tuple[str, ...]:
    """NEW's time is OLD's median times the change, since the medians of the two don't pair up."""
    subject, change = finding.subject, finding.change
    old = statistics.median(before for before, _ in finding.pairs)
    what = subject.matrix, str(subject.case), subject.method, finding.aspect
    times = units.duration(old), units.duration(old * change.ratio)
    return *what, *times, *figures(finding), _verdict(finding)


def _markdown_table(table: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(_escaped, row))} |" for row in (HEADER, *table)]
    return "\n".join([lines[0], "|" + "---|" * len(HEADER), *lines[1:]])


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#@!]", r"\\\g<0>", " ".join(text.split()))
