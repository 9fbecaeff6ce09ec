"""From a revision to code that a worker can run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from waco_baselines.own import MethodFile
from waco_baselines.own.file import kind_of
from waco_kernels.errors import InputError
from waco_suite.compare.building import BuildFailure, installed_packages
from waco_suite.compare.checkout import Revision, check_out
from waco_suite.compare.paired_timing import Side
from waco_suite.compare.plan import Plan
from waco_suite.compare.strays import OwnLibraries


@contextmanager
def open_side(revision: Revision, plan: Plan) -> Iterator[Side]:
    """Raises `BuildFailure` for a revision that has no code to time."""
    if plan.method_file is None and not (revision.holds("setup.py") and revision.holds("waco/__init__.py")):
        raise BuildFailure(f"{revision} is not a revision of waco-bench; name your method with --method-file")
    with check_out(revision, build=plan.method_file is None, command=plan.build) as code:
        cache = code.with_name("kernels")
        if plan.method_file is None:
            yield Side(code, cache)
            return
        own = OwnLibraries.find(str(revision), code, revision.repository, built=plan.build is not None)
        file, borrowed = _method_file(revision, code, plan.method_file, built=plan.build is not None)
        own.check_flags(file)
        yield Side(code, cache, file, own, installed_packages(code), borrowed)


def _method_file(revision: Revision, code: Path, name: Path, *, built: bool) -> tuple[MethodFile, bool]:
    """A wrapper is often younger than its library, so the working tree lends it to a revision without it."""
    path, stand_in = code / name, revision.repository / name
    if path.is_file():
        if not path.resolve().is_relative_to(code.parent.resolve()):
            raise InputError(f"{revision} has {name} as a link to {path.resolve()}, outside its tree")
        return MethodFile.read(path), False
    if kind_of(name) == "library":
        hint = "once --build has run" if built else "; give the command that makes it with --build"
        raise BuildFailure(f"{revision} has no file {name}{' ' * built}{hint}")
    if not stand_in.is_file():
        raise BuildFailure(f"{revision} has no file {name}, nor has the working tree")
    path.parent.mkdir(parents=True, exist_ok=True)
    return MethodFile.read(path, stand_in), True
