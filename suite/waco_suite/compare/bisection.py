"""Find the first slow commit, by halving. Each commit tried is timed in turns against the good one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from waco_kernels.errors import InputError
from waco_suite.compare import findings
from waco_suite.compare.building import BuildFailure
from waco_suite.compare.checkout import Revision, commits_between, first_parents
from waco_suite.compare.findings import NO_REGRESSION, TOO_NOISY, Comparison, Finding, percent
from waco_suite.compare.plan import Plan
from waco_suite.compare.revisions import compare_revisions, follow
from waco_suite.compare.sides import open_side
from waco_suite.compare.statistics import SequentialTest, SideTest
from waco_suite.store.paths import without_paths
from waco_suite.workers.progress import Progress

FORMAT, VERSION = "waco-bisection", 1
HEADER = ("commit", "subject", "against", "change", "95% interval", "pairs", "verdict")
_WORDS = {"slower": "slow", "same": "good", "unclear": "unclear"}


@dataclass(frozen=True)
class Probe:
    """One commit against another. `failure` says why there is no finding."""

    base: Revision
    revision: Revision
    finding: Finding | None
    failure: str = ""

    @property
    def verdict(self) -> str:
        return _WORDS[self.finding.verdict] if self.finding else "skipped"

    def row(self) -> tuple[str, ...]:
        figures = findings.figures(self.finding) if self.finding else ("", "", "")
        return self.revision.commit[:10], self.revision.subject, self.base.commit[:10], *figures, self.verdict


@dataclass(frozen=True)
class Culprit:
    """The slowdown came with one of the `candidates`. `step` is the last of them against the good one before.

    The others could not be timed, unless noise has left it in doubt.
    """

    candidates: Sequence[Revision]
    step: Finding | None
    sure: bool


@dataclass
class Bisection:
    plan: Plan
    overall: Comparison
    probes: list[Probe] = field(default_factory=list)
    culprit: Culprit | None = None

    @property
    def commit(self) -> Revision | None:
        return self.culprit.candidates[-1] if self.culprit and self.culprit.sure else None

    @property
    def status(self) -> int:
        unsure = not self.culprit.sure if self.culprit else self.overall.status == TOO_NOISY
        return TOO_NOISY if unsure else NO_REGRESSION

    def remarks(self) -> list[str]:
        skipped = dict.fromkeys(f"Passed over: {probe.failure}" for probe in self.probes if probe.failure)
        return [*self.overall.notes, *self.overall.errors, *skipped]

    def conclusion(self) -> str:
        if not self.culprit:
            lead = "Unsure whether BAD is slower" if self.status else "BAD is not slower than GOOD"
            return f"{lead}. {findings.conclusion(self.overall)}"
        (*others, last), step = self.culprit.candidates, self.culprit.step
        if not (self.culprit.sure and step):
            first = self.culprit.candidates[0].commit[:10]
            guess = f"one of the {len(others) + 1} from {first} to" if others else "probably"
            return (
                f"Unsure: the first slow commit is {guess} {last.commit[:10]}, but noise hides the step, "
                "or the slowdown came gradually. Raise --pairs, or see waco history."
            )
        what = " in tuning" * (step.aspect == "tuning")
        text = f"The first slow commit is {last.commit} ({last.subject}): "
        text += f"{percent(step.change.ratio)}{what}, for {step.subject}."
        if others:
            named = ", ".join(other.commit[:10] for other in others)
            text += f" The cause may also lie just before it, in what could not be timed: {named}."
        if step.change.ratio < 1 + self.plan.thresholds.of(step.aspect):
            text += " That alone is a small change; waco history shows where the rest came from."
        return text

    def record(self) -> dict[str, Any]:
        step = self.culprit and self.culprit.step
        return {
            "format": FORMAT,
            "version": VERSION,
            "status": self.status,
            "conclusion": self.conclusion(),
            "commit": self.commit and self.commit.commit,
            "subject": self.commit and self.commit.subject,
            "candidates": [each.commit for each in self.culprit.candidates] if self.culprit else [],
            "step": step and findings.finding_record(step),
            "skipped": list({probe.revision.commit: None for probe in self.probes if probe.failure}),
            "probes": [
                {"commit": probe.revision.commit, "against": probe.base.commit, "failure": probe.failure}
                | (findings.finding_record(probe.finding) if probe.finding else {})
                | {"verdict": probe.verdict}
                for probe in self.probes
            ],
            "comparison": findings.record(self.overall),
        }


def bisect(good: Revision, bad: Revision, plan: Plan) -> Bisection:
    line = [good, *commits_between(good, bad)]
    overall = compare_revisions(good, bad, plan)
    slower = sorted(overall.having("slower"), key=lambda each: -each.change.centre / each.change.error)
    if overall.errors and not slower:
        raise InputError(overall.errors[0])
    bisection = Bisection(plan, overall)
    with Progress() as progress:
        for finding in slower:
            search = _Search(good, finding, bisection, progress)
            # Once one case has its commit, another matters only if it was slowed earlier.
            if bisection.commit and (len(line) == 1 or search.probe(line[-1]).verdict != "slow"):
                continue
            found = search.run(line)
            if found.sure or bisection.culprit is None:
                bisection.culprit = found
            if found.sure:
                line = [good, *first_parents(good, search.last_good)]
    return bisection


class _Search:
    """For one case that BAD slows."""

    def __init__(self, good: Revision, finding: Finding, bisection: Bisection, progress: Progress) -> None:
        self._good, self._finding, self._progress = good, finding, progress
        self._plan, self._probes = bisection.plan, bisection.probes
        # Halfway tells the two levels apart best, but a commit past the threshold is slow in any case.
        self._cut = min(self._plan.thresholds.of(finding.aspect), math.expm1(finding.change.centre / 2))
        self._verdicts: dict[Revision, str] = {}
        self.last_good = good

    def run(self, line: Sequence[Revision]) -> Culprit:
        """`line` goes from a good commit to a slow one."""
        self._progress.stage(f"Bisecting {self._finding.subject}", len(line).bit_length() + 1)
        before, *candidates = self._narrow(line)
        while len(candidates) == 1 and (branch := self._slow_branch(before, candidates[0])):
            before, *candidates = self._narrow(branch)
        self.last_good = before
        # Fresh times of the two neighbours, so that one wrong turn above names no innocent commit.
        step = self._measure(before, candidates[-1], self._cut / 3).finding
        untimed = all(self._verdicts[each] == "skipped" for each in candidates[:-1])
        return Culprit(candidates, step, untimed and step is not None and step.verdict == "slower")

    def probe(self, revision: Revision) -> Probe:
        found = self._measure(self._good, revision, self._cut)
        self._verdicts[revision] = found.verdict
        return found

    def _narrow(self, line: Sequence[Revision]) -> Sequence[Revision]:
        low, high = 0, len(line) - 1
        while untried := [place for place in range(low + 1, high) if line[place] not in self._verdicts]:
            if sum(self._verdicts.get(each) == "unclear" for each in line[low:high]) >= 3:
                break
            middle = untried[len(untried) // 2]
            verdict = self.probe(line[middle]).verdict
            low, high = middle if verdict == "good" else low, middle if verdict == "slow" else high
        self._verdicts |= {line[place]: "unclear" for place in untried}
        return line[low : high + 1]

    def _slow_branch(self, before: Revision, merge: Revision) -> list[Revision]:
        """The commits that a merge brought, from where they forked, if they were slow already."""
        for tip in merge.parents[1:]:
            branch = first_parents(before, tip)
            fork = branch[0].parents[:1] if branch else []
            if fork and self.probe(tip).verdict == "slow" and self.probe(fork[0]).verdict == "good":
                return [*fork, *branch]
        return []

    def _measure(self, base: Revision, revision: Revision, threshold: float) -> Probe:
        self._progress.show(f"{revision.commit[:10]} {revision.subject}")
        test: SequentialTest = SideTest(threshold, 1, self._plan.most_pairs)
        try:
            with open_side(base, self._plan) as old, open_side(revision, self._plan) as new:
                one = follow(self._finding.subject, {self._finding.aspect: test}, old, new, self._plan)
            finding = next((replace(each, aspect=self._finding.aspect) for each in one.findings()), None)
            failure = "" if finding else f"{revision}: {one.error or one.note or 'it has no time'}"
        except BuildFailure as error:
            finding, failure = None, str(error)
        self._progress.advance()
        self._probes.append(Probe(base, revision, finding, without_paths(failure)))
        return self._probes[-1]
