"""The loop tree, and a builder whose `with` blocks nest like the code."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from waco_kernels.levels.numbers import Integer


@dataclass(frozen=True)
class Value:
    """An expression that is a number of the problem's dtype, or a vector of them."""

    code: str
    lanes: int = 1

    @property
    def type(self) -> str:
        return f"real{self.lanes}"


@dataclass(frozen=True)
class Let:
    type: str
    name: str
    value: Integer


@dataclass(frozen=True)
class Do:
    code: str


@dataclass(frozen=True)
class For:
    name: str
    begin: Integer | None  # None continues a variable that is already declared.
    end: Integer
    step: Integer = 1
    unroll: bool = False
    body: list[Statement] = field(default_factory=list)


@dataclass(frozen=True)
class If:
    condition: str
    body: list[Statement] = field(default_factory=list)


@dataclass(frozen=True)
class Else:
    body: list[Statement] = field(default_factory=list)


@dataclass(frozen=True)
class While:
    condition: str
    body: list[Statement] = field(default_factory=list)


Statement = Let | Do | For | If | Else | While


@dataclass(frozen=True)
class Parameter:
    """What a function is handed. `key` names one of a packed part's arguments, or numbers an operand."""

    type: str
    name: str
    key: str | int


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Parameter, ...]
    body: list[Statement]


class Builder:
    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.parameters: dict[str | int, Parameter] = {}
        self._uses: Counter[str] = Counter()

    def name(self, hint: str) -> str:
        """A fresh name. The number at its end keeps a user's word from meaning anything to C."""
        plain = re.sub(r"[^A-Za-z0-9]+", "_", hint).strip("_")
        plain = plain if plain[:1].isalpha() else f"name{plain}"
        self._uses[plain] += 1
        return f"{plain}_{self._uses[plain]}"

    def parameter(self, type: str, key: str | int, hint: str = "") -> str:
        if key not in self.parameters:
            self.parameters[key] = Parameter(type, self.name(hint or str(key)), key)
        return self.parameters[key].name

    def let(self, type: str, hint: str, value: Integer) -> str:
        self.statements.append(Let(type, name := self.name(hint), value))
        return name

    def integer(self, hint: str, value: Integer) -> Integer:
        return value if isinstance(value, int) or value.isidentifier() else self.let("int64_t", hint, value)

    def value(self, hint: str, value: Value) -> Value:
        return (
            value if value.code.isidentifier() else Value(self.let(value.type, hint, value.code), value.lanes)
        )

    def do(self, code: str) -> None:
        self.statements.append(Do(code))

    @contextmanager
    def inside(self, block: For | If | Else | While) -> Iterator[None]:
        outer = self.statements
        outer.append(block)
        self.statements = block.body
        yield
        self.statements = outer

    @contextmanager
    def count(
        self, hint: str, begin: Integer, end: Integer, step: Integer = 1, unroll: bool = False
    ) -> Iterator[str]:
        loop = For(self.name(hint), begin, self.integer("end", end), step, unroll)
        with self.inside(loop):
            yield loop.name

    def when(self, condition: str) -> AbstractContextManager[None]:
        return self.inside(If(condition))

    def otherwise(self) -> AbstractContextManager[None]:
        return self.inside(Else())
