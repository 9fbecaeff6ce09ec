"""Families for a matrix with a sparse result, as in SDDMM, where each nonzero takes a dot product."""

from waco_kernels.schedule.value import UNROLLED, Axis, Level, Loop, Schedule
from waco_kernels.space.families.frame import (
    Family,
    Frame,
    Settings,
    counted,
    divided,
    inner,
    outer,
    schedule,
)
from waco_kernels.space.families.wide import ORDERS, PREFETCH, common_knobs, wide_families, with_dense_loops
from waco_kernels.space.knobs import knob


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


def dot_families(frame: Frame) -> tuple[Family, ...]:
    knobs = (*common_knobs(frame, ORDERS), PREFETCH, knob("band", "16 32 8*0 128*0"), knob("unroll", "1 2 4"))
    return *wide_families(frame), Family("bands", 2, knobs, _bands, ("unroll=2",))
