"""What each section of the report concludes, from results whose answers are known."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from built_sections import built, column
from stored import CACHE_BYTES, result, store

from waco_kernels.errors import InputError
from waco_suite.analysis.cases import profiles
from waco_suite.analysis.causes import cause
from waco_suite.analysis.history import histories
from waco_suite.analysis.speedups import focus_on
from waco_suite.report.document import Cards, Drawing, Text
from waco_suite.report.figures import style
from waco_suite.report.page import outline
from waco_suite.report.sections import (
    breakdown,
    calls,
    causes,
    effort,
    hardware,
    machines,
    matrices,
    rates,
    rivals,
    spread,
    summary,
    sweeps,
)
from waco_suite.report.view import View
from waco_suite.store.runs import read_run


def times(**seconds):
    return [result(method.replace("_", "-"), each) for method, each in seconds.items()]


def test_the_summary_names_a_rival_that_is_ahead_and_tells_caveats_apart(tmp_path):
    rows = {
        name: [
            *times(waco=1.0, bayes=0.8, random=luck),
            result("mkl", 2.0, notes={"caveat": "Generic."}),
            result("scipy", 3.0, notes={"caveat": "Serial."}),
        ]
        for name, luck in zip("abcdef", (4.0, 0.5) * 3, strict=True)
    }
    run = store(tmp_path, rows)
    with style():
        (chapter, _) = outline(focus_on([run]), []).chapters
    said = [block.text for block in chapter.sections[0].blocks if isinstance(block, Text)]
    assert said[:2] == [
        "waco is faster than the best peer on spmv (2.00×).",
        "waco loses to the best peer on no matrix. It has no clear lead over bayes (0.80× on spmv, "
        "6 matrices) and random (1.41× on spmv, 6 matrices).",
    ]
    assert said[2:] == ["The peers of this run: mkl†, scipy‡.", "† mkl: Generic.", "‡ scipy: Serial."]


def said_by(section, run, **choices):
    (focus,) = focus_on([run], **choices)
    with style():
        return " ".join(each.text for each in section.blocks(View(**vars(focus))) if isinstance(each, Text))


def test_the_first_screen_tells_wins_ties_and_losses_apart(tmp_path):
    peers = {"spmv": (2.0, 0.5, 8.0), "spmm:8": (0.98, 0.98, 0.98), "sddmm:8": (0.8, 0.9, 1.0)}
    rows = {
        name: [
            result(*each, op) for op, slow in peers.items() for each in (("waco", 1.0), ("mkl", slow[place]))
        ]
        for place, name in enumerate("abc")
    }
    run = store(tmp_path, rows)
    assert said_by(summary, run).startswith(
        "waco is faster than the best peer on spmv (2.00×). waco ties with the best peer on spmm:8 (0.98×). "
        "waco is slower than the best peer on sddmm:8 (0.90×). waco loses 3 of 9 races, on b (spmv, 0.50×, "
        "to mkl), a (sddmm:8, 0.80×, to mkl) and b (sddmm:8, 0.90×, to mkl)."
    )
    looks = [(row[2].tie, row[2].loss) for row in built(summary, run)["summary"].cells]
    assert looks == [(False, False), (True, False), (False, True)]
    dots = built(summary, run, Drawing)["overview"].figure.axes[0].lines[:3]
    assert {line.get_label(): len(line.get_xdata()) for line in dots} == {"win": 2, "tie": 4, "loss": 3}


def test_among_peers_alone_the_fastest_on_every_matrix_is_named(tmp_path):
    rows = {
        "a": times(scipy=3.0, mkl=1.0, mkl_naive=1.02, fixed_csr=0.1),
        "b": times(scipy=3.0, mkl=1.0, mkl_naive=1.02),
    }
    assert said_by(summary, store(tmp_path, rows)).startswith("Fastest: mkl and mkl-naive (tied) on spmv.")


def test_an_operation_that_the_subject_lacks_still_has_its_winner_named(tmp_path):
    row = [*times(waco=1.0, mkl=2.0), result("mkl", 3.0, "spmm:8"), result("scipy", 1.0, "spmm:8")]
    said = said_by(summary, store(tmp_path, {"a": row}))
    assert said.startswith("waco is faster than the best peer on spmv (2.00×). Fastest: scipy on spmm:8.")


def test_rates_by_matrix_and_method_and_against_the_limit(tmp_path):
    work = {"flops": 8e9, "limit_seconds": 0.5}
    rows = {
        "a": [result("waco", 1.0, **work), result("mkl", 1.04, **work), result("scipy", 8.0, **work)],
        "b": [result("waco", 4.0, **work), result("mkl", 2.0, **work), result("scipy", None, **work)],
    }
    run = store(tmp_path, rows)
    (table,) = built(rates, run).values()
    assert column(table, "waco") == pytest.approx({"a": 8, "b": 2, "mean": 4})
    assert [row[4] for row in table.texts] == ["1.00", "crash", "–"]
    assert [[cell.strong for cell in row[2:4]] for row in table.cells] == [[1, 1], [0, 1], [0, 1]]
    ours, *_ = built(hardware, run, Drawing)["limit"].figure.axes[0].lines
    np.testing.assert_allclose(ours.get_xydata(), [(16, 8), (16, 2)])


def test_set_up_is_the_same_whether_or_not_a_kernel_had_to_be_compiled(tmp_path):
    row = [
        result("waco", 1.0, tune_seconds=12.0, phases={"compile": 10.0}, already_compiled=False),
        result("mkl", 1.5, tune_seconds=2.0, already_compiled=True),
        # A newer run has taken the compiler's time out already.
        result("scipy", 2.0, tune_seconds=2.0, phases={"compile": 0.5}, compile_seconds=7.0),
    ]
    run = store(tmp_path, {"a": row})
    details = built(rivals, run)["methods-spmv, float32, 1 thread"]
    assert column(details, "Set-up", "seconds") == {"waco": 2, "mkl": 2, "scipy": 2}
    expected = {"waco": 10, "mkl": math.nan, "scipy": 7}
    assert column(details, "Compiling", "seconds") == pytest.approx(expected, nan_ok=True)
    assert column(built(summary, run)["summary"], "Calls to break even") == {"spmv": 4}


def test_the_time_with_one_read_has_a_best_peer_of_its_own(tmp_path):
    timed = (("waco", 1.0, 2.0), ("mkl", 2.0, 5.0), ("scipy", 2.5, 3.0))
    row = [result(method, plain, "spmm:8", read_seconds=read) for method, plain, read in timed]
    table = built(summary, store(tmp_path, {"a": [*row, *times(waco=1.0, mkl=3.0)]}))["summary"]
    assert column(table, "Speedup") == pytest.approx({"spmm:8": 2, "spmv": 3})
    assert column(table, "With one read") == {"spmm:8": pytest.approx(1.5), "spmv": None}


def curves_of(axes):
    return {line.get_label(): line.get_xydata().round(6).tolist() for line in axes.lines}


def test_sweeps_are_curves_over_the_matrices_that_every_point_has(tmp_path):
    rows = {
        name: [
            result(method, scale * seconds, f"spmm:{width}", flops=1e9 * width)
            for width in (32, 8)
            for method, seconds in (("mine[b=2,u=1]", 4.0), ("mine[b=16,u=1]", 1.0), ("mkl", 2.0))
        ]
        for name, scale in (("a", 0.5), ("b", 2.0), ("c", 100.0))
    }
    rows["c"][0] = result("mine[b=2,u=1]", None, "spmm:32")
    run = store(tmp_path, rows)
    drawn = built(sweeps, run, Drawing)
    assert curves_of(drawn["sweep-width"].figure.axes[0]) == {
        "mine[b=2,u=1]": [[8, 2], [32, 8]],
        "mine[b=16,u=1]": [[8, 8], [32, 32]],
        "mkl": [[8, 4], [32, 16]],
    }
    wide, narrow = drawn["sweep-parameter"].figure.axes
    assert (wide.get_xlabel(), narrow.get_title()) == ("b", "mine on spmm:8: 3 matrices")
    assert curves_of(wide) == {"mine[u=1]": [[2, 8], [16, 32]], "best peer": [[2, 16], [16, 16]]}
    assert column(built(sweeps, run)["sweep-spmm-width"], "32")["mkl"] == pytest.approx(16)
    assert "setting of mine: mine[b=16,u=1] on spmm:32 (2.00×) and spmm:8 (2.00×)." in said_by(summary, run)


def test_a_renumbered_matrix_is_set_against_its_own_original(tmp_path):
    seconds = {"a": 1.0, "b": 8.0, "b@rcm": 1.0, "a@rcm": 0.5, "a@random": 4.0}
    run = store(tmp_path, {name: [result("waco", each, flops=8e9)] for name, each in seconds.items()})
    section = SimpleNamespace(blocks=sweeps.orderings)
    table = built(section, run)["orderings"]
    assert (column(table, "rcm"), column(table, "random")) == ({"spmv": pytest.approx(4)}, {"spmv": 0.25})
    axes = built(section, run, Drawing)["orderings"].figure.axes[0]
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert dict(zip(names, axes.lines[1].get_xdata(), strict=True)) == {"a": 16, "b": 8}


def test_machines_stand_side_by_side_and_only_a_clear_flip_counts(tmp_path):
    runs = []
    for machine, scale, mkl, scipy in (("first", 1.0, 2.0, 1.02), ("second", 10.0, 0.5, 0.98)):
        timed = {"waco": scale, "mkl": scale * mkl, "scipy": scale * scipy}
        rows = {"a": [result(method, each, flops=1e10) for method, each in timed.items()]}
        rows["changed"] = times(waco=1.0, mkl=1000.0, scipy=1.0)
        runs.append(store(tmp_path / machine, rows, machine=machine, hashes={"changed": machine}))
    with style():
        first, flips, each = machines.sections(focus_on(runs))
    assert first.blocks[0].text.startswith(
        "Fastest for spmv: waco and scipy (tied) on machine 1, mkl on machine 2."
    )
    assert [row[1:] for row in flips.tables[0].texts] == [
        ["waco over mkl", "2.00×", "0.50×"],
        ["mkl over scipy", "0.51×", "1.96×"],
    ]
    assert column(each.tables[0], "machine 2, 1 thread") == pytest.approx(
        {"waco": 1, "mkl": 2, "scipy": 1 / 0.98}
    )
    assert column(each.tables[0], "machine 2, 1 thread", "rank") == {"waco": 2, "mkl": 1, "scipy": 2}
    assert not machines.sections(focus_on([runs[0], runs[0]]))


def test_a_matrix_shows_the_tuned_kernel_beside_a_subject_of_ones_own(tmp_path):
    row = [result("mine", 1.0, code="mine();"), result("waco", 1.0, code="tuned();"), result("mkl", 1.0)]
    (focus,) = focus_on([store(tmp_path, {"a": row})], subject="mine")
    ((card,),) = (each.cards for each in matrices.blocks(View(**vars(focus))) if isinstance(each, Cards))
    assert {each.case: each.code for each in card.kernels} == {"spmv": "mine();", "spmv, by waco": "tuned();"}


def test_each_pair_has_its_own_matrices_and_seeds_are_combined(tmp_path):
    seeds = [result("bayes", seconds, repeat=number) for number, seconds in enumerate((None, 2.0, 8.0))]
    rows = {
        "a": [*seeds, *times(waco=1.0, mkl=3.0, scipy=9.0)],
        "b": times(waco=1.0, mkl=1.04, scipy=None),
        "c": times(waco=2.0, mkl=4.0, scipy=1.0),
    }
    tables = built(rivals, store(tmp_path, rows))
    assert column(tables["rivals"], "spmv", "matrices") == {"best peer": 3, "mkl": 3, "scipy": 2, "bayes": 1}
    assert column(tables["rivals"], "spmv") == pytest.approx(
        {"best peer": 1.56 ** (1 / 3), "mkl": 6.24 ** (1 / 3), "scipy": 4.5**0.5, "bayes": 4}
    )
    details = tables["methods-spmv, float32, 1 thread"]
    assert column(details, "Failed") == {"waco": 0, "mkl": 0, "scipy": 1, "bayes": 1}
    outcomes = [column(details, "Win / tie / loss", key) for key in ("wins", "ties", "losses")]
    assert [[each[method] for each in outcomes] for method in ("mkl", "scipy")] == [[2, 1, 0], [1, 0, 1]]
    worst = built(spread, read_run(tmp_path))["worst"]
    assert [(row[1].text, row[5].text) for row in worst.cells] == [("c", "scipy"), ("b", "mkl"), ("a", "mkl")]


@pytest.mark.parametrize(
    ("stored", "asked", "expected"),
    [
        ({}, {}, ("waco", 3)),
        ({}, {"baseline": "scipy"}, ("waco", 6)),
        ({}, {"subject": "mkl"}, ("mkl", 2)),
        ({}, {"baseline": "waco"}, ("mine", 0.5)),
        ({"subject": "mine", "baseline": "scipy"}, {}, ("mine", 3)),
        ({"subject": "mine", "baseline": "scipy"}, {"baseline": "best-peer"}, ("mine", 1.5)),
    ],
)
def test_the_subject_and_the_baseline_are_chosen(tmp_path, stored, asked, expected):
    run = store(tmp_path, {"a": times(mine=2.0, waco=1.0, mkl=3.0, scipy=6.0)}, **stored)
    (row,) = built(summary, run, **asked)["summary"].cells
    assert (row[1].text, row[2].values[""]) == pytest.approx(expected)
    with pytest.raises(InputError, match="none of the runs, which have: mine, waco"):
        focus_on([run], baseline="magic")


def test_a_profile_counts_a_failure_but_not_a_matrix_that_was_never_given(tmp_path):
    rows = {"a": times(waco=2.0, mkl=4.0, bayes=1.0), "b": times(waco=None, mkl=3.0)}
    (focus,) = focus_on([store(tmp_path, rows)])
    everything, subset = profiles(focus.cases[0], "waco")
    assert everything.to_dict("list") == {"waco": [1, math.inf], "mkl": [2, 1]}
    assert subset.to_dict("list") == {"waco": [2], "best peer": [4], "bayes": [1]}


def test_speedups_by_kind_and_cache_and_the_misses(tmp_path):
    rows = {
        name: [result("waco", 1.0, bytes=size, cache_misses=misses), result("mkl", seconds, bytes=size)]
        for name, seconds, size, misses in (
            ("a", 2.0, 10, 1.0),
            ("b", 8.0, CACHE_BYTES - 1, 3.0),  # Its indices no longer fit.
            ("c", 3.0, 10, None),
        )
    }
    kinds = {"a": "structural problem", "b": "duplicate structural problem"}
    tables = built(breakdown, store(tmp_path, rows, kinds=kinds))
    assert column(tables["kinds"], "spmv") == pytest.approx({"structural": 4, "c": 3})
    assert column(tables["caches"], "spmv") == pytest.approx({"L1": 6**0.5, "memory": 8})
    assert column(tables["misses"], "spmv") == {"waco": 1000}


CHUNKED = "levels=i:U,k:C loops=i:parallel,k chunk=8"
DIAGONALS = "split=i:8 levels=i.1:U,k.diagonal:C,i.0:U loops=i.1:parallel,k.diagonal,i.0:lanes"


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (CHUNKED, "chunk size"),
        ("split=i:8 levels=i.1:U,i.0:U,k:C loops=i.1:parallel,i.0,k", "chunk size"),
        ("levels=i:U,k:C loops=i:parallel,k:lanes16", "vector code on CSR"),
        ("split=i:4,k:4 levels=i.1:U,k.1:C,i.0:U,k.0:U loops=i.1:parallel,k.1,i.0,k.0", "dense blocks"),
        ("split=k:64 levels=k.1:U,i:U,k.0:C loops=k.1,i:parallel,k.0", "sparse blocks"),
        ("levels=j:U,i:C loops=j:parallel,i,k", "parallel over columns"),
        ("split=j:32 levels=i:U,k:C loops=j.1:parallel,i,k,j.0:lanes copy", "copied panels"),
        (f"rows=long:512 levels=i:U,k:C loops=i,k:parallel | {DIAGONALS}", "diagonals"),
        (f"rows=filled:60 {DIAGONALS} | {CHUNKED}", "a layout for each slice"),
        ("my own words", ""),
    ],
)
def test_a_cause_is_read_from_the_schedule(schedule, expected):
    assert cause(schedule) == expected


def test_wins_are_put_down_to_schedules_and_to_controls(tmp_path):
    rows = {
        name: [
            result("waco", 1.0, schedule=text),
            *times(fixed_csr=plain, expert_csr=good, format_only=alone),
        ]
        for name, text, plain, good, alone in (
            ("a", CHUNKED, 2.0, 1.0, 1.0),
            ("b", DIAGONALS, 2.0, 2.0, 1.02),
            ("c", DIAGONALS, 2.0, 2.0, 2.0),
            ("no win", CHUNKED, 1.4, 1.0, 1.0),
        )
    }
    tables = built(causes, store(tmp_path, rows))
    assert column(tables["causes-subject"], "spmv") == pytest.approx(
        {"diagonals": 2 / 3, "chunk size": 1 / 3, "dense blocks": 0, "number of wins": 3}
    )
    assert list(column(tables["controls"], "spmv").values()) == [1, 1, 1]
    assert column(tables["arms"], "expert-csr")["spmv"] == pytest.approx(2.8**0.25)


def test_measurements_are_counted_until_the_other_is_reached(tmp_path):
    rows = [
        result("waco", 1.0, trace=(3.0, 2.0, 1.0, 5.0)),
        # Its own timings were twice too good, so only the last truly ties with the subject.
        result("bayes", 1.0, trace=(None, 2.0, 1.0, 0.6, 0.7, 0.5)),
        result("random", 2.0, trace=(4.0,) * 9 + (2.0,)),
    ]
    blocks = built(effort, store(tmp_path, {"a": rows}))
    found = {row[1].text: [cell.values[""] for cell in row[3:]] for row in blocks["effort"].cells}
    assert found == {"bayes": [1, 6, 4, 6, 3, 0.5], "random": [2, 10, 4, math.inf, 2, 0.2]}
    lines = built(effort, read_run(tmp_path), Drawing)["effort"].figure.axes[0].lines
    (bayes,) = (line for line in lines if line.get_label() == "bayes")
    np.testing.assert_allclose(bayes.get_xydata(), [(2, 0.25), (3, 0.5), (4, 1 / 1.2), (5, 1 / 1.2), (6, 1)])


def test_total_time_is_counted_in_calls_of_plain_mkl(tmp_path):
    rows = [result("waco", 1.0, tune_seconds=400.0), result("mkl", 2.0, tune_seconds=40.0)]
    (table,) = built(calls, store(tmp_path, {"a": [*rows, result("mkl-naive", 4.0)]})).values()
    assert column(table, "waco")["PageRank"] == pytest.approx((400 + 50) / 4)
    assert column(table, "mkl")["GMRES"] == pytest.approx((40 + 2 * 517_000) / 4)
    assert column(table, "Calls")["waco overtakes mkl"] == pytest.approx(360, abs=1)
    assert column(table, "waco", "published")["PageRank"] == 838


def test_a_history_marks_the_step_and_not_the_noise(tmp_path):
    random, runs = np.random.default_rng(0), []
    for day, slowness in enumerate((1, 1, 1.2, 1.2), start=1):
        rows = {f"m{n}": times(waco=slowness * random.lognormal(0, 0.03), mkl=2.0) for n in range(8)}
        rows["changed"] = times(waco=10.0**day, mkl=2.0)
        runs.append(
            store(tmp_path / str(day), rows, commit=str(day) * 40, day=day, hashes={"changed": str(day)})
        )
    focused = focus_on(runs[::-1])
    (history,) = histories(focused)
    steps = {step.figure: (step.after, step.better, step.change.mean) for step in history.steps()}
    assert len(list(history.steps())) == 2
    assert steps["seconds"] == ("3333333", False, pytest.approx(1.2, rel=0.04))
    assert steps["speedup"] == ("3333333", False, pytest.approx(1 / 1.2, rel=0.04))
    with style():
        document = outline(focused, [])
    (drawing,) = (each for stem, each in document.drawings().items() if stem.startswith("history"))
    (marked,) = (line for line in drawing.figure.axes[1].lines if "worse" in line.get_label())
    assert list(marked.get_xdata()) == [1, 2]
    assert ["in brief" in chapter.about for chapter in document.chapters[1:5]] == [False, True, True, True]
    assert not histories(focus_on([runs[0], runs[0]]))
