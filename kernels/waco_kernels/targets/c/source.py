"""A program as one C file."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from waco_kernels.ir.arguments import Argument, Field, Slot
from waco_kernels.ir.memory import Buffer
from waco_kernels.ir.program import Program, Step
from waco_kernels.ir.types import Type
from waco_kernels.targets.c.printer import Printer

ENTRY = "waco_kernel"


@dataclass(frozen=True)
class Source:
    headers: str
    functions: str
    arguments: tuple[Slot, ...]
    phases: int

    @property
    def text(self) -> str:
        return f"{self.headers}\n{self.functions}"


def render(program: Program, unit: str) -> Source:
    printer, stages = Printer(program.vector.scalar), program.stages
    slots = {(0, Argument(Field.SHARES)): 0}
    functions = []
    entry = [
        f"int {ENTRY}(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {{",
        "    int redo = 0;",
        "    /* The team may be smaller than was asked for, so a thread may take several shares. */",
        "    for (int64_t share = thread; share < arguments[0]; share += team) {",
    ]
    for step in program.steps:
        name = f"{step.stage.name.lower()}_part{step.part}"
        functions.append(printer.function(name, step.function))
        test = f"phase == {stages.index(step.stage)}" + ("" if step.shared else " && share == 0")
        entry += [f"        if ({test})", f"            redo |= {call(name, step, slots)};"]
    entry += ["    }", *(["    fence();"] if printer.streams else []), "    return redo;", "}", ""]
    # A vector unit's intrinsics take longer to compile than most kernels, so only their users get them.
    pasted = headers(program.vector, unit if printer.needs_unit else None, printer.needs_functions)
    pasted += header("turning.h") * printer.turns
    return Source(pasted, "\n".join([*functions, *entry]), tuple(slots), len(stages))


def call(name: str, step: Step, slots: dict[Slot, int]) -> str:
    """A call of the step's function. Arguments that have no place in `slots` yet get the next."""
    given = ["share"]
    for parameter in step.function.parameters:
        if isinstance(parameter.source, int):
            given.append(f"operands[{parameter.source}]")
        else:
            slot = slots.setdefault((step.part, parameter.source), len(slots))
            given.append(f"{'(void *)' if isinstance(parameter.name, Buffer) else ''}arguments[{slot}]")
    return f"{name}({', '.join(given)})"


def headers(vector: Type, unit: str | None, functions: bool) -> str:
    settings = f"#define REAL_BYTES {np.dtype(vector.scalar).itemsize}\n#define LANES {vector.lanes}\n"
    names = ["vectors.h", "trees.h", *(["functions.h"] if functions else [])]
    names += [f"units/{unit}.h", "indirect.h"] if unit else []
    return "\n".join([settings, *map(header, names)])


@cache
def header(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
