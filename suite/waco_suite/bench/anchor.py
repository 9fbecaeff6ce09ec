"""A fixed kernel, timed after each round of a race. Between two runs, its change is the machine's."""

import math
from dataclasses import replace
from importlib.resources import files

import numpy as np

from waco_kernels.measure.timer import time_batch
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.build import build_library
from waco_kernels.runtime.launch import Call, make_launcher, wake_team
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse
from waco_suite.store.records import Sample

_MOST = 1 << 20  # Rows, columns and nonzeros.
# Nonzeros and rows for a thread in one call. Beside them the launcher, which may change, costs nothing.
_LEAST_WORK = 500_000


class Anchor:
    """Plain CSR SpMV on the start of the case's pattern, by the team and by one thread.

    A neighbour that takes one core slows the first alone. With no compiler there is no anchor.
    """

    def __init__(self, sparse: Sparse, target: Target) -> None:
        self._threads, self._calls = target.threads, list[tuple[Call, int]]()
        self._times: list[list[float]] = []
        self._arrays = [np.zeros(1, np.float32)], np.zeros(1, np.float32)
        if not target.has_compiler:
            return
        source = files(__package__).joinpath("anchor.c").read_text("utf-8")
        library = build_library(source, target.compiler, ("-O2", "-falign-loops=32"))
        pointers = np.minimum(sparse.pointers[: _MOST + 1], _MOST).astype(np.int32)
        columns, rows = (sparse.indices[0][: pointers[-1]] % _MOST).astype(np.int32), len(pointers) - 1
        dense = [np.ones(length, np.float32) for length in (len(columns), min(sparse.shape[1], _MOST), rows)]
        # The launcher asks for a problem, whose operands the kernel ignores.
        unused = (
            Problem.parse("spmv", "float32"),
            Sparse.from_coordinates((1, 1), [np.zeros(1, np.int64)] * 2, np.ones(1)),
        )
        for team in dict.fromkeys((target.threads, 1)):
            repeats = math.ceil(team * _LEAST_WORK / max(100, len(columns) + rows))
            arguments = [pointers, columns, *dense, rows, repeats]
            call = make_launcher(library.address("anchor"), arguments, *unused, threads=team, keep=library)
            self._calls.append((call, repeats))

    def sample(self) -> None:
        wake_team(self._threads)
        self._times.append([])
        for call, repeats in self._calls:
            time_batch(call, *self._arrays, 1)
            self._times[-1].append(time_batch(call, *self._arrays, 1) / repeats)

    def added_to(self, samples: list[Sample]) -> list[Sample]:
        if not self._calls:
            return samples
        times = (self._times[sample.round] for sample in samples)
        return [
            replace(sample, anchor_seconds=each[0], serial_anchor_seconds=each[-1])
            for sample, each in zip(samples, times, strict=True)
        ]
