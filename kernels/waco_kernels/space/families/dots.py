"""Families for a matrix with a sparse result, as in SDDMM, where each nonzero takes a dot product."""

from dataclasses import replace

from waco_kernels.schedule.value import FILLED, LANES, MASK, UNROLLED, Axis, Level, Loop, Part, Rule, Schedule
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
from waco_kernels.space.families.wide import ORDERS, PREFETCH, common_knobs, wide_families, with_dense_loops
from waco_kernels.space.knobs import knob
from waco_kernels.tensor.slack import LINE

_CHUNK_ROWS = 128


def _bands(frame: Frame, settings: Settings) -> Schedule:
    """A band of rows walked by column: the column's dense row is read once, and the band's stay in L1."""
    (i, k), unroll = frame.sparse, int(settings["unroll"])
    levels = [Level(outer(i), "U"), Level(Axis(k), "C", int(settings["bits"])), Level(inner(i), "C", 8)]
    outside, inside = [divided(settings, outer(i))], [Loop(Axis(k)), counted(inner(i), UNROLLED, unroll)]
    splits = ((i, int(settings["band"])),)
    return schedule(
        settings,
        with_dense_loops(frame, settings, levels, outside, inside, splits, held=unroll, iterations=4),
    )


def _single_rows(frame: Frame, settings: Settings) -> Part:
    i, k = map(Axis, frame.sparse)
    levels = [Level(i, "U"), Level(k, "C", int(settings["bits"]))]
    return _together(frame, settings, levels, [counted(k, UNROLLED, int(settings["columns"]) + 2)], 1)


def _microblocks(frame: Frame, settings: Settings) -> Schedule:
    """Microtiles that are padded to their full height, for the slices of rows that fill them well."""
    (i, k), height = frame.sparse, int(settings["height"])
    levels = [Level(outer(i), "U"), Level(Axis(k), "C", int(settings["bits"])), Level(inner(i), "U")]
    count = min(4, (frame.unit.registers - 4) // height)
    inside = [counted(Axis(k), UNROLLED, count), Loop(inner(i), UNROLLED)]
    blocks = replace(
        _together(frame, settings, levels, inside, height), rows=Rule(FILLED, int(settings["filled"]))
    )
    return schedule(settings, blocks, _single_rows(frame, settings | {"columns": "2"}))


def _microtiles(frame: Frame, settings: Settings) -> Schedule:
    """A few rows by a few columns at a time, with no padding: each smaller shape has code of its own."""
    (i, k), bits = frame.sparse, int(settings["bits"])
    height, count = int(settings["height"]), int(settings["columns"])
    if height == 1:
        return schedule(settings, _single_rows(frame, settings))
    # A tile's sums and one side of it must fit the registers.
    count = min(count, (frame.unit.registers - 4) // height)
    mask = Axis(i, MASK)
    levels = [Level(outer(i), "U"), Level(mask, "U"), Level(Axis(k), "C", bits), Level(inner(i), "M")]
    inside = [Loop(mask, UNROLLED), counted(Axis(k), UNROLLED, count), Loop(inner(i), UNROLLED)]
    return schedule(settings, _together(frame, settings, levels, inside, height))


def _microbands(frame: Frame, settings: Settings) -> Schedule:
    (i, k), bits = frame.sparse, int(settings["bits"])
    levels = [Level(outer(i), "U"), Level(Axis(k), "C", bits), Level(inner(i), "C", 8)]
    inside = [Loop(Axis(k)), counted(inner(i), UNROLLED, int(settings["columns"]) + 2)]
    return schedule(settings, _together(frame, settings, levels, inside, int(settings["band"])))


def _together(frame: Frame, settings: Settings, levels: list[Level], inside: list[Loop], rows: int) -> Part:
    (j,), i = frame.dense, frame.sparse[0]
    block = int(settings["lines"]) * LINE // frame.problem.dtype.itemsize
    whole = (frame.problem.width or 0) < 2 * block
    dense = [Loop(Axis(j), LANES)] if whole else [Loop(outer(j)), Loop(inner(j), LANES)]
    return Part(
        tuple(levels),
        (divided(settings, levels[0].axis), *inside, *dense),
        tuple((index, size) for index, size in ((i, rows), (j, 1 if whole else block)) if size > 1),
        order=order(settings),
        chunk=chunk(settings, max(1, _CHUNK_ROWS // rows)),
        prefetch=int(settings["prefetch"]),
        together=True,
        paced=settings["prefetch"] != "0" and not whole,
    )


_TOGETHER = (
    THREADS,
    BITS,
    knob("order", "none*3 near:8 near:32*2 near:128"),
    knob("prefetch", "0*2 3 8*3 16"),
    knob("columns", "4*2 2*2 3"),
    knob("lines", "1 2"),
)
_MICRO = (
    Family(
        "microtiles",
        8,
        (*_TOGETHER, knob("height", "1*3 2*2 3 4*0.5")),
        _microtiles,
        (
            "lines=2",
            "lines=2 columns=2 prefetch=8",
            "lines=2 columns=2 order=near:128 prefetch=8",
            "height=2 order=near:32 prefetch=8",
            "height=3",
            "height=3 order=near:32 prefetch=8",
        ),
    ),
    Family(
        "microblocks",
        2,
        (
            THREADS,
            BITS,
            knob("height", "3*2 2*0.5 4 6*2"),
            knob("filled", "70 85"),
            knob("prefetch", "0*2 3 8"),
            knob("lines", "2 1"),
        ),
        _microblocks,
        ("", "height=6 prefetch=3"),
    ),
    Family("microbands", 1.5, (*_TOGETHER, knob("band", "16 24 64")), _microbands, ("band=24",)),
)


def dot_families(frame: Frame) -> tuple[Family, ...]:
    knobs = (*common_knobs(frame, ORDERS), PREFETCH, knob("band", "16 32 8*0 128*0"), knob("unroll", "1 2 4"))
    micro = _MICRO if len(frame.dense) == 1 else ()
    return *wide_families(frame), Family("bands", 2, knobs, _bands, ("unroll=2",)), *micro
