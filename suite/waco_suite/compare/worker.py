"""The program that runs one side's code, as its caller asks.

It is started by its path, and reaches a revision of this project through the public interface alone, so it
serves any commit. The operands, the timer and the check are the caller's, and no revision can change them.
"""

import os
import runpy
import site
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

_PACKAGES = ("waco", "waco_kernels", "waco_baselines", "waco_accelerators", "waco_suite")
_BATCHES = 3
_TURN_SECONDS = 0.05


class Project:
    """A revision of this project, built into `root`, or with None the installed one."""

    _blank = np.nan
    timer: dict[str, Any]
    """The names in the caller's `timer.py`. Importing it would hide the revision's own package."""

    def __init__(self, root: Path | None) -> None:
        self._root = root
        sys.path[:0] = [str(root)] if root else []
        # Loaded now, so that tuning isn't charged for it.
        import waco

        self._waco = waco

    def load(self, matrix: Any, op: str, threads: int, operands: list[np.ndarray], shape: tuple) -> bool:
        name, _, width = op.partition(":")
        self._task = (matrix, name)
        self._options: dict[str, Any] = {"width": int(width) if width else None, "threads": threads}
        self._given = (*operands, np.zeros(shape, matrix.dtype))
        return True

    def tune(self) -> tuple[str, float, np.ndarray]:
        """The schedule, the seconds that finding it took, and what its call computes."""
        began = time.perf_counter()
        call, schedule = self._tune()
        seconds = time.perf_counter() - began
        *operands, out = map(_aligned_copy, self._given)
        return str(schedule), seconds, self._result(partial(call, *operands, out=out))

    def build(self, schedules: list[str | None]) -> None:
        """The former arrays are freed only afterwards, so that the new ones lie elsewhere."""
        *operands, out = map(_aligned_copy, self._given)
        self._calls = {each: partial(self._compile(each), *operands, out=out) for each in schedules}

    def time(self, schedule: str | None) -> tuple[int, float]:
        """How many calls were timed, and the seconds of one."""
        call, began = self._calls[schedule], time.perf_counter()
        # This warms up too: the other side has filled the caches, and this one's threads have just woken.
        calls = self.timer["batch_size"](call.func, call.args, call.keywords["out"], clock=time.perf_counter)
        times = [self._batch(call, calls)]
        while len(times) < _BATCHES and time.perf_counter() - began < _TURN_SECONDS:
            times.append(self._batch(call, calls))
        return calls * len(times), min(times)

    def time_scaled(self, schedule: str | None, factor: float) -> float:
        """After a call on the timed values, the seconds of one with an operand scaled by a power of two."""
        call = self._calls[schedule]
        call()
        call.args[0][...] *= factor
        seconds = self._batch(call, 1)
        call.args[0][...] /= factor
        return seconds

    def check(self, schedule: str | None) -> np.ndarray:
        return self._result(self._calls[schedule])

    def check_again(self, schedule: str | None, values: list[np.ndarray]) -> np.ndarray:
        """On new `values` in the timed arrays, with the output holding what `check` left there."""
        call = self._calls[schedule]
        _overwrite(call.args, values)
        call()
        self._require_unchanged(call.args, values)
        _overwrite(call.args, self._given[:-1])
        return call.keywords["out"]

    def _batch(self, call: partial, calls: int) -> float:
        return self.timer["time_batch"](call.func, call.args, call.keywords["out"], calls, time.perf_counter)

    def _require_unchanged(self, operands: Sequence[np.ndarray], values: Sequence[np.ndarray]) -> None:
        if not all(map(np.array_equal, operands, values)):
            raise RuntimeError("it changed its inputs")

    def _result(self, call: partial) -> np.ndarray:
        call.keywords["out"].fill(self._blank)
        call()
        self._require_unchanged(call.args, self._given[:-1])
        for name, file in _loaded_files():
            if self._root and self._is_stray(name, file):
                raise RuntimeError(f"{name} was loaded from {file}, which is not the revision's")
        return call.keywords["out"]

    def _is_stray(self, module: str, file: str) -> bool:
        return module.partition(".")[0] in _PACKAGES and not _is_within(file, self._root)

    def _tune(self) -> tuple[Callable[..., object], object]:
        op = self._waco.tune(*self._task, **self._options, cache=False)
        return op, op.schedule

    def _compile(self, schedule: str | None) -> Callable[..., object]:
        return self._waco.compile(*self._task, **self._options, schedule=schedule)


class OwnMethod(Project):
    """A method file in a revision of the user's repository. The harness around it is the installed one."""

    def __init__(self, root: Path, file: Any, working_tree: Path, packages: Path, copies: set[str]) -> None:
        import scipy.sparse  # noqa: F401 (Its libraries are the harness's.)

        from waco_baselines.own import load_file
        from waco_baselines.own.libraries import loaded_libraries

        self._root, self._home, self._working_tree = root, root.parent, working_tree
        self._loaded, self._copies = loaded_libraries, copies
        preloaded = {
            Path(name).resolve() for name in os.environ.get("LD_PRELOAD", "").replace(":", " ").split()
        }
        self._not_the_methods = loaded_libraries() - preloaded
        # The user's packages may be installed from the working tree, and the revision's must hide them.
        usual = list(sys.path)
        site.addsitedir(str(packages))
        built = [folder for folder in sys.path if folder not in usual]
        sys.path[:] = [*built, *(str(root / name) for name in ("", "src", "python")), *usual]
        self._method = load_file(file)

    def libraries(self) -> set[Path]:
        return self._loaded() - self._not_the_methods

    def load(self, matrix: Any, op: str, threads: int, operands: list[np.ndarray], shape: tuple) -> bool:
        from waco_kernels.notation.problem import Problem
        from waco_kernels.runtime.target import Target
        from waco_kernels.tensor.sparse import Sparse

        super().load(matrix, op, threads, operands, shape)
        sparse, problem = Sparse.from_scipy(matrix), Problem.parse(op, matrix.dtype)
        self._sparse_arrays = (*sparse.coordinates, sparse.values)
        self._sparse_copies = [array.copy() for array in self._sparse_arrays]
        self._prepare = partial(self._method.prepare, sparse, problem, Target.detect(threads))
        return self._method.supports(problem) and getattr(self._method, "applies", lambda _: True)(sparse)

    def _require_unchanged(self, operands: Sequence[np.ndarray], values: Sequence[np.ndarray]) -> None:
        super()._require_unchanged((*operands, *self._sparse_arrays), (*values, *self._sparse_copies))

    def _is_stray(self, module: str, file: str) -> bool:
        package = module.partition(".")[0]
        if package in (*_PACKAGES, "__main__", "__mp_main__") or _is_within(file, self._home):
            return False
        at_work = _is_within(file, self._working_tree) and not _is_within(file, Path(sys.prefix))
        return at_work or package in self._copies

    def _tune(self) -> tuple[Callable[..., object], object]:
        self._prepared = self._prepare()
        self._blank = 0.0 if self._prepared.reads_output else np.nan
        return self._prepared.call, self._prepared.schedule

    def _compile(self, schedule: str | None) -> Callable[..., object]:
        return self._prepared.call


def _overwrite(operands: Sequence[np.ndarray], values: Sequence[np.ndarray]) -> None:
    for operand, each in zip(operands, values, strict=True):
        operand[...] = each


def _aligned_copy(array: np.ndarray) -> np.ndarray:
    raw = np.empty(array.nbytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    copy = raw[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def _loaded_files() -> Iterator[tuple[str, str]]:
    for name, module in list(sys.modules.items()):
        # Some libraries' modules make up attributes on demand, and only the dictionary is safe to ask.
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
            yield name, file


def _is_within(file: str, folder: Path | None) -> bool:
    return file.startswith(f"{folder}{os.sep}")


def serve(descriptor: int) -> None:
    """The first request makes the side, and the others name its methods."""
    # A program started by the revision would otherwise hold the line open, and hide the worker's death.
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    while True:
        request, arguments = connection.recv()
        try:
            if request == "start":
                timer, root, file, *rest = arguments
                side, value = OwnMethod(root, file, *rest) if file else Project(root), None
                side.timer = runpy.run_path(timer)
            else:
                value = getattr(side, request)(*arguments)
            connection.send(("", value))
        except Exception as error:
            connection.send((" ".join(f"{type(error).__name__}: {error}".split()), None))


if __name__ == "__main__":
    serve(int(sys.argv[1]))
