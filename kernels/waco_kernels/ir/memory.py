"""Buffers, and the values that are read from them."""

from __future__ import annotations

from dataclasses import dataclass

from waco_kernels.ir.types import INDEX, Scalar
from waco_kernels.ir.values import Integer, Typed, Value

WORD_BYTES = 8


@dataclass(frozen=True)
class Buffer:
    """What is written through one buffer is not read through another, unless one is carved from the other."""

    name: str
    element: Scalar
    writable: bool = False

    def at(self, offset: Integer) -> Address:
        return Address(self, offset)

    def __getitem__(self, offset: Integer) -> Value:
        """A stored whole number."""
        return Load(INDEX, Address(self, offset))


@dataclass(frozen=True)
class Address:
    buffer: Buffer
    offset: Integer

    def __add__(self, offset: Integer) -> Address:
        return Address(self.buffer, self.offset + offset)


@dataclass(frozen=True)
class Load(Typed):
    """Consecutive elements, one for each lane, converted from the buffer's type to the result's."""

    address: Address


@dataclass(frozen=True)
class Group(Typed):
    """`GROUP_BYTES` of consecutive elements, in each half of a vector twice as long."""

    address: Address


@dataclass(frozen=True)
class Span(Typed):
    """Consecutive elements from `start` in a row of `size`. A lane that sticks out gets the row's last."""

    row: Address
    start: Integer
    size: Integer


@dataclass(frozen=True)
class Gather(Typed):
    """Each lane's element at its stored offset from `base`: by one instruction, or else by scalar loads."""

    base: Address
    offsets: Address
    at_once: bool


@dataclass(frozen=True)
class Window(Typed):
    """A gather at offsets from `start` that are less than `vectors` vectors, in a row of `size`."""

    row: Address
    start: Integer
    size: Integer
    offsets: Address
    vectors: int


@dataclass(frozen=True)
class Expand(Typed):
    """Consecutive elements in the lanes whose bits are set, and zeros in the others."""

    address: Address
    bits: Value


@dataclass(frozen=True)
class InWord(Value):
    """The stored whole number so many places into the `WORD_BYTES` at an address, which are read at once."""

    word: Address
    place: int


@dataclass(frozen=True)
class Decode(Typed):
    """A table's elements at consecutive codes. With over 256 `distinct`, it holds each position's own."""

    table: Buffer
    codes: Buffer
    position: Integer
    distinct: Integer


@dataclass(frozen=True)
class Search(Value):
    """The position of a number in a sorted stretch of a buffer, or -1."""

    buffer: Buffer
    begin: Integer
    end: Integer
    wanted: Integer


@dataclass(frozen=True)
class Claim(Value):
    """What a counter that threads share held, before `count` was added to it."""

    counter: Address
    count: Integer
