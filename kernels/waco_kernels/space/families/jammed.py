"""Families for a dense result that pad several rows to one loop, which has few branches to mispredict."""

from typing import Any

from waco_kernels.schedule.value import (
    ALIKE,
    FILLED,
    LANES,
    LONG,
    PIECES,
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
    chunk,
    counted,
    divided,
    inner,
    outer,
    schedule,
)
from waco_kernels.space.families.wide import takes_dots, with_dense_loops
from waco_kernels.space.knobs import knob

_SUMS = {"registers": "3/4"}
_CHAINS = 8  # Sums that hide the latency of a multiply-add.


def _jammed(frame: Frame, settings: Settings, levels: list[Level], walk: Loop, **more: Any) -> Part:
    i, height = frame.sparse[0], int(settings["height"])
    outside, inside = [divided(settings, outer(i))], [walk, Loop(inner(i), UNROLLED)]
    levels, splits = [Level(outer(i), "U"), *levels], ((i, height),)
    return with_dense_loops(
        frame,
        settings | _SUMS,
        levels,
        outside,
        inside,
        splits,
        held=height,
        iterations=256 // height,
        **more,
    )


def _slice_part(frame: Frame, settings: Settings, **more: Any) -> Part:
    (i, k), bits = frame.sparse, int(settings["bits"])
    levels = [Level(Axis(k, SLOT), "R"), Level(inner(i), "U"), Level(Axis(k), "S", bits)]
    walk = counted(Axis(k, SLOT), UNROLLED, settings["unroll"])
    return _jammed(frame, settings, levels, walk, words=settings["words"] == "yes", **more)


def _remainder(frame: Frame, settings: Settings) -> Part:
    """Sorted slices for the rows that no block takes."""
    height = "4" if (frame.problem.width or 0) <= 2 * frame.vector else "2"
    own = {"order": "length:256", "height": height, "unroll": "1", "shuffle": "yes", "words": "yes"}
    return _slice_part(frame, settings | own)


def _slice_parts(frame: Frame, settings: Settings) -> list[Part]:
    """The rows that would pad their slice have a part of their own."""
    (i, k), bits, sliced = frame.sparse, int(settings["bits"]), _slice_part(frame, settings)
    if settings["long"] == "none":
        return [sliced]
    levels, rule = [Level(Axis(i), "U"), Level(Axis(k), "C", bits)], Rule(LONG, int(settings["long"]))
    outside, inside = [divided(settings, Axis(i))], [counted(Axis(k), UNROLLED, 4)]
    own = settings | {"order": "none", "registers": "1/2"}
    return [with_dense_loops(frame, own, levels, outside, inside, rows=rule), sliced]


def _slices(frame: Frame, settings: Settings) -> Schedule:
    return schedule(settings, *_slice_parts(frame, settings))


def _columns(frame: Frame, settings: Settings) -> Schedule:
    """Dense blocks one column wide, whose rows share a load. Those that are poorly filled go to slices."""
    i, k = frame.sparse
    levels = [Level(Axis(k), "C", int(settings["bits"])), Level(inner(i), "U")]
    walk = counted(Axis(k), UNROLLED, settings["unroll"])
    if settings["filled"] == "none":
        return schedule(settings, _jammed(frame, settings, levels, walk))
    rule = Rule(FILLED, int(settings["filled"]))
    blocks = _jammed(frame, settings | {"order": "none"}, levels, walk, rows=rule)
    return schedule(settings, blocks, _remainder(frame, settings))


def _bundles(frame: Frame, settings: Settings) -> Schedule:
    """Rows with nearly the same columns, from anywhere, share their loads. The largest bundles go first."""
    vectors, parts = max(1, -(-(frame.problem.width or 0) // frame.vector)), []
    for size in map(int, settings["sizes"].split("+")):
        own = {"height": str(size * max(1, _CHAINS // (size * vectors))), "unroll": "1", "words": "no"}
        rule = Rule(ALIKE, int(settings["alike"]))
        parts.append(_slice_part(frame, settings | own, rows=rule, bundle=size))
    return schedule(settings, *parts, _remainder(frame, settings))


def _pieces(frame: Frame, settings: Settings) -> Schedule:
    """Blocks of so many KiB of the dense operand stay in L1, while slices of the rows' pieces add them up."""
    (i, k), (j,), height = frame.sparse, frame.dense, int(settings["height"])
    width, vectors = frame.problem.width or 0, max(1, frame.unit.registers // 2 // height)
    # Threads divide the panels, so there are at least two.
    columns = max(2, frame.vector * min(vectors, 4, -(-width // (2 * frame.vector))))
    block = max(2, 1024 * int(settings["block"]) // (columns * frame.problem.dtype.itemsize))
    slot = Axis(k, SLOT)
    levels = (
        Level(outer(k), "U"),
        Level(outer(i), "C", 16),
        Level(slot, "R"),
        Level(inner(i), "U"),
        Level(inner(k), "S", 8),
    )
    loops = (
        divided(settings, outer(j)),
        Loop(outer(k)),
        Loop(outer(i)),
        counted(slot, UNROLLED, settings["unroll"]),
        Loop(inner(i), UNROLLED),
        Loop(inner(j), LANES),
    )
    part = Part(
        levels,
        loops,
        ((i, height), (j, columns), (k, block)),
        order=Rule(PIECES, 4096),
        chunk=chunk(settings, 1),
        stream=settings["stream"] == "yes",
        copy=True,
        shuffle=settings["shuffle"] == "yes",
        words=settings["words"] == "yes",
    )
    return schedule(settings, part)


_PIECES = Family(
    "pieces",
    1,
    (
        THREADS,
        knob("height", "2*3 4"),
        knob("block", "32*2 24 40 256"),
        knob("unroll", "2*2 1 4"),
        knob("words", "yes*3 no"),
        knob("stream", "no*3 yes"),
        knob("shuffle", "yes*3 no"),
    ),
    _pieces,
    ("",),
)
_JAMMED = (
    Family(
        "slices",
        1,
        (
            THREADS,
            BITS,
            knob("height", "4*2 8*2 2"),
            knob("order", "length:256*3 clusters:64*2 clusters:256 length:4096 none"),
            knob("unroll", "1*3 2"),
            knob("words", "yes*3 no"),
            knob("long", "none*3 128"),
            knob("shuffle", "yes*3 no"),
        ),
        _slices,
        ("long=128", "height=8", "height=8 order=none", "height=2 unroll=2 order=clusters:64"),
    ),
    Family(
        "columns",
        0.5,
        (
            THREADS,
            BITS,
            knob("height", "3*2 2 4 6"),
            knob("order", "none*3 near:8"),
            knob("filled", "none*2 70 50"),
            knob("unroll", "1 2 4"),
            knob("shuffle", "no*3 yes"),
        ),
        _columns,
        ("unroll=2",),
    ),
    Family(
        "bundles",
        1,
        (
            THREADS,
            BITS,
            knob("sizes", "3*2 3+2 6+3*2 2 4+2"),
            knob("alike", "70*2 80*2 90"),
            knob("order", "length:256*2 length:4096"),
            knob("shuffle", "no*3 yes"),
        ),
        _bundles,
        ("", "sizes=6+3 alike=80"),
    ),
)


def jammed_families(frame: Frame) -> tuple[Family, ...]:
    suits = frame.owns_rows and not takes_dots(frame) and not frame.problem.expression.sparse_output
    panelled = frame.problem.expression.output.indices == (frame.sparse[0], *frame.dense[-1:])
    return (*_JAMMED, *([_PIECES] if panelled and len(frame.dense) == 1 else [])) if suits else ()
