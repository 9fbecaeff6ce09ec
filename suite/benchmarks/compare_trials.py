"""How often `waco compare`, `history` and `bisect` are right, on histories of the library in `examples/`.

    python suite/benchmarks/compare_trials.py WORK --prepare    # Builds, and times nothing.
    python suite/benchmarks/compare_trials.py WORK              # On a quiet machine.

The same command goes on where it stopped. Each kind of trial is run with a slow commit and with none. Of the
first three kinds, the first trial has an empty cache, so its time includes the builds.
"""

import argparse
import json
import math
import os
import runpy
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from waco_kernels.files import write_atomically
from waco_suite.store.provenance import describe_machine, describe_software, git

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/library/make_history.py"))
SOURCE, METHOD, BUILD = "demo/mesh", "bench/minisparse.cpp", "cmake -B build && cmake --build build"
FLAGS = (SOURCE, "--ops", "spmv", "--method-file", METHOD, "--build", BUILD)
PLACES = (11, 4, 13, 7, 10)  # Of the slow commit, trial by trial.
BENCH = f"""import sys, waco_suite
waco_suite.bench([{SOURCE!r}], ops=["spmv"], methods=["scipy"], method_file=[{METHOD!r}], out=sys.argv[1])"""


@dataclass(frozen=True)
class Kind:
    command: str
    slowdown: float
    trials: int
    flags: tuple[str, ...] = ()


KINDS = {
    "compare": Kind("compare", 0.1, 5),
    "history": Kind("history", 0.1, 5),
    "bisect": Kind("bisect", 0.1, 5),
    "small": Kind("compare", 0.03, 10, ("--fail-above", "2%")),
    "runs": Kind("compare", 0.5, 10),
}


def repository(work: Path, slowdown: float, at: int = PLACES[0]) -> Path:
    if not (folder := work / f"slowdown-{slowdown:g}-at-{at}").exists():
        with tempfile.TemporaryDirectory(dir=work) as scratch:
            EXAMPLE["make_history"](Path(scratch, "made"), slowdown, at)
            Path(scratch, "made").rename(folder)
    return folder


def repository_of(work: Path, name: str, number: int, slow: bool) -> Path:
    kind = KINDS[name]
    at = PLACES[number] if slow and kind.trials == len(PLACES) else PLACES[0]
    return repository(work, kind.slowdown * slow, at)


def working_copy(folder: Path, revision: str) -> Path:
    """As a user has it for `waco bench`."""
    copy = folder.with_name(f"{folder.name}-{revision}")
    if not (copy / "build/libminisparse.so").exists():
        shutil.rmtree(copy, ignore_errors=True)
        git(folder, "clone", "--quiet", ".", str(copy))
        git(copy, "checkout", "--quiet", revision)
        subprocess.run(BUILD, shell=True, cwd=copy, check=True, capture_output=True)
    return copy


def prepare(work: Path, wanted: list[tuple[str, int, bool]]) -> None:
    from waco_suite.compare.building import Build, BuildFailure
    from waco_suite.compare.checkout import Revision, check_out

    for name, number, slow in wanted:
        folder = repository_of(work, name, number, slow)
        if name == "runs":
            working_copy(repository(work, 0), "first")
            working_copy(folder, "HEAD")
            continue
        whole = name == "history" or (name == "bisect" and slow)
        for commit in git(folder, "rev-list", "HEAD").split() if whole else ("first", "HEAD"):
            revision = Revision.find(folder, commit)
            if revision != Revision.find(folder, "broken"):
                try:
                    with check_out(revision, build=False, command=Build(BUILD, 600)):
                        pass
                except BuildFailure as failure:
                    sys.exit(f"{failure.tail}\n{failure}")


def trial(work: Path, name: str, number: int, slow: bool) -> dict[str, Any]:
    kind, folder = KINDS[name], repository_of(work, name, number, slow)
    cold = number == 0 and kind.trials == len(PLACES)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        environment = os.environ | ({"WACO_CACHE_DIR": f"{scratch}/cache"} if cold else {})
        began = time.monotonic()
        if name == "runs":
            arguments = [f"{scratch}/old", f"{scratch}/new"]
            copies = working_copy(repository(work, 0), "first"), working_copy(folder, "HEAD")
            for copy, out in zip(copies, arguments, strict=True):
                subprocess.run([sys.executable, "-c", BENCH, out], cwd=copy, check=True, capture_output=True)
        else:
            span = ["first..HEAD"] if name == "history" else ["first", "HEAD"]
            arguments = [*span, *FLAGS, "--repo", str(folder), "--seed", str(number)]
        command = [sys.executable, "-m", "waco_suite.cli", kind.command, *arguments, *kind.flags, "--json"]
        done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
        seconds = round(time.monotonic() - began, 1)
    if not done.stdout:
        sys.exit(done.stderr)
    found, culprit = json.loads(done.stdout), git(folder, "rev-parse", "slow")
    if name == "history":
        named = [step["commit"] for step in found["steps"]]
        alarm, hit = bool(named or found["drift"]), named == [culprit] and not found["drift"]
    elif name == "bisect":
        alarm, hit = bool(found["candidates"]), found["commit"] == culprit
    else:
        alarm = done.returncode == 1
        hit = alarm and {each["method"] for each in found["findings"] if each["verdict"] == "slower"} == {
            Path(METHOD).stem
        }
    outcome = {"right": hit if slow else not alarm and done.returncode != 2, "status": done.returncode}
    about = {"kind": name, "number": number, "slow": slow, "cold": cold, "seconds": seconds}
    return about | outcome | {"conclusion": found["conclusion"]}


def rates(trials: list[dict[str, Any]]) -> dict[str, Any]:
    """An `unsure` trial ended with status 3."""
    groups: dict[str, list[dict[str, Any]]] = {}
    for each in trials:
        change = f"{KINDS[each['kind']].slowdown:.0%} slower" if each["slow"] else "unchanged"
        groups.setdefault(f"{each['kind']}, {change}", []).append(each)
    return {
        label: {
            "trials": len(group),
            "right": sum(each["right"] for each in group),
            "unsure": sum(each["status"] == 3 for each in group),
            "median_seconds": round(statistics.median(each["seconds"] for each in group), 1),
            "most_seconds": max(each["seconds"] for each in group),
        }
        for label, group in sorted(groups.items())
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path, help="a scratch folder, for the repositories and the builds")
    parser.add_argument("--out", type=Path, default=Path("results/compare-trials.json"))
    parser.add_argument("--prepare", action="store_true")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--trials", type=int, default=math.inf, help="the most of each kind")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no trial after this long")
    options = parser.parse_args()
    deadline, work = time.monotonic() + 60 * options.minutes, options.work.absolute()
    work.mkdir(parents=True, exist_ok=True)
    os.environ["WACO_CACHE_DIR"] = str(work / "cache")
    # By number first, so that a run that is cut short has tried every kind.
    wanted = [
        (name, number, slow)
        for number in range(min(options.trials, max(kind.trials for kind in KINDS.values())))
        for name in options.kinds
        for slow in (True, False)
        if number < KINDS[name].trials
    ]
    if options.prepare:
        return prepare(work, wanted)
    about = {"version": 2, "machine": describe_machine(), "flags": list(FLAGS)}
    record = (
        json.loads(options.out.read_text()) if options.out.exists() else {**about, "rates": {}, "trials": []}
    )
    if changed := [key for key in about if record[key] != about[key]]:
        sys.exit(f"{options.out} holds trials of another {changed[0]}: give another --out")
    done = {(each["kind"], each["number"], each["slow"]) for each in record["trials"]}
    waiting = [each for each in wanted if each not in done]
    while waiting and time.monotonic() < deadline:
        record["trials"].append(trial(work, *waiting.pop(0)) | {"commit": describe_software()["commit"]})
        record["rates"] = rates(record["trials"])
        write_atomically(options.out, json.dumps(record, indent=1) + "\n")
        print(record["trials"][-1], file=sys.stderr)
    for label, rate in record["rates"].items():
        print(f"{label}: {rate['right']} of {rate['trials']} right, in at most {rate['most_seconds']} s")
    print(f"{len(waiting)} trials are left.")


if __name__ == "__main__":
    main()
