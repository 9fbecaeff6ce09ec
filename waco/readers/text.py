"""Lines and numbers as text files of matrices write them, in C's spelling or Fortran's."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO

import numpy as np

from waco_kernels.errors import InputError

MAX_LINE = 2**20
BLOCK = 2**23

# Fortran writes D or Q for E, and leaves the letter out of a three-digit exponent.
_NUMBER = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:[edq]([+-]?\d+)|([+-]\d{3}))?", re.I | re.A)
_NOT_FINITE = re.compile(r"[+-]?(inf|infinity|nan)", re.I | re.A)
_COMMENT = re.compile("[%#].*")
_PLAIN_SPELLING = bytes.maketrans(b"\tdD", b" ee")


def decoded(stream: IO[bytes]) -> io.TextIOWrapper:
    # Only comments can hold more than ASCII, so a byte that is no UTF-8 does no harm there.
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")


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
    parsed = _parse("\n".join(words).encode().translate(_PLAIN_SPELLING), 1)
    return parsed[0] if parsed else np.array([number(word) for word in words], np.float64)


def whole_numbers(words: Sequence[str], counts: Sequence[int], what: str) -> list[int]:
    """The sizes on a header's line."""
    if len(words) in counts:
        with suppress(InputError):
            sizes = [number(word) for word in words]
            if all(size.is_integer() for size in sizes):
                return [int(size) for size in sizes]
    raise InputError(f"expected {what}, but found {excerpt(' '.join(words)) if words else 'nothing'}")


class Lines:
    """A text file, read by the line in its header and by the block in its table."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._text = decoded(stream)
        self.count = 0

    def line(self) -> str:
        """The next line, which is empty only at the end of the file."""
        self.count += 1
        return self._rest_of_line()

    def words(self) -> list[str]:
        """The words of the next line that isn't blank or a comment."""
        while line := self.line():
            if words := _COMMENT.sub("", line).split():
                return words
        return []

    def table(self, width: int) -> Iterator[list[np.ndarray]]:
        """The rest of the file in pieces, each as `width` columns of float64."""
        while block := self._text.read(BLOCK):
            block += self._rest_of_line()
            data = block.encode()
            yield _parse(data, width) or _parse(_tidy(data), width) or self._parse_slowly(block, width)
            self.count += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))

    def _rest_of_line(self) -> str:
        line = self._text.readline(MAX_LINE + 1)
        if len(line) > MAX_LINE:
            raise InputError(f"a line is past the limit of {MAX_LINE:,} characters")
        return line

    def _parse_slowly(self, block: str, width: int) -> list[np.ndarray]:
        """Takes the rarest spellings, and can say which line is wrong."""
        found: list[float] = []
        for place, line in enumerate(block.split("\n"), self.count + 1):
            words = _COMMENT.sub("", line).split()
            try:
                found += map(number, words)
                if len(words) not in (0, width):
                    raise InputError(f"expected {width} numbers, but found {len(words)}: {excerpt(line)}")
            except InputError as error:
                raise InputError(f"line {place:,}: {error}") from None
        return list(np.array(found, np.float64).reshape(-1, width).T)


def _parse(data: bytes, width: int) -> list[np.ndarray] | None:
    """Columns from lines of numbers with single blanks between them, or None from anything else.

    Arrow's parser is as quick as SciPy's `mmread`, but takes a number whole or not at all.
    """
    import pyarrow
    from pyarrow import csv

    names = [str(column) for column in range(width)]
    try:
        table = csv.read_csv(
            pyarrow.BufferReader(data),
            csv.ReadOptions(column_names=names),
            csv.ParseOptions(delimiter=" ", quote_char=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.float64()), null_values=[]),
        )
    except pyarrow.ArrowInvalid:
        return None
    # Arrow's own `to_numpy` imports pandas.
    return [np.concatenate([np.empty(0), *map(np.from_dlpack, column.chunks)]) for column in table.columns]


def _tidy(data: bytes) -> bytes:
    """The same lines with E for D, and one blank between words and none around them."""
    characters = np.frombuffer(b"\n" + data.translate(_PLAIN_SPELLING) + b"\n", np.uint8)
    ends_word = (characters == ord(" ")) | (characters == ord("\n"))
    characters = characters[1:][(characters[1:] != ord(" ")) | ~ends_word[:-1]]
    trailing = (characters[:-1] == ord(" ")) & (characters[1:] == ord("\n"))
    return characters[:-1][~trailing].tobytes()
