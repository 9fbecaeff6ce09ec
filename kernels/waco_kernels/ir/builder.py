"""Builds a function, with `with` blocks that nest like its statements."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial

from waco_kernels.ir.arguments import Argument
from waco_kernels.ir.memory import Address, Buffer
from waco_kernels.ir.program import Block, Carve, For, Function, If, Let, Parameter, Statement, View, While
from waco_kernels.ir.types import INDEX, Scalar, Type
from waco_kernels.ir.values import Integer, Value, Variable, type_of


class Builder:
    def __init__(self) -> None:
        self.statements: list[Statement] = []  # Of the innermost block that is open.
        self._numbers: dict[Argument, Variable] = {}
        self._buffers: dict[Argument | int, Buffer] = {}
        self._parameters: list[Parameter] = []
        self._uses: Counter[str] = Counter()

    def function(self, redo: Integer) -> Function:
        """Of the statements so far. A function that is built next starts with the same parameters."""
        body, self.statements = tuple(self.statements), []
        return Function(tuple(self._parameters), body, redo)

    def number_parameter(self, source: Argument, hint: str) -> Variable:
        if source not in self._numbers:
            self._numbers[source] = self.variable(hint)
            self._parameters.append(Parameter(self._numbers[source], source))
        return self._numbers[source]

    def buffer_parameter(
        self, source: Argument | int, hint: str, element: Scalar, writable: bool = False
    ) -> Buffer:
        if source not in self._buffers:
            self._buffers[source] = Buffer(self._name(hint), element, writable)
            self._parameters.append(Parameter(self._buffers[source], source))
        return self._buffers[source]

    def variable(self, hint: str, type: Type = INDEX) -> Variable:
        return Variable(type, self._name(hint))

    def add(self, statement: Statement) -> None:
        self.statements.append(statement)

    def let(self, hint: str, value: Integer) -> Variable:
        self.add(Let(variable := self.variable(hint, type_of(value)), value))
        return variable

    def value(self, hint: str, value: Value) -> Value:
        """The value, computed once."""
        return value if isinstance(value, Variable) else self.let(hint, value)

    def integer(self, hint: str, value: Integer) -> Integer:
        return value if isinstance(value, int) else self.value(hint, value)

    def carve(self, hint: str, element: Scalar, scratch: Address, offset: Integer = 0) -> Buffer:
        self.add(Carve(buffer := Buffer(self._name(hint), element, writable=True), scratch, offset))
        return buffer

    def view(self, hint: str, start: Address) -> Buffer:
        self.add(View(buffer := Buffer(self._name(hint), start.buffer.element), start))
        return buffer

    @contextmanager
    def count(
        self, hint: str, begin: Integer, end: Integer, step: Integer = 1, unroll: bool = False
    ) -> Iterator[Variable]:
        variable = self.variable(hint)
        with self._inside(partial(For, variable, begin, self.integer("end", end), step, unroll)):
            yield variable

    def advance(self, variable: Variable, end: Integer, step: int = 1) -> AbstractContextManager[None]:
        """A loop that goes on from where the variable stands."""
        return self._inside(partial(For, variable, None, end, step, False))

    def repeat(self, test: Value) -> AbstractContextManager[None]:
        return self._inside(partial(While, test))

    def when(self, test: Value) -> AbstractContextManager[None]:
        return self._inside(partial(If, test))

    def otherwise(self) -> AbstractContextManager[None]:
        """Follows a `when` block at once."""
        branch = self.statements.pop()
        assert isinstance(branch, If)
        return self._inside(lambda body: replace(branch, otherwise=body))

    @contextmanager
    def _inside(self, make: Callable[[Block], Statement]) -> Iterator[None]:
        outer, self.statements = self.statements, []
        yield
        outer.append(make(tuple(self.statements)))
        self.statements = outer

    def _name(self, hint: str) -> str:
        """A fresh name. The number at its end keeps a user's word from meaning anything to a target."""
        plain = re.sub(r"[^A-Za-z0-9]+", "_", hint).strip("_")
        plain = plain if plain[:1].isalpha() else f"name{plain}"
        self._uses[plain] += 1
        return f"{plain}_{self._uses[plain]}"
