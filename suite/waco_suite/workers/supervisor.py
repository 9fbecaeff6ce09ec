"""Run jobs in fresh processes, so that a crash or a hang is a result like any other."""

import contextlib
import os
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from waco_kernels.errors import CompilerError, InputError
from waco_suite.store.paths import without_paths

_STEP = struct.Struct("d256p")

Key = TypeVar("Key")
Job = Callable[["Channel"], object]

# Starting Python and importing are not the job's work, so a short timeout must not cut them off.
_START_SECONDS = 60.0
# The guard ends its process group, the worker and any compiler, when its input closes. That also
# happens when this process is killed outright, and needs no help from a worker that is stuck in C.
GUARD = ("/bin/sh", "-c", "read line; kill -s KILL 0")


def write_step(descriptor: int, label: str, allowance: float = 0.0) -> None:
    os.pwrite(descriptor, _STEP.pack(time.monotonic() + allowance, label.encode()), 0)


def read_step(descriptor: int) -> tuple[float, str]:
    """When the current step began, and its label."""
    began, label = _STEP.unpack(os.pread(descriptor, _STEP.size, 0))
    return began, label.decode(errors="replace")


@dataclass(frozen=True)
class Channel:
    """A job's line to its caller."""

    _connection: Connection
    _step_descriptor: int

    def begin(self, step: str) -> None:
        """Name what the job does next (in under 256 bytes), and restart the timeout.

        This goes through a file, so the caller sleeps on and takes no core from a timed kernel.
        """
        write_step(self._step_descriptor, step)

    def send(self, message: object) -> None:
        """Hand over a picklable partial result, which survives a later crash."""
        self._connection.send(("message", message))


@dataclass(frozen=True)
class Outcome:
    """How a job ended. `step` is the label that it last gave to `Channel.begin`."""

    status: Literal["ok", "error", "crash", "timeout"]
    value: Any = None
    detail: str = ""
    step: str = ""
    refusal: InputError | CompilerError | None = None

    def result(self) -> Any:
        """The job's value, for a caller that cannot go on without it."""
        if self.status != "ok":
            raise self.refusal or InputError(f"{self.step or 'a worker'} failed: {self.detail}")
        return self.value


def describe_error(error: BaseException) -> str:
    """One line. Our own errors are written to be read without their class."""
    kind = "" if isinstance(error, InputError | CompilerError) else f"{type(error).__name__}: "
    return " ".join(f"{kind}{error}".split())


class Worker:
    """A new interpreter that runs the file `program`, and is killed on leaving the `with` block.

    The program's arguments are the descriptors of a `Channel`. `environment` is added to this process's own.
    """

    def __init__(self, program: Path, environment: Mapping[str, str], folder: Path | None = None) -> None:
        self._connection, theirs = Pipe()
        with theirs, contextlib.ExitStack() as held:
            held.enter_context(self._connection)
            self._steps = held.enter_context(tempfile.TemporaryFile()).fileno()
            self._output = held.enter_context(tempfile.TemporaryFile())
            write_step(self._steps, "", _START_SECONDS)
            self._guard = held.enter_context(subprocess.Popen(GUARD, stdin=subprocess.PIPE, process_group=0))
            descriptors = (theirs.fileno(), self._steps)
            self._process = subprocess.Popen(
                [sys.executable, "-P", program, *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                cwd=folder,
                pass_fds=descriptors,
                env={**os.environ, **environment},
                process_group=self._guard.pid,
            )
            self._held = held.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._held:
            os.killpg(self._guard.pid, signal.SIGKILL)
            self._process.wait()

    def send(self, message: object) -> None:
        # A worker that has died is noticed in waiting for its answer.
        with contextlib.suppress(ConnectionError):
            self._connection.send(message)

    def receive(self, timeout: float) -> Outcome:
        """Its next message as the value, unless it dies first or its step lasts longer than `timeout`."""
        while True:
            began, step = read_step(self._steps)
            left = began + timeout - time.monotonic()
            # Never sleep past one timeout: the job's start withdraws the allowance for starting.
            if self._connection.poll(max(0.0, min(left, timeout, 3600.0))):
                try:
                    outcome = Outcome("ok", self._connection.recv())
                except (EOFError, OSError):
                    outcome = Outcome("crash", detail=self._describe_death())
                return replace(outcome, step=read_step(self._steps)[1])
            if left <= 0:
                return Outcome("timeout", detail=f"no answer within {timeout:g} s", step=step)

    def pause(self) -> None:
        self._process.send_signal(signal.SIGSTOP)

    def resume(self, step: str) -> None:
        """Let a paused worker go on, with the whole timeout before it."""
        write_step(self._steps, step)
        self._process.send_signal(signal.SIGCONT)

    def _describe_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._process.kill()
        code = self._process.wait()
        cause = f"exited with status {code}" if code >= 0 else f"ended by signal: {signal.strsignal(-code)}"
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - 8192))
        last_words = self._output.read().decode(errors="replace").strip().rpartition("\n")[2]
        # Cutting first could leave the tail of a path.
        last_words = without_paths(last_words)[-300:]
        return f"{cause} ({last_words})" if last_words else cause


class JobWorker(Worker):
    """It performs jobs until one of them fails, and imports those modules while it waits for the first."""

    def __init__(self, environment: Mapping[str, str], imports: Sequence[str] = ()) -> None:
        super().__init__(Path(__file__).with_name("worker.py"), environment)
        self.send((sys.path, imports))

    def perform(self, job: Job, timeout: float, receive: Callable[[Any], None]) -> Outcome:
        self.send(job)
        while (outcome := self.receive(timeout)).status == "ok":
            kind, content = outcome.value
            if kind == "end":
                return replace(content, step=outcome.step)
            receive(content)
        return outcome


def run_job(
    job: Job,
    *,
    timeout: float,
    environment: Mapping[str, str] | None = None,
    receive: Callable[[Any], None] = lambda message: None,
) -> Outcome:
    """Call the picklable `job(channel)` in a new worker, passing what it sends to `receive`.

    `timeout` bounds each step that the job begins.
    """
    with JobWorker(environment or {}) as worker:
        return worker.perform(job, timeout, receive)


def run_each(
    calls: Mapping[Key, Callable[[], object]],
    *,
    timeout: float,
    environment: Mapping[str, str] | None = None,
    receive: Callable[[Key, Outcome], None],
) -> None:
    """Make the picklable calls in order, in one worker. After one that fails, a fresh worker goes on."""
    waiting = dict(calls)

    def answer(outcome: Outcome) -> None:
        del waiting[key := next(iter(waiting))]
        receive(key, outcome)

    while waiting:
        job = partial(_call_each, dict(waiting))
        outcome = run_job(job, timeout=timeout, environment=environment, receive=answer)
        if waiting:
            answer(outcome)


def _call_each(calls: Mapping[Any, Callable[[], object]], channel: Channel) -> None:
    for key, call in calls.items():
        channel.begin(str(key)[:60])
        channel.send(Outcome("ok", call()))


def worker_environment(threads: int, *, bind: bool = False) -> dict[str, str]:
    """Thread pools read these once, as they load, so they are set before the worker starts."""
    limit = os.environ.get("OMP_THREAD_LIMIT", "")
    variables = {
        "OMP_NUM_THREADS": str(threads),
        # Holds a method that asks for more. A lower limit of the user's stays, and the run records it.
        "OMP_THREAD_LIMIT": str(min(threads, int(limit)) if limit.isdecimal() else threads),
        **dict.fromkeys(("MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS"), str(threads)),
        # NumPy's BLAS has a pool of its own, which would spin on the cores of the timed kernels.
        "OPENBLAS_NUM_THREADS": "1",
        "VECLIB_MAXIMUM_THREADS": "1",
    }
    if bind:
        variables |= {"OMP_PROC_BIND": "close", "OMP_PLACES": "cores"}
    return variables
