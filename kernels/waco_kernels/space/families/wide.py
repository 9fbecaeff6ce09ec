"""Families with a dense index, as in SpMM, SDDMM and MTTKRP. The lanes of a vector run along that index."""

from typing import Any

from waco_kernels.schedule.value import (
    LANES,
    LONG,
    MASK,
    PARALLEL,
    UNROLLED,
    Axis,
    Level,
    Loop,
    Part,
    Rule,
    Schedule,
)
from waco_kernels.space.families.frame import (
    BITS,
    THREADS,
    Family,
    Frame,
    Settings,
    chunk,
    counted,
    divided,
    inner,
    order,
    outer,
    schedule,
)
from waco_kernels.space.knobs import Knob, knob

_CACHED_BYTES = 1 << 18  # Of dense rows that stay in L2 beside the matrix and the output.


def _columns(frame: Frame, settings: Settings, rows: int) -> int:
    """How much of the width fits the share of the registers that `rows` rows may take for their sums."""
    numerator, denominator = map(int, settings["registers"].split("/"))
    vectors = max(1, frame.unit.registers * numerator // denominator // rows)
    width = frame.problem.width or 0
    needed = -(-width // frame.vector)
    if needed <= vectors:
        return 0
    passes = -(-needed // vectors)
    even = -(-needed // passes)
    # Whole cache lines where they fit, since a streaming store of half a line is slow.
    line = max(1, 64 // frame.unit.bytes)
    return max(2, frame.vector * min(vectors, -(-even // line) * line))


def with_dense_loops(
    frame: Frame,
    settings: Settings,
    levels: list[Level],
    outside: list[Loop],
    inside: list[Loop],
    splits: tuple[tuple[str, int], ...] = (),
    *,
    held: int = 1,
    iterations: int = 1,
    **more: Any,
) -> Part:
    """Put the dense loops around the sparse ones: `outside` picks the rows, and `inside` their nonzeros.

    `held` rows have their sums in registers at once, and a dynamic chunk is so many `iterations`.
    """
    expression, loops, copy = frame.problem.expression, [*outside, *inside], False
    if frame.dense:
        *others, j = frame.dense
        columns = _columns(frame, settings, held)
        blocks, splits = ([Loop(outer(j))], (*splits, (j, columns))) if columns else ([], splits)
        kept = [Loop(Axis(index)) for index in others if not expression.is_summed(index)]
        summed = [Loop(Axis(index)) for index in others if expression.is_summed(index)]
        if columns and "panel" in settings:
            copy = settings["panel"] == "copied"
            if settings["divide"] == "panels" and outside[0].role == PARALLEL:
                blocks, outside, iterations = (
                    [Loop(outer(j), PARALLEL)],
                    [Loop(each.axis) for each in outside],
                    1,
                )
            loops = [*blocks, *outside, *kept, *inside, *summed]
        elif expression.is_summed(j):
            loops = [*outside, *kept, *inside, *summed, *blocks]
        else:
            loops = [*outside, *kept, *blocks, *inside, *summed]
        loops.append(Loop(inner(j) if columns else Axis(j), LANES))
    fresh = settings.get("prefetch") == "fresh"
    row_bytes = max(64, (frame.problem.width or 0) * frame.problem.dtype.itemsize)
    return Part(
        tuple(levels),
        tuple(loops),
        splits,
        order=order(settings),
        chunk=chunk(settings, iterations),
        prefetch=0 if fresh else int(settings.get("prefetch", 0)),
        fresh=max(1, _CACHED_BYTES // row_bytes) if fresh else 0,
        stream=settings.get("stream") == "yes",
        copy=copy,
        shuffle=settings.get("shuffle") == "yes",
        **more,
    )


def by_rows(frame: Frame, settings: Settings) -> Schedule:
    """One row at a time. A tensor's fibres are walked one by one, or flattened into their slice."""
    expression, bits, fibres = frame.problem.expression, int(settings["bits"]), settings.get("fibres", "")
    i, *walked = map(Axis, frame.sparse)
    if fibres == "hoisted-last":
        walked.reverse()
    levels = [Level(axis, "C", bits) for axis in walked]
    if fibres == "flat":
        levels = [Level(walked[0], "N", bits), Level(walked.pop(), "S", bits)]
    outside, inside = [divided(settings, i)], [counted(walked.pop(), UNROLLED, settings["unroll"])]
    for axis in walked:
        if expression.is_summed(axis.index):
            inside.insert(0, Loop(axis))
        else:
            outside.append(Loop(axis))
    held, hoist = int(settings["unroll"]) if expression.sparse_output else 1, fibres.startswith("hoisted")
    part = with_dense_loops(
        frame, settings, [Level(i, "U"), *levels], outside, inside, held=held, iterations=64, hoist=hoist
    )
    return schedule(settings, *_shared_rows(frame, settings), part)


def _shared_rows(frame: Frame, settings: Settings) -> list[Part]:
    """A part for the longest rows, each of which all the threads divide."""
    if settings["long"] == "none" or not frame.owns_rows or settings["threads"] == "one":
        return []
    i, k, *rest = map(Axis, frame.sparse)
    levels = [Level(i, "U"), *([Level(k, "N"), Level(rest[0], "S")] if rest else [Level(k, "C")])]
    own = {"registers": "1/2", "threads": "static"}
    return [with_dense_loops(frame, own, levels, [Loop(i)], [Loop(k, PARALLEL)], rows=Rule(LONG, 4096))]


def _tiles(frame: Frame, settings: Settings) -> Schedule:
    """Several rows at a time, with a loop for each set of them that a column can have, so none is padded."""
    (i, k), height, bits = frame.sparse, int(settings["height"]), int(settings["bits"])
    if height == 1:
        return by_rows(frame, settings | {"long": "none"})
    levels = [
        Level(outer(i), "U"),
        Level(Axis(i, MASK), "U"),
        Level(Axis(k), "C", bits),
        Level(inner(i), "M"),
    ]
    outside = [divided(settings, outer(i))]
    inside = [Loop(Axis(i, MASK), UNROLLED), Loop(Axis(k)), Loop(inner(i), UNROLLED)]
    return schedule(
        settings,
        with_dense_loops(
            frame, settings, levels, outside, inside, ((i, height),), held=height, iterations=16
        ),
    )


def _blocks(frame: Frame, settings: Settings) -> Schedule:
    """A panel is cut again, into blocks of so many KiB that stay in L1 while a band of rows adds them up."""
    (i, k), itemsize = frame.sparse, frame.problem.dtype.itemsize
    columns = _columns(frame, settings, 1) or frame.problem.width or 1
    splits = ((i, int(settings["band"])), (k, max(2, 1024 * int(settings["block"]) // (columns * itemsize))))
    levels = [Level(outer(i), "U"), Level(outer(k), "U"), Level(inner(i), "U"), Level(inner(k), "C", 8)]
    outside = [divided(settings, outer(i)), Loop(outer(k)), Loop(inner(i))]
    inside = [counted(inner(k), UNROLLED, settings["unroll"])]
    return schedule(
        settings, with_dense_loops(frame, settings | {"panel": "copied"}, levels, outside, inside, splits)
    )


REGISTERS = knob("registers", "1/2*2 1/4*1.5 3/4*2")
PREFETCH = knob("prefetch", "0*2 3 8*2 16")


def takes_dots(frame: Frame) -> bool:
    """Whether the lanes of a vector are summed."""
    return not frame.dense or frame.problem.expression.is_summed(frame.dense[-1])


def common_knobs(frame: Frame, orders: str) -> tuple[Knob, ...]:
    stream = () if takes_dots(frame) else (knob("stream", "no yes*2"),)
    return THREADS, BITS, REGISTERS, knob("order", orders), *stream


def row_knobs(frame: Frame) -> tuple[Knob, ...]:
    unroll = knob("unroll", "1 2*2 4*4 8*0.5" if takes_dots(frame) else "1*3 2")
    return PREFETCH, unroll, knob("long", "none*12 shared")


_FORESEEN = knob("prefetch", "0*3 3 8*2 16*0.5 fresh*2")
_FORESEEN_ROWS = (
    "unroll=2",
    "order=near:64",
    "stream=yes prefetch=fresh",
    "stream=yes order=near:64 prefetch=fresh",
)
ORDERS = "none*3 near:8*2 near:64*2 length:256"


def wide_families(frame: Frame) -> tuple[Family, ...]:
    """For a matrix. A sparse result has more in `dots`."""
    dots, common, prefetch, registers = takes_dots(frame), common_knobs(frame, ORDERS), PREFETCH, REGISTERS
    products = frame.owns_rows and not dots and not frame.problem.expression.sparse_output
    common = common_knobs(frame, f"{ORDERS} clusters:64*1.5") if products else common
    foreseen = _FORESEEN if products and len(frame.dense) == 1 else prefetch
    rows = (*common, foreseen, *row_knobs(frame)[1:])
    fast = "unroll=4" if dots else "stream=yes"
    favourites: tuple[str, ...] = (
        "",
        fast,
        f"{fast} prefetch=3",
        f"{fast} order=near:64 prefetch=8",
        "threads=one",
        "long=shared",
        *(_FORESEEN_ROWS if foreseen is _FORESEEN else ()),
    )
    families = [Family("rows", 4, rows, by_rows, favourites)]
    if frame.owns_rows:
        height = knob("height", "4 2 3")
        favourites = (
            "registers=3/4 stream=yes",
            "height=2 registers=3/4 stream=yes order=near:8",
            "height=3",
            *(("height=3 registers=3/4", "height=3 registers=3/4 order=near:8") if products else ()),
        )
        families.append(Family("tiles", 4, (*common, foreseen, height), _tiles, favourites))
    if products:
        divide, unroll = knob("divide", "panels*3 rows"), knob("unroll", "1 2")
        knobs = (
            *common,
            prefetch,
            divide,
            unroll,
            knob("panel", "copied*9 plain"),
            knob("height", "1*4 2 3 4"),
        )
        favourites = (
            "stream=yes prefetch=8",
            "stream=yes registers=1/4 unroll=2",
            "height=3 registers=3/4",
            "height=3 registers=3/4 order=near:8",
        )
        families.append(Family("panels", 4, knobs, _tiles, favourites))
        knobs = (THREADS, registers, divide, unroll, knob("block", "32 24 64"), knob("band", "128 512"))
        families.append(Family("blocks", 0.8, knobs, _blocks, ("",)))
    return tuple(families)
