"""Compare two git revisions: build them apart, and time them against each other in fresh processes."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from waco_kernels.tensor.sparse import Sparse
from waco_suite.compare.building import BuildFailure
from waco_suite.compare.checkout import Revision
from waco_suite.compare.findings import Aspect, Comparison, Finding, Subject
from waco_suite.compare.paired_timing import Arm, Failure, PairedTiming, Side, SideWorker, Tuned, paired
from waco_suite.compare.plan import Plan
from waco_suite.compare.sides import open_side
from waco_suite.compare.statistics import SHORTEST_TUNING, SequentialTest
from waco_suite.corpus.source import Source
from waco_suite.store.paths import without_paths
from waco_suite.workers.progress import Progress

# Tunings that compiled a kernel aren't counted, so the tuning time may need this many more pairs.
_SPARE_PAIRS = 8
_UNBUILT = re.compile("cannot find|No such file|loader doesn't find")
_FAILS_ON_OLD = "fails on OLD"


class CaseComparison:
    """A revision of this project: OLD's first choice is pinned, and run by both sides.

    The two sides' choices are both run by NEW, so that a slower kernel doesn't pass for a worse choice.
    """

    ASPECTS: tuple[Aspect, ...] = ("kernel", "choice", "tuning")

    def __init__(
        self,
        subject: Subject,
        pattern: Sparse,
        plan: Plan,
        tests: Mapping[Aspect, SequentialTest] | None = None,
    ) -> None:
        self.subject, self.error, self.note = subject, "", ""
        self._timing = PairedTiming(pattern, subject.case, plan.seed)
        self._pairs_left, questions = plan.most_pairs + _SPARE_PAIRS, plan.size * len(self.ASPECTS)
        tests = tests or {
            aspect: SequentialTest(plan.thresholds.of(aspect), questions, plan.most_pairs)
            for aspect in self.ASPECTS
        }
        self._tests = {key if key in self.ASPECTS else "choice": test for key, test in tests.items()}
        self._choices: list[tuple[str, str]] = []
        self._old_failure = ""

    @property
    def open(self) -> bool:
        return bool(self._old_failure) or (self._pairs_left > 0 and any(map(self._wants, self._tests)))

    def measure_pair(self, old: SideWorker, new: SideWorker) -> bool:
        """Measure one more pair. Returns whether the workers can still be trusted."""
        try:
            if self._old_failure:
                self._check_alone(new)
            elif self._is_supported(old, new):
                self._pairs_left -= 1
                self._measure(old, new)
        except Failure as failure:
            self._tests = {}
            if failure.worker is old:
                self._old_failure = str(failure)
            else:
                sides = "fails on both sides" if self._old_failure else "broke"
                self.error, self._old_failure = f"{self.subject} {sides}: {failure}", ""
            return False
        return True

    def findings(self) -> list[Finding]:
        old, new = (tuple(dict.fromkeys(pair[side] for pair in self._choices)) for side in (0, 1))
        schedules = {"kernel": (old[:1], old[:1]), "choice": (old, new), "tuning": ((), ())}
        return [
            Finding(self.subject, aspect, tuple(test.pairs), test.change, test.verdict, *schedules[aspect])
            for aspect, test in self._tests.items()
            if test.pairs
        ]

    def _wants(self, aspect: Aspect) -> bool:
        return aspect in self._tests and self._tests[aspect].open

    def _is_supported(self, old: SideWorker, new: SideWorker) -> bool:
        before, after = self._timing.load(old), self._timing.load(new)
        if before != after:
            self.error = f"{self.subject} vanished: NEW doesn't support it" if before else ""
            self.note = f"{self.subject} is new, and not compared." if after else ""
        if not (before and after):
            self._tests = {}
        return before and after

    def _check_alone(self, new: SideWorker) -> None:
        """The commit that mends a case must be able to pass."""
        if self._timing.load(new):
            self._timing.race([(new, self._timing.tune(new).schedule)])
        self.note = f"{self.subject} {_FAILS_ON_OLD}, and is not compared: {self._old_failure}"
        self._old_failure = ""

    def _measure(self, old: SideWorker, new: SideWorker) -> None:
        pairs: dict[Aspect, tuple[Arm, Arm]] = {}
        if self._wants("choice") or self._wants("tuning") or not self._choices:
            before, after = self._tune(old, new)
            pairs["choice"] = ((new, before.schedule), (new, after.schedule))
        pinned = self._choices[0][0]
        pairs["kernel"] = ((old, pinned), (new, pinned))
        self._race(pairs)

    def _tune(self, old: SideWorker, new: SideWorker) -> tuple[Tuned, Tuned]:
        order = (old, new) if self._pairs_left % 2 else (new, old)
        tuned = {worker: self._timing.tune(worker) for worker in order}
        before, after = tuned[old], tuned[new]
        self._choices.append((before.schedule, after.schedule))
        if self._wants("tuning") and before.seconds is not None and after.seconds is not None:
            pair = (max(before.seconds, SHORTEST_TUNING), max(after.seconds, SHORTEST_TUNING))
            self._tests["tuning"].pairs.append(pair)
        return before, after

    def _race(self, pairs: dict[Aspect, tuple[Arm, Arm]]) -> None:
        pairs = {aspect: pair for aspect, pair in pairs.items() if self._wants(aspect)}
        times = self._timing.race([arm for pair in pairs.values() for arm in pair])
        for aspect, (before, after) in pairs.items():
            self._tests[aspect].pairs.append(paired(times[before], times[after]))


class OwnCaseComparison(CaseComparison):
    """A user's own method can't be told which schedule to run, so its calls give a single finding.

    That is of the kernel if the method states the same schedule every time, and else of its choice.
    """

    ASPECTS = ("choice", "tuning")

    def findings(self) -> list[Finding]:
        steady = len({schedule for pair in self._choices for schedule in pair}) == 1
        return [
            replace(finding, aspect="kernel") if steady and finding.aspect == "choice" else finding
            for finding in super().findings()
        ]

    def _measure(self, old: SideWorker, new: SideWorker) -> None:
        self._tune(old, new)
        self._race({"choice": ((old, None), (new, None))})


def compare_revisions(old: Revision, new: Revision, plan: Plan) -> Comparison:
    notes = [
        f"{revision} is compared as committed, without the changes in the working tree."
        for revision in dict.fromkeys((old, new))
        if revision.omits_changes()
    ]
    findings, errors = [], []
    with Progress() as progress, contextlib.ExitStack() as held:
        sides = {}
        for revision in progress.track("Building the revisions", dict.fromkeys((old, new))):
            progress.show(str(revision))
            sides[revision] = held.enter_context(open_side(revision, plan))
            if sides[revision].borrowed:
                notes.append(f"{revision} has no {plan.method_file}, and uses the working tree's.")
        for source in progress.track("Timing them in turns", plan.sources):
            progress.show(source.name)
            for one in _compare_cases(source, sides[old], sides[new], plan):
                findings += one.findings()
                errors += [without_paths(one.error)] if one.error else []
                notes += [without_paths(one.note)] if one.note else []
    if not findings and not errors:
        ops = ", ".join(dict.fromkeys(case.op for case in plan.cases))
        failure = next((note for note in notes if _FAILS_ON_OLD in note), None)
        errors.append(
            f"no case could be compared: {failure or f'{plan.method} supports none of {ops} in OLD'}"
        )
    if errors and not plan.build and _UNBUILT.search(errors[0]):
        errors[0] += "; if the repository builds that, give the command with --build"
    origins = {
        label: {"commit": revision.commit, "libraries": sides[revision].libraries}
        for label, revision in (("old", old), ("new", new))
    }
    found = tuple(findings), tuple(errors), tuple(notes)
    return Comparison(str(old), str(new), plan.thresholds, *found, origins)


def follow(
    subject: Subject, tests: Mapping[Aspect, SequentialTest], old: Side, new: Side, plan: Plan
) -> CaseComparison:
    """One case alone, until these tests are settled or a side fails."""
    pattern = next(source for source in plan.sources if source.name == subject.matrix).load()
    one = (OwnCaseComparison if plan.method_file else CaseComparison)(subject, pattern, plan, tests)
    _settle([one], old, new, plan)
    return one


@contextlib.contextmanager
def fresh_pair(
    old: Side, new: Side, threads: int, timeout: float, compiler: str | None
) -> Iterator[tuple[SideWorker, SideWorker]]:
    settings = threads, timeout, {"CC": compiler} if compiler else {}
    with SideWorker(old, *settings) as one, SideWorker(new, *settings) as other:
        for label, worker in (("OLD", one), ("NEW", other)):
            try:
                worker.await_start()
            except Failure as failure:
                raise BuildFailure(f"{label} failed {failure}") from None
        yield one, other


def _compare_cases(source: Source, old: Side, new: Side, plan: Plan) -> Iterator[CaseComparison]:
    """A pair of processes serves one matrix, and all its cases that are still in doubt."""
    pattern = source.load()
    kind = OwnCaseComparison if plan.method_file else CaseComparison
    cases = sorted(plan.cases_of(pattern.order), key=lambda case: case.threads)
    for _, group in itertools.groupby(cases, key=lambda case: case.threads):
        compared = [kind(Subject(source.name, case, plan.method), pattern, plan) for case in group]
        _settle(compared, old, new, plan)
        yield from compared


def _settle(compared: Sequence[CaseComparison], old: Side, new: Side, plan: Plan) -> None:
    while waiting := [one for one in compared if one.open]:
        with fresh_pair(old, new, waiting[0].subject.case.threads, plan.timeout, plan.compiler) as workers:
            for one in waiting:
                if not one.measure_pair(*workers):
                    break
