"""Transfer runs: folders of samples with a versioned description, and the targets that they make up."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from waco_kernels.errors import InputError
from waco_kernels.files import write_atomically
from waco_suite.corpus.files import printable
from waco_suite.store.runs import HEADER
from waco_suite.store.samples import Samples, Setting, read_samples
from waco_suite.store.versioned import Format

_FIELDS = {
    "plan": int,
    "machine": dict.fromkeys(("id", "cpu", "generation"), str),
    "target": {
        **dict.fromkeys(("compiler_version", "vector_unit"), str),
        **dict.fromkeys(("threads", "vector_bytes"), int),
        "departures": [str],
    },
    "shard": [int],
    "software": dict,
    "started": str,
    "seconds": float | int,
    "complete": bool,
    "fixed_csr": {"*": {"*": float}},
    "matrices": [str],
    "statistics": {"*": {"*": float}},
}
TRANSFER = Format("transfer.json", "waco-transfer", 2, "a transfer run", _FIELDS)
# Subfolders of a run: the machine's calibrated models, and a `waco bench` run of the methods asked for.
CALIBRATED, METHODS = "calibrated", "methods"

REAL, REPEAT, EMULATION = "real CPU", "repeat", "emulation"
# The rankings that need no model.
RANDOM, AGAIN, BEST = "random order", "times of the other measurement", "best measured"
BEST_ON = "times on "  # Another run, whose name follows.


@dataclass
class Description:
    """`complete` tells whether the plan's first round is measured, as far as it falls to this shard."""

    plan: int
    machine: dict[str, Any]
    target: dict[str, Any]
    shard: list[int]  # Its number from 1, and the count.
    software: dict[str, Any]
    started: str
    seconds: float = 0  # Spent on measuring so far.
    complete: bool = False
    # Seconds, by operation and matrix. They are no samples, as FixedCSR is no choice of the space.
    fixed_csr: dict[str, dict[str, float]] = field(default_factory=dict)
    # The user's own, which take the place of the plan's matrices to be judged on.
    matrices: list[str] = field(default_factory=list)
    # What a model reads of each of those, by pattern hash, so that a study doesn't need their files.
    statistics: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def identity(self) -> dict[str, Any]:
        """Equal for the shards and the repeats of one target."""
        names = {"compiler": "compiler_version", "vector unit": "vector_unit", "threads": "threads"}
        target = {word: self.target[key] for word, key in names.items()}
        return {"plan": self.plan, "machine": self.machine["id"], **target}

    def setting(self, op: str, dtype: str) -> Setting:
        about = (self.target[key] for key in ("threads", "vector_bytes", "compiler_version"))
        return Setting(self.machine["id"], op, dtype, *about)


def _migrate(content: dict[str, Any]) -> None:
    if content["version"] == 1:
        content |= {"matrices": [], "statistics": {}}


def read_description(folder: Path) -> Description:
    content = TRANSFER.read(folder, _migrate)
    times = [seconds for each in content["fixed_csr"].values() for seconds in each.values()]
    if len(content["shard"]) != 2 or not all(0 < seconds < math.inf for seconds in times):
        raise InputError(f"{folder / TRANSFER.file} is damaged: it holds an impossible shard or time")
    return Description(**{name: content[name] for name in _FIELDS})


@dataclass(frozen=True)
class Run:
    """`of` names the run that a repeat repeats, or the real one on whose CPU an emulation ran."""

    name: str
    description: Description
    samples: Samples
    folders: Sequence[Path]  # One for each shard.
    result_unread: bool  # Version 1 timed SpMM without a read of its result.
    role: str = REAL
    of: str | None = None


def gather(paths: Sequence[Path]) -> list[Run]:
    """Shards are joined. Each machine's runs come together, with the one that departs least from it first."""
    folders = {folder.resolve(): folder for path in paths for folder in _folders(path)}
    groups: dict[object, dict[Path, Description]] = {}
    for folder in folders.values():
        description = read_description(folder)
        if not description.complete:
            raise InputError(f"{folder} is unfinished: repeat its waco transfer measure")
        count = description.shard[1]
        key = (count, *description.identity.values(), *description.matrices) if count > 1 else folder
        groups.setdefault(key, {})[folder] = description
    names = _names([next(iter(shards)).resolve() for shards in groups.values()])
    runs = [_joined(name, shards) for name, shards in zip(names, groups.values(), strict=True)]
    if len({run.description.plan for run in runs}) > 1:
        raise InputError("these runs are of different versions of the plan, so their times don't compare")
    machines = [run.description.machine["id"] for run in runs]
    runs.sort(key=lambda run: len(run.description.target["departures"]))
    runs.sort(key=lambda run: machines.index(run.description.machine["id"]))
    return [_labelled(run, runs[:place]) for place, run in enumerate(runs)]


def method_runs(paths: Sequence[Path]) -> list[Path]:
    """The races of methods that were measured with these runs."""
    return sorted(
        {file.parent.resolve() for path in paths for file in path.glob(f"**/{METHODS}/**/{HEADER}")}
    )


def describe_merged(folders: Sequence[Path], out: Path) -> None:
    """Where `waco merge` is given the shards of one target, what it writes is that target's whole run."""
    if all(TRANSFER.is_in(folder) and read_description(folder).shard[1] > 1 for folder in folders):
        run, *others = gather(folders)
        if others:
            raise InputError(f"{run.name} and {others[0].name} are shards of different targets: merge apart")
        if out.exists() and any(out.iterdir()):
            raise InputError(f"{out} is not empty: give another --out")
        TRANSFER.write(out, asdict(run.description))
        for file in (file for folder in folders for file in (folder / CALIBRATED).glob("*.safetensors")):
            write_atomically(out / CALIBRATED / file.name, file.read_bytes())


def _folders(path: Path) -> list[Path]:
    if TRANSFER.is_in(path):
        return [path]
    if not (found := sorted(file.parent for file in path.rglob(TRANSFER.file))):
        raise InputError(f"{path} holds no run of waco transfer measure")
    return found


def _names(folders: Sequence[Path]) -> list[str]:
    """As many of the last folders as tell them apart."""
    depths = dict.fromkeys(folders, 1)
    while True:
        names = ["/".join(folder.parts[-depth:]) for folder, depth in depths.items()]
        uses = Counter(names)
        if len(uses) == len(names):
            return [*map(printable, names)]
        for folder, name in zip(folders, names, strict=True):
            depths[folder] += uses[name] > 1


def _joined(name: str, shards: dict[Path, Description]) -> Run:
    folder, first = next(iter(shards.items()))
    numbers = sorted(one.shard[0] for one in shards.values())
    if len(numbers) != first.shard[1] or len(set(numbers)) < len(numbers):
        raise InputError(
            f"{folder} is one of {first.shard[1]} shards, which must each be given once and be of one "
            f"target; found {', '.join(map(str, numbers))}"
        )
    fixed_csr: dict[str, dict[str, float]] = {}
    for shard in shards.values():
        for op, times in shard.fixed_csr.items():
            fixed_csr.setdefault(op, {}).update(times)
    seconds = round(sum(one.seconds for one in shards.values()), 1)
    statistics = {key: found for one in shards.values() for key, found in one.statistics.items()}
    whole = replace(first, shard=[1, 1], seconds=seconds, fixed_csr=fixed_csr, statistics=statistics)
    stored = read_samples(list(shards))
    unread = any(setting.result_unread for _, setting in stored.trials)
    return Run(name, whole, in_one_setting(stored), list(shards), unread)


def in_one_setting(stored: Samples) -> Samples:
    """A run has one setting for each operation, whichever format its samples have."""
    samples = Samples(machines=stored.machines)
    for (origin, setting), trials in stored.trials.items():
        samples.add(origin, replace(setting, result_unread=False), trials.values())
    return samples


def _labelled(run: Run, earlier: Sequence[Run]) -> Run:
    about = run.description
    if twins := [other for other in earlier if other.description.identity == about.identity]:
        return replace(run, role=REPEAT, of=twins[0].name)
    if hosts := [other for other in earlier if other.description.machine["id"] == about.machine["id"]]:
        return replace(run, role=EMULATION, of=hosts[0].name)
    return run
