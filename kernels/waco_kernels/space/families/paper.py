"""The paper's SuperSchedule: splits, loop order, level order, U or C, parallel index, threads and chunk.

The paper tabulates it for SpMV. The other operations get the same knobs for each of their indices. An
order is a rank for each axis, so that no knob has thousands of values. A split of 1 leaves the index whole.
"""

from fractions import Fraction

from waco_kernels.schedule.value import PARALLEL, SERIAL, Axis, Level, Loop, Part, Schedule
from waco_kernels.space.families.frame import Family, Frame, Settings, inner, outer
from waco_kernels.space.knobs import Knob, knob


def _powers(largest: int) -> list[int]:
    return [1 << exponent for exponent in range(largest.bit_length())]


def paper_family(frame: Frame) -> Family:
    indices = frame.sparse + frame.dense
    knobs = [
        knob("parallel", "1*4 0 first*0"),
        knob("share", "1*6 1/2"),
        knob("chunk", " ".join(map(str, _powers(256)))),
        knob("levels", "follow*4 own"),
    ]
    ranks = tuple(map(str, range(2 * len(indices))))
    for number, index in enumerate(indices):
        sizes = _powers(32768 if index in frame.sparse else 256)
        knobs.append(knob(f"split{number}", " ".join(f"{size}*{3 if size <= 16 else 1}" for size in sizes)))
        for half in "10":
            # Outer loops tend to come first, since the others mostly pass the cap on work.
            weights = tuple(0.5 ** (int(rank) if half == "1" else len(ranks) - int(rank)) for rank in ranks)
            knobs.append(Knob(f"loop{number}.{half}", ranks, weights))
            if index in frame.sparse:
                knobs.append(Knob(f"level{number}.{half}", ranks[: 2 * len(frame.sparse)]))
                knobs.append(knob(f"format{number}.{half}", "C U" if number else "U C"))
    return Family("paper", 0.6, tuple(knobs), _build)


def _build(frame: Frame, settings: Settings) -> Schedule:
    axes, splits = {}, []  # From a knob's name for each axis to the schedule's.
    for number, index in enumerate(frame.sparse + frame.dense):
        size = int(settings[f"split{number}"])
        if size == 1 or (index in frame.dense and size >= (frame.problem.width or 0)):
            axes[f"{number}.1"] = Axis(index)
        else:
            axes |= {f"{number}.1": outer(index), f"{number}.0": inner(index)}
            splits.append((index, size))
    looped = sorted(axes, key=lambda name: int(settings[f"loop{name}"]))
    stored = [name for name in looped if f"format{name}" in settings]
    if settings["levels"] == "own":
        stored.sort(key=lambda name: int(settings[f"level{name}"]))
    parallel = f"0.{settings['parallel']}" if "0.0" in axes else "0.1"
    if settings["parallel"] == "first":
        parallel = next(name for name in looped if name in stored)
    levels = tuple(Level(axes[name], settings[f"format{name}"]) for name in stored)
    loops = tuple(Loop(axes[name], PARALLEL if name == parallel else SERIAL) for name in looped)
    part = Part(levels, loops, tuple(splits), chunk=int(settings["chunk"]))
    return Schedule((part,), Fraction(settings["share"]))
