import importlib
import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import scipy.sparse

from waco_kernels.errors import InputError
from waco_kernels.runtime.toolchain import Compiler
from waco_kernels.tensor.sparse import Sparse
from waco_suite.cli import main
from waco_suite.collect import run as collecting
from waco_suite.collect.contexts import combine, draw
from waco_suite.collect.examples import divide
from waco_suite.corpus import generators, held_out
from waco_suite.corpus.pins import Pin
from waco_suite.store.samples import Origin, Samples, Setting, Trial, read_samples


@pytest.fixture
def waco(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus").mkdir()
    for name, sparse in (("mesh", generators.mesh((12, 12))), ("graph", generators.power_law(200, 2_000, 0))):
        scipy.sparse.save_npz(tmp_path / "corpus" / f"{name}.npz", sparse.to_scipy())

    def run(command):
        monkeypatch.setattr(sys, "argv", ["waco", *command.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def added(waco, arguments):
    code, output, error = waco(f"collect --ops spmv --threads 1 --out samples --json {arguments}")
    assert code == 0, error
    return json.loads(output)


def test_collect_resume_train_and_collect_with_the_model(waco, tmp_path):
    assert added(waco, f"{tmp_path / 'corpus'} --schedules 3")["samples"] == 6
    assert [file.name for file in (tmp_path / "samples").iterdir()] == ["spmv.parquet"]
    rows = pq.read_table("samples/spmv.parquet").to_pylist()
    assert all(row["seconds"] > 0 and row["schedule"] and row["threads"] == 1 for row in rows)
    assert {row["pattern_hash"] for row in rows if row["source"] == "mesh"} == {
        generators.mesh((12, 12)).pattern_hash
    }
    assert str(tmp_path) not in json.dumps(rows)

    assert added(waco, "corpus --schedules 3")["samples"] == 0
    assert added(waco, "corpus/graph.npz --schedules 6")["samples"] == 3
    later = pq.read_table("samples/spmv.parquet").to_pylist()
    assert all(row in later for row in rows)

    assert waco("train samples --corpus corpus --out models --epochs 1 --seed 1")[0] == 0
    assert added(waco, "corpus --schedules 2 --model models --out guided")["samples"] == 4
    assert "model" in pq.read_table("guided/spmv.parquet")["reason"].to_pylist()


def test_a_variant_can_pass_min_nnz_where_its_source_does_not(waco, tmp_path):
    assert added(waco, "corpus/mesh.npz --schedules 2 --min-nnz 10000 --augment 1")["patterns"] == 1
    [(origin, _)] = read_samples([tmp_path / "samples"]).trials
    variant = collecting.augment(generators.mesh((12, 12)), origin.augmentation)
    assert variant.pattern_hash == origin.pattern_hash != origin.source_hash


def test_vary_measures_one_context_of_a_pattern_and_family_one_family(waco, tmp_path):
    arguments = "corpus --schedules 2 --family paper --dtype float32,float64 --unit native,portable --vary"
    assert added(waco, arguments)["samples"] == 4
    assert added(waco, arguments)["samples"] == 0
    trials = read_samples([tmp_path / "samples"]).trials
    assert sorted(origin.source for origin, _ in trials) == ["graph", "mesh"]
    assert {trial.family for found in trials.values() for trial in found.values()} == {"paper"}


def test_a_draw_favours_a_value_that_is_listed_twice():
    contexts = combine(
        ["spmv", "spmm:8", "spmm:16", "spmm:16", "spmm:16"], ["float32"], [1], ["native"], None
    )
    drawn = Counter(context.op for seed in range(400) for context in draw(contexts, str(seed)))
    assert drawn["spmv"] == drawn["spmm:8"] + drawn["spmm:16"] == 400
    assert 260 < drawn["spmm:16"] < 340


def test_the_time_limit_stops_it_and_an_unreadable_file_does_not(waco, tmp_path):
    assert added(waco, "corpus --schedules 2 --minutes 1e-9")["out_of_time"]
    (tmp_path / "corpus" / "cut.npz").write_bytes(b"PK")
    tally = added(waco, "corpus/cut.npz corpus/mesh.npz --schedules 2")
    assert tally["samples"] == 2
    assert "cut.npz" in tally["problems"][0]


def test_the_bank_needs_no_compiler_and_samples_name_the_one_that_made_their_kernel(waco, monkeypatch):
    def makers(folder):
        rows = pq.read_table(f"{folder}/spmv.parquet").to_pylist()
        assert all(row["seconds"] > 0 for row in rows)
        return {(row["compiler"], row["bank_compiler"]) for row in rows}

    own = Compiler.find()
    added(waco, f"corpus/mesh.npz --schedules 2 --cc {own.command[0]} --out named")
    assert makers("named") == {(own.version, None)}

    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    assert added(waco, "corpus")["samples"] == 80
    assert added(waco, "corpus --schedules 50")["samples"] == 20
    [(compiler, bank_compiler)] = makers("samples")
    assert compiler == "none"
    assert any(character.isdigit() for character in bank_compiler)
    code, _, error = waco("collect corpus --ops spmv --explore 1 --out explored")
    assert code == 2
    assert "no C compiler" in error
    assert waco("tune corpus/mesh.npz")[0] == 0


def test_equal_values_are_sampled_apart_and_pooled(waco):
    assert added(waco, "corpus/mesh.npz --schedules 6 --with-values seeded,ones")["samples"] == 12
    pools = {
        setting.values: any("values=" in trial.schedule for trial in found.values())
        for (_, setting), found in read_samples([Path("samples")]).trials.items()
    }
    assert pools == {"seeded": False, "ones": True}
    assert "seeded or ones, not 'file'" in waco("collect corpus --with-values file --out samples")[2]


def test_samples_of_version_1_are_kept_and_added_to(waco, tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "stored" / "v1" / "samples", "samples")
    before = pq.read_table("samples/spmv.parquet").to_pylist()
    assert added(waco, "corpus/graph.npz --schedules 3")["samples"] == 3
    after = pq.read_table("samples/spmv.parquet").to_pylist()
    new = {"bank_compiler": None, "values": "seeded", "result_unread": False}
    assert after[:-3] == [row | new for row in before]


def test_an_interrupt_keeps_the_samples_that_were_not_yet_written(waco, monkeypatch):
    def interrupt(progress):
        raise KeyboardInterrupt

    monkeypatch.setattr(collecting, "_WRITE_EVERY", 1e9)
    monkeypatch.setattr(collecting.Progress, "advance", interrupt)
    assert waco("collect corpus --ops spmv --threads 1 --schedules 3 --out samples")[0] == 130
    assert len(pq.read_table("samples/spmv.parquet")) == 3


# A job whose worker dies on one schedule: the first that it is ever asked to measure.
POISONED = """
import os, pathlib, signal
from waco_suite.collect.job import CollectJob
from waco_kernels.measure.objective import Objective

class PoisonedJob(CollectJob):
    def __call__(self, channel):
        measure, poison = Objective.measure, pathlib.Path("poison")

        def measure_or_die(objective, schedules):
            if not poison.exists():
                poison.write_text(str(schedules[0]))
            if poison.read_text() in map(str, schedules):
                os.kill(os.getpid(), signal.SIGKILL)
            return measure(objective, schedules)

        Objective.measure = measure_or_die
        super().__call__(channel)

class WornJob(CollectJob):
    # Its worker dies on any schedule of a second pattern.

    def __call__(self, channel):
        super().__call__(channel)
        Objective.measure = lambda *_: (pathlib.Path("died").touch(), os._exit(1))
"""


def use_job(name, tmp_path, monkeypatch):
    (tmp_path / "poisoned_job.py").write_text(POISONED)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(collecting, "CollectJob", getattr(importlib.import_module("poisoned_job"), name))


def test_a_pattern_is_not_blamed_for_what_an_earlier_one_did_to_their_worker(waco, tmp_path, monkeypatch):
    added(waco, "corpus --schedules 2")
    use_job("WornJob", tmp_path, monkeypatch)
    tally = added(waco, "corpus --schedules 3")
    assert (tally["samples"], tally["failures"], tally["problems"]) == (2, 0, [])
    assert (tmp_path / "died").exists()


def test_a_crash_becomes_a_sample_and_the_rest_is_measured(waco, tmp_path, monkeypatch):
    use_job("PoisonedJob", tmp_path, monkeypatch)
    tally = added(waco, "corpus/mesh.npz --schedules 3")
    assert (tally["samples"], tally["failures"]) == (3, 1)
    [failed] = [row for row in pq.read_table("samples/spmv.parquet").to_pylist() if row["seconds"] is None]
    assert failed["schedule"] == (tmp_path / "poison").read_text()
    assert failed["failure"].startswith("crash")


@pytest.mark.parametrize("form", ["same", "transposed", "with a zero", "of a pin with no hash"])
def test_a_held_out_pattern_is_known_under_any_name(waco, tmp_path, monkeypatch, form):
    matrix = scipy.sparse.coo_array(([1.0, 2.0, 3.0], ([0, 1, 2], [1, 3, 0])), shape=(3, 4))
    digest = "" if form == "of a pin with no hash" else Sparse.from_scipy(matrix).pattern_hash
    pin = Pin("Some", "secret", "Some", "test", (3, 4), 3, 3, pattern_hash=digest)
    monkeypatch.setattr(held_out, "_pins", lambda: (pin,))
    monkeypatch.setattr(held_out, "held_out_hashes", held_out.held_out_hashes.__wrapped__)
    if form == "with a zero":
        matrix = scipy.sparse.coo_array(([1.0, 2.0, 3.0, 0.0], ([0, 1, 2, 2], [1, 3, 0, 2])), shape=(3, 4))
    scipy.sparse.save_npz("corpus/zz.npz", matrix.T if form == "transposed" else matrix)
    for command in ("collect corpus --ops spmv", "study coupling corpus"):
        code, _, error = waco(f"{command} --out out")
        assert (code, error.count("\n")) == (2, 1)
        assert "zz has the pattern of Some/secret of the test split" in error
        assert not (tmp_path / "out").exists()


def test_training_knows_the_samples_of_every_published_test_pattern():
    results = Path(__file__).parents[3] / "results"
    for run in ("comparison", "ml"):
        real = pq.read_table(results / run / "matrices.parquet", filters=[("generated", "=", False)])
        for digest in real["pattern_hash"].to_pylist():
            samples = Samples(machines={"m": {}})
            origin = Origin("mine", "mine", None, False, digest, 1, "a variant")
            samples.add(origin, Setting("m", "spmv", "float32", 1, 32), [Trial((), "", "", 0, 1.0)])
            with pytest.raises(InputError, match="mine of the test split"):
                divide(samples, "spmv", 0)


def test_training_replaces_no_file_but_a_model(waco, tmp_path):
    samples = Path(__file__).parents[2] / "stored" / "v1" / "samples"
    (tmp_path / "spmv.safetensors").write_text("mine")
    for command in (f"train {samples} --out .", f"methods train {samples} --out spmv.safetensors"):
        assert "would replace" in waco(command)[2]
    assert (tmp_path / "spmv.safetensors").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("corpus held-out", "test split"),
        ("absent", "absent"),
        ("corpus --ops gemm", "gemm"),
        ("corpus --ops mttkrp", "no source is a pattern for mttkrp"),
        ("corpus --min-nnz 99999", "99,999"),
        ("corpus --dtype int8", "int8"),
        ("corpus --unit sse9", "sse9"),
        ("corpus --minutes 0", "--minutes"),
        ("corpus --explore 1.5", "--explore"),
        ("corpus --explore nan", "--explore"),
        ("corpus --model absent", "no model"),
    ],
)
def test_a_mistake_gives_one_line(waco, tmp_path, arguments, cause):
    (tmp_path / "held-out").mkdir()
    scipy.sparse.save_npz(tmp_path / "held-out" / "eye.npz", scipy.sparse.eye_array(4, format="csr"))
    (tmp_path / "held-out" / "manifest.csv").write_text("file,split\neye.npz,test\n")
    code, output, error = waco(f"collect --out samples {arguments}")
    assert (code, output, error.count("\n")) == (2, "", 1)
    assert cause in error
    assert not list(tmp_path.rglob("*.parquet"))
