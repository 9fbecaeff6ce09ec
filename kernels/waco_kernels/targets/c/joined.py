"""Steps as C functions of their own, which `joined.h` runs in any combination."""

import hashlib
import json
from collections.abc import Mapping, Sequence

from waco_kernels.ir.arguments import Argument, Slot
from waco_kernels.ir.program import Step
from waco_kernels.ir.types import Scalar, Type
from waco_kernels.targets.c.printer import Printer
from waco_kernels.targets.c.source import call, header, headers


def render_step(step: Step, real: Scalar) -> tuple[str, str, list[Argument]]:
    """Its name, its text and its arguments. Equal functions get one name, and so are compiled once."""
    printer, slots = Printer(real), dict[Slot, int]()
    text = printer.function("work", step.function) + call("work", step, slots)
    digest = hashlib.blake2b(text.encode(), digest_size=10).hexdigest()
    lines = [
        printer.function(f"work_{digest}", step.function),
        f"int step_{digest}(const int64_t *arguments, void *const *operands, int64_t share) {{",
        f"    int redo = {call(f'work_{digest}', step, slots)};",
        *(["    fence();"] if printer.streams else []),
        "    return redo;",
        "}\n",
    ]
    return f"step_{digest}", "\n".join(lines), [argument for _, argument in slots]


def steps_file(steps: Sequence[str], vector: Type, unit: str) -> str:
    return "\n".join([headers(vector, unit, functions=True), header("turning.h"), *steps])


def entry_file(texts: Mapping[str, str]) -> str:
    """The entry, and a string constant under each name."""
    constants = (f"const char {name}[] = {json.dumps(text)};" for name, text in texts.items())
    return "\n".join([header("joined.h"), *constants, ""])
