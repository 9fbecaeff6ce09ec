"""A study's folder: one versioned JSON file, whose cells are the units of work done so far."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from waco_kernels.errors import InputError
from waco_kernels.files import write_atomically
from waco_suite.store.header import faulty_field

FORMAT = "waco-study"
VERSION = 1
FILE = "study.json"

Row = dict[str, Any]

_FIELDS = {
    "name": str,
    "settings": dict,
    "machine": {"id": str, "cpu": str},
    "software": dict,
    "started": str,
    "complete": bool,
    "failures": {"*": str},
    "cells": {"*": [{"kind": str}]},
}


@dataclass
class Study:
    name: str
    settings: dict[str, Any]
    machine: dict[str, Any]
    software: dict[str, Any]
    started: str
    complete: bool
    failures: dict[str, str]
    cells: dict[str, list[Row]]

    def rows(self, kind: str) -> list[Row]:
        return [row for key in sorted(self.cells) for row in self.cells[key] if row["kind"] == kind]


def is_study(folder: Path) -> bool:
    return (folder / FILE).is_file()


def write_study(study: Study, folder: Path) -> None:
    content = {"format": FORMAT, "version": VERSION, **asdict(study)}
    write_atomically(folder / FILE, json.dumps(content, separators=(",", ":")) + "\n")


def read_study(folder: Path) -> Study:
    path = folder / FILE
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from error
    if faulty_field(content, {"format": str, "version": int}) is not None or content["format"] != FORMAT:
        raise InputError(f"{path} does not describe a study")
    if content["version"] > VERSION:
        raise InputError(f"{path} has format {content['version']}, newer than {VERSION}: upgrade waco-bench")
    if field := faulty_field(content, _FIELDS):
        raise InputError(f"{path} is damaged: {field} is missing or of the wrong kind")
    return Study(**{name: content[name] for name in _FIELDS})
