"""The commands, as a user types them."""

import io
import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from waco_suite.cli import main

BENCH = ("bench", "data", "--ops", "spmv,mttkrp:4", "--methods", "fixed-csr,scipy", "--threads", "1,2")
BENCH += ("--min-nnz", "3", "--bind", "--out", "run", "--report", "report")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "data").mkdir()
    scipy.io.mmwrite(home / "data/=1+1.mtx", scipy.sparse.random_array((30, 20), density=0.2, rng=0))
    scipy.sparse.save_npz(home / "data/tiny.npz", scipy.sparse.eye_array(2, format="csr"))
    (home / "data/cube.tns").write_text("1 1 1 1.0\n2 3 1 2.0\n4 2 5 3.0\n")
    (home / "data/broken.mtx").write_text("no matrix\n")
    (home / "paper").mkdir()
    (home / "paper/index.html").write_text("my own work")
    ran = subprocess.run(
        [sys.executable, "-m", "waco_suite.cli", *BENCH, "--json"], cwd=home, capture_output=True
    )
    assert ran.returncode == 0, ran.stderr.decode()
    (home / "printed.json").write_bytes(ran.stdout)
    return home


@pytest.fixture
def waco(home, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["waco", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    monkeypatch.chdir(home)
    return run


def test_bench_gives_each_source_the_operations_of_its_order(home):
    rows = json.loads((home / "printed.json").read_text())["runs"][0]["results"]
    assert {(row["matrix"], row["op"], row["status"]) for row in rows} == {
        ("=1+1", "spmv", "ok"),
        ("broken", "spmv", "unreadable"),
        ("cube", "mttkrp:4", "ok"),
    }
    assert {row["threads"] for row in rows} == {1, 2}
    assert set(pd.read_csv(home / "run/summary.csv").matrix) == {"'=1+1", "broken", "cube"}


def test_a_run_is_six_files_with_no_absolute_path(home):
    files = sorted((home / "run").iterdir())
    assert [file.name for file in files] == [
        "experiment.toml",
        *("matrices.parquet", "results.parquet", "run.json", "samples.parquet", "summary.csv"),
    ]
    text = "".join(
        pd.read_parquet(file).to_csv() if file.suffix == ".parquet" else file.read_text() for file in files
    )
    assert not [path for path in (str(home), sys.prefix + "/", "/usr/") if path in text]
    teams = json.loads((home / "run/run.json").read_text())["teams"]
    assert [team["environment"]["OMP_PROC_BIND"] for team in teams] == ["close", "close"]


def test_the_report_is_rebuilt_from_the_run_alone(waco, home, tmp_path, monkeypatch):
    shutil.copytree(home / "run", tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    status, printed, _ = waco("report", "run")
    assert status == 0
    assert "unreadable: scipy on broken" in printed
    page = (tmp_path / "reports/run/index.html").read_text()
    assert page == (home / "report/index.html").read_text()
    assert "Scaling with threads" in page


@pytest.mark.parametrize("name", ["=1+1.mtx", "broken.mtx"])
def test_resuming_refuses_a_file_that_has_changed(waco, home, tmp_path, monkeypatch, name):
    monkeypatch.chdir(shutil.copytree(home, tmp_path / "home"))
    scipy.io.mmwrite(f"data/{name}", scipy.sparse.eye_array(7))
    status, _, complaint = waco(*BENCH, "--resume")
    assert (status, complaint.count("\n")) == (2, 1)
    assert f"the pattern of {name.removesuffix('.mtx')} has changed" in complaint


@pytest.mark.parametrize(("values", "status"), [("file", 2), ("seeded", 0)])
def test_resuming_refuses_other_values_only_if_they_were_timed(waco, tmp_path, monkeypatch, values, status):
    monkeypatch.chdir(tmp_path)
    command = f"bench m.mtx --ops spmv --methods scipy --threads 1 --values {values} --out run".split()
    scipy.io.mmwrite("m.mtx", scipy.sparse.eye_array(7))
    assert waco(*command)[0] == waco(*command, "--resume")[0] == 0
    scipy.io.mmwrite("m.mtx", 2 * scipy.sparse.eye_array(7))
    assert waco(*command, "--resume")[0] == status


def test_any_encoding_of_stdout_gets_the_table(home):
    command = [sys.executable, "-m", "waco_suite.cli", "compare", "run", "run"]
    ran = subprocess.run(
        command, cwd=home, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert (ran.returncode, ran.stderr) == (0, b"")
    assert "fixed-csr" in ran.stdout.decode("ascii")


def test_resuming_a_finished_run_changes_nothing(waco, home):
    before = {file: file.read_bytes() for file in (home / "run").iterdir()}
    assert waco(*BENCH, "--resume")[0] == 0
    assert {file: file.read_bytes() for file in (home / "run").iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("bench", "gone.mtx"), "gone.mtx"),
        (("bench", "data/broken.mtx"), "broken.mtx"),
        (("bench", "--methods", "magic"), "magic"),
        (("bench", "--cc", "no-such-compiler"), "no-such-compiler"),
        (("bench", "--ops", "gemm"), "gemm"),
        (("bench", "--threads", "two"), "--threads"),
        (("bench", "--dtype", "half"), "half"),
        (("bench", "--model", "gone.safetensors"), "gone.safetensors"),
        (("bench", "--fast"), "--fast"),
        (("bench", "--resume"), "--out"),
        (("bench", "--shard", "0/4"), "--shard"),
        (("bench", "--seeds", "0"), "--seeds"),
        (("bench", "--subject", "mine"), "--subject mine"),
        (("bench", "--tuners-on", "tuning"), "--tuners-on"),
        (("bench", "scale/1m", "--ops", "mttkrp"), "none of the sources"),
        (("bench", "data/tiny.npz", "--min-nnz", "9"), "--min-nnz"),
        (("bench", "--report", "paper"), "paper/index.html"),
        (("bench", "--report", "paper/index.html/inside"), "is a file"),
        (BENCH, "already holds a run"),
        ((*BENCH, "--resume", "--seed", "1"), "seed 0, not 1"),
        (("report", "data"), "not a run"),
    ],
)
def test_a_mistake_gives_one_line_and_status_2(waco, home, arguments, cause):
    status, printed, complaint = waco(*arguments)
    assert (status, printed, complaint.count("\n")) == (2, "", 1)
    assert cause in complaint
    assert not (home / "results").exists()


def rows(change):
    return lambda data: change(pd.read_parquet(io.BytesIO(data))).to_parquet()


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("run.json", lambda data: data.replace(b'"version": 3,', b'"version": 99,'), "newer"),
        ("run.json", lambda data: data[:50], "damaged"),
        ("run.json", lambda data: data.replace(b'"limits"', b'"limbs"'), "damaged"),
        ("run.json", lambda data: data.replace(b'"scipy":', b'"scipz":'), "method scipy"),
        ("run.json", lambda data: data.replace(b'"spmv"', b'"spmm:2"'), "op spmv"),
        ("run.json", lambda data: data.replace(b'"cube"', b'"ball"'), "matrix cube"),
        ("run.json", lambda data: data.replace(b'"threads": 2', b'"threads": 3'), "no limits for 2"),
        ("run.json", lambda data: data.replace(b'"float32": ', b'"float32": -'), "limits are impossible"),
        ("results.parquet", lambda data: data[:500], "damaged"),
        ("results.parquet", rows(lambda frame: frame.assign(seconds=0 * frame.seconds)), "impossible time"),
        ("results.parquet", rows(lambda frame: frame.assign(phases="[]")), "phases"),
        ("results.parquet", rows(lambda frame: frame.assign(threads="two")), "damaged"),
        ("results.parquet", rows(lambda frame: frame.assign(machine=frame.method)), "several machines"),
        ("results.parquet", rows(lambda frame: pd.concat([frame, frame])), "twice"),
        ("matrices.parquet", rows(lambda frame: frame[1:]), "no rows for the matrix"),
    ],
)
def test_a_newer_or_damaged_run_is_refused(waco, home, tmp_path, name, damage, cause):
    run = shutil.copytree(home / "run", tmp_path / "run")
    (run / name).write_bytes(damage((run / name).read_bytes()))
    out = ("--out", tmp_path / "out")
    for command in (("report", *out), ("merge", *out), ("reproduce", *out), ("compare", "run")):
        status, _, complaint = waco(command[0], run, *command[1:])
        assert (status, complaint.count("\n")) == (2, 1)
        assert cause in complaint.replace(str(tmp_path), "")


def test_doctor_describes_the_machine_of_the_run(waco, home):
    status, printed, _ = waco("doctor", "--threads", "1", "--json")
    found = json.loads(printed)
    assert status == 0
    assert found["machine"] == json.loads((home / "run/run.json").read_text())["machine"]
    assert found["methods"]["scipy"]["available"]
    assert found["teams"][0]["threads_obtained"] == 1
