"""What every tuner minimises: a schedule's verified seconds."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np

from waco_kernels.errors import CompilerError, InputError
from waco_kernels.kernel import Kernel, at_hand, bind, build, load
from waco_kernels.measure import sampling
from waco_kernels.measure.race import LONG_BATCH, MOST_DRIFT, SHORT_BATCH, race, undisturbed
from waco_kernels.measure.reading import is_read_back, then_read
from waco_kernels.measure.testbed import Testbed, periodic
from waco_kernels.measure.timer import time_batch
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.arena import Arena
from waco_kernels.packing.counting import ALWAYS_ALLOWED, MOST_BYTES, csr_bytes
from waco_kernels.packing.packed import Packed, layout_key, pack
from waco_kernels.phases import Phases
from waco_kernels.runtime.launch import Call, wake_team
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.nest import nests
from waco_kernels.schedule.value import Schedule
from waco_kernels.space.families.variants import original
from waco_kernels.tensor.sparse import Sparse

_FINALISTS = 4
_ATTEMPTS = 3
_HELD_AT_ONCE = 20_000_000  # Nonzeros and rows, over all the kernels of a race.
# The most entrants, how many times slower than the best they may seem, and how often they race.
_SHORT_FINAL, _LONG_FINAL = (3, 1.12, 1), (12, 1.3, 5)
_CLOSE = 1.1  # No handicap overturns a greater lead.
_MANY = 40  # Schedules.
_WORTH_POOLING = 0.8  # Of the bytes.


@dataclass(frozen=True)
class Measurement:
    schedule: Schedule
    seconds: float | None
    failure: str | None = None


class Footprint(NamedTuple):
    first_fill: float  # The first part's stored values, for each nonzero of the matrix.
    bytes: int
    pooled_share: float  # Of the bytes, what pools leave.


class Objective:
    """Times schedules on seeded values, since the matrix's own may be all ones, or not finite.

    A large matrix is represented by a sample, whose times are scaled up to the whole. A format fails if it
    takes over `swelling` times the bytes of CSR. Where `pools` may pay, it runs the matrix's own values.
    """

    _anchor_count = 2

    def __init__(
        self,
        sparse: Sparse,
        problem: Problem,
        target: Target,
        seed: int = 0,
        phases: Phases | None = None,
        swelling: float = MOST_BYTES,
        pools: Sequence[str] = (),
        brief: bool = False,
    ) -> None:
        self.phases = phases or Phases()
        self.already_compiled = True
        self.results: dict[Schedule, Measurement] = {}
        self._whole, self._problem, self._target, self._seed = sparse, problem, target, seed
        self.footprints: dict[Schedule, Footprint] = {}
        self.challenger: Schedule | None = None  # One that a sample can't judge. It meets the winner in full.
        self.handicaps: dict[Schedule, float] = {}  # Factors on the times that decide the winner.
        self._calls: dict[Schedule, Callable[..., object]] = {}
        self._packings: dict[Hashable, Packed] = {}
        self._arena = Arena()
        self._anchors: dict[Schedule, float] = {}
        self._races, self._brief, self._had_final = 0, brief, False
        with self.phases("measure"):
            sample = sampling.racing_sample(sparse, problem)
            self._sampled = sample is not sparse
            self._scale = sampling.size(sparse) / sampling.size(sample) if self._sampled else 1.0
            own = bool(pools) and bool(np.isfinite(sample.values).all())
            values = sample.values if own else periodic(sample.nnz, problem.dtype, seed)
            self._sparse = sample.with_values(values)
            self._testbed = Testbed(problem, self._sparse, seed)
        self.pools = pools if own else ()
        self._most_bytes = max(swelling * csr_bytes(sample, problem.dtype.itemsize), ALWAYS_ALLOWED)

    def measure(self, schedules: Iterable[Schedule]) -> list[Measurement]:
        schedules = list(schedules)
        new = [schedule for schedule in dict.fromkeys(schedules) if schedule not in self.results]
        self._compile(new)
        legal = [schedule for schedule in new if schedule not in self.results]
        most = max(2, _HELD_AT_ONCE // (1 + sampling.size(self._sparse)))
        for start in range(0, len(legal), most):
            if len(self._calls) + len(group := legal[start : start + most]) > most + _FINALISTS:
                self._release()
            packed = self._pack([*self._anchors, *group])
            with self.phases("measure"):
                self._measure([schedule for schedule in packed if schedule not in self._anchors])
        # Failures were entered as they were found. A trace wants the order of asking.
        self.results.update({schedule: self.results.pop(schedule) for schedule in new})
        return [self.results[schedule] for schedule in schedules]

    def ranking(self) -> list[Schedule]:
        """The schedules that work, fastest first."""
        seconds = {schedule: one.seconds for schedule, one in self.results.items() if one.seconds}
        return sorted(seconds, key=seconds.__getitem__)

    @property
    def is_sampled(self) -> bool:
        return self._sampled

    def is_shrunk(self, schedule: Schedule) -> bool:
        """Whether its pools save enough bytes to be worth a race. It stays packed for that."""
        if not self._pack([schedule]):
            return False
        return self.footprints[schedule].pooled_share <= _WORTH_POOLING

    def winner(self) -> Schedule | None:
        """The fastest by its handicapped time, after a final if it is the luckiest of many races."""
        if self._races > 2 and not self._had_final:
            self.run_off()
        times = self._times()
        limit = _CLOSE * min(times.values(), default=0)
        return min((one for one in times if times[one] <= limit), key=self._handicapped, default=None)

    def run_off(self) -> None:
        """The few that lead by their handicapped times race again, and keep the mean of old and new.

        The more were measured, the more luck is in the lead, and the less a longer final adds to the cost.
        """
        count, margin, repeats = _LONG_FINAL if len(self.results) >= _MANY else _SHORT_FINAL
        times, hope, self._had_final = self._times(), self._handicapped, True
        leaders = sorted(times, key=hope)[:count]
        if len(close := self._pack([one for one in leaders if hope(one) <= margin * hope(leaders[0])])) < 2:
            return
        with self.phases("measure"):
            races = [self._race({one: times[one] / self._scale for one in close}) for _ in range(repeats)]
        before = np.log([times[one] for one in close])
        logs = np.log([[each[one] for one in close] for each in races])
        again = np.median(logs - logs.mean(axis=1, keepdims=True), axis=0) + before.mean()
        means = np.exp((before + repeats * again) / (1 + repeats)).tolist()
        self.results |= {one: Measurement(one, seconds) for one, seconds in zip(close, means, strict=True)}

    def _times(self) -> dict[Schedule, float]:
        return {one: self.results[one].seconds or 0.0 for one in self.ranking()}

    def _handicapped(self, schedule: Schedule) -> float:
        return (self.results[schedule].seconds or 0.0) * self.handicaps.get(schedule, 1.0)

    def winning_kernel(self) -> Kernel:
        """The winner on the whole matrix, with its own values. One that fails there gives way to the next."""
        while (schedule := self.winner()) is not None:
            try:
                kernel, wrong = self._in_full(schedule)
            except InputError as error:
                self._fail(schedule, str(error))
                continue
            if wrong is None:
                return kernel
            self._fail(schedule, f"wrong result: {wrong}")
        first = next((one.failure for one in self.results.values()), "none was tried")
        raise CompilerError(f"no kernel passed its check; the first: {first}")

    def _in_full(self, schedule: Schedule) -> tuple[Kernel, str | None]:
        if self._sampled:
            self._release()
            self._arena = Arena()
        kernel = build(self._whole, self._problem, schedule, self._target, self.phases)
        if not self._sampled:
            self._pack([schedule])
        with self.phases("measure"):
            if not self._sampled:
                return kernel, self._testbed.check(self._calls[schedule], whole=True)[1]
            bed = Testbed(self._problem, self._whole, self._seed)
            wrong = bed.check(kernel.call, whole=True)[1]
        return kernel if wrong else self._challenged(kernel, bed), wrong

    def _challenged(self, kernel: Kernel, bed: Testbed) -> Kernel:
        """The faster on the whole matrix of a kernel and the challenger."""
        if self.challenger is None:
            return kernel
        try:
            other = build(self._whole, self._problem, self.challenger, self._target, self.phases)
        except InputError:
            return kernel
        with self.phases("measure"):
            guess, wrong = bed.check(other.call, whole=True)
            if wrong is not None:
                return kernel
            calls = (self._charged(each.call) for each in (kernel, other))
            batches = [partial(time_batch, call, bed.operands, bed.out) for call in calls]
            own, rival = race(batches, [guess, guess], self._settle, warm_up=False)
        seconds = self.results[kernel.schedule].seconds or 0.0
        self.results[other.schedule] = Measurement(other.schedule, seconds * rival / own)
        return other if rival < own else kernel

    def _fail(self, schedule: Schedule, cause: str) -> None:
        self.results[schedule] = Measurement(schedule, None, cause)

    def _compile(self, schedules: list[Schedule]) -> None:
        """All at once and in parallel, so that no compiler runs beside a timing."""
        about = (self._problem, self._sparse.shape, self._target)

        def attempt(schedule: Schedule) -> bool:
            try:
                return load(schedule, *about).already_compiled
            except InputError as error:
                self._fail(schedule, str(error))
                return True

        with self.phases("compile"):
            if missing := [schedule for schedule in schedules if not at_hand(schedule, *about)]:
                with ThreadPoolExecutor(self._target.threads) as pool:
                    self.already_compiled &= all(list(pool.map(attempt, missing)))

    def _pack(self, schedules: list[Schedule]) -> list[Schedule]:
        """Returns those that the matrix admits."""
        with self.phases("pack"):
            for schedule in (each for each in schedules if each not in self._calls):
                try:
                    self._calls[schedule] = self._bind(schedule)
                except InputError as error:
                    self._fail(schedule, str(error))
        return [schedule for schedule in schedules if schedule in self._calls]

    def _bind(self, schedule: Schedule) -> Callable[..., object]:
        """Schedules with one layout share a packing."""
        sparse, target = self._sparse, self._target
        code = load(schedule, self._problem, sparse.shape, target)
        parts, shares = nests(schedule, self._problem, sparse.shape), schedule.threads(target.threads)
        if (key := layout_key(parts, shares)) not in self._packings:
            apart = nests(original(schedule), self._problem, sparse.shape)
            self._packings[key] = pack(
                apart, sparse, shares, arena=self._arena, openmp=target.openmp, most_bytes=self._most_bytes
            )
        packed = self._packings[key].pooled(parts)
        self.footprints[schedule] = Footprint(
            packed.parts[0].sizes[-1] / max(1, sparse.nnz),
            packed.bytes,
            packed.bytes / max(1, self._packings[key].bytes),
        )
        return self._charged(bind(code, schedule, parts, packed, target).call)

    def _charged(self, call: Call) -> Callable[..., object]:
        return then_read(call, self._target) if is_read_back(self._problem) else call

    def _release(self) -> None:
        self._calls.clear()
        self._packings.clear()
        self._arena.reset()

    def _measure(self, schedules: list[Schedule]) -> None:
        """The same anchors run in every race, and its times are scaled by theirs, so that all races compare.

        They are picked by their checks, whose times count for nothing else. A leader would not do: it leads
        partly by luck, so it runs slower the next time, and would make its new rivals look faster.
        """
        self._settle()
        guesses = {}
        for schedule in schedules:
            seconds, wrong = self._testbed.check(self._calls[schedule], whole=False)
            if wrong is None:
                guesses[schedule] = seconds
            else:
                self._fail(schedule, f"wrong result: {wrong}")
        if not guesses:
            return
        anchors = self._anchors or {
            one: guesses[one] for one in sorted(guesses, key=guesses.__getitem__)[: self._anchor_count]
        }
        for _ in range(_ATTEMPTS):
            times = self._race(anchors | guesses, len(anchors))
            self._anchors = self._anchors or {one: times[one] for one in anchors}
            drift = math.exp(median(math.log(before / times[one]) for one, before in self._anchors.items()))
            if 1 / MOST_DRIFT < drift < MOST_DRIFT:
                break
        else:
            drift = 1.0
        self._races, self._had_final = self._races + 1, False
        for schedule in guesses:
            self.results[schedule] = Measurement(schedule, self._scale * drift * times[schedule])

    def _race(self, guesses: dict[Schedule, float], anchors: int = 0) -> dict[Schedule, float]:
        bed = self._testbed
        batches = [partial(time_batch, self._calls[one], bed.operands, bed.out) for one in guesses]
        guarded = [undisturbed(batch, self._settle) for batch in batches]
        # A sample must come from memory, as the whole does. So its rivals stay, to push it out of the cache.
        field = _FINALISTS if self._sampled and self._problem.width is None else 0
        warm_up = not field and sampling.gains_from_warming(self._sparse, self._problem)
        # Slices and diagonals have few branches to learn, but the loops around a dense index have many.
        batch = LONG_BATCH if self._problem.width else SHORT_BATCH
        seconds = list(guesses.values())
        times = race(
            guarded,
            seconds,
            self._settle,
            anchors=anchors,
            warm_up=warm_up,
            field=field,
            batch=batch,
            brief=self._brief,
        )
        return dict(zip(guesses, times, strict=True))

    def _settle(self) -> None:
        wake_team(self._target.threads, self._target.openmp)
