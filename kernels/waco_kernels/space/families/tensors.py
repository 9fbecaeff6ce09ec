"""Families for a tensor, as in MTTKRP. They also serve one with no dense index."""

from waco_kernels.space.families.frame import Family, Frame
from waco_kernels.space.families.wide import by_rows, common_knobs, row_knobs
from waco_kernels.space.knobs import knob


def tensor_families(frame: Frame) -> tuple[Family, ...]:
    knobs = (*common_knobs(frame, "none length:256 length:4096 near:8"), *row_knobs(frame))
    if frame.problem.expression.is_summed(frame.sparse[1]):
        knobs += (knob("fibres", "flat*2 hoisted hoisted-last*0"),)
    favourites = ("", "order=length:256", "order=length:4096 prefetch=8", "fibres=hoisted", "threads=one")
    return (Family("rows", 10, knobs, by_rows, favourites),)
