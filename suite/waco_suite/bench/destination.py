"""The folder of `--out`: one run, or one run for each machine in folders named by their ids."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from waco_kernels.errors import InputError
from waco_suite.store.runs import (
    HEADER,
    RunWriter,
    check_destination,
    machine_runs,
    open_run,
    read_header,
    read_run,
)
from waco_suite.store.tables import Rows

_OF_THE_HOST = ("machine", "software", "target")


class Destination:
    """`folders` holds the machines that may add rows. A run that began on one machine stays on it."""

    def __init__(
        self,
        folder: Path,
        machines: Collection[str],
        *,
        resume: bool,
        opened: Callable[[Path], None] = lambda folder: None,
    ) -> None:
        check_destination(folder, resume=resume)
        self._resume, self._opened = resume, opened
        self._earlier = {run.name: run for run in machine_runs(folder)}
        if self._earlier and not resume:
            raise InputError(
                f"{folder} already holds runs; add --resume to continue them, or choose another --out"
            )
        begun = read_header(folder)["machine"]["id"] if (folder / HEADER).exists() else None
        self._apart = begun is None and (len(machines) > 1 or bool(self._earlier))
        if self._apart:
            self.folders = {machine: folder / machine for machine in machines}
        else:
            self.folders = {begun if begun and begun in machines else next(iter(machines)): folder}
        self._writers: dict[str, RunWriter] = {}
        self._descriptions: dict[str, dict[str, Any]] = {}
        self._stack = ExitStack()

    def is_new(self, machine: str) -> bool:
        return not (self.folders[machine] / HEADER).exists()

    def check_patterns(self, hashes: Mapping[str, str]) -> set[str]:
        """Refuse to keep rows of a source that has changed. `hashes` has "" for one that can't be read now.

        Gives the sources that could not be read at first, and can now: they are yet to be timed.
        """
        mended = set()
        for folder in {*self.folders.values(), *self._earlier.values()}:
            if not (folder / HEADER).exists():
                continue
            run = read_run(folder)
            statuses = run.tables["results"].select(["matrix", "status"]).to_pylist()
            unreadable = {row["matrix"] for row in statuses if row["status"] == "unreadable"}
            for name, then in run.hashes.items():
                if hashes.get(name, then) == then or not (then or name in unreadable):
                    continue
                if then or run.header["complete"] or self._apart:
                    raise InputError(
                        f"cannot resume the run in {folder}: the pattern of {name} has changed since, "
                        "or the values that were timed; restore its file, or choose another --out"
                    )
                mended.add(name)
        return mended

    @contextmanager
    def open(self, common: Mapping[str, Any], hosts: Mapping[str, Mapping[str, Any]]) -> Iterator[None]:
        """A run's description is `common` and its machine's entry in `hosts`."""
        for machine, folder in self._earlier.items():
            header = read_header(folder)
            self._descriptions[machine] = {**common, **{name: header[name] for name in _OF_THE_HOST}}
        self._descriptions |= {machine: {**common, **host} for machine, host in hosts.items()}
        with self._stack:
            for machine in self._earlier if self._apart else self.folders:
                self._writer(machine)
            yield

    def has(self, matrix: str) -> bool:
        return any(writer.has(matrix) for writer in self._writers.values())

    def add(self, machine: str, matrix: str, rows: Rows) -> None:
        self._writer(machine).add(matrix, rows)

    def finish(self) -> list[Path]:
        """The runs' folders."""
        for writer in self._writers.values():
            writer.finish(shared=self._apart)
        return sorted(writer.folder for writer in self._writers.values())

    def _writer(self, machine: str) -> RunWriter:
        if machine not in self._writers:
            folder = self.folders.get(machine) or self._earlier[machine]
            run = open_run(folder, self._descriptions[machine], resume=self._resume)
            self._writers[machine] = self._stack.enter_context(run)
            self._opened(folder)
        return self._writers[machine]
