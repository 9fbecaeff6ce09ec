"""From the words on a command line to sources with distinct names. A pinned one is checked as it is read."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from waco import readers
from waco_kernels.errors import InputError
from waco_kernels.tensor.sparse import Sparse
from waco_suite.corpus.downloads import Collection
from waco_suite.corpus.files import find_sources, matrix_files, printable
from waco_suite.corpus.pins import PINNED_SUITES, Pin, find_pin, members, pins_named
from waco_suite.corpus.source import Source, download_missing
from waco_suite.corpus.suites import SUITES
from waco_suite.corpus.verifying import read_copy, read_sized

__all__ = ["Source", "download_missing", "find_pins", "resolve"]


def resolve(arguments: list[str], corpus: list[Path] | None = None) -> list[Source]:
    """Each argument is a file, a folder, a suite, `suite/member` or `Group/name`. With none, the demo.

    `corpus` lists folders that serve the pinned suites and `Group/name`. Nothing is downloaded here.
    """
    if not arguments:
        return SUITES["demo"]()
    found: dict[Path | str, Source] = {}
    for argument in arguments:
        if argument and Path(argument).exists():
            found.update(find_sources(Path(argument)).items())
        elif argument.partition("/")[0] in SUITES:
            found.update((source.name, source) for source in _generated(argument))
        else:
            sources = pinned_sources(find_pins(argument), corpus)
            # As if in a folder for each group, so that equal names are told apart as files' are.
            found.update((Path("/", str(pin)), source) for pin, source in sources.items())
    names = _distinct_names(found)
    return [replace(source, name=names[origin]) for origin, source in found.items()]


def find_pins(argument: str) -> list[Pin]:
    """A pinned suite, `suite/member` or `Group/name`."""
    suite, _, member = argument.partition("/")
    if suite in PINNED_SUITES:
        chosen = [pin for pin in members(suite) if member in ("", pin.name, str(pin))]
        if not chosen:
            raise InputError(f"the suite {suite} has no member {member!r}; see waco fetch {suite} --list")
        return chosen
    if re.fullmatch(r"[\w-]+/[\w-]+", argument, re.ASCII):
        return [find_pin(suite, member)]
    suites = ", ".join([*SUITES, *PINNED_SUITES])
    raise InputError(f"no such file, folder or suite: {argument} (the suites are {suites})")


def _generated(argument: str) -> list[Source]:
    suite, _, member = argument.partition("/")
    sources = SUITES[suite]()
    chosen = [source for source in sources if not member or f"-{source.name}".endswith(f"-{member}")]
    if not chosen:
        names = ", ".join(source.name for source in sources[:30]) + " and more" * (len(sources) > 30)
        raise InputError(f"the suite {suite} has no member {member!r}; it has {names}")
    return chosen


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


def pinned_sources(pins: Sequence[Pin], corpus: list[Path] | None) -> dict[Pin, Source]:
    """With a corpus nothing is ever downloaded, though earlier downloads fill its gaps."""
    collection = Collection.from_environment()
    if not corpus:
        return {pin: pinned_source(pin, collection) for pin in pins}
    files = find_in_corpus(pins, corpus)
    if missing := [pin for pin in pins if pin not in files and not collection.path(pin).is_file()]:
        others = f" and {len(missing) - 1} more of the {len(pins)}" if missing[1:] else ""
        hint = "; waco fetch downloads the collection's matrices" if missing[0].group else ""
        raise InputError(f"--corpus {', '.join(map(str, corpus))} lacks {missing[0]}{others}{hint}")
    downloaded = replace(collection, offline=True, cache=collection.folder.parent)
    return {pin: pinned_source(pin, files.get(pin) or downloaded) for pin in pins}


def find_in_corpus(pins: Sequence[Pin], corpus: list[Path]) -> dict[Pin, Path]:
    """A file is found by its name, at any depth. One in a namesake's group folder is not taken."""
    named: dict[str, list[Path]] = {}
    for folder in corpus:
        if not folder.is_dir():
            raise InputError(f"--corpus names a folder, and {folder} is none")
        for file in matrix_files(folder.absolute()):
            named.setdefault(readers.stem(file), []).append(file)
    return {pin: best for pin in pins if (best := _best(pin, named.get(pin.name, [])))}


def _best(pin: Pin, files: Sequence[Path]) -> Path | None:
    own = [file for file in files if pin.group in file.parts[-3:-1]]
    groups = {namesake.group for namesake in pins_named(pin.name)}
    return next(iter(own or [file for file in files if groups.isdisjoint(file.parts[-3:-1])]), None)


def pinned_source(pin: Pin, place: Path | Collection) -> Source:
    return Source(
        name=pin.name,
        family=pin.family,
        load=partial(_load, pin, place),
        order=len(pin.shape) or 2,
        split=pin.split,
        credit=pin.credit,
        kind=pin.kind,
        pinned_hash=pin.pattern_hash,
        download=partial(place.download, pin) if isinstance(place, Collection) and pin.group else None,
    )


def _load(pin: Pin, place: Path | Collection) -> Sparse:
    if isinstance(place, Path):
        return read_copy(pin, place)
    return Sparse.from_scipy(read_sized(pin, place.download(pin)))
