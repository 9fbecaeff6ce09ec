"""Statements and expressions as C, in the words of this folder's headers."""

import math
from collections.abc import Iterator

from waco_kernels.ir.memory import (
    Address,
    Buffer,
    Claim,
    Decode,
    Expand,
    Gather,
    Group,
    InWord,
    Load,
    Search,
    Span,
    Window,
)
from waco_kernels.ir.program import (
    Assign,
    Block,
    Call,
    Carve,
    Copy,
    Fill,
    For,
    Function,
    If,
    Let,
    Prefetch,
    Slide,
    Statement,
    Store,
    Turn,
    View,
    While,
)
from waco_kernels.ir.types import Scalar, Type
from waco_kernels.ir.values import (
    Across,
    Binary,
    BitCount,
    Blank,
    Held,
    Integer,
    Lane,
    Math,
    Operator,
    Real,
    Shuffle,
    Splat,
    Tree,
    Value,
    Variable,
    Vector,
    widen,
)

_SCALARS = {Scalar.BOOL: "int", Scalar.BYTE: "char", Scalar.FLOAT32: "float", Scalar.FLOAT64: "double"}
_BITS = {Scalar.UINT8: 8, Scalar.UINT16: 16, Scalar.UINT32: 32, Scalar.INT32: 32}
# Each infix operator, and how tightly it binds.
_INFIX = {
    Operator.OR: ("||", 1),
    Operator.AND: ("&&", 2),
    Operator.BITWISE_AND: ("&", 3),
    Operator.EQUAL: ("==", 4),
    Operator.UNEQUAL: ("!=", 4),
    Operator.LESS: ("<", 5),
    Operator.SHIFT_RIGHT: (">>", 6),
    Operator.ADD: ("+", 7),
    Operator.SUBTRACT: ("-", 7),
    Operator.MULTIPLY: ("*", 8),
    Operator.DIVIDE: ("/", 8),
    Operator.REMAINDER: ("%", 8),
}
_SUM, _PRODUCT, _TIGHTEST = 7, 8, 9
_ON_WHOLE_NUMBERS = {
    Operator.MINIMUM: "smaller",
    Operator.CLAMP: "clamp",
    Operator.WITHIN: "within",
}


class Printer:
    """Prints functions whose sums are of the type `real`, and notes what they need beyond `vectors.h`."""

    def __init__(self, real: Scalar) -> None:
        self._real, self._name = real, ""
        self._callee: Call | None = None
        self.needs_functions = self.needs_unit = self.streams = self.turns = False

    def function(self, name: str, function: Function, variables: tuple[Variable, ...] = ()) -> str:
        """With the one function that it may call."""
        self._name, self._callee = name, None
        names = [*variables, *(each.name for each in function.parameters)]
        head = (
            f"APART int {name}(" + ",\n        ".join(["int64_t share", *map(self._declared, names)]) + ") {"
        )
        text = "\n".join(
            [head, *self._block(function.body), f"    return {self._value(function.redo)};", "}\n"]
        )
        if self._callee is None:
            return text
        return f"{self.function(f'{name}_inner', self._callee.function, self._callee.variables)}\n{text}"

    def _declared(self, name: Variable | Buffer) -> str:
        if isinstance(name, Variable):
            return f"{self._type(name.type)} {name.name}"
        if name.element == Scalar.BYTE:  # Other buffers are carved from it.
            return f"char *{name.name}"
        return f"{'' if name.writable else 'const '}{self._element(name.element)} *restrict {name.name}"

    def _element(self, scalar: Scalar) -> str:
        return "real" if scalar == self._real else _SCALARS.get(scalar, f"{scalar}_t")

    def _type(self, type: Type) -> str:
        return self._element(type.scalar) + (str(type.lanes) if type.lanes > 1 else "")

    def _block(self, block: Block) -> Iterator[str]:
        return (f"    {line}" for statement in block for line in self._statement(statement))

    def _statement(self, statement: Statement) -> list[str]:
        match statement:
            case For(Variable(name=name), begin, end, step, unroll, body):
                start = "" if begin is None else f"int64_t {name} = {self._value(begin)}"
                advance = f"{name}++" if step == 1 else f"{name} += {self._value(step)}"
                head = f"for ({start}; {name} < {self._value(end, _SUM)}; {advance}) {{"
                return [*(["#pragma GCC unroll 16"] if unroll else []), head, *self._block(body), "}"]
            case While(test, body):
                return [f"while ({self._value(test)}) {{", *self._block(body), "}"]
            case If(test, body, otherwise):
                rest = ["} else {", *self._block(otherwise)] if otherwise else []
                return [f"if ({self._value(test)}) {{", *self._block(body), *rest, "}"]
        return [f"{self._simple(statement)};"]

    def _simple(
        self, statement: Let | Assign | View | Carve | Store | Fill | Copy | Turn | Slide | Prefetch
    ) -> str:
        match statement:
            case Let(variable, value):
                return f"{self._declared(variable)} = {self._value(value)}"
            case Assign(variable, value, Operator.ADD):
                return f"{variable.name} += {self._value(value)}"
            case Assign(variable, value, operator):
                joined = Binary(operator, variable, value) if operator else value
                return f"{variable.name} = {self._value(joined)}"
            case View(buffer, address):
                return f"const real *{buffer.name} = {self._call('view', address)}"
            case Carve(buffer, scratch, offset):
                start = f"({self._element(buffer.element)} *)({self._address(scratch)})"
                return f"{self._declared(buffer)} = {self._plus(start, offset)}"
            case Store(address, value, True):
                self.needs_unit = self.streams = True
                return self._call("stream", address, value)
            case Store(address, value) if value.lanes == 1:
                return f"{address.buffer.name}[{self._value(address.offset)}] = {self._value(value)}"
            case Store(address, value):
                return self._call(f"store{value.lanes}", address, value)
            case Fill(address, count, value):
                return self._call("fill_reals", address, count, value)
            case Copy(to, source, count):
                return self._call("copy_reals", to, source, count)
            case Turn(to, to_stride, source, stride, rows, columns):
                self.turns = True
                return self._call("turn_reals", to, to_stride, source, stride, rows, columns)
            case Slide(first, window, stride, source, length, width, pointers, parents, coordinates, fresh):
                self.turns = True
                name = f"slide{_BITS[coordinates.buffer.element]}"
                given = window, stride, source, length, width, pointers, parents, coordinates, fresh
                return f"{self._declared(first)} = {self._call(name, *given)}"
            case Prefetch(address, lines) if address.buffer.element != self._real:
                return f"prefetch((const real *)({self._address(address)}), 0, {lines})"
            case Prefetch(address, lines):
                return self._call("prefetch", address.buffer.at(0), address.offset, lines)

    def _call(self, name: str, *arguments: Integer | Address) -> str:
        words = (
            self._address(each) if isinstance(each, Address) else self._value(each) for each in arguments
        )
        return f"{name}({', '.join(words)})"

    def _address(self, address: Address) -> str:
        return self._plus(address.buffer.name, address.offset)

    def _plus(self, pointer: str, offset: Integer) -> str:
        return pointer if offset == 0 else f"{pointer} + {self._value(offset, _SUM)}"

    def _value(self, value: Integer, binding: int = 0) -> str:
        """In parentheses if it binds less tightly than `binding`."""
        match value:
            case int():
                return str(value)
            case Variable():
                return value.name
            case Binary():
                return self._binary(value, binding)
            case Call(function, variables):
                self._callee = value
                names = [*variables, *(each.name for each in function.parameters)]
                return f"{self._name}_inner({', '.join(['share', *(each.name for each in names)])})"
            case BitCount(bits):
                return self._call("bits_set", bits)
            case Search(buffer, begin, end, wanted):
                return self._call(f"search{_BITS[buffer.element]}", buffer.at(0), begin, end, wanted)
            case InWord(word, place):
                return self._call("in_word", word, place, _BITS[word.buffer.element])
            case Claim(counter, count):
                return self._call("claim", counter, count)
            case Group(_, address):
                self.needs_unit = True
                return self._call("group", address)
            case Load() | Span() | Gather() | Window() | Expand() | Decode():
                return self._read(value)
        return self._lanewise(value)

    def _binary(self, value: Binary, binding: int) -> str:
        operator, is_real = value.operator, value.type.scalar.is_real
        if operator not in _INFIX and not is_real:
            return self._call(_ON_WHOLE_NUMBERS[operator], value.left, value.right)
        if operator not in _INFIX:
            self.needs_unit = True  # Which may have an instruction for it.
            sides = (
                widen(side, value.lanes) for side in (value.left, value.right) if isinstance(side, Value)
            )
            return self._value(Math(value.type, operator, tuple(sides)))
        symbol, own = _INFIX[operator]
        # Whole numbers can be added in any order, and reals can't. gcc warns of a bare sum beside `&`.
        left = _PRODUCT if operator in (Operator.BITWISE_AND, Operator.SHIFT_RIGHT) else own
        right = left if operator == Operator.ADD and not is_real else left + 1
        text = f"{self._value(value.left, left)} {symbol} {self._value(value.right, right)}"
        return f"({text})" if own < binding else text

    def _read(self, value: Load | Span | Gather | Window | Expand | Decode) -> str:
        lanes = value.lanes
        match value:
            case Load(result, Address(buffer, offset)) if lanes == 1:
                cast = "" if buffer.element == result.scalar else f"({self._type(result)})"
                return f"{cast}{buffer.name}[{self._value(offset)}]"
            case Load(_, address) if address.buffer.element != self._real:
                return (
                    f"CONVERTED({self._element(address.buffer.element)}, {lanes}, {self._address(address)})"
                )
            case Load(_, address):
                return self._call(f"load{lanes}", address)
            case Span(_, row, start, size):
                return self._call(f"span{lanes}", row, start, size)
            case Gather(_, base, offsets, False):
                name = f"pick{lanes}_{_BITS[offsets.buffer.element]}"
                return f"{name}({self._address(base)}, {self._offsets(offsets)})"
        self.needs_unit = True
        match value:
            case Gather(_, base, offsets):
                widened = f"widen_{_BITS[offsets.buffer.element]}({self._offsets(offsets)})"
                return f"gather({self._address(base)}, {widened})"
            case Window(_, row, start, size, offsets, vectors):
                return self._call("window", row, start, size, offsets, vectors)
            case Decode(_, table, codes, position, distinct):
                return f"FIRST({lanes}, {self._call('decode', table.at(0), codes.at(0), position, distinct)})"
            case Expand(_, address, bits) if address.buffer.element == self._real:
                return self._call(f"expand{lanes}", address, bits)
        raise NotImplementedError("masked lanes need values that are stored in the type of the sums")

    def _offsets(self, address: Address) -> str:
        signed = address.buffer.element == Scalar.INT32
        return ("(const uint32_t *)" if signed else "") + self._address(address)

    def _lanewise(self, value: Value) -> str:
        lanes = value.lanes
        match value:
            case Real(_, number):
                constant = f"(real){_literal(number)}"
                return constant if lanes == 1 else f"splat{lanes}({constant})"
            case Splat(_, scalar):
                return self._call(f"splat{lanes}", scalar)
            case Vector(_, elements):
                return f"(real{lanes}){{{', '.join(map(self._value, elements))}}}"
            case Lane(_, vector, lane):
                return f"{self._value(vector, _TIGHTEST)}[{self._value(lane)}]"
            case Shuffle(_, vector, place):
                self.needs_unit = True
                return self._call(f"shuffle{lanes}", vector, place)
            case Blank(_, vector, count, filler):
                return self._call(f"blank{lanes}", vector, count, Real(Type(self._real), filler))
            case Held(_, vector):
                return self._call("held", vector)
            case Tree(_, vectors):
                return self._call(f"tree{vectors[0].lanes}", *vectors)
            case Across(_, Operator.ADD, vector):
                return self._call(f"across{vector.lanes}", vector)
            case Across(_, operator, vector):
                self.needs_functions = True
                return f"ACROSS({operator}1, {vector.lanes}, {self._value(vector)})"
            case Math(_, function, arguments):
                self.needs_functions = True
                self.needs_unit |= function == "relu"  # Which some units do in one instruction.
                return self._call(f"{function}{lanes}", *arguments)
        raise NotImplementedError(f"no C for {type(value).__name__}")


def _literal(number: float) -> str:
    if math.isfinite(number):
        return repr(number)
    return '__builtin_nan("")' if math.isnan(number) else f"{'-' if number < 0 else ''}__builtin_inf()"
