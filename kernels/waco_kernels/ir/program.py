"""Statements, functions, and the program that runs them in phases."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from waco_kernels.ir.arguments import Argument
from waco_kernels.ir.memory import Address, Buffer
from waco_kernels.ir.types import INDEX, Type
from waco_kernels.ir.values import Integer, Operator, Value, Variable

# Which of the equal shares of the work a function is to do. Every function is handed it.
SHARE = Variable(INDEX, "share")


@dataclass(frozen=True)
class Let:
    variable: Variable
    value: Integer


@dataclass(frozen=True)
class Assign:
    """With an operator, the value is combined with what the variable holds."""

    variable: Variable
    value: Integer
    operator: Operator | None = None


@dataclass(frozen=True)
class View:
    """Declares a buffer that starts within another, and is only read. Its address gets a register."""

    buffer: Buffer
    start: Address


@dataclass(frozen=True)
class Carve:
    """Declares a buffer that starts `offset` of its own elements after a place in scratch memory."""

    buffer: Buffer
    scratch: Address
    offset: Integer


@dataclass(frozen=True)
class Store:
    """A store that `streams` goes past the cache, and is a whole vector."""

    address: Address
    value: Value
    streams: bool = False


@dataclass(frozen=True)
class Fill:
    address: Address
    count: Integer
    value: Value


@dataclass(frozen=True)
class Copy:
    to: Address
    source: Address
    count: Integer


@dataclass(frozen=True)
class Turn:
    """Copies so many rows and columns of the source, transposed. Strides are from row to row."""

    to: Address
    to_stride: Integer
    source: Address
    stride: Integer
    rows: Integer
    columns: Integer


@dataclass(frozen=True)
class Slide:
    """Makes a window hold, transposed, each column of the source that is named under so many parents.

    It declares `first`, the column that the window then starts with. A `fresh` window holds nothing.
    """

    first: Variable
    window: Address
    stride: Integer
    source: Address
    length: Integer
    width: Integer
    pointers: Address
    parents: Integer
    coordinates: Address
    fresh: Value


@dataclass(frozen=True)
class Prefetch:
    """The address may be anywhere, since nothing is read."""

    address: Address
    lines: int


@dataclass(frozen=True)
class For:
    variable: Variable
    begin: Integer | None  # None continues a variable that is already declared.
    end: Integer
    step: Integer
    unroll: bool
    body: Block


@dataclass(frozen=True)
class While:
    test: Value
    body: Block


@dataclass(frozen=True)
class If:
    test: Value
    body: Block
    otherwise: Block = ()


Statement = Let | Assign | View | Carve | Store | Fill | Copy | Turn | Slide | Prefetch | For | While | If
Block = tuple[Statement, ...]


@dataclass(frozen=True)
class Parameter:
    """`source` is an argument, or numbers an operand: the inputs, the output, and then scratch memory."""

    name: Variable | Buffer
    source: Argument | int


@dataclass(frozen=True)
class Function:
    """`redo` is its result: whether the call must be answered again, by a kernel with no padding."""

    parameters: tuple[Parameter, ...]
    body: Block
    redo: Integer


@dataclass(frozen=True)
class Call(Value):
    """The result of a function whose parameters the caller has too, and which sees the caller's `variables`.

    It stays apart, so that its loops have all the registers.
    """

    function: Function
    variables: tuple[Variable, ...]


class Stage(IntEnum):
    """A barrier separates the stages. Those that no part of a schedule needs are left out."""

    CLEAR = 0
    COMPUTE = 1
    FINISH = 2


@dataclass(frozen=True)
class Step:
    """One function, run for each share of the work, or only for the first."""

    part: int
    stage: Stage
    function: Function
    shared: bool


@dataclass(frozen=True)
class Program:
    """`vector` is the vector unit's own width, in the type of the sums."""

    steps: tuple[Step, ...]
    vector: Type

    @property
    def stages(self) -> list[Stage]:
        return sorted({step.stage for step in self.steps})
