"""Run a study's cells in workers, keeping each result at once so that a stopped study can go on."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from waco_kernels.errors import InputError
from waco_suite.store.paths import record_without_paths, without_paths
from waco_suite.store.provenance import describe_machine, describe_software
from waco_suite.store.studies import STUDY, Row, Study, read_study
from waco_suite.workers.progress import Progress
from waco_suite.workers.supervisor import Outcome, run_each, worker_environment

# Picklable, such as a partial of a module's function.
Cell = Callable[[], list[Row]]

_CELL_SECONDS = 3600.0


@dataclass(frozen=True)
class Session:
    """What every study is given: where it is stored, and how long this call may go on starting cells."""

    folder: Path
    progress: Progress
    minutes: float = math.inf


class Recorder:
    def __init__(self, session: Session, name: str, settings: Mapping[str, Any]) -> None:
        self._session, self._lock = session, threading.Lock()
        self._deadline = time.monotonic() + 60 * session.minutes
        self._wanted: set[str] = set()
        stored, today = record_without_paths(dict(settings)), f"{datetime.now(UTC):%Y-%m-%d}"
        self.study = Study(name, stored, describe_machine(), describe_software(), today, False, {}, {})
        if STUDY.is_in(session.folder):
            earlier = read_study(session.folder)
            old, new = (
                {"study": one.name, "machine": one.machine["id"], **one.settings}
                for one in (earlier, self.study)
            )
            if changed := [key for key in new if key in old and new[key] != old[key]]:
                raise InputError(
                    f"{session.folder} holds a study that differs in {changed[0]}: give another --out"
                )
            self.study = earlier
        self.study.complete = False

    def measure(self, cells: Mapping[str, Cell], threads: int, *, together: bool = False) -> None:
        """For cells that time kernels: one at a time, each in a fresh worker unless `together`."""
        keys = self._missing(cells)
        if together and keys:
            self._work({key: cells[key] for key in keys}, threads, self._deadline, show=True)
        for key in () if together else keys:
            if time.monotonic() < self._deadline:
                self._session.progress.show(key)
                self._work({key: cells[key]}, threads, math.inf, show=False)

    def compute(self, cells: Mapping[str, Cell], processes: int) -> None:
        """For cells that use one thread: shared among a few workers, which import their libraries once."""
        keys = self._missing(cells)
        shares = [{key: cells[key] for key in keys[start::processes]} for start in range(processes)]
        with ThreadPool(processes) as pool:
            pool.map(partial(self._work, threads=1, deadline=self._deadline, show=True), filter(None, shares))

    def finish(self) -> Study:
        self.study.complete = self._wanted <= self.study.cells.keys() and not self.study.failures
        self.study.write(self._session.folder)
        return self.study

    def _missing(self, cells: Mapping[str, Cell]) -> list[str]:
        self._wanted.update(cells)
        keys = [key for key in cells if key not in self.study.cells]
        self._session.progress.stage(f"Studying {self.study.name}", len(cells), len(cells) - len(keys))
        return keys

    def _work(self, cells: dict[str, Cell], threads: int, deadline: float, show: bool) -> None:
        def keep(key: str, outcome: Outcome) -> None:
            with self._lock:
                if outcome.status != "ok":
                    self.study.failures[key] = without_paths(f"{outcome.status}: {outcome.detail}")
                elif outcome.value is not None:
                    self.study.cells[key] = outcome.value
                    self.study.failures.pop(key, None)
                    self.study.write(self._session.folder)
                    if show:
                        self._session.progress.show(key)
                    self._session.progress.advance()

        calls = {key: partial(_unless_late, cell, deadline) for key, cell in cells.items()}
        run_each(calls, timeout=_CELL_SECONDS, environment=worker_environment(threads), receive=keep)


def _unless_late(cell: Cell, deadline: float) -> list[Row] | None:
    return cell() if time.monotonic() < deadline else None
