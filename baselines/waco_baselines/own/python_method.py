"""A method written in Python, with all but `prepare` optional."""

import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from waco_baselines.method import Prepared
from waco_baselines.own.file import MethodFile
from waco_baselines.own.libraries import loaded_libraries
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse


@dataclass(frozen=True)
class PythonMethod:
    given: Any
    name: str
    description: str
    peer: bool
    notes: dict[str, str]
    code: str
    libraries: frozenset[Path] = frozenset()
    """Those that importing it loaded."""
    parameters: Mapping[str, object] = field(default_factory=dict)

    def supports(self, problem: Problem) -> bool:
        with running_users_code(f"supports() of the method {self.name}"):
            return not hasattr(self.given, "supports") or bool(self.given.supports(problem))

    def applies(self, sparse: Sparse) -> bool:
        return not hasattr(self.given, "applies") or bool(self.given.applies(sparse))

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        made = self.given.prepare(sparse, problem, target, **self.parameters)
        if not isinstance(made, Prepared):
            if not callable(made):
                raise InputError(f"prepare() must return a call or a Prepared, not {type(made).__name__}")
            made = Prepared(made, {})
        # The run stores these, and must not fail on a NumPy number after hours of timing.
        return replace(
            made,
            phases={str(name): float(seconds) for name, seconds in made.phases.items()},
            schedule=str(made.schedule),
            already_compiled=None if made.already_compiled is None else bool(made.already_compiled),
            threads=None if made.threads is None else int(made.threads),
            notes=self.notes | {str(name): str(note) for name, note in made.notes.items()},
            trace=tuple(None if seconds is None else float(seconds) for seconds in made.trace),
            code=made.code if callable(made.code) else str(made.code or self.code),
        )


def run_module(file: MethodFile) -> ModuleType:
    module = ModuleType(f"waco_own_{file.hash[:16]}")
    module.__file__ = str(file.path)
    sys.modules[module.__name__] = module
    # Last, so that a file beside it named like a library hides nothing.
    if str(file.path.parent) not in sys.path:
        sys.path.append(str(file.path.parent))
    with running_users_code(str(file.path), str(file.path)):
        exec(compile(file.text, file.path, "exec", dont_inherit=True), vars(module))
    return module


def from_text(file: MethodFile) -> PythonMethod:
    before = loaded_libraries()
    module = run_module(file)
    with running_users_code(str(file.path), str(file.path)):
        method = adapt(module, file.path.stem, file.path.name, {"source hash": file.hash}, file.text)
    method = replace(method, libraries=frozenset(loaded_libraries() - before))
    name = getattr(method.given, "name", None)
    return replace(method, name=name) if isinstance(name, str) else method


def adapt(given: Any, name: str, origin: str, notes: dict[str, str], code: str = "") -> PythonMethod:
    """From an object, a class, or a module that has `prepare`, `method` or one class with `prepare`."""
    if isinstance(given, ModuleType) and not hasattr(given, "prepare"):
        classes = [
            value
            for value in vars(given).values()
            if isinstance(value, type) and value.__module__ == given.__name__ and hasattr(value, "prepare")
        ]
        given = getattr(given, "method", classes[0] if len(classes) == 1 else None)
    if isinstance(given, type):
        given = given()
    if not callable(getattr(given, "prepare", None)):
        raise InputError(
            "it needs a function prepare(sparse, problem, target), one class with that method, "
            "or such an object named method"
        )
    description = str(getattr(given, "description", f"A Python method from {origin}"))
    return PythonMethod(given, name, description, bool(getattr(given, "peer", False)), notes, code)


@contextmanager
def running_users_code(what: str, file_name: str = "") -> Iterator[None]:
    """Its failure becomes one line, and what it prints stays out of a command's JSON."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except InputError as error:
        raise InputError(f"{what}: {error}") from error
    except (Exception, SystemExit) as error:
        lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each[0] == file_name]
        place = f", line {lines[-1]}" if lines else ""
        raise InputError(f"{what}{place}: {type(error).__name__}: {error}") from error
