"""A method written in C or C++, against the declarations of `method.h`."""

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from waco_baselines.method import Prepared
from waco_baselines.own.calling import OPERATION_FUNCTION, bind, header, keeping_subnormals
from waco_baselines.own.dependencies import link_folders
from waco_baselines.own.file import MethodFile, line_marker
from waco_baselines.own.libraries import linked_libraries
from waco_kernels.errors import CompilerError, InputError
from waco_kernels.notation.problem import OPERATIONS, Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.build import Library, build_library
from waco_kernels.runtime.target import Target
from waco_kernels.runtime.toolchain import Compiler
from waco_kernels.tensor.sparse import Sparse

_PROCESS_WIDE_FLAGS = ("-ffast-math", "-Ofast", "-funsafe-math-optimizations", "-mdaz-ftz")
_CXX = {"gcc": "g++", "clang": "clang++", "icx": "icpx"}


@dataclass(frozen=True)
class CMethod:
    file: MethodFile
    compiler: str | None = None
    _built: set[Path] = field(default_factory=set, init=False, compare=False)
    peer = False

    @property
    def name(self) -> str:
        return self.file.stem

    @property
    def description(self) -> str:
        return f"A {self.file.kind} method from {self.file.path.name}"

    @property
    def links(self) -> dict[str, Path]:
        """In all that it has compiled so far."""
        return {name: found for path in self._built for name, found in linked_libraries(path).items()}

    @property
    def libraries(self) -> set[Path]:
        return set(self.links.values())

    def supports(self, problem: Problem) -> bool:
        """Compiles it, so that a mistake in the file is told before anything is timed."""
        library = self._build(problem, Target.detect(1, self.compiler))
        functions = [f"waco_{name}" for name in OPERATIONS]
        defines = any(hasattr(library.handle, name) for name in functions)
        if not (defines or re.search(OPERATION_FUNCTION, self.file.text)):
            raise InputError(f"{self.file.path} defines none of {', '.join(functions)}")
        function = f"waco_{problem.name}"
        if hasattr(library.handle, function):
            return True
        # C++ takes a definition with other arguments for an overload, and mangles its name.
        if library.path.is_file() and f"_Z{len(function)}{function}".encode() in library.path.read_bytes():
            raise InputError(
                f"{self.file.path}: {function} has other arguments than in `waco methods --header`"
            )
        return False

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        phases = Phases()
        with phases("compile"):
            library = self._build(problem, target)
        return Prepared(
            bind(library.handle, library, sparse, problem, target.threads, phases),
            dict(phases.seconds),
            already_compiled=library.was_cached,
            notes={"flags": " ".join(self._flags(target)), "source hash": self.file.hash},
            code=self.file.text,
        )

    def _compiler(self, target: Target) -> Compiler:
        """For C++ it is $CXX, or else the C compiler's sibling, as g++-13 is gcc-13's."""
        if self.file.kind == "C":
            return target.compiler
        program = target.compiler.command[0]
        name, kind = Path(program).name, target.compiler.name
        sibling = program.removesuffix(name) + name.replace(kind, _CXX[kind]) if kind in name else _CXX[kind]
        command = os.environ.get("CXX", "").strip() or shlex.quote(sibling)
        try:
            return Compiler.find(command)
        except CompilerError:
            cause = f"needs a C++ compiler, and {command} doesn't run; install it, or name one in CXX"
            raise InputError(f"{self.file.path} {cause}") from None

    def _flags(self, target: Target) -> list[str]:
        own = self.file.flags
        if harmful := [flag for flag in own if flag in _PROCESS_WIDE_FLAGS]:
            raise InputError(
                f"{self.file.path}: {harmful[0]} would make every method in the process flush subnormals; "
                "use -fassociative-math -fno-signed-zeros -fno-trapping-math"
            )
        # Clang's OpenMP would be a second pool of threads, spinning while the other methods are timed.
        # gcc's unroll-and-jam leaves the usual loop over a constant width scalar, and several times slower.
        gcc = ["-fopenmp", "-fno-loop-unroll-and-jam"] if self._compiler(target).name == "gcc" else []
        return ["-O3", "-ffp-contract=fast", *target.unit.flags, *gcc, *own]

    def _build(self, problem: Problem, target: Target) -> Library:
        source = "\n".join(
            (
                f"/* {self.file.reading} */",
                f"#define WACO_FLOAT64 {int(problem.dtype == np.float64)}",
                f"#define WACO_WIDTH {problem.width or 1}",
                header(),
                header("launch.h"),
                line_marker(1, self.file.path.name),
                self.file.text,
                "",
            )
        )
        flags = [flag.replace("$HERE", str(self.file.path.parent)) for flag in self._flags(target)]
        # A library is to be loaded from where it was linked, and not from wherever one of its name lies.
        for folder in link_folders(self.file):
            flags += ["-Xlinker", "-rpath", "-Xlinker", str(folder.absolute())]
        try:
            # Each reading of the file compiles anew, so its object takes the place of the last one's.
            slot = f"{self.file.path} {problem.dtype} {problem.width or 1} {self.file.flags}"
            with keeping_subnormals():
                library = build_library(source, self._compiler(target), flags, slot)
        except CompilerError as error:
            raise self._explained(error) from error
        self._built.add(library.path)
        return library

    def _explained(self, error: CompilerError) -> Exception:
        if found := re.search(r"undefined symbol: (\S+)", str(error)):
            cause = f"nothing defines {found[1]}; name its library in a line // waco-flags: -lNAME"
        elif found := re.search(r"(\S+): cannot open shared object", str(error)):
            cause = f"the loader doesn't find {found[1]}; name its folder in a line // waco-flags: -LFOLDER"
        else:
            return CompilerError(f"{self.file.path}: {error}")
        return InputError(f"{self.file.path}: {cause}")
