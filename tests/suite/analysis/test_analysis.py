"""The report's numbers, from stored runs with times that were chosen by hand."""

import base64
import math
import re
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest

from waco_kernels.errors import InputError
from waco_kernels.measure.rates import Level, Limits
from waco_suite.analysis.results import result_frame, scaling, unsteady_times
from waco_suite.analysis.speedups import focus_on, speedups
from waco_suite.analysis.statistics import geometric_mean
from waco_suite.bench.settings import Settings
from waco_suite.corpus.source import Source
from waco_suite.report.page import write_report
from waco_suite.store.paths import without_paths
from waco_suite.store.provenance import describe_machine, describe_placement, describe_software
from waco_suite.store.records import Case, Pattern, Result, Sample
from waco_suite.store.runs import open_run, read_run
from waco_suite.store.tables import matrix_rows

METHODS = ("tuner", "left", "right")
# Seconds of each method; None is a crash.
TIMES = {"a": (1.0, 8.0, 9.0), "b": (4.0, 5.0, 2.0), "c": (None, 1.0, 1.0), "<script>$_$": (1.0, None, 2.0)}


def store(folder, times=TIMES, machine="m1", threads=(1,), resume=False):
    limits = Limits(1, (Level("memory", None, 100.0),), {"float32": 1000.0, "float64": 10.0}).to_dict()
    description = {
        "settings": Settings(("spmv",), METHODS, threads, ("float64",)).to_record(),
        "methods": {name: {"description": name, "peer": name != "tuner"} for name in METHODS},
        "machine": describe_machine() | {"id": machine},
        "software": describe_software(),
        "target": dict.fromkeys(("compiler", "compiler_version", "flags", "vector_unit"), "any"),
        "teams": [
            {"threads": n, "threads_obtained": n, "limits": limits, **describe_placement()} for n in threads
        ],
        "matrices": list(times),
    }
    with open_run(folder, description, resume=resume) as writer:
        for matrix, row in times.items():
            results = []
            for count in threads:
                for method, seconds in zip(METHODS, row, strict=True):
                    result = partial(Result, Case("spmv", "float64", count), method, flops=5.0, bytes=10.0)
                    notes = {"caveat": "Generic code."} if method == "left" else {}
                    rounds = (1.0, 1.0, 2.0, 2.0) if matrix == "b" else (1.0, 1.0, 1.0, 1.0, 9.0)
                    samples = tuple(Sample(n, 0, 1, each) for n, each in enumerate(rounds))
                    ok = partial(
                        result, "ok", samples=samples, tune_seconds=20.0, phases={"pack": 15.0}, notes=notes
                    )
                    results.append(ok(seconds=seconds / count) if seconds else result("crash"))
            pattern = Pattern((2, 2), 2, "hash", ((1, 0), (0, 7)))
            writer.add(matrix, matrix_rows(Source(matrix, matrix, None), pattern, results, machine, 0))
        writer.finish()
    return read_run(folder)


def test_speedups_are_over_the_best_peer_of_each_matrix(tmp_path):
    (focus,) = focus_on([store(tmp_path)])
    frame, ((_, leading),) = focus.frame, focus.headline()
    assert leading.mean == pytest.approx((8 * 0.5 * 2) ** (1 / 3))
    assert (leading.worst, leading.worst_matrix, leading.wins, leading.left_out) == (0.5, "b", 2, 1)
    over = {each.over: each.mean for each in speedups(frame) if each.method == "tuner"}
    assert over["left"] == pytest.approx(math.sqrt(8 * 5 / 4))


def test_break_even_and_roofline(tmp_path):
    tuner = result_frame(store(tmp_path)).query("method == 'tuner'")
    np.testing.assert_equal(tuner.break_even.tolist(), [3, math.inf, math.nan, 20])
    np.testing.assert_allclose(tuner.roofline, [0.5, 0.125, math.nan, 0.5])


def test_a_wide_spread_is_unsteady_but_one_outlier_is_not(tmp_path):
    assert unsteady_times(store(tmp_path)) == len(TIMES["b"])


def test_scaling_follows_the_threads(tmp_path):
    rates = scaling(result_frame(store(tmp_path, threads=(1, 4)))).query("method == 'tuner'")
    assert (1e9 * rates.rate).tolist() == pytest.approx([5 * threads / 4 ** (1 / 3) for threads in (1, 4)])


def test_copies_within_a_family_do_not_narrow_the_interval():
    ratios, families = np.random.default_rng(0).lognormal(0.5, 0.4, 30), np.arange(30)
    once = geometric_mean(ratios, families)
    copied = geometric_mean(np.repeat(ratios, 20), np.repeat(families, 20))
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))
    assert math.log(once.high / once.low) == pytest.approx(2 * 1.96 * np.log(ratios).std() / 30**0.5, rel=0.1)
    assert [geometric_mean(ratios, np.arange(30) % count).low is None for count in (4, 5)] == [True, False]


def test_bundling_very_many_families_keeps_the_interval():
    ratios = np.random.default_rng(0).lognormal(0.5, 0.4, 2000)
    found = geometric_mean(np.repeat(np.sort(ratios), 2), np.repeat([f"{n:04}" for n in range(2000)], 2))
    assert found.families == 2000
    assert math.log(found.high / found.low) == pytest.approx(2 * 1.96 * 0.4 / 2000**0.5, rel=0.15)


def test_the_page_is_self_contained_and_keeps_names_as_text(tmp_path):
    page = write_report([store(tmp_path / "run")], tmp_path).read_text()
    assert "<script" not in page
    assert "&lt;script&gt;$_$" in page
    assert "† left: Generic code." in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    drawings = [
        ElementTree.fromstring(base64.b64decode(svg)) for svg in re.findall(r'svg\+xml;base64,([^"]*)', page)
    ]
    assert any("<script>$_$" in drawing.itertext() for drawing in drawings)


def test_machines_are_never_pooled(tmp_path):
    runs = [
        store(tmp_path / name, {"a": (1.0, peer, peer)}, name) for name, peer in (("m1", 2.0), ("m2", 8.0))
    ]
    page = write_report(runs, tmp_path).read_text()
    assert re.findall(r'class="key">([^<]*×)', page) == ["2.00×", "8.00×"]
    assert "Over time" not in page
    with pytest.raises(InputError, match="another machine"):
        store(tmp_path / "m1", {"a": (1.0, 2.0, 2.0)}, "m2", resume=True)


def test_a_run_in_which_everything_failed_still_has_a_report(tmp_path):
    page = write_report([store(tmp_path / "run", {"a": (None, None, None)})], tmp_path).read_text()
    assert "0 of 3 results verified" in page


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("can't read '/home/me/a.mtx': bad", "can't read 'a.mtx': bad"),
        ("/usr/bin/cc -I/opt/me/include", "cc -Iinclude"),
        ("HB/a/b at 3 GB/s", "HB/a/b at 3 GB/s"),
        ('no file "/mnt/a name/my work/t 1.bin", 1/2 done', 'no file "t 1.bin", 1/2 done'),
        ("from {here}/my work/été 1/gone/k.py, 1/2 done", "from k.py, 1/2 done"),
        ("-L{here}/my work/été 1/lib -isystem/opt/me/include", "-Llib -isysteminclude"),
        ("PATH=/opt/me/bin:/srv/you/lib", "PATH=bin:lib"),
        ("see file:///opt/me/a.html or https://a.org/b/c", "see a.html or https://a.org/b/c"),
        ("in {here}/home, and {here}/home/a/b.c", "in ~, and b.c"),
        ("a / b / c, </b></i> and /* this */", "a / b / c, </b></i> and /* this */"),
    ],
)
def test_absolute_paths_are_cut(tmp_path, monkeypatch, text, expected):
    (tmp_path / "my work" / "été 1").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert without_paths(text.format(here=tmp_path)) == expected
