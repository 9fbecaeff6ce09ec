"""A method in a shared library that the user has built, with the functions of `method.h`."""

import ctypes
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from waco_baselines.method import Prepared
from waco_baselines.own.calling import OPERATION_FUNCTION, bind, header, keeping_subnormals
from waco_baselines.own.file import MethodFile
from waco_baselines.own.libraries import file_hash, linked_libraries
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import OPERATIONS, Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.build import Library, build_library
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse

_FLOAT64 = "_f64"


@dataclass(frozen=True)
class LibraryMethod:
    file: MethodFile
    compiler: str | None = None
    peer = False

    @property
    def name(self) -> str:
        return self.file.stem

    @property
    def description(self) -> str:
        return f"The shared library {self.file.path.name}"

    @property
    def links(self) -> dict[str, Path]:
        return linked_libraries(self.file.path)

    @property
    def libraries(self) -> set[Path]:
        return {self.file.path.resolve(), *self.links.values()}

    def supports(self, problem: Problem) -> bool:
        _launch(Target.detect(1, self.compiler))
        return hasattr(self._code, f"waco_{problem.name}{_suffix(problem)}")

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        phases = Phases()
        with phases("compile"):
            code, launch = self._code, _launch(target)
        call = bind(code, launch, sparse, problem, target.threads, phases, _suffix(problem))
        return Prepared(call, dict(phases.seconds), notes={"library hash": self.file.hash})

    @cached_property
    def _code(self) -> ctypes.CDLL:
        path = self.file.path
        # Unlike a source's text, the library doesn't travel to the workers.
        if not path.is_file() or file_hash(path) != self.file.hash:
            raise InputError(f"{path} has changed since the run began, or is not on this host")
        try:
            with keeping_subnormals():
                code = ctypes.CDLL(str(path))
        except OSError as error:
            raise InputError(f"can't load {path.name}: {error}") from error
        functions = [f"waco_{name}" for name in OPERATIONS]
        named = {*functions, *map(bytes.decode, re.findall(OPERATION_FUNCTION.encode(), path.read_bytes()))}
        if not any(hasattr(code, name + suffix) for name in named for suffix in ("", _FLOAT64)):
            raise InputError(
                f"{path} exports none of {', '.join(functions)}; define one as `waco methods --header` "
                "declares it, or call the library from a .c or .cpp file"
            )
        return code


def _launch(target: Target) -> Library:
    return build_library(header("launch.h"), target.compiler, ("-O2",))


def _suffix(problem: Problem) -> str:
    return _FLOAT64 if problem.dtype == np.float64 else ""
