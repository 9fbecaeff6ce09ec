"""Schedules drawn from the whole language and not from the space, as a user might write them."""

from waco_kernels.errors import InputError
from waco_kernels.schedule import rules
from waco_kernels.schedule.nest import nests, row_index
from waco_kernels.schedule.text import read


def _jostled(items, generator):
    return [item for _, item in sorted((n + generator.gauss(0, 0.8), item) for n, item in enumerate(items))]


def _part(expression, generator):
    choice, row = generator.choice, row_index(expression)
    splits = {
        index: choice([2, 3, 4, 8, 16, 100]) for index in expression.indices if generator.random() < 0.55
    }
    axes = {
        index: [f"{index}.1", f"{index}.0"] if index in splits else [index] for index in expression.indices
    }
    other = choice([index for index in expression.sparse.indices if index != row])
    derived = choice(["", "", "slot", "window", "diagonal", "mask"])
    extra = {"slot": [f"{other}.slot"], "mask": [f"{row}.mask"]}.get(derived, [])
    if derived in ("window", "diagonal"):
        axes[other][0] = f"{other}.{derived}"
    stored = [axes[index][0] for index in sorted(expression.sparse.indices, key=lambda index: index != row)]
    stored[1:1] = extra
    stored = _jostled(
        stored + [axis for index in expression.sparse.indices for axis in axes[index][1:]], generator
    )
    kinds = {"slot": "UR", "window": "C", "diagonal": "C", "mask": "U", "0": "UUUCSM"}
    levels = {axis: choice(kinds.get(axis.partition(".")[2], "UUCCNS")) for axis in stored}
    stored.sort(key=lambda axis: levels[axis] in "SM")
    loops = [axis for axis in stored if levels[axis] != "S"]
    for axis in (axis for index in expression.dense_indices for axis in axes[index]):
        loops.insert(choice([len(loops), generator.randint(0, len(loops))]), axis)
    loops = _jostled(loops, generator) if generator.random() < 0.3 else loops
    roles = dict.fromkeys(loops, "") | ({choice(loops[:3]): ":parallel"} if loops else {})
    for axis in loops[-3:]:
        jammed = choice([":unrolled", ":lanes"] if axis == loops[-1] else [":unrolled", ""])
        if jammed and generator.random() < 0.75:
            roles[axis] = jammed + (choice(["2", "4"]) if levels.get(axis, "U") in "CNR" else "")
    roles |= {axis: ":unrolled" for axis in loops if axis.endswith(".mask")}
    return " ".join(
        [
            "split=" + ",".join(f"{index}:{size}" for index, size in splits.items()) if splits else "",
            "levels=" + ",".join(f"{axis}:{levels[axis]}{choice(['', '8', '16'])}" for axis in stored),
            "loops=" + ",".join(axis + role for axis, role in roles.items()),
            choice(["", "", "order=length:16", "order=near:4", "order=spread:8"]),
            choice(["", "chunk=1", "chunk=3"]),
            *(
                word
                for word in ("stream", "gather", "copy", "hoist", "prefetch=2", "words", "together", "paced")
                if generator.random() < 0.25
            ),
        ]
    )


def legal_schedule(problem, shape, generator):
    def legal(text):
        try:
            rules.check(nests(schedule := read(text), problem, shape))
        except InputError:
            return None
        return schedule

    def legal_part():
        while not legal(text := _part(problem.expression, generator)):
            pass
        return text

    selection = generator.choice(["", "", "rows=long:9", "rows=filled:20"])
    return (selection and legal(f"{selection} {legal_part()} | {legal_part()}")) or legal(legal_part())
