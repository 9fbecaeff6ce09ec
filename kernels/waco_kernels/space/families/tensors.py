"""Families for a tensor, as in MTTKRP. The first also serves one with no dense index.

A narrow product waits for its loads, of which the stored values and coordinates are nearly half. So the
others take several nonzeros at a time, and load theirs together.
"""

from typing import Any

from waco_kernels.schedule.value import (
    LONG,
    PARALLEL,
    SLOT,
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
    counted,
    divided,
    inner,
    outer,
    schedule,
)
from waco_kernels.space.families.wide import by_rows, common_knobs, row_knobs, takes_dots, with_dense_loops
from waco_kernels.space.knobs import knob

_SHARED_LENGTH = 4096


def _in_words(
    frame: Frame,
    settings: Settings,
    levels: list[Level],
    outside: list[Loop],
    inside: list[Loop],
    **more: Any,
) -> Part:
    more = {"iterations": 64, "words": True} | more
    return with_dense_loops(frame, {"registers": "1/2"} | settings, levels, outside, inside, **more)


def _list_part(frame: Frame, settings: Settings, **more: Any) -> Part:
    (i, k, last), bits = map(Axis, frame.sparse), int(settings["bits"])
    levels = [Level(i, "U"), Level(k, "N", bits), Level(last, "S", bits)]
    walk = counted(k, UNROLLED, settings.get("unroll", 4))
    together = settings.get("together") == "yes"
    return _in_words(frame, settings, levels, [divided(settings, i)], [walk], together=together, **more)


def _lists(frame: Frame, settings: Settings) -> Schedule:
    """Each row's nonzeros as one list, whatever their fibres."""
    return schedule(settings, _list_part(frame, settings))


def _slices(frame: Frame, settings: Settings) -> Schedule:
    """Several rows in one loop, padded to the longest. Those that would pad a slice most are lists."""
    (i, k, last), bits, height = frame.sparse, int(settings["bits"]), int(settings["height"])
    slot = Axis(k, SLOT)
    levels = [Level(outer(i), "U"), Level(slot, "R"), Level(inner(i), "U")]
    levels += [Level(Axis(k), "S", bits), Level(Axis(last), "S", bits)]
    outside, inside = [divided(settings, outer(i))], [Loop(slot), Loop(inner(i), UNROLLED)]
    parts = [_in_words(frame, settings, levels, outside, inside, splits=((i, height),), held=height)]
    if settings["long"] != "none":
        rule = Rule(LONG, int(settings["long"]))
        parts.insert(0, _list_part(frame, settings | {"order": "none", "shuffle": "yes"}, rows=rule))
    return schedule(settings, *parts)


def _segments(frame: Frame, settings: Settings) -> Schedule:
    """Fibres cut to one length: a segment loads its fibre's dense row once, and has no loop to mispredict."""
    (i, k, last), bits = map(Axis, frame.sparse), int(settings["bits"])
    slot = Axis(last.index, SLOT)
    levels = [Level(i, "U"), Level(k, "N", bits), Level(slot, "U"), Level(last, "S", bits)]
    own = {"segment": int(settings["segment"]), "hoist": True, "held": 2}
    inside = [Loop(k), Loop(slot, UNROLLED)]
    parts = [_in_words(frame, settings, levels, [divided(settings, i)], inside, **own)]
    if settings["long"] == "shared" and settings["threads"] != "one":
        static, rule = settings | {"threads": "static", "order": "none"}, Rule(LONG, _SHARED_LENGTH)
        inside[0] = Loop(k, PARALLEL)
        parts.insert(0, _in_words(frame, static, levels, [Loop(i)], inside, rows=rule, **own))
    return schedule(settings, *parts)


def _panels(frame: Frame, settings: Settings) -> Schedule:
    """A wide product as several narrow ones, each on copies of its columns of the factors, which fit L2."""
    own = settings | {"panel": "copied", "shuffle": "yes", "long": "none", "segment": "4", "height": "4"}
    return {"lists": _lists, "slices": _slices, "segments": _segments}[settings["layout"]](frame, own)


_SHUFFLE, _STREAM = knob("shuffle", "yes*3 no"), knob("stream", "no*2 yes")
_IN_WORDS = (
    Family(
        "lists",
        4,
        (
            THREADS,
            BITS,
            knob("order", "length:256*3 length:4096 none"),
            knob("unroll", "4*3 2"),
            knob("together", "no yes"),
            knob("prefetch", "0*4 16"),
            _SHUFFLE,
            _STREAM,
        ),
        _lists,
        ("", "order=none together=yes"),
    ),
    Family(
        "slices",
        4,
        (
            THREADS,
            BITS,
            knob("order", "length:256 length:4096"),
            knob("height", "4*3 2"),
            knob("long", "none 32 128"),
            _SHUFFLE,
            _STREAM,
        ),
        _slices,
        ("", "order=length:4096 long=32"),
    ),
    Family(
        "segments",
        2,
        (
            THREADS,
            BITS,
            knob("order", "none length:256"),
            knob("segment", "4*2 2 8"),
            knob("long", "none*4 shared"),
            _SHUFFLE,
            _STREAM,
        ),
        _segments,
        ("", "segment=8"),
    ),
    Family(
        "panels",
        1,
        (
            THREADS,
            BITS,
            knob("layout", "lists slices segments"),
            knob("registers", "1/2 1/4"),
            knob("divide", "panels*2 rows"),
            knob("order", "length:256 none"),
            knob("stream", "yes no"),
        ),
        _panels,
        ("registers=1/4", "layout=slices", "layout=segments"),
    ),
)


def tensor_families(frame: Frame) -> tuple[Family, ...]:
    knobs = (*common_knobs(frame, "none length:256 length:4096 near:8"), *row_knobs(frame))
    expression = frame.problem.expression
    if expression.is_summed(frame.sparse[1]):
        knobs += (knob("fibres", "flat*2 hoisted hoisted-last*0"),)
    favourites = ("", "order=length:256", "order=length:4096 prefetch=8", "fibres=hoisted", "threads=one")
    suits = (
        frame.owns_rows and len(frame.dense) == 1 and not takes_dots(frame) and not expression.sparse_output
    )
    return Family("rows", 5, knobs, by_rows, favourites), *(_IN_WORDS if suits else ())
