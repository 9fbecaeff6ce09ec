"""Numbers as text files of matrices write them, in C's spelling or Fortran's."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from waco_kernels.errors import InputError

# Fortran writes D or Q for E, and leaves the letter out of a three-digit exponent.
_NUMBER = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:[edq]([+-]?\d+)|([+-]\d{3}))?", re.I | re.A)
_NOT_FINITE = re.compile(r"[+-]?(inf|infinity|nan)", re.I | re.A)
_PLAIN_SPELLING = bytes.maketrans(b"\tdD", b" ee")


def excerpt(text: str) -> str:
    if "\0" in text:
        return "binary or UTF-16 data (text should be ASCII or UTF-8)"
    return repr(text.strip()[:40])


def number(word: str) -> float:
    if parts := _NUMBER.fullmatch(word):
        return float(f"{parts[1]}e{parts[2] or parts[3] or 0}")
    if _NOT_FINITE.fullmatch(word):
        return float(word)
    advice = "; write a decimal point, and no commas" if "," in word else ""
    raise InputError(f"{excerpt(word)} isn't a number{advice}")


def numbers(words: Sequence[str]) -> np.ndarray:
    parsed = _parse("\n".join(words).encode().translate(_PLAIN_SPELLING), 1, 0)
    return parsed[0] if parsed else np.array([number(word) for word in words], np.float64)


def whole_numbers(words: Sequence[str], counts: Sequence[int], what: str) -> list[int]:
    """The sizes on a header's line."""
    if len(words) in counts:
        with suppress(InputError):
            sizes = [number(word) for word in words]
            if all(size.is_integer() for size in sizes):
                return [int(size) for size in sizes]
    raise InputError(f"expected {what}, but found {excerpt(' '.join(words)) if words else 'nothing'}")


def columns(data: bytes, width: int, indices: int) -> list[np.ndarray] | None:
    """Lines of `width` numbers as columns, of which the first `indices` are likely to be whole.

    None means that there is a rare spelling or a mistake, which only `number` can tell apart.
    """
    if parsed := _parse(data, width, indices):
        return parsed
    data = _tidy(data)
    return _parse(data, width, indices) or _parse(data, width, 0)


def _parse(data: bytes, width: int, indices: int) -> list[np.ndarray] | None:
    """Columns from lines of numbers with single blanks between them, or None from anything else.

    Arrow's parser is as quick as SciPy's `mmread`, but takes a number whole or not at all.
    """
    import pyarrow
    from pyarrow import csv

    types = {str(place): pyarrow.int32() if place < indices else pyarrow.float64() for place in range(width)}
    try:
        table = csv.read_csv(
            pyarrow.BufferReader(data),
            csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=" ", quote_char=False),
            csv.ConvertOptions(column_types=types, null_values=[]),
        )
    except pyarrow.ArrowInvalid:
        return None
    # Arrow's own `to_numpy` imports pandas.
    return [
        np.from_dlpack(column.combine_chunks()) if len(column) else np.empty(0) for column in table.columns
    ]


def _tidy(data: bytes) -> bytes:
    """The same lines with E for D, and one blank between words and none around them."""
    characters = np.frombuffer(b"\n" + data.translate(_PLAIN_SPELLING) + b"\n", np.uint8)
    ends_word = (characters == ord(" ")) | (characters == ord("\n"))
    characters = characters[1:][(characters[1:] != ord(" ")) | ~ends_word[:-1]]
    trailing = (characters[:-1] == ord(" ")) & (characters[1:] == ord("\n"))
    return characters[:-1][~trailing].tobytes()
