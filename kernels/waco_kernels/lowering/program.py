"""A whole schedule as functions, grouped into phases that a barrier separates."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from waco_kernels.lowering import finishing, staging
from waco_kernels.lowering.loops import lower_loops
from waco_kernels.lowering.scope import Scope
from waco_kernels.lowering.tree import Do, Function, Let
from waco_kernels.runtime.target import VectorUnit
from waco_kernels.schedule.nest import Nest

_LINE = 64


@dataclass(frozen=True)
class Step:
    """One function, run for each share of the work, or only for the first."""

    part: int
    function: Function
    shared: bool


@dataclass(frozen=True)
class Program:
    phases: tuple[tuple[Step, ...], ...]


def lower(nests: list[Nest], unit: VectorUnit) -> Program:
    def step(name: str, number: int, emit: Callable[[Scope], None], shared: bool = True) -> Step:
        scope = Scope(nests[number], unit)
        emit(scope)
        probes = [Let(f"real{lanes}", probe, "{0}") for lanes, probe in scope.probes.items()]
        verdict = " || ".join(f"across{lanes}({probe}) != 0" for lanes, probe in scope.probes.items())
        body = [*probes, *scope.code.statements, Do(f"return {verdict or 0}")]
        return Step(
            number, Function(f"{name}_part{number}", tuple(scope.code.parameters.values()), body), shared
        )

    numbered = list(enumerate(nests))
    phases = (
        [step("clear", n, finishing.clear) for n, nest in numbered if not nest.direct and not nest.private],
        [step("compute", n, _compute, nest.part.parallel is not None) for n, nest in numbered],
        [step("finish", n, finishing.finish) for n, nest in numbered if finishing.needs_finishing(nest)],
    )
    return Program(tuple(tuple(phase) for phase in phases if phase))


def _compute(scope: Scope) -> None:
    if scope.nest.private:
        length = finishing.private_length(scope)
        scope.code.statements.append(
            Let("real *restrict", "mine", f"{finishing.private_copies(scope)} + share * {length}")
        )
        scope.code.do(f"clear_reals(mine, {length})")
    lower_loops(scope)


def scratch_layout(
    nests: list[Nest], rows: list[int], shares: int, start: int
) -> tuple[list[dict[str, int]], int]:
    """Where each part's queue, private outputs and panels lie in a call's scratch memory, and its size.

    The first `start` bytes are zeroed for each call, and hold the queues.
    """
    places, end = [], start
    for number, (nest, count) in enumerate(zip(nests, rows, strict=True)):
        sizes = nest.sizes | {nest.row: count}
        lengths = {
            f"panel{n}": sizes[access.indices[0]] * nest.splits[access.indices[1]]
            for n, access in enumerate(staging.copied(nest))
        }
        if nest.private:
            lengths["private"] = math.prod(sizes[index] for index in nest.expression.output.indices)
        places.append({"queue": number * _LINE})
        for name, length in lengths.items():
            places[-1][name] = end
            end += shares * -(-length * nest.problem.dtype.itemsize // _LINE) * _LINE
    return places, end if end > start or any(nest.part.chunk for nest in nests) else 0
