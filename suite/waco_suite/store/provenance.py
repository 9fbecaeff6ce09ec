"""Where a measurement was made: the machine and the software. A probe that fails gives "unknown"."""

import hashlib
import json
import os
import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

from waco_kernels.errors import InputError
from waco_kernels.runtime.machine import cpu_generation, probe_field, read_probe
from waco_suite.store.paths import without_paths

UNKNOWN = "unknown"
_NO_ORIGIN = {"commit": UNKNOWN, "uncommitted_changes": None}
_OF_ONE_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_LIBRARIES = ("waco-bench", "numpy", "scipy", "mkl", "torch", "pandas", "pyarrow")
_LIBRARIES_OF_METHODS = ("suitesparse-graphblas", "scikit-learn", "scikit-optimize")


def describe_machine() -> dict[str, Any]:
    """The hardware, with an `id` that is equal exactly where this description is."""
    caches = sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"))
    hardware = {
        "cpu": probe_field("/proc/cpuinfo", "model name") or platform.processor() or UNKNOWN,
        "vendor": probe_field("/proc/cpuinfo", "vendor_id") or UNKNOWN,
        "generation": cpu_generation() or UNKNOWN,
        "architecture": platform.machine(),
        "system": platform.system(),
        "logical_cpus": os.cpu_count(),
        "caches": {
            f"L{read_probe(cache / 'level')}": read_probe(cache / "size") or UNKNOWN
            for cache in caches
            if read_probe(cache / "type") != "Instruction"
        },
        "memory_gib": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30),
    }
    digest = hashlib.sha256(json.dumps(hardware, sort_keys=True).encode()).hexdigest()
    return {"id": digest[:10], **hardware}


def describe_software() -> dict[str, Any]:
    """This project's commit, where it runs from a checkout, and the versions of what it uses."""
    root = Path(__file__).resolve().parents[3]
    return {
        **(describe_origin(root) if (root / ".git").exists() else _NO_ORIGIN),
        "python": platform.python_version(),
        "libraries": libraries(),
    }


def libraries() -> dict[str, str]:
    names = (*_LIBRARIES, *_LIBRARIES_OF_METHODS)
    return {name: found.version for name in names for found in metadata.distributions(name=name)}


def packages() -> dict[str, str]:
    """Every installed distribution, since a user's method may need any. The first on the path is in use."""
    versions: dict[str, str] = {}
    for about in (found.metadata for found in metadata.distributions()):
        if "Name" in about:
            versions.setdefault(re.sub(r"[-_.]+", "-", about["Name"]).lower(), about["Version"])
    return dict(sorted(versions.items()))


def describe_placement() -> dict[str, Any]:
    """Where this process's threads and memory may lie, and the variables that say so."""
    tasks = sorted(Path("/proc/self/task").glob("*"), key=lambda task: int(task.name))
    first_mapping = read_probe("/proc/self/numa_maps").split(maxsplit=2)
    return {
        "affinity": [probe_field(task / "status", "Cpus_allowed_list") or UNKNOWN for task in tasks]
        or [UNKNOWN],
        "numa_policy": first_mapping[1] if first_mapping else UNKNOWN,
        "numa_nodes": probe_field("/proc/self/status", "Mems_allowed_list") or UNKNOWN,
        "environment": {
            name: without_paths(value)
            for name, value in sorted(os.environ.items())
            if name.startswith(("OMP_", "GOMP_", "KMP_", "MKL_", "OPENBLAS_"))
        },
    }


def describe_origin(folder: Path) -> dict[str, Any]:
    """The commit of the repository that a folder lies in."""
    try:
        commit = git(folder, "rev-parse", "HEAD")
        changed = bool(git(folder, "status", "--porcelain", "--untracked-files=no"))
    except (OSError, InputError):
        return dict(_NO_ORIGIN)
    return {"commit": commit, "uncommitted_changes": changed}


def outside_git() -> dict[str, str]:
    """The environment, less what in a git hook would point every git command at the user's repository."""
    return {name: value for name, value in os.environ.items() if name not in _OF_ONE_REPOSITORY}


def git(folder: Path, *arguments: str, environment: dict[str, str] | None = None) -> str:
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    variables = outside_git() | (environment or {})
    done = subprocess.run(command, env=variables, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(done.stderr.strip().removeprefix("fatal: "))
    return done.stdout.strip()
