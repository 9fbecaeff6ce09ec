"""Where a user's method comes from: its own commit, and the libraries that it brings."""

from collections.abc import Mapping
from typing import Any

from waco_baselines.own import MethodFile
from waco_baselines.own.installed import installed_folder
from waco_baselines.own.libraries import file_hash, library_hashes
from waco_kernels.errors import InputError
from waco_suite.store.provenance import describe_origin


def describe_own(name: str, method: object, file: MethodFile | None) -> dict[str, Any]:
    """Of a file's method, or else an installed one."""
    folder = file.path.parent if file else installed_folder(name)
    libraries = library_hashes(getattr(method, "libraries", ()))
    return (describe_origin(folder) if folder else {}) | {"libraries": libraries}


def require_distinct_libraries(methods: Mapping[str, object]) -> None:
    """A process loads one library of a name, so a second method would silently run the first one's."""
    first: dict[str, tuple[str, str]] = {}
    for name, method in methods.items():
        for soname, path in getattr(method, "links", {}).items():
            other, digest = first.setdefault(soname, (name, file_hash(path)))
            if digest != file_hash(path):
                raise InputError(
                    f"{other} and {name} link different files named {soname}, and a process can load only "
                    "one; rename one or link it statically, or use waco compare for two revisions"
                )
