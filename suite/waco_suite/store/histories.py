"""The folder of `waco history`: one file, written whole after each batch, so that a kill loses little."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from waco_kernels.errors import InputError
from waco_suite.store.provenance import describe_machine, describe_software
from waco_suite.store.versioned import Format, locked

_CASE = {"matrix": str, "op": str, "dtype": str, "threads": int}
_SECONDS = float | int
HISTORY = Format(
    "history.json",
    "waco-history",
    1,
    "a history of commits",
    {
        "request": dict,
        "machine": {"id": str, "cpu": str},
        "commits": {"*": {"subject": str, "failure": str, "libraries": {"*": str}}},
        # The commits of a batch and the anchor took turns in the same rounds, each in a fresh process.
        "times": [
            {"commit": str, **_CASE, "aspect": str, "batch": int, "anchor": _SECONDS, "seconds": _SECONDS}
        ],
        "failures": [{"commit": str, **_CASE, "detail": str}],
        # Two commits timed afresh against each other.
        "checks": {"*": [{"aspect": str, "verdict": str, "pairs": [[_SECONDS]]}]},
    },
)


@dataclass(frozen=True)
class StoredHistory:
    folder: Path
    content: dict[str, Any]

    def save(self) -> None:
        HISTORY.write(self.folder, self.content, separators=(",", ":"))


@contextmanager
def open_history(folder: Path, request: dict[str, Any]) -> Iterator[StoredHistory]:
    """Start the history so requested, or continue it. Nothing is written until it is saved."""
    machine, is_new = describe_machine(), not folder.exists()
    with locked(folder, f"another process is writing the history in {folder}"):
        if not HISTORY.is_in(folder):
            about = {"request": request, "machine": machine, "software": describe_software()}
            try:
                yield StoredHistory(
                    folder, about | {"commits": {}, "times": [], "failures": [], "checks": {}}
                )
            finally:
                if is_new and not any(folder.iterdir()):
                    folder.rmdir()
            return
        content = HISTORY.read(folder)
        facts = [(content["request"].get(name), value, name) for name, value in request.items()]
        for then, now, name in [(content["machine"]["id"], machine["id"], "machine"), *facts]:
            if then != now:
                raise InputError(f"the history in {folder} began with another {name}; choose another --out")
        yield StoredHistory(folder, content)
