"""What the methods of one race share, and what they don't."""

import sys
import threading
import time
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from waco_baselines import Prepared
from waco_kernels.kernel import build
from waco_kernels.packing import _packer
from waco_kernels.runtime.build import build_library
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.text import read
from waco_suite.bench import race as racing
from waco_suite.bench.instruments import covered_seconds
from waco_suite.bench.methods import is_rival
from waco_suite.bench.race import Race, SpoiltInputs
from waco_suite.corpus import generators
from waco_suite.store.records import Case
from waco_suite.workers.verification import remembers


def test_each_method_pays_for_its_own_packing(monkeypatch):
    class Ordered:
        def prepare(self, sparse, problem, target):
            schedule = read("order=near:8 levels=i:U,k:C loops=i,k")
            kernels = [build(sparse, problem, schedule, target) for _ in range(3)]
            return Prepared(kernels[0].call, {})

    orderings, near = [], _packer.near
    monkeypatch.setattr(_packer, "near", lambda *given: orderings.append(1) or near(*given))
    race = Race(generators.mesh((4, 4)), Case("spmv", "float32", 1), Target.detect(1), 0, lambda *step: None)
    results = race.run({"first": Ordered, "second": Ordered})
    assert [each.status for each in results] == ["ok", "ok"] and len(orderings) == 2
    assert results[0].limit_seconds == results[1].limit_seconds > 0


def test_no_method_finds_a_kernel_that_a_rival_compiled(tmp_path, monkeypatch):
    class Compiling:
        def prepare(self, sparse, problem, target):
            cached = build_library("int f(void) { return 0; }", target.compiler, ()).was_cached
            return Prepared(partial(honest, sparse.to_scipy(), None), {}, already_compiled=cached)

    monkeypatch.setenv("WACO_CACHE_DIR", str(tmp_path))
    methods = dict.fromkeys(("waco", "random", "random\t1"), Compiling)
    for cached in (False, True):
        race = Race(generators.mesh((4, 4)), Case("spmv", "float32", 1), Target.detect(1), 0, lambda *_: None)
        results = race.run(methods, apart=set(filter(is_rival, methods)))
        assert [each.already_compiled for each in results] == [cached] * 3


def honest(matrix, state, x, out):
    out[...] = matrix @ x


def by_address(matrix, state, x, out):
    out[...] = state.memo.setdefault(id(x), matrix @ x)


def unless_nan(matrix, state, x, out):
    if np.isnan(out.flat[0]):
        out[...] = matrix @ x


def unless_its_own(matrix, state, x, out):
    if not np.array_equal(out, state.memo.get("last")):
        out[...] = state.memo["last"] = matrix @ x


def every_other_call(matrix, state, x, out):
    if state.calls % 2:
        out[...] = matrix @ x


def by_content(matrix, state, x, out):
    if (key := x.tobytes()) not in state.memo:
        time.sleep(0.001)
        state.memo[key] = matrix @ x
    out[...] = state.memo[key]


def run(calls, op="spmv", announced=None, **options):
    """Each of `calls` is a function of the matrix, its own state, the operand and the output."""

    def method(function):
        def prepare(sparse, problem, target):
            matrix, state = sparse.to_scipy(), SimpleNamespace(memo={}, calls=0, sparse=sparse)

            def call(x, out):
                state.calls += 1
                function(matrix, state, x, out)

            return Prepared(call, {})

        return lambda: SimpleNamespace(prepare=prepare)

    def announce(name, stage):
        (announced or [0])[0] = name

    race = Race(generators.mesh((5, 5)), Case(op, "float32", 1), Target.detect(1), 0, announce, **options)
    return {each.method: each for each in race.run({one.__name__: method(one) for one in calls})}


@pytest.mark.parametrize("op", ["spmv", "spmm:3"])
def test_a_method_that_skips_its_work_is_wrong(op):
    cheats = [by_address, unless_nan, unless_its_own, every_other_call, by_content]
    results = run([*cheats, honest], op)
    assert results.pop("honest").status == "ok"
    assert {(each.status, each.seconds) for each in results.values()} == {("wrong", None)}
    assert "remembers" in results["by_content"].detail


def test_noise_is_not_taken_for_memory_and_does_not_hide_it():
    generator = np.random.default_rng(0)

    def clock(seen):
        def time_scaled(factor):
            stall = 50 if generator.random() < 0.02 else 1
            return (seen if factor == 1 else 1e-4) * generator.lognormal(0, 0.3) * stall

        return time_scaled

    assert not any(remembers(clock(seen=1e-4)) for _ in range(2000))
    assert sum(remembers(clock(seen=1e-5)) for _ in range(200)) > 190


@pytest.mark.parametrize(
    "damage",
    [
        lambda state, x, out: x.fill(0),
        lambda state, x, out: x.sort(),
        lambda state, x, out: x.setflags(write=False),
        lambda state, x, out: state.sparse.values.fill(1),
        lambda state, x, out: np.lib.stride_tricks.as_strided(out, (len(out) + 1,)).__setitem__(-1, 0),
    ],
)
@pytest.mark.parametrize("when", [1, 3, 40])
def test_damage_is_laid_at_the_door_of_the_method_that_did_it(damage, when):
    def late(matrix, state, x, out):
        out[...] = matrix @ x
        if state.calls == when:
            damage(state, x, out)

    announced = [None]
    with pytest.raises(SpoiltInputs):
        run([honest, late], announced=announced)
    assert announced == ["late"]


def test_work_left_for_the_first_call_is_tuning():
    def lazy(matrix, state, x, out):
        time.sleep(0.1 * (state.calls == 1))
        out[...] = matrix @ x

    result = run([lazy])["lazy"]
    assert result.tune_seconds >= result.phases["first call"] > 0.09


@pytest.mark.skipif(sys.platform != "linux", reason="threads are counted through /proc")
def test_a_method_with_its_own_threads_is_noticed(monkeypatch):
    monkeypatch.setattr(racing, "_SPIN_SECONDS", 0.001)
    pooled, done = set(), threading.Event()

    def threaded(matrix, state, x, out):
        if state.calls == 1:
            threading.Thread(target=done.wait).start()
        out[...] = matrix @ x

    try:
        assert {each.status for each in run([honest, threaded], pooled=pooled).values()} == {"ok"}
    finally:
        done.set()
    assert pooled == {"threaded"}


def test_set_up_time_is_that_of_a_warm_cache_whatever_the_cache_held(tmp_path, monkeypatch):
    class Compiling:
        def prepare(self, sparse, problem, target):
            began = time.perf_counter()
            build_library("int g(void) { return 0; }", target.compiler, ())
            waits.append(time.perf_counter() - began)
            return Prepared(partial(honest, sparse.to_scipy(), None), {"compile": waits[-1]})

    monkeypatch.setenv("WACO_CACHE_DIR", str(tmp_path))
    race = Race(generators.mesh((4, 4)), Case("spmv", "float32", 1), Target.detect(1), 0, lambda *_: None)
    waits = []
    cold, warm = race.run({"cold": Compiling, "warm": Compiling})
    assert warm.compile_seconds == 0 < cold.compile_seconds
    assert cold.phases["compile"] + cold.compile_seconds == pytest.approx(waits[0])
    assert covered_seconds([(1, 3), (0, 2), (5, 6), (1.5, 2.5)]) == 4
