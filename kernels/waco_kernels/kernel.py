"""The whole pipeline: a matrix, a problem and a schedule give a call."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from waco_kernels.bank.library import Bank, open_bank
from waco_kernels.ir.arguments import Argument, Slot, of_sums
from waco_kernels.lowering.arguments import settled
from waco_kernels.lowering.program import lower
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.packed import Packed, pack
from waco_kernels.phases import Phases
from waco_kernels.runtime._launch import COUNTER_BYTES
from waco_kernels.runtime.build import Library, build_library
from waco_kernels.runtime.launch import Call, make_launcher
from waco_kernels.runtime.target import Target, VectorUnit
from waco_kernels.schedule import rules
from waco_kernels.schedule.nest import Nest, nests
from waco_kernels.schedule.value import Schedule
from waco_kernels.space.families.plain import plain_schedule
from waco_kernels.space.knobs import Choice
from waco_kernels.targets.c.source import ENTRY, Source, render
from waco_kernels.tensor.sparse import Sparse

# Raise this when generated code changes speed enough that stored plans should be searched for again.
GENERATOR_VERSION = 3


@dataclass(frozen=True)
class Kernel:
    call: Call
    schedule: Schedule
    threads: int
    code: Code = field(repr=False)
    nests: list[Nest] = field(repr=False)
    packed: Packed = field(repr=False)
    target: Target = field(repr=False)

    @property
    def stored_bytes(self) -> int:
        return self.packed.bytes

    @property
    def already_compiled(self) -> bool:
        return self.code.already_compiled

    def with_values(self, values: np.ndarray) -> Kernel:
        """A kernel for other values, which must not change afterwards. This one keeps its own."""
        return self.refiller()(values)

    def refiller(self) -> Callable[[np.ndarray], Kernel]:
        """`with_values`, as a function that keeps the index arrays alive and no values."""
        code, schedule, parts, target = self.code, self.schedule, self.nests, self.target
        packed = self.packed.without_values()
        return lambda values: bind(code, schedule, parts, packed.with_values(values), target)


@dataclass(frozen=True)
class Code:
    """A loaded kernel: its function, what fills its argument array, and how many phases a call has."""

    address: int
    arguments: tuple[Slot | int, ...]
    phases: int
    already_compiled: bool


_loaded: set[Hashable] = set()


def load(schedule: Schedule, problem: Problem, shape: tuple[int, ...], target: Target) -> Code:
    """From the bank, or else from the cache or the compiler. Raises `InputError` for an illegal schedule."""
    parts = nests(schedule, problem, shape)
    rules.check(parts)
    if (bank := _bank(problem, target)) and bank.has(parts):
        return Code(bank.entry, *bank.link(parts), already_compiled=True)
    source = generate(schedule, problem, shape, target.unit)
    library = compile_source(source, target)
    _loaded.add(_identity(parts, target))
    return Code(library.address(ENTRY), source.arguments, source.phases, library.was_cached)


def at_hand(schedule: Schedule, problem: Problem, shape: tuple[int, ...], target: Target) -> bool:
    """Whether `load` will compile nothing: the kernel is banked, or this process has loaded it."""
    parts = nests(schedule, problem, shape)
    if not rules.is_legal(parts):
        return False
    bank = _bank(problem, target)
    return (bank is not None and bank.has(parts)) or _identity(parts, target) in _loaded


def banked_choices(problem: Problem, target: Target) -> Sequence[Choice]:
    """The choices whose kernels the bank has, whatever the shape."""
    bank = _bank(problem, target)
    return bank.choices(problem, threaded=target.threads > 1) if bank else ()


def bank_compiler(schedule: Schedule, problem: Problem, shape: tuple[int, ...], target: Target) -> str | None:
    """The version of the compiler that made the kernel, if `load` will take that from the bank."""
    bank = _bank(problem, target)
    if bank and at_hand(schedule, problem, shape, target) and bank.has(nests(schedule, problem, shape)):
        return bank.compiler
    return None


def _bank(problem: Problem, target: Target) -> Bank | None:
    return None if target.named_compiler or target.own_flags else open_bank(target.unit, problem.dtype)


def _identity(parts: list[Nest], target: Target) -> Hashable:
    """Not the shape, so that a stream of matrices doesn't fill the memory with these."""
    coded = tuple((nest.part, *map(nest.bits, nest.part.levels)) for nest in parts)
    return coded, parts[0].problem, target.unit, target.named_compiler, target.own_flags


@lru_cache(maxsize=512)  # A search compiles a whole batch, and then asks for each again to bind it.
def generate(schedule: Schedule, problem: Problem, shape: tuple[int, ...], unit: VectorUnit) -> Source:
    """The shape only decides how many bits a coordinate needs, so most matrices share one source."""
    parts = nests(schedule, problem, shape)
    rules.check(parts)
    return render(lower(parts, unit.bytes), unit.name)


def compile_source(source: Source, target: Target) -> Library:
    return build_library(source.text, target.compiler, target.flags)


def bind_arguments(
    code: Code | Source, parts: list[Nest], packed: Packed, threads: int
) -> tuple[list[int | np.ndarray], int]:
    """The kernel's argument array, and the bytes of scratch memory that a call needs."""
    rows, room = [part.rows for part in packed.parts], packed.parts[0].arguments.get(of_sums("room"), 0)
    known, scratch_bytes = settled(parts, rows, threads, COUNTER_BYTES, int(room))

    def word(part: int, argument: Argument) -> int | np.ndarray:
        return known[part][argument] if argument in known[part] else packed.argument(part, argument)

    return [slot if isinstance(slot, int) else word(*slot) for slot in code.arguments], scratch_bytes


def build(
    sparse: Sparse, problem: Problem, schedule: Schedule, target: Target, phases: Phases | None = None
) -> Kernel:
    phases = phases or Phases()
    parts = nests(schedule, problem, sparse.shape)
    with phases("compile"):
        code = load(schedule, problem, sparse.shape, target)
    with phases("pack"):
        packed = pack(parts, sparse, schedule.threads(target.threads), openmp=target.openmp)
    return bind(code, schedule, parts, packed, target)


def bind(code: Code, schedule: Schedule, parts: list[Nest], packed: Packed, target: Target) -> Kernel:
    """`packed` may come from any schedule with the same `layout_key`."""
    sparse, problem, threads = packed.sparse, parts[0].problem, schedule.threads(target.threads)
    arguments, scratch_bytes = bind_arguments(code, parts, packed, threads)
    unpadded: list[Call] = []

    def redo(*operands: Any, out: np.ndarray) -> np.ndarray:
        if not unpadded:
            unpadded.append(
                build(sparse, problem, plain_schedule(problem, parallel=threads > 1), target).call
            )
        return unpadded[0](*operands, out=out)

    call = make_launcher(
        code.address,
        arguments,
        problem,
        sparse,
        threads=threads,
        phases=code.phases,
        scratch_bytes=scratch_bytes,
        redo=redo,
        openmp=target.openmp,
    )
    return Kernel(call, schedule, threads, code, parts, packed, target)
