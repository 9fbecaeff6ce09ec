"""Families for a matrix whose dense operands or result are column-major, as in `C[j,i] = A[i,k] * B[j,k]`."""

from dataclasses import replace
from functools import lru_cache

from waco_kernels.notation.orders import column_major
from waco_kernels.notation.problem import Problem
from waco_kernels.schedule.value import (
    DIAGONAL,
    LANES,
    MASK,
    SLOT,
    UNROLLED,
    Axis,
    Level,
    Loop,
    Part,
    Schedule,
)
from waco_kernels.space.families.frame import (
    BITS,
    Family,
    Frame,
    Settings,
    counted,
    divided,
    inner,
    order,
    outer,
    schedule,
)
from waco_kernels.space.knobs import Knob, knob
from waco_kernels.targets.units import UNITS

# Rows in a band. Long runs of each column suit the hardware's prefetcher, and the band should stay in L2.
_BAND, _WIDE_BAND = 512, 128
_JAMMED = 4  # Vectors that share a pass over a slice.
# A thread's window is its own for one stretch of rows, so rows aren't handed out in chunks.
_THREADS = knob("threads", "static*12 dynamic*0 half*0.3 one")


@lru_cache(maxsize=64)
def is_turned(problem: Problem) -> bool:
    """Whether these families serve it."""
    if problem.order != 2 or not any(column_major(problem.expression)):
        return False
    frame = Frame(problem, UNITS["portable"])
    return frame.owns_rows and problem.expression.sparse_output == problem.expression.is_summed(
        frame.dense[0]
    )


def panel_width(frame: Frame, settings: Settings) -> int:
    """The columns that one pass takes, or 0 if that is all."""
    columns = frame.vector * int(settings["vectors"])
    return columns if columns < (frame.problem.width or 0) else 0


def _turned_indices(frame: Frame) -> set[str]:
    expression = frame.problem.expression
    names = column_major(expression).operands
    return {access.indices[1] for access in expression.dense_accesses if access.name in names}


def _products(frame: Frame, settings: Settings) -> Schedule:
    """Threads transpose their `own` panels, or their `rows` of each, or read one `shared` copy."""
    (i, k), (j,), way = frame.sparse, frame.dense, settings["panel"]
    height, bits = int(settings["height"]), int(settings["bits"])
    fitting = frame.unit.registers * 3 // 4 // height
    columns = panel_width(frame, {"vectors": str(min(fitting, int(settings["vectors"])))})
    splits = [(index, size) for index, size in ((i, height), (j, columns)) if size > 1]
    if height > 1:
        rows, mask = outer(i), Axis(i, MASK)
        levels = [Level(mask, "U"), Level(Axis(k), "C", bits), Level(inner(i), "M")]
        inside = [Loop(mask, UNROLLED), Loop(Axis(k)), Loop(inner(i), UNROLLED)]
    else:
        rows, levels = Axis(i), [Level(Axis(k), "C", bits)]
        inside = [counted(Axis(k), UNROLLED, settings["unroll"])]
    outside = [divided(settings, rows)]
    if columns and way == "own":
        outside = [divided(settings, outer(j)), Loop(rows)]
    elif columns:
        outside.insert(way == "shared", Loop(outer(j)))
    part = Part(
        (Level(rows, "U"), *levels),
        (*outside, *inside, Loop(inner(j) if columns else Axis(j), LANES)),
        tuple(splits),
        order=order(settings),
        prefetch=int(settings["prefetch"]),
        stream=settings.get("stream") == "yes",
        turn=_WIDE_BAND if columns and way == "shared" else _BAND,
    )
    slides = k in _turned_indices(frame) and not part.order.name
    return schedule(settings, replace(part, copy=way != "shared" and (slides or bool(columns))))


def _dots(frame: Frame, settings: Settings) -> Schedule:
    """The outer loop's operand is transposed band by band, so that loop is over a column-major one."""
    (i, k), (j,), turned = frame.sparse, frame.dense, _turned_indices(frame)
    if i not in turned and settings["walk"] == "bands":
        i, k = k, i
    columns = panel_width(frame, settings)
    dense = [Loop(outer(j)), Loop(inner(j), LANES)] if columns else [Loop(Axis(j), LANES)]
    part = Part(
        (Level(Axis(i), "U"), Level(Axis(k), "C", int(settings["bits"]))),
        (divided(settings, Axis(i)), counted(Axis(k), UNROLLED, settings["unroll"]), *dense),
        ((j, columns),) if columns else (),
        prefetch=int(settings["prefetch"]),
        together=True,
        copy=k in turned and settings["panel"] == "own",
        turn=_WIDE_BAND if columns else _BAND,
    )
    return schedule(settings, part)


def _vectors(frame: Frame, settings: Settings) -> Schedule:
    """Nothing is transposed: lanes are rows, as in SpMV, and a few vectors share each load of the matrix."""
    (i, k), (j,), bits = frame.sparse, frame.dense, int(settings["bits"])
    splits = [(i, frame.vector * (2 if settings["layout"] == "diagonals" else 1))]
    if settings["layout"] == "diagonals":
        levels = [Level(Axis(k, DIAGONAL), "C", bits), Level(inner(i), "U")]
    else:
        levels = [Level(Axis(k, SLOT), "R"), Level(inner(i), "U"), Level(Axis(k), "S", bits)]
    inside = [Loop(levels[0].axis), Loop(Axis(j), UNROLLED)]
    if (frame.problem.width or 0) > _JAMMED:
        inside, splits = [Loop(outer(j)), inside[0], Loop(inner(j), UNROLLED)], [*splits, (j, _JAMMED)]
    part = Part(
        (Level(outer(i), "U"), *levels),
        (divided(settings, outer(i)), *inside, Loop(inner(i), LANES)),
        tuple(splits),
        order=order({"order": "length:256"} if settings["layout"] == "sorted" else {}),
        gather=settings["gather"] == "yes" and settings["layout"] != "diagonals",
    )
    return schedule(settings, part)


def turned_families(frame: Frame) -> tuple[Family, ...]:
    expression, prefetch = frame.problem.expression, knob("prefetch", "0*3 8")
    knobs: tuple[Knob, ...] = (_THREADS, BITS, prefetch)
    if expression.sparse_output:
        knobs += (
            knob("panel", "own shared"),
            knob("walk", "bands*2 rows"),
            knob("vectors", "2*2 1 4"),
            knob("unroll", "4*2 2"),
        )
        return (Family("turned", 8, knobs, _dots, ("", "panel=shared", "walk=rows", "threads=one")),)
    knobs += (
        knob("panel", "own*3 rows shared*2"),
        knob("vectors", "4*2 2*2 8"),
        knob("unroll", "2*2 1"),
        knob("height", "1*4 2 3"),
    )
    favourites: tuple[str, ...]
    favourites = ("", "panel=shared", "vectors=2", "panel=rows vectors=2", "height=3", "threads=one")
    if not column_major(expression).output:
        knobs += (knob("stream", "no yes"), knob("order", "none*3 near:8 length:256"))
        favourites += ("stream=yes",)
    families = [Family("turned", 8, knobs, _products, favourites)]
    if frame.sparse[1] in _turned_indices(frame):
        layout = knob("layout", "sorted*2 slices diagonals*2")
        knobs = (_THREADS, BITS, layout, knob("gather", "no*3 yes"))
        families.append(Family("vectors", 2, knobs, _vectors, ("", "layout=diagonals")))
    return tuple(families)
