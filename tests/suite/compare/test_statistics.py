"""The statistics of `waco compare`, on times that a seeded generator makes up."""

import math
from functools import partial

import numpy as np
import pytest
import scipy.stats

from waco_kernels.measure import timer
from waco_suite.compare import worker
from waco_suite.compare.paired_timing import paired
from waco_suite.compare.statistics import (
    ASSUMED_SCATTER,
    DEFAULT_PAIRS,
    FEWEST_PAIRS,
    LEVEL,
    Change,
    Drift,
    SequentialTest,
    detectable,
    judge,
)


def settled(random, ratio, noise, stalls=0.0):
    test = SequentialTest(0.05, questions=39, most=DEFAULT_PAIRS)
    while test.open:
        old, new = np.where(random.random(2) < stalls, 50.0, 1.0) * random.lognormal(0, 0.3)
        test.pairs.append((old, new * ratio * random.lognormal(0, noise)))
    return test


def verdicts(ratio, noise, stalls=0.0):
    random = np.random.default_rng(0)
    return [settled(random, ratio, noise, stalls).verdict for _ in range(100)]


def test_few_pairs_give_students_interval():
    logs = np.array([0.01, 0.07, -0.02, 0.05])
    change = Change.from_pairs([(2.0, 2 * math.exp(log)) for log in logs])
    expected = scipy.stats.ttest_1samp(logs, 0)
    assert change.interval == pytest.approx(np.exp(expected.confidence_interval()))
    assert change.p_value == pytest.approx(expected.pvalue / 2)


def test_many_pairs_give_yuens_trimmed_test():
    logs = np.random.default_rng(1).standard_t(2, 17) / 10 + 0.03
    change = Change.from_pairs([(1.0, math.exp(log)) for log in logs])
    expected = scipy.stats.ttest_ind(logs, np.zeros(17), trim=0.2, equal_var=False)
    assert change.centre == pytest.approx(scipy.stats.trim_mean(logs, 0.2))
    assert change.p_value == pytest.approx(expected.pvalue / 2)


@pytest.mark.parametrize(
    ("ratio", "error", "tests", "verdict"),
    [
        (1.10, 0.01, 100, "slower"),
        (0.90, 0.01, 100, "faster"),
        (1.04, 0.001, 1, "small"),
        (1.01, 0.01, 1, "same"),
        (1.10, 0.03, 1, "slower"),
        (1.10, 0.03, 100, "unclear"),  # One among so many may be chance.
        (1.00, 0.10, 1, "unclear"),  # No sign of a change, and no proof of none.
    ],
)
def test_a_change_must_be_both_large_and_significant(ratio, error, tests, verdict):
    assert judge(Change(math.log(ratio), error), 0.05, tests) == verdict


def test_unchanged_code_passes_and_a_tenth_is_caught_despite_stalled_processes():
    assert verdicts(1.0, 0.02, stalls=0.03).count("same") >= 98
    assert verdicts(1.1, 0.02, stalls=0.03).count("slower") >= 98
    assert verdicts(0.9, 0.02).count("faster") >= 95


def test_heavy_noise_is_neither_a_regression_nor_a_pass():
    assert "slower" not in verdicts(1.0, 0.4)
    assert verdicts(1.1, 0.4).count("unclear") >= 85


def test_a_quiet_machine_needs_the_fewest_pairs():
    assert len(settled(np.random.default_rng(0), 1.0, 0.001).pairs) == FEWEST_PAIRS


def test_the_detectable_change_is_found_nine_times_in_ten():
    least = math.log1p(detectable(Change(0.0, 0.01), tests=20))
    drawn = np.random.default_rng(0).normal(least, 0.01, 2000)
    assert np.mean([Change(each, 0.01).p_value * 20 < LEVEL for each in drawn]) == pytest.approx(
        0.9, abs=0.02
    )


def test_slow_spells_and_lone_stalls_cancel_from_a_pair():
    old = [1.0, 1.0, 3.0, 3.0, 3.0, 1.0, 1.0]
    new = [1.1, 90.0, 3.3, 3.3, 3.3, 3.3, 1.1]
    assert paired(old, new) == pytest.approx((1.0, 1.1))


def test_a_batch_lasts_a_millisecond(monkeypatch):
    calls = []
    monkeypatch.setattr(worker.time, "perf_counter", lambda: 3e-4 * len(calls))
    side = worker.Project(None)
    side.timer, side._calls = vars(timer), {None: partial(lambda out: calls.append(None), out=None)}
    timed, seconds = side.time(None)
    assert seconds == pytest.approx(3e-4)
    assert 1e-3 <= timed / 3 * seconds < 2e-3


def test_drift_is_assumed_until_the_runs_prove_otherwise():
    random = np.random.default_rng(0)
    assert Drift.estimate([[0.0], [0.0]]).scatter == ASSUMED_SCATTER
    assert Drift.estimate([random.normal(0, 0.03, 3)]).scatter == ASSUMED_SCATTER
    assert 0.03 < Drift.estimate([random.normal(0, 0.03, 300), random.normal(1, 0.03, 300)]).scatter < 0.04
    assert Drift.estimate([random.normal(0, 0.6, 600)]).scatter == pytest.approx(0.6, rel=0.15)
