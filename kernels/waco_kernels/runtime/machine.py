"""Facts about this computer. What only Linux tells is unknown elsewhere."""

import os
from functools import cache
from pathlib import Path


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


@cache
def cpu_name() -> str:
    """Cloud hosts give several generations one name, so the family and model follow it."""
    pairs = (line.partition(":") for line in _read(Path("/proc/cpuinfo")).splitlines())
    facts = {key.strip(): value.strip() for key, _, value in pairs}
    details = [
        f"{key} {facts[key]}"
        for key in ("cpu family", "model", "stepping", "CPU implementer", "CPU part")
        if key in facts
    ]
    name = facts.get("model name", "unknown")
    return f"{name} ({', '.join(details)})" if details else name


@cache
def cache_sizes() -> dict[int, int]:
    """Bytes of data cache at each level, as one core sees them."""
    sizes = {}
    for folder in sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*")):
        size = _read(folder / "size")
        if size.endswith("K") and _read(folder / "type") != "Instruction":
            sizes[int(_read(folder / "level"))] = int(size[:-1]) * 1024
    return sizes


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota, _, period = _read(Path("/sys/fs/cgroup/cpu.max")).partition(" ")
    return min(cores, max(1, int(quota) // int(period))) if quota.isdecimal() else cores


# Read on import, because loading OpenMP with binding set narrows this thread's affinity to one core.
_CORES = _usable_cores()


def default_threads() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(asked) if asked.isdecimal() and int(asked) else _CORES
