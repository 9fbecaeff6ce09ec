"""An experiment as TOML, whose paths start from the file's own folder.

A run's file holds no absolute path. Of a path far from the run it holds the last part and, under `places`, a
key, by which this user's cache alone knows the rest.
"""

import hashlib
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from waco_kernels.errors import InputError
from waco_kernels.files import write_atomically
from waco_kernels.runtime.cache import cache_folder
from waco_suite.experiment.description import Experiment, read_options
from waco_suite.store.paths import without_paths
from waco_suite.store.runs import EXPERIMENT

_PATHS = ("corpus", "op_file", "method_file", "model", "out", "report")
_PATHS_OR_NAMES = ("sources", "tuners_on")
_PREFACE = "# To run this again: waco bench --config THIS_FILE\n"


def load_experiment(config: Path | None, given: Mapping[str, object]) -> Experiment:
    """What is `given` takes the place of the file's entries."""
    return Experiment(**(_read_file(config) if config else {}) | read_options(given))


def store_experiment(experiment: Experiment, folder: Path) -> None:
    """In a run's folder, unless the run already has one."""
    if (folder / EXPERIMENT).exists():
        return
    places: dict[str, str] = {}

    def remembered(text: str, shown: str) -> str:
        key = hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
        shown = shown if places.get(shown, key) == key else f"{key}/{shown}"
        places[shown] = key
        with suppress(OSError):  # Without it the path must be given again, as on another machine.
            _place(key).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(_place(key), os.fsencode(text))
        return shown

    def shareable(word: str | Path, is_path: bool) -> str:
        if not (is_path or Path(word).exists()):
            return str(word)
        # A link's own name may be that of a matrix or a method.
        whole = Path(os.path.abspath(word))  # noqa: PTH100
        path, base = whole.parent.resolve() / whole.name, folder.resolve()
        shared, relative = Path(os.path.commonpath((path, base))), os.path.relpath(path, base)
        # From a folder such as / or /home, the way down would spell out the whole path.
        is_near = len(shared.parts) > 2 or shared == Path.cwd() != shared.parent
        if is_near and relative.isprintable():
            return relative
        return remembered(str(path), path.name if path.name.isprintable() else "unnamed")

    kept = replace(experiment, out=None, report=None, resume=False, scheduler=None)
    entries = {
        name: value for name, value in vars(kept).items() if value not in (None, ()) and name != "resume"
    }
    entries = _with_paths(entries, shareable)
    if kept.cc and (shown := without_paths(kept.cc)) != kept.cc:
        entries["cc"] = remembered(kept.cc, shown)
    entries = {name.replace("_", "-"): value for name, value in entries.items()}
    write_atomically(
        folder / EXPERIMENT, _PREFACE + tomli_w.dumps(entries | ({"places": places} if places else {}))
    )


def join_experiments(runs: Sequence[Path], merged: Iterable[Path]) -> None:
    """Give merged runs the experiment of all their parts' sources, if each part has its own."""
    if all((run / EXPERIMENT).is_file() for run in runs):
        parts = [load_experiment(run / EXPERIMENT, {}) for run in runs]
        sources = tuple(dict.fromkeys(word for part in parts for word in part.sources or ("demo",)))
        for folder in merged:
            store_experiment(replace(parts[0], sources=sources, shard=None), folder)


def _read_file(config: Path) -> dict[str, Any]:
    if not config.is_file():
        raise InputError(f"no such --config file: {config}")
    try:
        entries = tomllib.loads(config.read_text("utf-8-sig"))
        places = _known_places(entries.pop("places", {}))
        found = read_options(entries)
    except (tomllib.TOMLDecodeError, UnicodeError, InputError) as error:
        raise InputError(f"{config}: {error}") from error

    def located(word: str | Path, is_path: bool) -> str | Path:
        path = config.parent.resolve() / os.path.expanduser(places.get(str(word), word))  # noqa: PTH111
        if not (is_path or (word and path.exists())):
            return word
        path = Path(os.path.normpath(path))
        path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        return path if is_path else str(path)

    return _with_paths(found, located) | ({"cc": places[found["cc"]]} if found.get("cc") in places else {})


def _with_paths(entries: Mapping[str, Any], change: Callable[[Any, bool], object]) -> dict[str, Any]:
    """`change` is also told whether its word must be a path. A source may be a suite's name instead."""
    changed = dict(entries)
    for name in entries.keys() & {*_PATHS, *_PATHS_OR_NAMES}:
        value, is_path = entries[name], name in _PATHS
        is_list = isinstance(value, tuple)
        changed[name] = tuple(change(each, is_path) for each in value) if is_list else change(value, is_path)
    return changed


def _known_places(keys: object) -> dict[str, str]:
    if not isinstance(keys, dict) or not all(re.fullmatch("[0-9a-f]{16}", str(key)) for key in keys.values()):
        raise InputError("places is not as a run writes it")
    files = {shown: _place(key) for shown, key in keys.items()}
    return {shown: os.fsdecode(file.read_bytes()) for shown, file in files.items() if file.is_file()}


def _place(key: str) -> Path:
    return cache_folder() / "places" / key
