"""Values as a row's factor times a column's, where the rounded products are the values to the last bit."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_GLANCE = 256  # Nonzeros that rule out most guesses.


class Factors(NamedTuple):
    """A single factor stands for all. Unless the columns' are 1, no row's is above 1 in magnitude, so that
    scaling the vector underflows only where the matrix's own products do. Overflow is watched for.
    """

    rows: np.ndarray
    columns: np.ndarray


def factors_of(pointers: np.ndarray, columns: np.ndarray, values: np.ndarray, width: int) -> Factors | None:
    """For equal values, scaled rows or columns, and a graph that is normalised on both sides."""
    one = np.ones(1, values.dtype)
    if not len(values) or _same_bits(values, values[:1]):
        return Factors(one, values[:1] if len(values) else one)
    lengths = np.diff(pointers)
    first_rows = np.searchsorted(pointers, np.arange(min(_GLANCE, len(values))), side="right") - 1

    def at(factors: np.ndarray, places: np.ndarray) -> np.ndarray:
        return factors if len(factors) == 1 else factors[places]

    with np.errstate(all="ignore"):
        for guess in _guesses(pointers, lengths, columns, values, width):
            glanced = at(guess.rows, first_rows) * at(guess.columns, columns[:_GLANCE])
            if _same_bits(glanced, values[:_GLANCE]):
                down = guess.rows if len(guess.rows) == 1 else guess.rows.repeat(lengths)
                if _same_bits(down * at(guess.columns, columns), values):
                    return guess
    return None


def _guesses(
    pointers: np.ndarray, lengths: np.ndarray, columns: np.ndarray, values: np.ndarray, width: int
) -> Iterator[Factors]:
    dtype, one = values.dtype, np.ones(1, values.dtype)
    yield Factors(np.where(lengths, values.take(pointers[:-1], mode="clip"), one), one)
    by_column = np.ones(width, dtype)
    by_column[columns] = values
    yield Factors(one, by_column)
    # A column's degree is read off a value, since these may be only some of a graph's rows.
    met = np.ones(width)
    met[columns] = np.square(values, dtype=np.float64) * lengths.repeat(lengths)
    degrees = np.maximum(lengths, 1), np.maximum(np.rint(1 / met), 1)
    for precision in dict.fromkeys((dtype, np.dtype(np.float64))):
        down, across = (each.astype(precision) for each in degrees)
        yield Factors((1 / np.sqrt(down)).astype(dtype), (1 / np.sqrt(across)).astype(dtype))
        yield Factors((down**-0.5).astype(dtype), (across**-0.5).astype(dtype))
    if width == len(lengths):
        # The root of a rounded square is exact, so self-loops tell the factors however those were computed.
        roots, loops = np.ones(width, dtype), columns == np.arange(width, dtype=np.int32).repeat(lengths)
        roots[columns[loops]] = np.sqrt(values[loops])
        exponent = np.frexp(roots.max())[1]
        yield Factors(np.ldexp(roots, -exponent), np.ldexp(roots, exponent))


def _same_bits(one: np.ndarray, other: np.ndarray) -> bool:
    bits = f"u{one.itemsize}"
    return bool((one.view(bits) == other.view(bits)).all())
