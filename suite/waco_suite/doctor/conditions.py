"""What disturbs a timing, as Linux tells it and as the methods' libraries show it in a worker."""

import math
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from waco.model import load_model
from waco.model.calibrated import calibrated_model
from waco_baselines import registry
from waco_kernels.notation.problem import OPERATIONS, Problem
from waco_kernels.runtime.machine import cpu_quota, read_probe
from waco_kernels.runtime.target import Target
from waco_suite.corpus.generators import mesh
from waco_suite.store.provenance import UNKNOWN
from waco_suite.workers.supervisor import Channel, run_job, worker_environment

_WATCH_SECONDS = 0.3
_BUSY_CPUS = 0.25
_CPUS = "sys/devices/system/cpu"

# The methods that bring native libraries of their own.
_VENDORS = ("mkl", "aocl", "graphblas", "torch")
_RUNTIME = re.compile(r"/\S*/lib(?:g|i)?omp\d*(?:-\w+)?\.so[.\d]*")
_TIMEOUT_SECONDS = 300.0


@dataclass(frozen=True)
class Condition:
    """`harm` says how it spoils a timing and what to do, and is empty if it doesn't."""

    name: str
    state: str
    harm: str = ""


def system_conditions(
    threads: int, root: Path = Path("/"), wait: Callable[[float], None] = time.sleep
) -> list[Condition]:
    return [_load(root, wait), _quota(root, threads), _governor(root), _boost(root), _smt(root), _host(root)]


def _load(root: Path, wait: Callable[[float], None]) -> Condition:
    """The load average lags by a minute, so the CPUs are watched while this process sleeps."""
    before = _busy_seconds(root)
    wait(_WATCH_SECONDS)
    after = _busy_seconds(root)
    average = f"load average {os.getloadavg()[0]:.2f}"
    if before is None or after is None:
        return Condition("Load", average)
    busy = (after - before) / _WATCH_SECONDS
    harm = "Other work shares the CPUs and their caches; stop it." if busy > _BUSY_CPUS else ""
    return Condition("Load", f"{busy:.1f} CPUs busy now, {average}", harm)


def _busy_seconds(root: Path) -> float | None:
    """All but idling and waiting for a disk. Time that a hypervisor took counts too."""
    ticks = list(map(int, read_probe(root / "proc/stat").partition("\n")[0].split()[1:9]))
    return (sum(ticks) - sum(ticks[3:5])) / os.sysconf("SC_CLK_TCK") if ticks else None


def _quota(root: Path, threads: int) -> Condition:
    groups = read_probe(root / "proc/self/cgroup")
    if (quota := cpu_quota(root / "sys/fs/cgroup", groups)) == math.inf:
        return Condition("CPU quota", "none" if groups else UNKNOWN)
    harm = "Spinning threads use it up, and are then paused; use fewer threads, or a cpuset instead."
    return Condition("CPU quota", f"{quota:g} CPUs", harm if quota <= threads else "")


def _governor(root: Path) -> Condition:
    names = {read_probe(file) for file in (root / _CPUS).glob("cpu[0-9]*/cpufreq/scaling_governor")} - {""}
    harm = "The clock rate follows the load; run cpupower frequency-set -g performance."
    return Condition("Governor", ", ".join(sorted(names)) or UNKNOWN, harm if names - {"performance"} else "")


def _boost(root: Path) -> Condition:
    allowed, barred = (read_probe(root / _CPUS / name) for name in ("cpufreq/boost", "intel_pstate/no_turbo"))
    if allowed == "1" or barred == "0":
        return Condition("Turbo", "on", "The clock rate follows the temperature and the other cores.")
    return Condition("Turbo", "off" if allowed or barred else UNKNOWN)


def _smt(root: Path) -> Condition:
    active = read_probe(root / _CPUS / "smt/active")
    if active == "1":
        harm = "Two threads may share a core; use --bind, and no more threads than cores."
        return Condition("SMT", "on", harm)
    return Condition("SMT", "off" if active else UNKNOWN)


def _host(root: Path) -> Condition:
    if "hypervisor" in (words := read_probe(root / "proc/cpuinfo").split()):
        harm = "The host's load, clock rate and SMT can't be seen from here."
        return Condition("Virtual machine", "yes", harm)
    # Only x86 has that flag.
    return Condition("Virtual machine", "no" if "fpu" in words else UNKNOWN)


def model_condition(target: Target) -> Condition:
    if fitted := [name for name in OPERATIONS if calibrated_model(name, target)]:
        return Condition("Cost model", f"calibrated to this CPU for {', '.join(fitted)}")
    if (model := load_model("spmv")) and model.knows(target.cpu):
        return Condition("Cost model", "shipped, and trained on this kind of CPU")
    harm = "Its first choices may be slow here; run waco calibrate."
    return Condition("Cost model", "shipped, and never trained on this kind of CPU", harm)


def library_conditions(target: Target, *, bind: bool) -> list[Condition]:
    environment = worker_environment(target.threads, bind=bind)
    outcome = run_job(partial(_load_vendors, target), timeout=_TIMEOUT_SECONDS, environment=environment)
    if outcome.status != "ok":
        failure = f"{outcome.step} failed: {outcome.detail}"
        return [Condition("Libraries", failure, "Its rows will be failures.")]
    mappings, notes = outcome.value
    mkl = notes.get("mkl", {})
    path = f"{mkl['code path']}, {mkl['threading']}" if mkl else "not installed"
    return [openmp_condition(mappings), Condition("MKL's code path", path, mkl.get("caveat", ""))]


def openmp_condition(mappings: str) -> Condition:
    """From the text of /proc/self/maps. Two copies of one runtime are two pools of threads as well."""
    names = ["/".join(path.split("/")[-2:]) for path in sorted(set(_RUNTIME.findall(mappings)))]
    harm = "One's idle threads spin while another's are timed; race their methods in separate runs."
    state = ", ".join(names) or ("none" if mappings else UNKNOWN)
    return Condition("OpenMP runtimes", state, harm * (len(names) > 1))


def _load_vendors(target: Target, channel: Channel) -> tuple[str, dict[str, dict[str, str]]]:
    sparse, notes = mesh((4, 4)), {}
    for name in _VENDORS:
        if not registry.unavailable(name):
            channel.begin(name)
            prepared = registry.load(name).prepare(sparse, Problem.parse("spmv"), target)
            prepared.call(np.ones(16, np.float32), out=np.zeros(16, np.float32))
            notes[name] = prepared.notes
    return read_probe("/proc/self/maps"), notes
