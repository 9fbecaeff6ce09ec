"""What each choice's time may be, given the model's costs and the measurements so far.

The model errs alike on choices that share a family or a setting. So finalists that are picked to lower the
expected best time differ in ways that matter, and one measurement speaks for its relatives too.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

import numpy as np

from waco.model.cost import USUAL_ERROR
from waco_kernels.space.knobs import Choice

_DRAWS = 192
# Standard deviations of the model's error in the logarithm of a time: for each setting of a knob, for a
# single choice, and of a measurement. The first two are those of a model with the usual error.
_SPREADS = {"family": 0.15, "threads": 0.07, "order": 0.09, "stream": 0.09, "bits": 0.03, "unroll": 0.03}
_OTHER_KNOB, _DOUBTED_KNOB, _OWN, _NOISE = 0.05, 0.15, 0.05, 0.06
# The model knows nothing of the matrix's overall speed.
_LEVEL = 30.0
# Times further off than this are cut, since one hopeless schedule says little about its relatives.
_MOST_SURPRISE = 0.8


@lru_cache(maxsize=4)
def _normals(rows: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((rows, _DRAWS), np.float32)


class Surrogate:
    """A Gaussian over the choices' log times, held as seeded draws. `doubted` knobs are the least known.

    A choice's price is the gain in log time that it must promise. With no `prices` all are proposed.
    """

    def __init__(
        self,
        costs: Mapping[Choice, float],
        doubted: Collection[str] = (),
        error: float = USUAL_ERROR,
        prices: Mapping[Choice, float] | None = None,
    ) -> None:
        self._prices = np.array([prices[choice] if prices else 0 for choice in costs], np.float32)
        self._own = _OWN * (scale := error / USUAL_ERROR)
        self._choices, self._costs = list(costs), np.array(list(costs.values()), np.float32)
        self._places = {choice: place for place, choice in enumerate(costs)}
        numbers: dict[tuple[str, str], int] = {}
        columns = [numbers.setdefault(setting, len(numbers)) for choice in costs for setting in choice]
        spreads = [
            _DOUBTED_KNOB if knob in doubted else scale * _SPREADS.get(knob, _OTHER_KNOB)
            for knob, _ in numbers
        ]
        self._spreads = np.zeros((len(costs), len(numbers)), np.float32)
        self._spreads[np.repeat(range(len(costs)), list(map(len, costs))), columns] = 1
        self._spreads *= np.array(spreads, np.float32)
        # Rounded up, so that one set of draws serves most patterns.
        normals = _normals((2 * len(costs) + len(numbers)) | 255)
        own, noise, effects = (normals[n * len(costs) :] for n in range(3))
        # Not `@`: BLAS would wake its own threads, which then spin while the finalists are being timed.
        shared = np.einsum("cs,sd->cd", self._spreads, effects[: len(numbers)])
        self._draws = self._costs[:, None] + self._own * own[: len(costs)] + shared
        self._noise = _NOISE * noise[: len(costs)]

    def proposals(self, seconds: Mapping[Choice, float | None], taken: list[Choice]) -> Iterator[Choice]:
        """Unmeasured choices, while one promises more than its price over the measured and the `taken`."""
        timed = {self._places[choice]: time for choice, time in seconds.items() if time}
        draws = self._given(list(timed), np.log(list(timed.values()))) if timed else self._draws
        left = np.array([choice not in seconds and choice not in taken for choice in self._choices])
        counted = -1
        while left.any():
            if counted != len(taken):
                counted = len(taken)
                if rivals := [*timed, *(self._places[choice] for choice in taken)]:
                    gains = np.maximum(draws[rivals].min(axis=0) - draws, 0).mean(axis=1) - self._prices
                    merits = gains - 1e-6 * self._costs
                else:
                    merits = -self._costs - self._prices
            place = int(np.where(left, merits, -np.inf).argmax())
            if rivals and gains[place] < 0:
                return
            left[place] = False
            yield self._choices[place]

    def _given(self, seen: list[int], logs: np.ndarray) -> np.ndarray:
        """The draws, each moved so that it agrees with the measurements."""
        errors = logs - self._costs[seen]
        errors = np.clip(errors - np.median(errors), -_MOST_SURPRISE, _MOST_SURPRISE)
        shared = np.einsum("cs,os->co", self._spreads, self._spreads[seen], dtype=np.float64) + _LEVEL
        shared[seen, range(len(seen))] += self._own**2
        inverse = np.linalg.inv(shared[seen] + _NOISE**2 * np.eye(len(seen)))
        missed = (self._costs[seen] + errors)[:, None] - self._draws[seen] - self._noise[seen]
        return self._draws + np.einsum("co,od->cd", shared, np.einsum("op,pd->od", inverse, missed))
