"""The steps and the drift in a line of commits. What the survey suggests is timed afresh before it counts."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from waco_baselines.own.file import kind_of
from waco_baselines.own.libraries import file_hash
from waco_kernels.errors import InputError
from waco_suite.analysis.timeline import Commit, Line, Mark
from waco_suite.compare import findings
from waco_suite.compare.checkout import Revision, commits_between
from waco_suite.compare.findings import NO_REGRESSION, TOO_NOISY, Aspect, Finding, Subject, percent
from waco_suite.compare.plan import Plan
from waco_suite.compare.revisions import follow
from waco_suite.compare.sides import open_side
from waco_suite.compare.statistics import Change, SequentialTest
from waco_suite.compare.survey import CALL, TUNING, UNSUPPORTED, Survey
from waco_suite.store.histories import StoredHistory, open_history
from waco_suite.store.paths import without_paths
from waco_suite.workers.progress import Progress

FORMAT, VERSION = "waco-history-findings", 1
HEADER = ("commit", "subject", "time over the anchor's", "")


@dataclass(frozen=True)
class Shift:
    """From one commit to a later one, with the cases that moved most first."""

    before: Commit
    after: Commit
    between: Sequence[Commit]
    findings: Sequence[Finding]

    def __str__(self) -> str:
        first, *others = self.findings
        change = f"{percent(first.change.ratio)}{' in tuning' * (first.aspect == 'tuning')}"
        return f"{change}, for {first.subject}" + f", and {len(others)} more" * bool(others)

    def record(self) -> dict[str, Any]:
        return {
            "commit": self.after.commit,
            "subject": self.after.subject,
            "previous": self.before.commit,
            "candidates": [each.commit for each in (*self.between, self.after)],
            "verdict": self.findings[0].verdict,
            "ratio": self.findings[0].change.ratio,
            "findings": list(map(findings.finding_record, self.findings)),
        }


@dataclass(frozen=True)
class History:
    """`commits` starts with the anchor. `drifts` span stretches that have no step."""

    method: str
    threshold: float
    commits: Sequence[Commit]
    lines: Sequence[Line]
    steps: Sequence[Shift]
    drifts: Sequence[Shift]
    unclear: Sequence[Shift]
    notes: Sequence[str]
    noisy: bool

    @property
    def status(self) -> int:
        return TOO_NOISY if (self.unclear or self.noisy) and not self.steps else NO_REGRESSION

    def ratio(self, commit: Commit) -> float | None:
        """The geometric mean over the calls of the cases, if it has them all."""
        calls = [line.series.levels for line in self.lines if line.title.startswith(CALL)]
        if all(commit.commit in levels for levels in calls):
            return math.exp(sum(levels[commit.commit] for levels in calls) / len(calls))
        return None

    def rows(self) -> Iterator[tuple[str, ...]]:
        stepped = {step.after: f"{step.findings[0].verdict}" for step in self.steps}
        for each in self.commits:
            ratio, remark = self.ratio(each), "passed over" if each.failure else stepped.get(each, "")
            yield each.commit[:10], each.subject, "" if ratio is None else percent(ratio), remark

    def remarks(self) -> list[str]:
        return [*(f"Passed over: {each.failure}" for each in self.commits if each.failure), *self.notes]

    def conclusions(self) -> list[str]:
        lines = []
        for label, shifts in (("Step", self.steps), ("Drift", self.drifts), ("Unclear", self.unclear)):
            for shift in shifts:
                place = f"at {shift.after.commit[:10]} ({shift.after.subject})"
                if label == "Step" and shift.between:
                    place += ", or in what was passed over just before it"
                elif shift.between:
                    place = f"from {shift.before.commit[:10]} to {shift.after.commit[:10]}"
                lines.append(f"{label} {place}: {shift}.")
        if self.noisy:
            lines.append(f"The noise may hide a step of {100 * self.threshold:g}%; raise --pairs.")
        return lines or [f"No step and no drift above {100 * self.threshold:g}%."]

    def record(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            "status": self.status,
            "conclusion": " ".join(self.conclusions()),
            "anchor": self.commits[0].commit,
            **{
                name: [shift.record() for shift in shifts]
                for name, shifts in (("steps", self.steps), ("drift", self.drifts), ("unclear", self.unclear))
            },
            "commits": [vars(each) | {"ratio": self.ratio(each)} for each in self.commits],
            "notes": self.notes,
        }


def trace_history(old: Revision, new: Revision, plan: Plan, out: Path) -> History:
    line = [old, *commits_between(old, new)]
    with open_history(out, _request(old, plan)) as stored, Progress() as progress:
        survey = Survey(line, plan, stored, progress)
        survey.run()
        history = _Reading(line, plan, stored, survey, progress).history()
        stored.save()
    return history


def _request(anchor: Revision, plan: Plan) -> dict[str, Any]:
    """What must be the same for stored times to count, by what a user would call it."""
    command = plan.build.command if plan.build else ""
    name = plan.method_file
    lends = name and kind_of(name) != "library" and not anchor.holds(name.as_posix())
    lent = anchor.repository / str(name)
    return {
        "OLD": anchor.commit,
        "--method-file": name and name.as_posix(),
        "text of the method's file": file_hash(lent) if lends and lent.is_file() else None,
        "--build": [without_paths(command), hashlib.sha256(command.encode()).hexdigest()],
        "set of patterns": {source.name: source.load().pattern_hash for source in plan.sources},
        "--ops, --dtype or --threads": sorted(map(str, plan.cases)),
        "--seed": plan.seed,
        "--cc": plan.compiler and without_paths(plan.compiler),
    }


class _Reading:
    def __init__(
        self, line: Sequence[Revision], plan: Plan, stored: StoredHistory, survey: Survey, progress: Progress
    ) -> None:
        self._plan, self._stored, self._survey, self._progress = plan, stored, survey, progress
        self._revisions = {each.commit: each for each in line}
        self._subjects = [subject for source in plan.sources for subject in survey.subjects(source)]
        self._commits = {each.commit: self._describe(each) for each in line}

    def history(self) -> History:
        plan, lines, noisy = self._plan, [], False
        found: dict[str, dict[tuple[str, str], list[Finding]]] = {"step": {}, "drift": {}, "unclear": {}}
        every = {
            (one, what): self._survey.series(one, what) for one in self._subjects for what in (CALL, TUNING)
        }
        # Tunings that are all too short to count are all equal.
        every = {
            key: one for key, one in every.items() if len(one.levels) and (key[1] == CALL or one.levels.any())
        }
        if not every:
            ops = ", ".join(dict.fromkeys(case.op for case in plan.cases))
            raise InputError(f"{plan.method} supports none of {ops} at OLD, which is the anchor")
        for (subject, what), series in self._progress.track("Timing what may have changed", every.items()):
            threshold, marks = plan.thresholds.tuning if what == TUNING else plan.thresholds.call, []
            noisy |= what == CALL and 2 * series.noise > math.log1p(threshold)
            breaks: list[tuple[str, str]] = []
            for kind in ("step", "drift"):
                pairs = (
                    series.jumps(threshold / 2) if kind == "step" else series.slopes(breaks, threshold / 2)
                )
                for pair in pairs:
                    for finding in self._check(subject, what, pair, len(every)):
                        sure = finding.verdict != "unclear"
                        found[kind if sure else "unclear"].setdefault(pair, []).append(finding)
                        breaks += [pair] * (pair not in breaks)
                        marks += [Mark(*pair, finding.change.ratio, kind == "drift")] * sure
            lines.append(Line(f"{what}: {subject.case}", subject.matrix, series, threshold, marks))
        steps, drifts, unclear = map(self._shifts, found.values())
        commits = list(self._commits.values())
        return History(
            plan.method,
            plan.thresholds.call,
            commits,
            lines,
            steps,
            drifts,
            unclear,
            list(self._notes()),
            noisy,
        )

    def _describe(self, revision: Revision) -> Commit:
        stored = self._stored.content["commits"][revision.commit]
        failures = [self._survey.failure(subject, revision) for subject in self._subjects]
        causes = sorted(failures, key=lambda cause: cause == UNSUPPORTED)
        failure = stored["failure"] or (f"{revision}: {causes[0]}" if all(failures) else "")
        return Commit(revision.commit, stored["subject"], failure)

    def _notes(self) -> Iterator[str]:
        anchor, *later = self._revisions.values()
        for subject in self._subjects:
            timed = [each for each in later if not self._commits[each.commit].failure]
            failing = [each for each in timed if self._survey.failure(subject, each)]
            if failing and not self._survey.failure(subject, anchor):
                cause = self._survey.failure(subject, failing[0])
                yield f"{subject} has no time at {len(failing)} of the commits, from {failing[0]}: {cause}"

    def _check(self, subject: Subject, what: str, pair: tuple[str, str], series: int) -> Iterator[Finding]:
        """The findings of a comparison of the two that are no pass."""
        plan, checks = self._plan, self._stored.content["checks"]
        calls: tuple[Aspect, ...] = ("kernel",) if plan.method_file else ("kernel", "choice")
        aspects: tuple[Aspect, ...] = ("tuning",) if what == TUNING else calls
        threshold = plan.thresholds.of(aspects[0])
        key = f"{pair[0]}..{pair[1]} {what} of {subject}, above {threshold:g} in {plan.most_pairs} pairs"
        if key not in checks:
            self._progress.show(f"{pair[0][:10]} against {pair[1][:10]}: {subject}")
            tests = {aspect: SequentialTest(threshold, series, plan.most_pairs) for aspect in aspects}
            before, after = map(self._revisions.__getitem__, pair)
            with open_side(before, plan) as old, open_side(after, plan) as new:
                one = follow(subject, tests, old, new, plan)
            if failure := one.error or one.note:
                raise InputError(f"between {before} and {after}, {without_paths(failure)}")
            checks[key] = [
                {"aspect": each.aspect, "verdict": each.verdict, "pairs": each.pairs}
                for each in one.findings()
            ]
            self._stored.save()
        for check in checks[key]:
            if check["verdict"] not in ("same", "small"):
                pairs = tuple(map(tuple, check["pairs"]))
                yield Finding(subject, check["aspect"], pairs, Change.from_pairs(pairs), check["verdict"])

    def _shifts(self, found: dict[tuple[str, str], list[Finding]]) -> list[Shift]:
        order, commits = list(self._commits), list(self._commits.values())
        spans = {(order.index(before), order.index(after)): each for (before, after), each in found.items()}
        return [
            Shift(
                commits[first],
                commits[last],
                commits[first + 1 : last],
                findings.by_urgency(spans[first, last]),
            )
            for first, last in sorted(spans)
        ]
