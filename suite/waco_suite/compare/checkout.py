"""A git revision's files in the cache, built as it needs. The repository is only read."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from filelock import FileLock

from waco_kernels.errors import InputError
from waco_kernels.runtime.cache import cache_folder, in_use
from waco_suite.compare.building import Build, BuildFailure
from waco_suite.store.provenance import git

_SUBMODULE = re.compile(r"(?:^|\0)160000 commit (\w+)\t([^\0]+)")


@dataclass(frozen=True)
class Revision:
    """`name` is as the user typed it."""

    repository: Path
    name: str = field(compare=False)
    commit: str

    def __str__(self) -> str:
        return self.commit[:10] if self.commit.startswith(self.name) else f"{self.name} ({self.commit[:10]})"

    @staticmethod
    def find(folder: Path, name: str, *, or_run: bool = False) -> "Revision":
        """`or_run` says that the user may have meant a run's folder."""
        try:
            repository = Path(git(folder, "rev-parse", "--show-toplevel"))
        except InputError as error:
            cause = (
                f"{name} is no run folder, and " * or_run + f"{folder.absolute()} is no repository: {error}"
            )
            raise InputError(cause) from None
        try:
            found = git(repository, "rev-parse", "--verify", "--end-of-options", name)
            commit = git(repository, "rev-parse", "--verify", f"{found}^{{commit}}")
        except InputError:
            negation = "neither a run folder nor" if or_run else "not"
            raise InputError(f"{name} is {negation} a revision of {repository}") from None
        return Revision(repository, name, commit)

    @property
    def subject(self) -> str:
        """The first line of its message, fit for a terminal."""
        line = git(self.repository, "log", "-1", "--no-show-signature", "--format=%s", self.commit, "--")
        return "".join(each if each.isprintable() else " " for each in line)

    @property
    def parents(self) -> list["Revision"]:
        commits = git(self.repository, "rev-parse", f"{self.commit}^@").split()
        return [Revision(self.repository, commit, commit) for commit in commits]

    def holds(self, path: str) -> bool:
        return bool(git(self.repository, "ls-tree", self.commit, "--", path))

    def omits_changes(self) -> bool:
        """Whether this is the commit checked out, and the working tree has moved on from it."""
        changes = git(self.repository, "status", "--porcelain", "--untracked-files=no")
        return bool(changes) and git(self.repository, "rev-parse", "HEAD") == self.commit


def commits_between(old: Revision, new: Revision) -> list[Revision]:
    """Those after `old` on `new`'s line of first parents, the oldest first."""
    if git(new.repository, "rev-list", "--max-count=1", f"{new.commit}..{old.commit}"):
        raise InputError(f"{old} is not an ancestor of {new}; give the older revision first")
    if old.commit == new.commit:
        raise InputError(f"{old} and {new} are the same commit")
    return first_parents(old, new)


def first_parents(old: Revision, new: Revision) -> list[Revision]:
    listed = git(new.repository, "rev-list", "--first-parent", "--reverse", f"{old.commit}..{new.commit}")
    return [Revision(new.repository, commit, commit) for commit in listed.split()]


@contextmanager
def check_out(revision: Revision, *, build: bool, command: Build | None = None) -> Iterator[Path]:
    """The folder of the revision's files or, if it is to be built, its packages, held in the cache.

    The user's `command` runs in the files first, and in their final place, which a build may remember.
    """
    recipe = (build, sys.version, np.__version__, *map(os.environ.get, ("CC", "CFLAGS", "WACO_BANK")))
    key = hashlib.sha256(repr((*recipe, command and command.recipe())).encode()).hexdigest()[:8]
    home = cache_folder() / "revisions" / f"{revision.commit[:16]}-{key}"
    code = home / "code"
    with in_use(home):
        with FileLock(home / "lock"):
            if not (home / "ready").exists():
                for unfinished in filter(Path.is_dir, home.iterdir()):
                    shutil.rmtree(unfinished)
                files = home / "files" if build else code
                _export(revision.repository, revision.commit, files)
                if command:
                    _make_repository(revision, files)
                    command.run(revision, files)
                if build:
                    _build(revision, files, code)
                    shutil.rmtree(files)
                (home / "ready").touch()
        yield code


def _export(repository: Path, commit: str, files: Path) -> None:
    """With the submodules that the user has fetched."""
    files.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        # An index of our own leaves the user's index and working tree alone.
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        git(repository, "read-tree", commit, environment=index)
        git(repository, "checkout-index", "--all", f"--prefix={files}/", environment=index)
    for pinned, path in _SUBMODULE.findall(git(repository, "ls-tree", "-r", "-z", commit)):
        if (repository / path / ".git").exists():
            try:
                _export(repository / path, pinned, files / path)
            except InputError:
                cause = f"needs commit {pinned[:10]} of the submodule {path}; fetch it there"
                raise BuildFailure(f"{commit[:10]} {cause}") from None


def _make_repository(revision: Revision, files: Path) -> None:
    """Builds ask git for their version. The clone borrows the repository's objects."""
    empty = files.with_name("clone")
    git(files, "clone", "--quiet", "--shared", "--no-checkout", str(revision.repository), str(empty))
    (empty / ".git").rename(files / ".git")
    empty.rmdir()
    git(files, "update-ref", "--no-deref", "HEAD", revision.commit)
    git(files, "read-tree", "HEAD")


def _build(revision: Revision, files: Path, packages: Path) -> None:
    environment = {"WACO_BANK": "native", **os.environ}  # It will run on this CPU alone.
    for arguments in (["setup.py", "build", "--build-lib"], ["-m", "compileall", "-q"]):
        command = [sys.executable, *arguments, str(packages)]
        done = subprocess.run(
            command, cwd=files, env=environment, capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode:
            raise BuildFailure.from_log(revision, done.stdout + done.stderr, f"status {done.returncode}")
