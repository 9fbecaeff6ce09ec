"""Facts about this computer. What only Linux tells is unknown elsewhere."""

import math
import os
from collections.abc import Callable
from functools import cache
from itertools import product
from pathlib import Path

# Linux's scale of a core's speed. Intel's efficiency cores have half the vector width, and often no figure.
_FULL_CAPACITY, _EFFICIENT_CAPACITY = 1024, 512


def read_probe(path: str | Path) -> str:
    """A file of /proc or /sys, or nothing on a system without it."""
    try:
        return Path(path).read_text(errors="replace").strip()
    except OSError:
        return ""


def probe_field(path: str | Path, name: str) -> str:
    """The value of the first `name: value` line of such a file, or nothing."""
    return _fields(path).get(name, "")


def _fields(path: str | Path) -> dict[str, str]:
    pairs = (line.partition(":") for line in reversed(read_probe(path).splitlines()))
    return {name.rstrip(): value.strip() for name, colon, value in pairs if colon}


def cpu_generation() -> str:
    """Virtual machines give several generations one model name, so these numbers are needed too."""
    names, found = (
        ("cpu family", "model", "stepping", "CPU implementer", "CPU part"),
        _fields("/proc/cpuinfo"),
    )
    return ", ".join(f"{name} {found[name]}" for name in names if found.get(name))


@cache
def cpu_name() -> str:
    name, generation = probe_field("/proc/cpuinfo", "model name") or "unknown", cpu_generation()
    return f"{name} ({generation})" if generation else name


@cache
def cache_sizes() -> dict[int, int]:
    """Bytes of data cache at each level, as one core sees them."""
    sizes = {}
    for folder in sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*")):
        size = read_probe(folder / "size")
        if size.endswith("K") and read_probe(folder / "type") != "Instruction":
            sizes[int(read_probe(folder / "level"))] = int(size[:-1]) * 1024
    return sizes


def quota_cores(root: Path = Path("/sys/fs/cgroup"), membership: str | None = None) -> float:
    """The whole cores within the quota, and at least one."""
    quota = cpu_quota(root, membership)
    return quota if quota == math.inf else max(1, int(quota))


def cpu_quota(root: Path, membership: str | None) -> float:
    """The tightest CPU quota of this process's control group and those above it, in either version."""
    quotas = [math.inf]
    for line in (read_probe("/proc/self/cgroup") if membership is None else membership).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # A version 1 mount may name its controllers in another order than the membership does.
        mounts = (
            [mount for mount in root.glob("*") if "cpu" in mount.name.split(",")] if controllers else [root]
        )
        for mount, group in product(mounts, (Path(path), *Path(path).parents)):
            folder = mount / group.relative_to("/")
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            quota, _, period = " ".join(read_probe(folder / name) for name in names).partition(" ")
            if quota.isdecimal() and period.isdecimal():
                quotas.append(int(quota) / int(period))
    return min(quotas)


def _allowed_cpus() -> frozenset[int]:
    has_affinity = hasattr(os, "sched_getaffinity")
    return frozenset(os.sched_getaffinity(0) if has_affinity else range(os.cpu_count() or 1))


def allowed_cores() -> int:
    return len(_allowed_cpus())


# Read on import, because loading OpenMP with binding set narrows this thread's affinity to one core.
_ALLOWED_AT_FIRST, _QUOTA = _allowed_cpus(), quota_cores()
BINDING = os.environ.get("OMP_PROC_BIND", "").lower() != "false" and any(
    os.environ.get(name) for name in ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY")
)


def is_pinned(threads: int) -> bool:
    """Whether OpenMP has bound this thread to too few cores, which a team of our own would inherit."""
    return BINDING and allowed_cores() < threads


def available_threads() -> int:
    """All that the host offers. An OpenMP limit below this was lowered on purpose."""
    return _threads(len)


def default_threads() -> int:
    return _threads(useful_cores)


def _threads(count: Callable[[frozenset[int]], int]) -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked):
        return int(asked)
    return int(min(count(_ALLOWED_AT_FIRST if BINDING else _allowed_cpus()), _QUOTA))


@cache
def useful_cores(cpus: frozenset[int], devices: Path = Path("/sys/devices")) -> int:
    """One thread for each core of these CPUs, since SMT siblings share its caches and vector units.

    Threads get equal shares, so the slowest sets the pace. Slow cores count only if the team gains by them.
    """
    efficient, speeds = _cpu_list(read_probe(devices / "cpu_atom/cpus")), {}
    for cpu in cpus:
        folder = devices / f"system/cpu/cpu{cpu}"
        core = read_probe(folder / "topology/thread_siblings_list") or str(cpu)
        speeds[core] = _EFFICIENT_CAPACITY if cpu in efficient else _FULL_CAPACITY
        if (capacity := read_probe(folder / "cpu_capacity")).isdecimal():
            speeds[core] = min(speeds[core], int(capacity))
    ranked = sorted(speeds.values(), reverse=True)
    return max(range(1, len(ranked) + 1), key=lambda count: count * ranked[count - 1])


def _cpu_list(text: str) -> set[int]:
    """Such as `0-3,8`."""
    ranges = (part.split("-") for part in text.split(",") if part)
    return {cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)}
