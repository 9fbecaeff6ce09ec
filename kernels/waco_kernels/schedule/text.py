"""Schedule text, version 1: `split=i:8 levels=i.1:U,k:C,i.0:U loops=i.1:parallel,k,i.0:lanes`.

Defaults are left out, and parts are joined by `|`. Text with no version mark is version 1.
"""

import re
from fractions import Fraction
from typing import Any

from waco_kernels.errors import InputError
from waco_kernels.schedule.value import SERIAL, Axis, Level, Loop, Part, Rule, Schedule

_RULES = ("rows", "order")
_NUMBERS = ("chunk", "prefetch")
_FLAGS = ("stream", "gather", "copy", "hoist")


def write(schedule: Schedule) -> str:
    text = " | ".join(map(_write_part, schedule.parts))
    return text if schedule.share == 1 else f"{text} share={schedule.share}"


def _write_part(part: Part) -> str:
    words = [f"{name}={rule.name}:{rule.number}" for name in _RULES if (rule := getattr(part, name)).name]
    if part.splits:
        words.append("split=" + ",".join(f"{index}:{size}" for index, size in part.splits))
    levels = (f"{level.axis}:{level.kind}{'' if level.bits == 32 else level.bits}" for level in part.levels)
    loops = (f"{each.axis}:{each.role}{each.count or ''}".removesuffix(f":{SERIAL}") for each in part.loops)
    words += ["levels=" + ",".join(levels), "loops=" + ",".join(loops)]
    words += [f"{name}={getattr(part, name)}" for name in _NUMBERS if getattr(part, name)]
    return " ".join(words + [name for name in _FLAGS if getattr(part, name)])


def read(text: str) -> Schedule:
    try:
        tidy = re.sub(r"\s*([,=:])\s*", r"\1", text)
        settings = [_read_settings(part) for part in tidy.split("|")]
        share = settings[-1].pop("share", Fraction(1))
        for each in settings:
            if "share" in each or not {"levels", "loops"} <= each.keys():
                raise InputError("each part needs levels= and loops=, and share= comes last")
        return Schedule(tuple(Part(**each) for each in settings), share)
    except InputError as error:
        raise InputError(f"can't read the schedule {text[:200]!r}: {error}") from error


def _read_settings(text: str) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for word in text.split():
        name, _, value = word.partition("=")
        if (key := "splits" if name == "split" else name) in settings:
            raise InputError(f"{name} is set twice")
        if word in _FLAGS:
            settings[key] = True
        elif name in _NUMBERS:
            settings[key] = int(_match(r"(\d{1,10})", value)[0])
        elif name in _RULES:
            settings[key] = Rule(*_named_number(value))
        elif name == "split":
            settings[key] = tuple(map(_named_number, value.split(",")))
        elif name == "levels":
            settings[key] = tuple(map(read_level, value.split(",")))
        elif name == "loops":
            settings[key] = tuple(map(_read_loop, value.split(",")))
        elif name == "share":
            settings[key] = Fraction(_match(r"(\d{1,4}(?:/[1-9]\d{0,3})?)", value)[0])
        else:
            raise InputError(f"unknown setting {word!r}")
    return settings


def read_level(text: str) -> Level:
    axis, kind, bits = _match(r"([^:]+):([A-Za-z])(\d{0,2})", text)
    return Level(Axis.parse(axis), kind, int(bits or 32))


def _read_loop(text: str) -> Loop:
    axis, role, count = _match(r"([^:]+)(?::([a-z]+)(\d{0,3}))?", text)
    return Loop(Axis.parse(axis), role or SERIAL, int(count or 0))


def _named_number(text: str) -> tuple[str, int]:
    name, number = _match(r"(\w+):(\d{1,10})", text)
    return name, int(number)


def _match(pattern: str, text: str) -> tuple[str, ...]:
    if not (found := re.fullmatch(pattern, text)):
        raise InputError(f"unexpected {text!r}")
    return found.groups()
