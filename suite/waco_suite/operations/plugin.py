"""An operation that a Python file defines, by its operands, its reference and its flops."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import scipy.sparse

from waco_baselines.method import PluginProblem
from waco_baselines.own.file import MethodFile
from waco_baselines.own.python_method import run_module, running_users_code
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import OPERATIONS, Problem
from waco_kernels.runtime.memory import aligned_copy
from waco_kernels.tensor.sparse import Sparse
from waco_suite.operations.labels import SHIPPED, full_label, name_and_width, read_problem

_REQUIRED = ("operands", "reference", "flops")


@dataclass(frozen=True)
class Plugin:
    """Its text is read once, and travels to every worker and host."""

    file: MethodFile

    @staticmethod
    def read(path: Path) -> "Plugin":
        if path.suffix.lower() != ".py" or not path.is_file():
            raise InputError(f"--op-file takes a .py file, and {path} is none")
        return Plugin(MethodFile.read(path))

    @staticmethod
    def shipped(name: str) -> "Plugin":
        return Plugin.read(Path(__file__).with_name(f"{name}.py"))

    @property
    def name(self) -> str:
        return str(getattr(self._module, "name", self.file.path.stem)).lower()

    def problem(self, label: str, dtype: str) -> PluginProblem:
        width, default = name_and_width(label)[1], getattr(self._module, "width", None)
        if default is None and width is not None:
            raise InputError(f"{self.name} takes no width")
        order = getattr(self._module, "order", 2)
        if order not in (2, 3) or not isinstance(default, int | None):
            raise InputError(f"{self.file.path}: order must be 2 or 3, and width a whole number")
        return PluginProblem(self.name, np.dtype(dtype), default if width is None else width, order)

    def applies(self, sparse: Sparse) -> bool:
        return not self.has("applies") or bool(self.call("applies", sparse.to_scipy()))

    def matrix(self, sparse: Sparse) -> Sparse:
        """The sparse operand that the methods prepare."""
        if not self.has("matrix"):
            return sparse
        made = Sparse.from_scipy(self.call("matrix", sparse.to_scipy()))
        return made.with_values(aligned_copy(made.values.astype(sparse.values.dtype)))

    def operands(self, sparse: Sparse, problem: PluginProblem, seed: int) -> tuple[Any, ...]:
        """Aligned row-major arrays and sorted CSR arrays, with real numbers in the problem's dtype."""
        made = self.call("operands", sparse.to_scipy(), problem.width, np.random.default_rng([seed, 1]))
        given = made if isinstance(made, tuple | list) else (made,)
        operands = tuple(_operand(each, problem.dtype) for each in given)
        if not any(each.dtype == problem.dtype for each in operands):
            raise InputError(f"{self.name} needs an operand of real numbers, to change between the checks")
        return operands

    def flops(self, sparse: Sparse, operands: Sequence[Any]) -> float:
        if not 0 <= (count := float(self.call("flops", sparse.to_scipy(), *operands))) < math.inf:
            raise InputError(f"flops() of the operation {self.name} gave {count}")
        return count

    def has(self, function: str) -> bool:
        return callable(getattr(self._module, function, None))

    def call(self, function: str, *arguments: Any) -> Any:
        with running_users_code(f"{function}() of the operation {self.name}", str(self.file.path)):
            return getattr(self._module, function)(*arguments)

    @property
    def _module(self) -> ModuleType:
        return _load(self.file)


def name_plugins(paths: Iterable[Path], labels: Iterable[str]) -> dict[str, Plugin]:
    """The users' files, and the shipped plug-ins that the labels name."""
    named: dict[str, Plugin] = {}
    for plugin in map(Plugin.read, {path.resolve(): path for path in paths}.values()):
        name, path = plugin.name, plugin.file.path
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
            raise InputError(f"{path}: an operation's name is letters, digits, _ and -, not {name!r}")
        replaces = name in SHIPPED and plugin.file.hash != Plugin.shipped(name).file.hash
        if name in (*OPERATIONS, *named) or replaces:
            raise InputError(f"{path}: there is already an operation named {name}; rename it")
        named[name] = plugin
    wanted = {name_and_width(label)[0] for label in labels}
    return {name: Plugin.shipped(name) for name in SHIPPED if name in wanted} | named


def plugin_of(label: str, plugins: Mapping[str, Plugin]) -> Plugin | None:
    return plugins.get(name_and_width(label)[0])


def problem_of(label: str, dtype: str, plugins: Mapping[str, Plugin]) -> Problem | PluginProblem:
    plugin = plugin_of(label, plugins)
    return plugin.problem(label, dtype) if plugin else read_problem(label, dtype)


def full_labels(labels: Sequence[str], plugins: Mapping[str, Plugin]) -> tuple[str, ...]:
    """As a run stores them, and then each plug-in that none of them names."""
    named = {name_and_width(label)[0] for label in labels}
    found = []
    for label in (*labels, *(name for name in plugins if name not in named)):
        plugin = plugin_of(label, plugins)
        found.append(plugin.problem(label, "float32").label if plugin else full_label(label))
    return tuple(dict.fromkeys(found))


@cache
def _load(file: MethodFile) -> ModuleType:
    module = run_module(file)
    if missing := [name for name in _REQUIRED if not callable(getattr(module, name, None))]:
        raise InputError(f"{file.path} defines no {missing[0]}(); an operation has {', '.join(_REQUIRED)}")
    return module


def _operand(given: Any, dtype: np.dtype) -> Any:
    if scipy.sparse.issparse(given):
        sparse = Sparse.from_scipy(given)
        matrix = sparse.to_scipy().astype(dtype)
        matrix.data, matrix.indices, matrix.indptr = map(
            aligned_copy, (matrix.data, matrix.indices, matrix.indptr)
        )
        return matrix
    array = np.asarray(given)
    if array.dtype.kind not in "biuf":
        raise InputError(f"an operand is an array of real numbers or integers, not {type(given).__name__}")
    return aligned_copy(array.astype(dtype) if array.dtype.kind == "f" else array)
