"""Keeping a revision to its own code. Two sides that share the repository's library can never differ."""

import json
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from waco_baselines.own import MethodFile
from waco_baselines.own.dependencies import linked_files
from waco_baselines.own.libraries import SHARED
from waco_kernels.errors import InputError
from waco_kernels.runtime.cache import cache_folder
from waco_suite.compare.building import written_by_build

# How a build file names a library that it makes.
_DECLARATIONS = {
    "CMakeLists.txt": r"(?i)\badd_library\s*\(\s*([\w.+-]+)(?![^)]*\b(?:IMPORTED|ALIAS|INTERFACE)\b)",
    "meson.build": r"\b(?:shared_|static_)?library\s*\(\s*'([\w.+-]+)'",
    **dict.fromkeys(("Makefile", "makefile", "GNUmakefile"), r"(?m)^(?:\S*/)?lib([\w+-]+)\.(?:so|a)\S*\s*:"),
}
_INCLUDE = re.compile(r"-(?:I|isystem|iquote)")


@dataclass(frozen=True)
class OwnLibraries:
    """The `names` of the libraries that a repository makes. They may lie only in the folder above `tree`.

    Unless the revision `has_built` some, whatever lies in the working tree is taken to be among them.
    """

    revision: str
    tree: Path
    working_tree: Path
    names: frozenset[str]
    has_built: bool

    @staticmethod
    def find(revision: str, tree: Path, working_tree: Path, *, built: bool) -> "OwnLibraries":
        files = [path for top in (tree, tree.with_name("python")) for path in top.rglob("*")]
        files += tree.parent.glob("build*/**/*")
        names = {name for path in files if (name := _library_name(path))}
        if not (has_built := built and bool(names)):
            for path in files:
                if (declaration := _DECLARATIONS.get(path.name)) and path.is_file():
                    names |= {f"lib{name}" for name in re.findall(declaration, path.read_text("latin-1"))}
        return OwnLibraries(revision, tree.resolve(), working_tree.resolve(), frozenset(names), has_built)

    def check_loaded(self, libraries: Iterable[Path]) -> None:
        for path in sorted(libraries):
            if self._is_stray(path):
                raise self._refusal(f"loaded {path}")

    def check_flags(self, file: MethodFile) -> None:
        """Static libraries, sources and headers are never loaded, so only the flags tell of them."""
        words = file.expanded_flags
        folders = [Path(word[found.end() :]) for word in words if (found := _INCLUDE.match(word))]
        for path in (*linked_files(file), *folders):
            path = (self.tree / path).resolve()
            if path.exists() and (self._is_stray(path) if _library_name(path) else self._has_its_own(path)):
                raise self._refusal(f"uses {path}")

    def _is_stray(self, path: Path) -> bool:
        if path.is_relative_to(self.tree.parent):
            return False
        is_made = _library_name(path) in self.names or written_by_build(self.tree, path)
        return is_made or (not self.has_built and self._is_at_work(path))

    def _has_its_own(self, path: Path) -> bool:
        return self._is_at_work(path) and (self.tree / path.relative_to(self.working_tree)).exists()

    def _is_at_work(self, path: Path) -> bool:
        """Python's environment and the cache may lie in the working tree too."""
        others = [Path(each).resolve() for each in (sys.prefix, sys.base_prefix, cache_folder())]
        inside = [each for each in others if each.is_relative_to(self.working_tree)]
        return path.is_relative_to(self.working_tree) and not any(map(path.is_relative_to, inside))

    def _refusal(self, deed: str) -> InputError:
        remedy = "name it by a path from the method's file, as in -L$HERE/build"
        if not self.has_built:
            remedy = f"make it in each revision's tree with --build, and {remedy}"
        elif deed.startswith("loaded"):
            remedy += ", and keep it off LD_LIBRARY_PATH"
        return InputError(
            f"{self.revision} {deed}, which belongs to the repository but lies outside that revision's tree, "
            f"so every revision would run the same code; {remedy}"
        )


@cache
def packages_installed_from(working_tree: Path) -> frozenset[str]:
    """The top-level names of the copies that pip made of the repository's Python code."""
    names = set()
    for found in metadata.distributions():
        address = urlsplit(json.loads(found.read_text("direct_url.json") or "{}").get("url", ""))
        if address.scheme == "file" and Path(unquote(address.path)).resolve() == working_tree:
            names |= {file.parts[0].partition(".")[0] for file in found.files or ()}
    return frozenset(
        names - {"", "__pycache__"} - {name for name in names if name.startswith("__editable__")}
    )


def _library_name(path: Path) -> str | None:
    if found := SHARED.fullmatch(path.name):
        return found[1]
    return path.stem if path.suffix == ".a" else None
