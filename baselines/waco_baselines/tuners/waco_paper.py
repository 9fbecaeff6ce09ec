"""The paper's WACO as a method, so that its distance from `waco` can be measured."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from waco_baselines.common.native import loop_flags
from waco_baselines.common.tuning import from_tuning
from waco_baselines.method import Prepared
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse


def with_freedoms(problem: Problem, target: Target) -> Target:
    """The paper's kernels and its FixedCSR came from one compiler, which reorders sums."""
    flags = loop_flags(problem, target)
    if problem.name == "spmm" and target.compiler.name == "gcc":
        # gcc 12 would read every other dense row with gathers, which it spares fixed CSR.
        flags += ("-fno-loop-unroll-and-jam",)
    return replace(target, own_flags=flags)


@dataclass(frozen=True)
class WacoPaper:
    model: Path | None = None
    seed: int = 0
    name = "waco-paper"
    description = "A reimplementation of WACO as published: its space, network, walk and ten finalists"
    peer = False

    def supports(self, problem: Problem) -> bool:
        return problem.name is not None

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        from waco.model.storage import model_file
        from waco.search.paper import search_as_published

        # One option serves both tuners, and may be meant for the other alone.
        given = self.model is not None and model_file(self.model, str(problem.name), paper=True).is_file()
        model, target = self.model if given else None, with_freedoms(problem, target)
        tuning = search_as_published(sparse, problem, target, model=model, seed=self.seed)
        notes = {"model": tuning.model_hash or "none", "reimplementation": "of the paper's tuner"}
        return from_tuning(tuning, target, notes)
