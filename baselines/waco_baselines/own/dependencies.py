"""The user's own files that a method needs besides its text, so that a change to one is noticed."""

from collections.abc import Iterator
from itertools import pairwise
from modulefinder import ModuleFinder
from pathlib import Path

from waco_baselines.own.file import MethodFile
from waco_baselines.own.libraries import SHARED, file_hash
from waco_kernels.errors import InputError

_HEADERS = (".h", ".hh", ".hpp", ".hxx")


def local_dependencies(file: MethodFile) -> dict[str, str]:
    """Each one's hash, by its path from the method's folder or else by its name."""
    folder, found = file.path.parent, {}
    for path in sorted(_imported(file) if file.kind == "Python" else linked_files(file)):
        if path != file.path and path.is_file():
            name = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name
            found[name] = file_hash(path)
    return found


def _imported(file: MethodFile) -> list[Path]:
    """The modules beside it, wherever in the code they are imported. None of them is run."""
    finder = ModuleFinder([str(file.path.parent)])
    try:
        finder.run_script(str(file.path))
    except SyntaxError as error:
        raise InputError(f"{file.path} imports a faulty module: {error}") from error
    return [Path(name) for module in finder.modules.values() if (name := vars(module)["__file__"])]


def linked_files(file: MethodFile) -> Iterator[Path]:
    """The files that its flags name, the libraries under -L, and the headers under -I$HERE. Not all exist."""
    folders = link_folders(file)
    for flag, word in zip(file.flags, file.expanded_flags, strict=True):
        if word.startswith("-l"):
            names = [f"lib{word[2:]}{suffix}" for suffix in (".so", ".dylib", ".a")]
            yield from (folder / name for folder in folders for name in names)
        elif flag.startswith("-I$HERE"):
            yield from (path for path in Path(word[2:]).rglob("*.h*") if path.suffix in _HEADERS)
        elif not word.startswith("-"):
            yield Path(word)


def link_folders(file: MethodFile) -> list[Path]:
    """Those of -L, and of the shared libraries that its flags name."""
    words = file.expanded_flags
    folders = [Path(word[2:] or after) for word, after in pairwise([*words, ""]) if word.startswith("-L")]
    return folders + [Path(word).parent for word in words if word[:1] != "-" and SHARED.fullmatch(word)]
