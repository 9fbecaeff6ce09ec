"""Numbers as the report and the terminal show them. A missing number is a dash."""

import math
from collections.abc import Callable, Iterable
from statistics import fmean

MISSING = "–"


def ratio(value: float | None) -> str:
    if value is None or math.isnan(value):
        return MISSING
    return f"{value:.2f}×" if 0.01 <= value < 10 else f"{three_digits(value)}×"


def rate(value: float | None) -> str:
    if value is None or math.isnan(value):
        return MISSING
    return f"{value:.{1 if value >= 9.995 else 2}f}" if 0.1 <= value < 99.95 else three_digits(value)


def interval(low: float | None, high: float | None) -> str:
    return MISSING if low is None else f"{ratio(low)[:-1]} to {ratio(high)[:-1]}"


def spread(values: Iterable[float], show: Callable[[float], str]) -> str:
    """The mean, and the range where it shows."""
    found = list(values)
    if not found:
        return MISSING
    low, high = show(min(found)), show(max(found))
    return low if low == high else f"{show(fmean(found))} ({low} to {high})"


def duration(seconds: float | None) -> str:
    return _scaled(seconds, {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9})


def size(count: float | None) -> str:
    return _scaled(count, {"GiB": 2**30, "MiB": 2**20, "KiB": 2**10, "B": 1})


def share(value: float | None) -> str:
    return MISSING if value is None or math.isnan(value) else f"{value:.0%}"


def count(value: float | None) -> str:
    if value is None or math.isnan(value):
        return MISSING
    return "never" if math.isinf(value) else f"{value:,.0f}"


def amount(value: float | None) -> str:
    """A count that need not be whole."""
    return three_digits(value) if value is not None and 0 < value < 100 else count(value)


def brief(value: float) -> str:
    """For the ticks of an axis."""
    scale, suffix = next((each for each in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if value >= each[0]), (1, ""))
    return f"{value / scale:g}{suffix}"


def listed(words: Iterable[str], most: int = 6) -> str:
    *first, last = words
    if len(first) >= most:
        first, last = first[: most - 1], f"{len(first) + 2 - most} more"
    return f"{', '.join(first)} and {last}" if first else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else 'matrices' if noun == 'matrix' else f'{noun}s'}"


def _scaled(value: float | None, units: dict[str, float]) -> str:
    if value is None or math.isnan(value):
        return MISSING
    unit = next((unit for unit, scale in units.items() if value >= scale), list(units)[-1])
    return f"{three_digits(value / units[unit])} {unit}"


def three_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
