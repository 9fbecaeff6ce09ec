"""A whole schedule as functions: for each part, one for each stage that it needs."""

from collections.abc import Callable
from functools import partial, reduce

from waco_kernels.ir.arguments import Field
from waco_kernels.ir.program import Function, Let, Program, Stage, Step
from waco_kernels.ir.types import Scalar, Type
from waco_kernels.ir.values import SELECTIONS, SUM, Binary, Operator, across, less, real, unequal
from waco_kernels.lowering import finishing, turning
from waco_kernels.lowering.generality import SPECIFIC, Generality
from waco_kernels.lowering.loops import lower_loops
from waco_kernels.lowering.ranges import hand_out
from waco_kernels.lowering.scope import Arithmetic, Scope
from waco_kernels.lowering.sharing import lower_shared
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import CODED, SHARED


def lower(
    nests: list[Nest], vector_bytes: int, general: Generality = SPECIFIC, arithmetic: Arithmetic | None = None
) -> Program:
    """Each part takes as arguments those of the `general` settings that it can."""
    dtype, reduction = nests[0].problem.dtype, SELECTIONS.get(nests[0].expression.reduction, SUM)
    arithmetic = arithmetic or Arithmetic(
        stored=Scalar(dtype.name), summed=Scalar(dtype.name), reduction=reduction
    )
    vector, steps = vector_bytes // dtype.itemsize, []
    for number, nest in enumerate(each.straightened for each in nests):
        generality = general.possible(nest)
        for stage, emit, needed in (
            (Stage.CLEAR, _prepare, _needs_clearing(nest) or turning.turns_beforehand(nest)),
            (Stage.COMPUTE, _compute, True),
            (Stage.FINISH, finishing.finish, finishing.needs_finishing(nest)),
        ):
            if needed:
                function = _function(Scope(nest, vector, arithmetic, generality), emit)
                shared = stage != Stage.COMPUTE or nest.part.parallel is not None
                steps.append(Step(number, stage, function, shared))
    steps.sort(key=lambda step: step.stage)
    return Program(tuple(steps), Type(arithmetic.summed, vector))


def _needs_clearing(nest: Nest) -> bool:
    return not (nest.direct or nest.private or nest.in_pieces)


def _prepare(scope: Scope) -> None:
    turning.turn_beforehand(scope)
    if _needs_clearing(scope.nest):
        finishing.clear(scope)


def _compute(scope: Scope) -> None:
    turning.open_shared(scope)
    if scope.nest.private:
        finishing.open_private_copy(scope)
    if scope.nest.part.values == SHARED:
        lower_shared(scope)
    elif scope.nest.part.values == CODED:
        _lower_coded(scope)
    else:
        lower_loops(scope)


def _lower_coded(scope: Scope) -> None:
    """The same loops twice. In the first, the compiler knows that the table fits one vector."""
    with scope.code.when(less(scope.number(Field.DISTINCT), scope.vector + 1)):
        lower_loops(scope)
        loops = scope.code.statements
    with scope.code.otherwise():
        scope.code.statements += loops


def _function(scope: Scope, emit: Callable[[Scope], None]) -> Function:
    emit(scope)
    summed, probes = scope.arithmetic.summed, scope.probes.values()
    scope.code.statements[:0] = [Let(probe, real(summed, 0.0, probe.lanes)) for probe in probes]
    alarms = [unequal(across(Operator.ADD, probe), real(summed, 0.0)) for probe in probes]
    function = scope.code.function(redo=reduce(partial(Binary, Operator.OR), alarms) if alarms else 0)
    return hand_out(scope, function, scope.handed) if scope.handed else function
