import itertools

import numpy as np
import pytest

from waco_kernels.measure.labels import typical_times


@pytest.mark.parametrize(("cold", "slowdown"), [(False, 1), (True, 2)])
def test_labels_are_free_of_stalls_and_are_warm_unless_they_must_be_cold(cold, slowdown):
    seconds, ticks, cached = [1e-6, 5e-5, 1e-3], itertools.count(), [None]

    def batch_of(own):
        def batch(calls):
            warm, cached[0] = cached[0] == own, own
            return own * (1 if warm else 2) * (3 if next(ticks) % 4 == 0 and own < 1e-3 else 1)

        return batch

    found = typical_times([*map(batch_of, seconds)], lambda: None, [0, 0, 0], cold=cold)
    assert found == pytest.approx([slowdown * own for own in seconds])


def timed(seconds, noise):
    made, generator = [0] * len(seconds), np.random.default_rng(0)

    def batch_of(number):
        def batch(calls):
            made[number] += calls
            return seconds[number] * generator.lognormal(0, noise)

        return batch

    return typical_times([*map(batch_of, range(len(seconds)))], lambda: None, seconds), made


def test_a_slow_call_runs_only_as_often_as_it_has_a_chance():
    found, made = timed(seconds := [1e-3, 2.2e-3, 3e-3, 9e-3], noise=0)
    assert found == pytest.approx(seconds) and made == [6, 4, 2, 0]


def test_a_noisy_machine_gets_more_rounds():
    found, made = timed([1e-3] * 40, noise=0.1)
    assert min(made) > 12 and np.log(found).std() < 0.04
