"""Families with a dense index, as in SpMM, SDDMM and MTTKRP. The lanes of a vector run along that index."""

from fractions import Fraction

from waco_kernels.schedule.families.frame import (
    BITS,
    THREADS,
    Family,
    Frame,
    Settings,
    chunk,
    counted,
    flags,
    order,
    parallel,
    share,
)
from waco_kernels.schedule.knobs import Knob, knob


def _columns(frame: Frame, settings: Settings, rows: int) -> int:
    """How much of the width fits the share of the registers that `rows` rows may take for their sums."""
    vectors = max(1, int(Fraction(settings["registers"]) * frame.unit.registers) // rows)
    width = frame.problem.width or 0
    needed = -(-width // frame.vector)
    if needed <= vectors:
        return 0
    passes = -(-needed // vectors)
    even = -(-needed // passes)
    # Whole cache lines where they fit, since a streaming store of half a line is slow.
    line = max(1, 64 // frame.unit.bytes)
    return max(2, frame.vector * min(vectors, -(-even // line) * line))


def _part(
    frame: Frame, settings: Settings, levels: str, outer: str, inner: str, splits: list[str], rows: int = 1
) -> str:
    """Put the dense loops around the sparse ones: `outer` picks the rows, and `inner` their nonzeros."""
    *others, j = frame.dense or ("",)
    expression, loops = frame.problem.expression, [outer]
    if not j:
        loops.append(inner)
    else:
        columns = _columns(frame, settings, rows)
        blocks = [f"{j}.1"] if columns else []
        splits = [*splits, f"{j}:{columns}"] if columns else splits
        kept = [index for index in others if not expression.is_summed(index)]
        summed = [index for index in others if expression.is_summed(index)]
        if expression.is_summed(j):
            loops += [*kept, inner, *summed, *blocks]
        elif columns and "panel" in settings:
            loops = [f"{j}.1", outer, *kept, inner, *summed]
        else:
            loops += [*kept, *blocks, inner, *summed]
        loops.append(f"{j}.0:lanes" if columns else f"{j}:lanes")
    text = f"split={','.join(splits)} " if splits else ""
    text += f"levels={levels} loops={','.join(filter(None, loops))}"
    text += " copy" if settings.get("panel") == "copied" and loops[0] == f"{j}.1" else ""
    return text + f" prefetch={settings.get('prefetch', 0)}" + flags(settings, "stream")


def _rows(frame: Frame, settings: Settings) -> str:
    """One row at a time. A tensor's fibres are walked one by one, or flattened into their slice."""
    expression, bits = frame.problem.expression, settings["bits"]
    i, *middle, k = frame.sparse
    unroll = counted("unrolled", settings["unroll"])
    count = int(settings["unroll"]) if expression.sparse_output else 1
    fibres = settings.get("fibres", "")
    outer, levels, inner = i + parallel(settings), f"{k}:C{bits}", k + unroll
    if middle and not expression.is_summed(middle[0]):
        outer, levels = f"{outer},{middle[0]}", f"{middle[0]}:C{bits},{levels}"
    elif fibres == "flat":
        levels, inner = f"{middle[0]}:N{bits},{k}:S{bits}", middle[0] + unroll
    elif middle:
        first, second = (middle[0], k) if fibres == "hoisted" else (k, middle[0])
        levels, inner = f"{first}:C{bits},{second}:C{bits}", f"{first},{second}{unroll}"
    hoist = " hoist" if fibres.startswith("hoisted") else ""
    text = order(settings) + _part(frame, settings, f"{i}:U,{levels}", outer, inner, [], count)
    return _shared_rows(frame, settings) + text + hoist + chunk(settings, 64) + share(settings)


def _shared_rows(frame: Frame, settings: Settings) -> str:
    """A part for the longest rows, each of which all the threads divide."""
    if settings["long"] == "none" or not frame.owns_rows or settings["threads"] == "one":
        return ""
    i, k, *rest = frame.sparse
    levels = f"{i}:U," + (f"{k}:N,{rest[0]}:S" if rest else f"{k}:C")
    part = _part(frame, {"registers": "1/2"}, levels, i, f"{k}:parallel", [])
    return f"rows=long:4096 {part} | "


def _tiles(frame: Frame, settings: Settings) -> str:
    """Several rows at a time, with a loop for each set of them that a column can have, so none is padded."""
    (i, k), height, bits = frame.sparse, int(settings["height"]), settings["bits"]
    if height == 1:
        return _rows(frame, settings | {"unroll": "1", "long": "none"})
    levels, inner = f"{i}.1:U,{i}.mask:U,{k}:C{bits},{i}.0:M", f"{i}.mask:unrolled,{k},{i}.0:unrolled"
    part = _part(frame, settings, levels, f"{i}.1{parallel(settings)}", inner, [f"{i}:{height}"], height)
    return order(settings) + part + chunk(settings, 16) + share(settings)


def _bands(frame: Frame, settings: Settings) -> str:
    """A band of rows walked by column: the column's dense row is read once, and the band's stay in L1."""
    (i, k), bits = frame.sparse, settings["bits"]
    levels, inner = f"{i}.1:U,{k}:C{bits},{i}.0:C8", f"{k},{i}.0{counted('unrolled', settings['unroll'])}"
    splits = [f"{i}:{settings['band']}"]
    part = _part(
        frame, settings, levels, f"{i}.1{parallel(settings)}", inner, splits, int(settings["unroll"])
    )
    return order(settings) + part + chunk(settings, 4) + share(settings)


def wide_families(frame: Frame) -> tuple[Family, ...]:
    """These also serve a tensor with no dense index."""
    expression, matrix = frame.problem.expression, len(frame.sparse) == 2
    dots = not frame.dense or expression.is_summed(frame.dense[-1])
    common: tuple[Knob, ...] = (
        THREADS,
        BITS,
        knob("registers", "1/2*2 1/4 3/4*2"),
        knob(
            "order",
            "none*3 near:8*2 near:64*2 length:256" if matrix else "none length:256 length:4096 near:8",
        ),
        *(() if dots else (knob("stream", "no yes"),)),
    )
    prefetch = knob("prefetch", "0*3 2 8")
    rows = (*common, prefetch, knob("unroll", "1 2 4" if dots else "1*3 2"), knob("long", "none*12 shared"))
    if not matrix:
        fibres = (
            (knob("fibres", "flat*2 hoisted hoisted-last"),) if expression.is_summed(frame.sparse[1]) else ()
        )
        favourites = (
            "",
            "order=length:256",
            "order=length:4096 prefetch=8",
            "fibres=hoisted",
            "fibres=hoisted-last",
        )
        return (Family("rows", 10, (*rows, *fibres), _rows, (*favourites, "threads=one")),)
    fast = "unroll=4" if dots else "stream=yes"
    favourites = ("", fast, f"{fast} order=near:64", "threads=one", "long=shared")
    families = [Family("rows", 4, rows, _rows, favourites)]
    if frame.owns_rows:
        height = knob("height", "4 2 3")
        favourites = (
            "registers=3/4 stream=yes",
            "height=2 registers=3/4 stream=yes order=near:8",
            "height=3",
        )
        families.append(Family("tiles", 4, (*common, prefetch, height), _tiles, favourites))
    if expression.sparse_output:
        knobs = (*common, prefetch, knob("band", "16 8 32 128"), knob("unroll", "1 2 4"))
        families.append(Family("bands", 2, knobs, _bands, ("unroll=2",)))
    elif frame.owns_rows and not dots:
        knobs = (*common, knob("panel", "copied*3 plain"), knob("height", "1*2 2 3 4"))
        families.append(Family("panels", 2, knobs, _tiles, ("", "height=3 registers=3/4")))
    return tuple(families)
