"""From the words on a command line to sources with distinct names."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from waco_kernels.errors import InputError
from waco_suite.corpus.files import find_sources, printable
from waco_suite.corpus.source import Source
from waco_suite.corpus.suites import SUITES

__all__ = ["Source", "resolve"]


def resolve(arguments: list[str]) -> list[Source]:
    """Each argument is a file, a folder, a suite or `suite/member`. With none, the demo."""
    if not arguments:
        return SUITES["demo"]()
    found: dict[Path | str, Source] = {}
    for argument in arguments:
        if argument and Path(argument).exists():
            found.update(find_sources(Path(argument)).items())
        else:
            found.update((source.name, source) for source in _built_in(argument))
    names = _distinct_names(found)
    return [replace(source, name=names[origin]) for origin, source in found.items()]


def _built_in(argument: str) -> list[Source]:
    suite, _, member = argument.partition("/")
    if suite in SUITES:
        sources = SUITES[suite]()
        chosen = [source for source in sources if not member or f"-{source.name}".endswith(f"-{member}")]
        if not chosen:
            members = ", ".join(source.name for source in sources)
            raise InputError(f"the suite {suite} has no member {member!r}; it has {members}")
        return chosen
    if re.fullmatch(r"[\w-]+/[\w-]+", argument):
        raise InputError(
            f"no such file or folder: {argument} "
            "(matrices are not downloaded by Group/name; download it and give its path)"
        )
    raise InputError(f"no such file, folder or suite: {argument} (the suites are {', '.join(SUITES)})")


def _distinct_names(found: dict[Path | str, Source]) -> dict[Path | str, str]:
    """Files that share a name get their suffixes back or, failing that, as many folders as it takes."""
    names = {origin: source.name for origin, source in found.items()}
    depth = 1
    while True:
        uses = Counter(names.values())
        clashing = [origin for origin, name in names.items() if uses[name] > 1 and isinstance(origin, Path)]
        if not clashing:
            return names
        if all(depth >= len(file.parts) for file in clashing):
            raise InputError(f"several files would be named {names[clashing[0]]}; rename one")
        beside = Counter((file.parent, found[file].name) for file in clashing)
        for file in clashing:
            if beside[file.parent, found[file].name] > 1:
                names[file] = printable("/".join(file.parts[1:][-depth:]))
            else:
                names[file] = printable("/".join([*file.parts[1:-1][-depth:], found[file].name]))
        depth += 1
