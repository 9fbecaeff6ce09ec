"""The user's `--build` command, run in one revision's own tree."""

import contextlib
import os
import re
import shlex
import shutil
import site
import subprocess
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

from waco_baselines.own.libraries import file_hash
from waco_kernels.errors import InputError
from waco_suite.store.provenance import outside_git
from waco_suite.workers.supervisor import GUARD

_TAIL_LINES = 20
_BEGAN, _ENDED = "began", "ended"
_TOOLS = ("cc", "c++", "cmake")
_SETTINGS = re.compile(r"(CC|CXX|FC|\w*FLAGS|CMAKE_\w+|CPATH|(LD_)?LIBRARY_PATH|PKG_CONFIG_PATH|PATH)")
_COMPLAINT = re.compile(r"\berror\b[: ]|undefined reference|not found|\*\*\*", re.IGNORECASE)


class BuildFailure(InputError):
    """`tail` is the end of the build's log."""

    def __init__(self, message: str, tail: str = "") -> None:
        super().__init__(message)
        self.tail = tail

    @staticmethod
    def from_log(what: object, log: str, ending: str) -> "BuildFailure":
        lines = log.strip().splitlines()
        cause = next(filter(_COMPLAINT.search, lines), lines[-1] if lines else ending)
        return BuildFailure(f"{what} does not build: {cause.strip()[:300]}", "\n".join(lines[-_TAIL_LINES:]))


@dataclass(frozen=True)
class Build:
    command: str
    timeout: float

    def recipe(self) -> object:
        """What a build depends on besides the revision, so that an earlier one is used only if still true."""
        settings = sorted(item for item in os.environ.items() if _SETTINGS.fullmatch(item[0]))
        named = [*_TOOLS, os.environ.get("CC", ""), os.environ.get("CXX", "")]
        tools = [Path(found) for found in map(shutil.which, named) if found]
        words = re.findall(r"""(?<![\w.$}])/[^\s'";&|<>]+""", self.command)
        scripts = [Path(word) for word in words if word.endswith((".sh", ".py", ".cmake", ".mk"))]
        return self.command, settings, [file_hash(path) for path in (*tools, *scripts) if path.is_file()]

    def run(self, what: object, tree: Path) -> None:
        """It gets a Python environment beside the tree, so that pip installs for this revision alone."""
        python, log = tree.with_name("python"), tree.with_name("build.log")
        inherited = _make_environment(python)
        search_path = f"{python / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
        variables = outside_git() | {"PATH": search_path, "VIRTUAL_ENV": str(python), "PWD": str(tree)}
        tree.with_name(_BEGAN).touch()
        # Leaving the block closes the guard's input, and it ends all that the build has started.
        with (
            log.open("wb") as output,
            subprocess.Popen(GUARD, stdin=subprocess.PIPE, process_group=0) as guard,
        ):
            process = subprocess.Popen(
                ("/bin/sh", "-c", self.command),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=tree,
                env=variables,
                process_group=guard.pid,
            )
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(self.timeout)
            late = process.returncode is None
        tree.with_name(_ENDED).touch()
        if process.wait():
            text = log.read_text(errors="replace").replace(f"{tree}{os.sep}", "")
            failure = BuildFailure.from_log(what, text, f"--build exited with status {process.returncode}")
            message = f"{what} does not build within the --timeout of {self.timeout:g} s" if late else failure
            raise BuildFailure(str(message), f"{failure.tail}\n(The whole log is {log})".lstrip())
        inherited.unlink(missing_ok=True)


def written_by_build(tree: Path, path: Path) -> bool:
    """By its time, which is all that tells of a file that the build put elsewhere."""
    began, ended = (tree.with_name(name) for name in (_BEGAN, _ENDED))
    return ended.exists() and began.stat().st_mtime_ns < path.stat().st_mtime_ns <= ended.stat().st_mtime_ns


def installed_packages(tree: Path) -> Path:
    """Where a build's pip has put them."""
    python = str(tree.with_name("python"))
    return Path(sysconfig.get_path("purelib", "venv", {"base": python, "platbase": python}))


def _make_environment(folder: Path) -> Path:
    """Gives the file through which it sees the packages that are installed with this program."""
    venv.create(folder, symlinks=True)
    for name in ("pip", "pip3"):
        script = folder / "bin" / name
        script.write_text(f'#!/bin/sh\nexec {shlex.quote(str(folder / "bin/python"))} -m pip "$@"\n')
        script.chmod(0o755)
    link = installed_packages(folder) / "waco-inherited.pth"
    folders = [*site.getsitepackages(), *[site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)]
    link.write_text("".join(f"import site; site.addsitedir({each!r})\n" for each in folders))
    return link
