"""Families for a matrix and no dense index, as in SpMV. Mostly, the lanes of a vector are rows."""

from typing import Any

from waco_kernels.schedule.value import (
    ALIKE,
    DIAGONAL,
    FILLED,
    LANES,
    LONG,
    MOST_PARTS,
    SLOT,
    UNROLLED,
    WINDOW,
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
from waco_kernels.space.knobs import knob

_UNROLL = knob("unroll", "1 2")
_MASKED = knob("masked", "no*4 yes")
_ACROSS = knob("across", "2v*4 1v*3 4*1.5 4v 8*0")  # A slice's rows: in scalar code, or as so many vectors.
_GATHER = knob("gather", "no*3 yes")
_LONG = knob("long", "none*3 32 128*2 512 shared")
# By its rows, the percentage filled from which a bundle beats the next smaller ones.
_WORTH_BUNDLING = {2: 60, 3: 68, 4: 72, 6: 80}


def _height(frame: Frame, word: str) -> tuple[int, str]:
    return (frame.vector * int(word[:-1]), LANES) if word.endswith("v") else (int(word), UNROLLED)


def _sliced(
    frame: Frame,
    settings: Settings,
    height: int,
    levels: list[Level],
    loops: list[Loop],
    split: int = 0,
    **more: Any,
) -> Part:
    """A part whose outer level is slices of rows."""
    i, k = frame.sparse
    return Part(
        (Level(outer(i), "U"), *levels),
        (divided(settings, outer(i)), *loops),
        ((i, height), (k, split)) if split else ((i, height),),
        order=order(settings),
        chunk=chunk(settings, max(1, 512 // height)),
        **more,
    )


def _long_rows(frame: Frame, settings: Settings) -> list[Part]:
    """A part for the rows that would pad their slice, with vectors along each row."""
    (i, k), gather, count = frame.sparse, settings["gather"] == "yes", 2 * frame.vector
    if settings["long"] == "none":
        return []
    if settings["long"] == "shared":  # Threads divide the columns, so one full row can't hold the rest up.
        return [
            Part(
                (Level(outer(k), "U"), Level(Axis(i), "U"), Level(inner(k), "C", 16)),
                (divided(settings, outer(k)), Loop(Axis(i)), Loop(inner(k), LANES, count)),
                ((k, 1024),),
                Rule(LONG, 512),
                gather=gather,
            )
        ]
    levels = (Level(Axis(i), "U"), Level(Axis(k), "C", int(settings["bits"])))
    loops = (divided(settings, Axis(i)), Loop(Axis(k), LANES, count))
    return [Part(levels, loops, rows=Rule(LONG, int(settings["long"])), gather=gather)]


def _slice_part(frame: Frame, settings: Settings, height: int, role: str, **more: Any) -> Part:
    i, k = frame.sparse
    levels = [Level(Axis(k, SLOT), "R"), Level(inner(i), "U"), Level(Axis(k), "S", int(settings["bits"]))]
    loops, gather = [Loop(Axis(k, SLOT)), Loop(inner(i), role)], role == LANES and settings["gather"] == "yes"
    return _sliced(frame, settings, height, levels, loops, gather=gather, **more)


def _slice_parts(frame: Frame, settings: Settings) -> list[Part]:
    return [*_long_rows(frame, settings), _slice_part(frame, settings, *_height(frame, settings["across"]))]


def _slices(frame: Frame, settings: Settings) -> Schedule:
    return schedule(settings, *_slice_parts(frame, settings))


def _bundles(frame: Frame, settings: Settings) -> Schedule:
    """Rows with nearly the same columns share their loads of the vector. The largest bundles go first."""
    rest, parts = _slice_parts(frame, settings | {"across": "2v"}), []
    in_place = settings | {"unroll": "2", "order": "none", "span": "1"}
    if settings["diagonals"] != "none":
        rows = Rule(FILLED, int(settings["diagonals"]))
        parts.append(_strip_part(frame, in_place, Axis(frame.sparse[1], DIAGONAL), rows=rows, inside=True))
    if settings["windows"] != "none":
        rows = Rule(FILLED, int(settings["windows"]))
        parts.append(_window_part(frame, in_place, rows=rows, inside=True))
    for size in map(int, settings["sizes"].split("+")):
        rows = Rule(ALIKE, _WORTH_BUNDLING[size] + int(settings["stricter"]))
        parts.append(_slice_part(frame, settings, size * frame.vector, LANES, rows=rows, bundle=size))
    return schedule(settings, *parts[: MOST_PARTS - len(rest)], *rest)


def _window_part(frame: Frame, settings: Settings, **more: Any) -> Part:
    i, k = frame.sparse
    levels = [
        Level(Axis(k, WINDOW), "C", int(settings["bits"])),
        Level(inner(i), "U"),
        Level(inner(k), "S", 8),
    ]
    loops = [counted(Axis(k, WINDOW), UNROLLED, settings["unroll"]), Loop(inner(i), LANES)]
    return _sliced(frame, settings, frame.vector, levels, loops, int(settings["span"]) * frame.vector, **more)


def _windows(frame: Frame, settings: Settings) -> Schedule:
    return schedule(settings, _window_part(frame, settings))


def _strip_part(frame: Frame, settings: Settings, axis: Axis, **more: Any) -> Part:
    """Each stored vector is a piece of one diagonal, or of one column."""
    lane, height = inner(frame.sparse[0]), max(2, int(frame.vector * float(settings.get("vectors", 1))))
    masked = settings.get("masked") == "yes" and not frame.problem.expression.sparse_output
    levels = [Level(axis, "C", int(settings["bits"])), Level(lane, "M" if masked and height <= 32 else "U")]
    loops = [counted(axis, UNROLLED, 1 if masked else settings["unroll"]), Loop(lane, LANES)]
    return _sliced(frame, settings, height, levels, loops, **more)


def _diagonals(frame: Frame, settings: Settings) -> Schedule:
    return schedule(settings, _strip_part(frame, settings, Axis(frame.sparse[1], DIAGONAL)))


def _stencils(frame: Frame, settings: Settings) -> Schedule:
    """Diagonals with no tests at the edges, where sorted slices take over."""
    rows = Rule(FILLED, int(settings["diagonals"]))
    strips = _strip_part(frame, settings, Axis(frame.sparse[1], DIAGONAL), rows=rows, inside=True)
    rest = settings | {"order": "spread:256", "gather": "no"}
    return schedule(settings, strips, _slice_part(frame, rest, 2 * frame.vector, LANES))


def _columns(frame: Frame, settings: Settings) -> Schedule:
    return schedule(settings, _strip_part(frame, settings, Axis(frame.sparse[1])))


def _runs(frame: Frame, settings: Settings) -> Schedule:
    """Dense blocks that start at any column, with vectors along the rows."""
    (i, k), height = frame.sparse, int(settings["height"])
    width = max(2, int(frame.vector * float(settings["vectors"])))
    starts, run = Level(Axis(k, WINDOW), "C", int(settings["bits"])), Level(inner(k), "U")
    walk, lanes = Loop(starts.axis), Loop(run.axis, LANES)
    if height == 1:
        levels, loops = (Level(Axis(i), "U"), starts, run), (divided(settings, Axis(i)), walk, lanes)
        return schedule(settings, Part(levels, loops, ((k, width),), chunk=chunk(settings, 256)))
    rows, each = Level(inner(i), "U"), Loop(inner(i), UNROLLED)
    return schedule(
        settings, _sliced(frame, settings, height, [starts, rows, run], [walk, each, lanes], width)
    )


def _mixed(frame: Frame, settings: Settings) -> Schedule:
    """Each slice takes the first layout that it fills well, and the other rows go to sorted slices."""
    k = frame.sparse[1]
    axes = {"diagonals": Axis(k, DIAGONAL), "columns": Axis(k), "windows": None}
    filled = [
        (axis, Rule(FILLED, int(settings[name]))) for name, axis in axes.items() if settings[name] != "none"
    ]
    parts = [
        _strip_part(frame, settings, axis, rows=rows, inside=axis.kind == DIAGONAL)
        if axis
        else _window_part(frame, settings, rows=rows)
        for axis, rows in filled[:2]
    ]
    return schedule(settings, *parts, *_slice_parts(frame, settings | {"order": "length:4096"}))


def _rows(frame: Frame, settings: Settings) -> Schedule:
    (i, k), (count, role) = map(Axis, frame.sparse), _height(frame, settings["along"])
    part = Part(
        (Level(i, "U"), Level(k, "C", int(settings["bits"]))),
        (divided(settings, i), counted(k, role, count)),
        order=order(settings),
        chunk=chunk(settings, 256),
        gather=role == LANES and settings["gather"] == "yes",
    )
    return schedule(settings, part)


def _fixed(frame: Frame, settings: Settings) -> Schedule:
    """Layouts with no pointers: ELL, COO, and N:M, where N is the most that any group of M holds."""
    (i, k), bits, layout = frame.sparse, int(settings["bits"]), settings["layout"]
    if layout == "coo":
        pairs = (Level(Axis(i), "N", bits), Level(Axis(k), "S", bits))
        return schedule(settings, Part(pairs, (divided(settings, Axis(i)),)))
    levels = [Level(Axis(k, SLOT), "U"), Level(inner(i), "U")]
    loops = [Loop(Axis(k, SLOT)), Loop(inner(i), LANES)]
    if layout == "ell":
        return schedule(
            settings, _sliced(frame, settings, frame.vector, [*levels, Level(Axis(k), "S", bits)], loops)
        )
    levels, loops = [Level(outer(k), "U"), *levels, Level(inner(k), "S", 8)], [Loop(outer(k)), *loops]
    return schedule(
        settings, _sliced(frame, settings, frame.vector, levels, loops, int(layout.removeprefix("n:")))
    )


_SPAN = knob("span", "2*3 1*3 4")
THIN = (
    Family(
        "slices",
        3,
        (
            THREADS,
            BITS,
            _ACROSS,
            _GATHER,
            _LONG,
            knob("order", "length:4096*4 none length:256*2 length:65536 spread:256*3"),
        ),
        _slices,
        (
            "",
            "across=4",
            "long=128",
            "across=4 threads=one",
            "long=128 gather=yes",
            "long=shared",
            "long=512 order=spread:256",
        ),
    ),
    Family(
        "bundles",
        2,
        (
            THREADS,
            BITS,
            knob("sizes", "6+3+2*2 3+2 4+2 2*2 6+3"),
            knob("stricter", "0*2 10*2 -5"),
            knob("diagonals", "none*3 60"),
            knob("windows", "none*3 60"),
            _GATHER,
            knob("long", "128*2 none*2 512"),
            knob("order", "spread:256*3 spread:2048 length:1024 length:256"),
        ),
        _bundles,
        (
            "",
            "sizes=4+2 long=512",
            "sizes=3+2 long=512 order=spread:2048",
            "sizes=2 stricter=10 long=512",
            "sizes=2 diagonals=60 windows=60",
        ),
        slow_packing=5e-8,
    ),
    Family(
        "windows",
        2,
        (THREADS, BITS, _SPAN, _UNROLL, knob("order", "none*4 near:8")),
        _windows,
        ("", "span=1"),
    ),
    Family(
        "diagonals",
        1.2,
        (THREADS, BITS, knob("vectors", "1*2 2*2 4 0.5*0"), _MASKED, _UNROLL),
        _diagonals,
        ("", "vectors=2"),
    ),
    Family(
        "stencils",
        0.6,
        (THREADS, BITS, knob("vectors", "4 2 1"), knob("diagonals", "40 60"), _UNROLL),
        _stencils,
        ("", "vectors=1 unroll=2"),
    ),
    Family(
        "columns",
        1,
        (THREADS, BITS, knob("vectors", "1*2 0.5*2"), _MASKED, _UNROLL, knob("order", "none*2 near:8")),
        _columns,
        ("unroll=2",),
    ),
    Family("runs", 1, (THREADS, BITS, knob("vectors", "1 0.5"), knob("height", "2 3 4 1*0")), _runs, ("",)),
    Family(
        "mixed",
        2.5,
        (
            THREADS,
            BITS,
            knob("diagonals", "60*2 40 80 none"),
            knob("columns", "none*3 60"),
            knob("windows", "60*2 40 80 none"),
            _SPAN,
            _UNROLL,
            _ACROSS,
            _GATHER,
            _LONG,
        ),
        _mixed,
        ("", "span=1 long=128"),
    ),
    Family(
        "rows",
        0.5,
        (THREADS, BITS, knob("along", "1v 2v 1 4"), _GATHER, knob("order", "none length:4096")),
        _rows,
    ),
    Family("fixed", 0.3, (THREADS, BITS, knob("layout", "ell*2 coo n:4 n:8")), _fixed),
)
