"""One side of `best_kernels.py`. It uses only what every release has.

Each line of input names a method of `Side` and its arguments, in JSON, and gets a line in answer.
"""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

import waco
from waco.api import pose
from waco.search.survey import survey
from waco_kernels.measure import objective
from waco_kernels.measure.operands import aligned_empty, seeded_operands
from waco_kernels.measure.reference import Reference
from waco_kernels.measure.timer import time_batch
from waco_kernels.runtime.build import build_library
from waco_kernels.runtime.launch import make_launcher
from waco_kernels.runtime.target import Target

_BATCH_SECONDS = 1e-3
_CHECKED_PRODUCTS = 1 << 22
_READ = """
#include <stdint.h>
int read_output(const int64_t *lines, void *const *operands, int phase, int thread, int team) {
    const volatile char *bytes = operands[1];
    for (int64_t n = *lines * thread / team, end = *lines * (thread + 1) / team; n < end; n++) bytes[64 * n];
    return 0;
}
"""


class Side:
    def load(self, path: str, name: str, width: int | None, threads: int) -> None:
        self.matrix, self.op = scipy.sparse.load_npz(path), None
        self.sparse, self.problem = pose(self.matrix, name, width)
        self.target = replace(Target.detect(threads), openmp=False)  # The team of `waco.tune`'s operators.
        self.read = self._reader() if name == "spmm" else None

    def _reader(self) -> Callable[..., Any]:
        library = build_library(_READ, self.target.compiler, ("-O2",))
        lines = self.matrix.shape[0] * self.problem.width * self.matrix.dtype.itemsize // 64
        about = {"threads": self.target.threads, "openmp": False, "keep": library}
        return make_launcher(library.address("read_output"), [lines], self.problem, self.sparse, **about)

    def _time_and_read(self, call: Callable[..., Any], operands: Any, out: np.ndarray, calls: int) -> float:
        def both(*operands: Any, out: np.ndarray) -> None:
            call(*operands, out=out)
            self.read(*operands, out=out)

        return time_batch(both if self.read else call, operands, out, calls)

    def search(self, trials: int) -> dict[str, Any]:
        # A release whose race doesn't read the output would pick streaming stores, and then be charged.
        if not hasattr(objective, "then_read"):
            objective.time_batch = self._time_and_read
        start = time.perf_counter()
        tuning = survey(self.sparse, self.problem, self.target, trials=trials)
        return {"schedule": str(tuning.schedule), "search_seconds": time.perf_counter() - start}

    def build(self, schedule: str) -> None:
        about = {"width": self.problem.width, "threads": self.target.threads, "schedule": schedule}
        self.op = waco.compile(self.matrix, self.problem.name, **about)
        self.operands = seeded_operands(self.problem, self.sparse, 0)
        self.out = aligned_empty(self.problem.output_shape(self.sparse), self.problem.dtype)
        self.out.fill(np.nan)
        self.op(*self.operands, out=self.out)
        if wrong := Reference(self.problem, self.sparse, self.operands, _CHECKED_PRODUCTS).mismatch(self.out):
            raise AssertionError(f"{schedule}: {wrong}")

    def time(self) -> dict[str, float]:
        """The other side has filled the caches, and this one's threads have just woken."""
        timers = {"call": time_batch} | ({"call_and_read": self._time_and_read} if self.read else {})
        times = {}
        for name, timer in timers.items():
            about = self.op, self.operands, self.out
            calls = 1 + int(_BATCH_SECONDS / min(timer(*about, 1), timer(*about, 1)))
            times[name] = min(timer(*about, calls), timer(*about, calls))
        return times


if __name__ == "__main__":
    side = Side()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(side, method)(*arguments)), flush=True)
