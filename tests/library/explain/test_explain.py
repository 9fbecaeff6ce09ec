"""`op.explain()` and `waco tune`."""

import json
import math
import sys

import pytest
import scipy.io
import scipy.sparse
from cases import masks, posed, sampled, sparse_of

import waco
from waco.dispatch.pattern import Decision
from waco.explain import description, explanation
from waco.search.tuning import Standings
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.nest import nests
from waco_kernels.schedule.text import read
from waco_suite.cli import main

SPARSE = sparse_of(masks(2)["banded"], "float32")[1]


@pytest.fixture
def tune(monkeypatch, capsys, tmp_path, searches):
    scipy.io.mmwrite(tmp_path / "a.mtx", SPARSE.to_scipy())
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["waco", "tune", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run


def test_the_words_for_a_known_schedule():
    text = "order=length:64 split=i:4 levels=i.1:U,k.slot:R,i.0:U,k:S16 loops=i.1,k.slot,i.0:lanes"
    said = waco.compile(SPARSE.to_scipy(), schedule=text).explain()
    for phrase in (
        f"131 x 127, {SPARSE.nnz:,} nonzeros",
        "Slices of 4 rows",
        "sorted by length within runs of 64",
        "which of the columns, in 16 bits",
        "for i.1 in blocks of 4 rows:",
        "vector lanes",
        "on 1 thread\n",
        "in SciPy's CSR",
    ):
        assert phrase in said


@pytest.mark.parametrize("label", ["spmv", "spmm:200", "sddmm:8", "mttkrp:8"])
def test_every_family_has_words(label):
    problem, _, sparse = posed(label, "float32")
    for schedule in sampled(problem, sparse, Target.detect(2)):
        parts = nests(schedule, problem, sparse.shape)
        assert len(list(description.format_lines(parts))) == sum(
            1 + len(part.levels) for part in schedule.parts
        )
        loops = [line.split()[1] for line in description.loop_lines(parts, 2) if line.split()[0] == "for"]
        assert loops == [str(loop.axis) for part in schedule.parts for loop in part.loops]


def test_the_picture():
    corner = SPARSE.from_scipy(scipy.sparse.csr_array([[0, 0, 1], [0, 0, 0]]))
    assert description.picture(corner) == ["+------+", "|    ##|", "|      |", "+------+"]
    for mask in (*masks(2).values(), *masks(3).values()):
        lines = description.picture(sparse_of(mask, "float32")[1])
        assert len(set(map(len, lines))) == 1 and ("#" in "".join(lines)) == mask.any()


def test_both_orders_of_the_finalists():
    slow, fast, broken = (read(f"levels=i:U,k:C{bits} loops=i,k") for bits in (8, 16, 32))
    race = {str(broken): (None, "refused"), str(slow): (2.0, None), str(fast): (1.0, None)}
    decision = Decision(fast, standings=Standings(race, {str(slow): -1.0, str(fast): 0.5}))
    found = [
        (each.chosen, each.predicted_rank, each.measured_rank, each.failure)
        for each in explanation._finalists(decision)
    ]
    assert found == [(True, 2, 1, None), (False, 1, 2, None), (False, None, None, "refused")]


def test_the_command_as_json_with_an_export(tune, tmp_path):
    status, out, _ = tune("a.mtx", "--op", "spmm:8", "--json", "--export", "out", "--name", "mine")
    record = json.loads(out)
    assert (status, record["operation"], record["nonzeros"]) == (0, "spmm:8", SPARSE.nnz)
    assert [each["schedule"] for each in record["finalists"] if each["chosen"]] == [record["schedule"]]
    assert record["schedule"] in (tmp_path / "out/mine.h").read_text()
    saved = record["payoff"]["baseline_seconds"] - record["payoff"]["seconds"]
    assert record["payoff"]["break_even_calls"] == (
        math.ceil(record["tune_seconds"] / saved) if saved > 0 else None
    )


def test_the_three_counts_of_entries(tune, tmp_path):
    lines = "%%MatrixMarket matrix coordinate real symmetric", "3 3 4", "2 1 5", "2 1 1", "3 1 0", "3 3 7"
    (tmp_path / "b.mtx").write_text("\n".join(lines))
    record = json.loads(tune("b.mtx", "--budget", "0", "--json")[1])
    assert (record["listed_entries"], record["nonzeros"], record["stored_zeros"]) == (4, 5, 2)


def test_a_tiny_matrix_races_serial_csr():
    op = waco.tune(scipy.sparse.random_array((10, 20), density=0.2, rng=0), threads=2, cache=False)
    finalists = explanation.explain(op._state).finalists
    assert "levels=i:U,k:C loops=i,k" in [each.schedule for each in finalists if each.seconds]


def test_the_command_with_an_expression_and_a_schedule(tune):
    status, out, _ = tune(
        "a.mtx", "--op", "C[i,j] = relu(A[i,k] * B[k,j]):3", "--schedule", "levels=i:C,k:C loops=i,k,j"
    )
    assert status == 0 and "(DCSR)" in out and "in plain CSR" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.mtx"], "missing.mtx"),
        (["demo"], "name one"),
        (["a.mtx", "--op", "mttkrp"], "3 dimensions"),
        (["a.mtx", "--dtype", "int8"], "float32 or float64"),
        (["a.mtx", "--cc", "no-such-compiler"], "no-such-compiler"),
        (["a.mtx", "--export", "a.mtx"], "needs a folder"),
        (["a.mtx", "--export", "out", "--name", "1st"], "identifier"),
        (["a.mtx", "--schedule", "levels=i:U loops=i"], "illegal schedule"),
    ],
)
def test_the_commands_mistakes(tune, arguments, cause):
    status, out, error = tune(*arguments)
    assert (status, out, error.count("\n")) == (2, "", 1) and cause in error
