"""The names of what a kernel is handed, beside its dense operands."""

from enum import StrEnum, auto
from typing import NamedTuple


class Field(StrEnum):
    # Whole numbers that follow from the schedule, the problem and the shape.
    SHARES = auto()  # How many pieces the work is cut into: one for each thread asked for.
    SIZE = auto()  # The extent of index `number`.
    SPLIT = auto()  # The split of index `number`.
    CHUNK = auto()
    PREFETCH = auto()

    # Whole numbers that the packer finds.
    ROW_COUNT = auto()  # The part's own rows.
    NONZEROS = auto()  # Of the whole sparse operand.
    EXTENT = auto()  # The extent of level `number`.
    DISTINCT = auto()  # The length of a table of values, or more than a code can count if there is none.

    # Packed arrays.
    VALUES = auto()
    PLACES = auto()  # int32: where each run of stored values starts, if `VALUES` is a pool of them.
    CODES = auto()  # uint8: each stored value's place, if `VALUES` is a table of them.
    SUMS = auto()  # The array or number `name` of `values=shared`.
    LEVEL = auto()  # The array `name` of level `number`.
    FRESH = auto()  # "coordinates" of columns to prefetch, and "pointers" to them from the first level.
    ROWS = auto()  # int32: the first row of each of the part's granules.
    CUTS = auto()  # int64: where each share starts in the first level, and where the last ends.
    ORIGINS = auto()  # int32: each stored value's place among the nonzeros, or -1 for padding.
    COORDINATES = auto()  # int32: each nonzero's coordinate in mode `number`, in canonical order.
    LENGTHS = auto()  # In the type of the sums: how many entries each of the matrix's rows has.

    # Offsets into a call's scratch memory.
    QUEUE = auto()
    PRIVATE = auto()
    PANEL = auto()  # The copied panel `number`.
    TURNED = auto()  # The transposed array `number`.


class Argument(NamedTuple):
    """One of a part's arguments. An index's number is its place in `Expression.indices`, so that
    expressions which differ only in their names have the same arguments.
    """

    field: Field
    number: int = 0
    name: str = ""


SUM_ARRAYS = ("shares", "blocks", "starts", "lengths", "terms", "results")  # As `sums.h` numbers them.


def of_sums(name: str) -> Argument:
    return Argument(Field.SUMS, 0, name)


Slot = tuple[int, Argument]  # What fills one word of a kernel's argument array: a part's number, and a name.
