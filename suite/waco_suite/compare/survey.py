"""Time a line of commits against its first, the anchor. A batch of them takes turns in the same rounds."""

import contextlib
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from waco_kernels.errors import InputError
from waco_suite.analysis.timeline import Series
from waco_suite.compare.building import BuildFailure
from waco_suite.compare.checkout import Revision
from waco_suite.compare.findings import Subject
from waco_suite.compare.paired_timing import Failure, PairedTiming, Side, SideWorker, paired
from waco_suite.compare.plan import Plan
from waco_suite.compare.sides import open_side
from waco_suite.compare.statistics import FEWEST_PAIRS, SHORTEST_TUNING
from waco_suite.corpus.source import Source
from waco_suite.report.document import batches
from waco_suite.store.histories import StoredHistory
from waco_suite.store.paths import without_paths
from waco_suite.workers.progress import Progress

CALL, TUNING = "call", "tuning"
UNSUPPORTED = "it does not support the case"
_MOST_AT_ONCE = 20
_SHARE_OF_MEMORY, _MOST_BYTES = 0.25, 4 << 30
# A worker holds Python, and several copies of the matrix and the operands.
_WORKER_BYTES, _COPIES = 80 << 20, 6
# A step of the threshold's size should be this many times a commit's noise.
_CLEARANCE = 3


class Survey:
    """It measures only what the stored history lacks."""

    def __init__(
        self, line: Sequence[Revision], plan: Plan, stored: StoredHistory, progress: Progress
    ) -> None:
        self._line, self._plan, self._stored, self._progress = line, plan, stored, progress
        self._commits, self._times, self._failures = (
            stored.content[part] for part in ("commits", "times", "failures")
        )

    def run(self) -> None:
        for part in batches(self._line, _MOST_AT_ONCE):
            with contextlib.ExitStack() as held:
                self._held, self._sides = held, dict[Revision, Side]()
                self._build(
                    [each for each in part if self._commits.get(each.commit, {}).get("failure") != ""]
                )
                for source in self._plan.sources:
                    self._time(source, part)

    def series(self, subject: Subject, aspect: str, commits: Sequence[Revision] = ()) -> Series:
        wanted = _key(subject) | {"aspect": aspect}
        rows = [row for row in self._times if wanted.items() <= row.items()]
        times = pd.DataFrame(rows, columns=["commit", "batch", "anchor", "seconds"])
        order = [each.commit for each in commits or self._line if not self.failure(subject, each)]
        return Series.from_times(times.astype({"anchor": float, "seconds": float}), order)

    def failure(self, subject: Subject, revision: Revision) -> str:
        wanted = _key(subject) | {"commit": revision.commit}
        found = (row["detail"] for row in self._failures if wanted.items() <= row.items())
        return self._commits[revision.commit]["failure"] or next(found, "")

    def subjects(self, source: Source) -> list[Subject]:
        return [Subject(source.name, case, self._plan.method) for case in self._plan.cases_of(source.order)]

    def _build(self, revisions: Sequence[Revision]) -> None:
        """One that failed before is tried again, since a compiler or a package may have been missing."""
        waiting = [each for each in dict.fromkeys([self._line[0], *revisions]) if each not in self._sides]
        for revision in self._progress.track("Building", waiting if revisions else []):
            self._progress.show(f"{revision.commit[:10]} {revision.subject}")
            about = {"subject": revision.subject, "libraries": {}}
            entry = self._commits[revision.commit] = about | self._commits.get(revision.commit, {})
            try:
                self._sides[revision] = self._held.enter_context(open_side(revision, self._plan))
                entry["failure"] = ""
            except BuildFailure as error:
                if revision == self._line[0]:
                    raise
                entry["failure"] = without_paths(str(error))

    def _time(self, source: Source, part: Sequence[Revision]) -> None:
        if not any(self._wanting(subject, part) for subject in self.subjects(source)):
            return
        pattern, anchor = source.load(), self._line[0]
        for threads in sorted({case.threads for case in self._plan.cases}):
            subjects = [each for each in self.subjects(source) if each.case.threads == threads]
            timings = {each: PairedTiming(pattern, each.case, self._plan.seed) for each in subjects}
            at_once = _workers_that_fit(max((timing.bytes for timing in timings.values()), default=0)) - 1
            number = 0
            while True:
                wanted = {each: self._wanting(each, part) for each in subjects}
                if not (members := [each for each in part if any(each in some for some in wanted.values())]):
                    break
                if unbuilt := [each for each in (anchor, *members) if each not in self._sides]:
                    self._build(unbuilt)
                    continue
                number += 1
                stage = f"Timing {len(members)} commits on {source.name}, pass {number}"
                for batch in self._progress.track(stage, batches(members, at_once)):
                    self._progress.show(f"{batch[0].commit[:10]} to {batch[-1].commit[:10]}")
                    self._time_batch(
                        batch, {each: timings[each] for each in subjects if wanted[each]}, threads
                    )
                    for each in batch:
                        self._commits[each.commit]["libraries"] |= self._sides[each].libraries
                    self._stored.save()

    def _wanting(self, subject: Subject, part: Sequence[Revision]) -> list[Revision]:
        """The commits that need another process: all at first, and more often while the noise is high."""
        if self.failure(subject, self._line[0]):
            return []
        wanted = _key(subject) | {"aspect": CALL}
        timed = [row["commit"] for row in self._times if wanted.items() <= row.items()]
        thresholds = {CALL: self._plan.thresholds.call, TUNING: self._plan.thresholds.tuning}
        noisy = any(
            _CLEARANCE * self.series(subject, aspect, part).noise > math.log1p(threshold)
            for aspect, threshold in thresholds.items()
        )
        enough = max(FEWEST_PAIRS, self._plan.most_pairs // 3) if noisy else FEWEST_PAIRS
        return [
            each for each in part if timed.count(each.commit) < enough and not self.failure(subject, each)
        ]

    def _time_batch(
        self, batch: Sequence[Revision], timings: Mapping[Subject, PairedTiming], threads: int
    ) -> None:
        """After a failure the rest is left to fresh processes."""
        plan = self._plan
        settings = threads, plan.timeout, {"CC": plan.compiler} if plan.compiler else {}
        with contextlib.ExitStack() as held:
            owners = {
                held.enter_context(SideWorker(self._sides[revision], *settings)): revision
                for revision in (self._line[0], *batch)
            }
            blamed = list(timings)
            try:
                for worker in owners:
                    worker.await_start()
                for subject, timing in timings.items():
                    blamed = [subject]
                    self._race(subject, timing, owners)
            except Failure as failure:
                for subject in blamed:
                    self._fail(subject, owners[failure.worker], str(failure))

    def _race(self, subject: Subject, timing: PairedTiming, owners: Mapping[SideWorker, Revision]) -> None:
        tuned = {}
        for worker, revision in owners.items():
            if self.failure(subject, self._line[0]):
                return
            if self.failure(subject, revision):
                continue
            if timing.load(worker):
                tuned[worker] = timing.tune(worker)
            else:
                self._fail(subject, revision, UNSUPPORTED)
        times = timing.race([(worker, one.schedule) for worker, one in tuned.items()])
        (anchor, first), *others = tuned.items()
        batch = 1 + max((row["batch"] for row in self._times), default=0)
        for worker, one in others:
            pairs = {CALL: paired(times[anchor, first.schedule], times[worker, one.schedule])}
            if first.seconds is not None and one.seconds is not None:
                pairs[TUNING] = max(first.seconds, SHORTEST_TUNING), max(one.seconds, SHORTEST_TUNING)
            row = {"commit": owners[worker].commit, **_key(subject), "batch": batch}
            for aspect, (before, after) in pairs.items():
                self._times.append(row | {"aspect": aspect, "anchor": before, "seconds": after})

    def _fail(self, subject: Subject, revision: Revision, detail: str) -> None:
        if revision == self._line[0] and detail != UNSUPPORTED:
            raise InputError(f"{subject} fails at {revision}, which is the anchor: {detail}")
        self._failures.append({"commit": revision.commit, **_key(subject), "detail": without_paths(detail)})


def _key(subject: Subject) -> dict[str, Any]:
    return {"matrix": subject.matrix, **asdict(subject.case)}


def _workers_that_fit(case_bytes: int) -> int:
    memory = min(_MOST_BYTES, _SHARE_OF_MEMORY * os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    return max(2, int(memory / (_WORKER_BYTES + _COPIES * case_bytes)))
