"""`waco merge`: join the runs or the samples of several shards."""

import json
from pathlib import Path
from typing import Annotated

from waco_kernels.errors import InputError
from waco_suite import options
from waco_suite.cli.terminal import warn
from waco_suite.options import argument


def command(
    folders: Annotated[list[Path], argument("FOLDER...", "Runs of waco bench, or samples of waco collect.")],
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Join shards into one run, or one folder of samples. Machines are kept apart."""
    from waco_suite.store.runs import HEADER, machine_runs

    if absent := [folder for folder in folders if not folder.exists()]:
        raise InputError(f"no such folder: {absent[0]}")
    out = out or options.new_folder("results", "merged")
    runs = {
        folder: [folder] if (folder / HEADER).exists() else machine_runs(folder)
        for folder in {folder.resolve(): folder for folder in folders}.values()
    }
    others = [folder for folder, inside in runs.items() if not inside]
    if len(others) == len(runs):
        _merge_samples(others, out, as_json)
    elif others:
        raise InputError(f"{others[0]} is not a run, and runs merge only with runs")
    else:
        _merge_runs([run for inside in runs.values() for run in inside], out, as_json)


def _merge_runs(runs: list[Path], out: Path, as_json: bool) -> None:
    from waco_suite.bench.merge import merge_runs
    from waco_suite.experiment.file import join_experiments

    merged = merge_runs(runs, out)
    join_experiments(runs, map(Path, merged["runs"]))
    if missing := merged["missing_shards"]:
        warn(f"missing shards: {', '.join(map(str, missing))}")
    where = f"{', one run for each machine' * (len(merged['runs']) > 1)}: {' '.join(merged['runs'])}"
    summary = f"Merged {merged['matrices']:,} patterns of {len(runs):,} runs{where}"
    print(json.dumps(merged) if as_json else summary)


def _merge_samples(folders: list[Path], out: Path, as_json: bool) -> None:
    from waco_suite.store.samples import read_samples, write_part, writing_samples
    from waco_suite.transfer.runs import describe_merged

    samples = read_samples(folders)
    if not len(samples):
        raise InputError(f"{folders[0]} holds neither a run nor samples")
    # What is there already must be samples too.
    read_samples([out] if out.exists() else [])
    describe_merged(folders, out)
    with writing_samples(out):
        write_part(out, samples)
    record = {"folder": str(out), "samples": len(samples), "machines": sorted(samples.machines)}
    print(json.dumps(record) if as_json else f"Merged {len(samples):,} samples into {out}")
