"""Every vector unit and compiler gives the same answers, whatever this machine has."""

import os
import platform
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from cases import assert_close, dense_answer, masks, operands_of, precompiled, sparse_of
from guarded import against_guard

from waco_kernels.bank import building
from waco_kernels.bank.library import Bank
from waco_kernels.kernel import Code, bind, bind_arguments, build, generate
from waco_kernels.lowering.generality import MANY_WIDTHS, SPECIFIC
from waco_kernels.lowering.program import lower
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.packed import pack
from waco_kernels.runtime.build import build_library
from waco_kernels.runtime.target import UNITS, Target
from waco_kernels.runtime.toolchain import Compiler
from waco_kernels.schedule.nest import nests
from waco_kernels.schedule.text import read
from waco_kernels.schedule.value import REPEATED
from waco_kernels.space.families.variants import pooled, prefetching, sharing
from waco_kernels.space.space import Space
from waco_kernels.targets.c.source import render
from waco_kernels.tensor.sparse import Sparse

SUPPORT = Path(__file__).parents[2] / "support"
ARM_COMPILER = "aarch64-linux-gnu-gcc"

# Between them, these use every function of a unit's header.
CHOICES = {
    "spmv": [
        "slices across=1v gather=yes",
        "slices across=2v gather=yes bits=32 long=32",
        "windows span=1",
        "windows span=2",
        "windows span=4",
        "diagonals masked=yes",
        "columns vectors=0.5 masked=yes",
        "stencils vectors=1",
        "bundles sizes=6+3+2 stricter=-5 gather=yes long=none",
    ],
    "spmm:80": ["rows stream=yes prefetch=8"],
    "spmm:12": ["slices"],
    "mttkrp:16": ["segments"],
    "sddmm:37": ["rows unroll=2", "microtiles height=2 columns=2 lines=1 prefetch=3"],
}
# As code for many widths: one narrower than a vector, one with a short block, and one that is summed.
BANKED = {
    "spmm:3": ["rows threads=dynamic"],
    "spmm:141": ["rows registers=1/4 prefetch=3"],
    "sddmm:19": ["rows threads=one"],
    "C[j,i] = A[i,k] * B[j,k]:71": ["turned"],
}


def needs(*programs):
    """With WACO_TEST_ALL set, as in CI, a missing program fails the test."""
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(
        bool(missing) and not os.environ.get("WACO_TEST_ALL"), reason=f"needs {', '.join(missing)}"
    )


x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])


def cases(target, dtype, listed=CHOICES):
    for label, spellings in listed.items():
        text, _, width = label.partition(":")
        order = 3 if text == "mttkrp" else 2
        dense, sparse = sparse_of(masks(order)["19x7x23" if order == 3 else "banded"], dtype)
        problem = Problem.create(text, order, dtype, int(width) if width else None)
        space, operands = Space(sparse, problem, target), operands_of(problem, dense.shape)
        choices = [tuple(tuple(word.split("=")) for word in f"family={each}".split()) for each in spellings]
        schedules = list(map(space.build, choices))
        if label == "spmv":
            schedules += [pooled(schedules[2], REPEATED), prefetching(schedules[1])]
            schedules.append(sharing(space.frame, parallel=True, gather=True))
        yield problem, sparse, schedules, operands, dense_answer(problem, dense, operands)
    if listed is CHOICES:  # A table of values in one vector, in two, and in memory.
        problem, lanes = Problem.parse("spmv", dtype), target.unit.bytes // np.dtype(dtype).itemsize
        coded = read("split=i:16 levels=i.1:U,k:C,i.0:U loops=i.1,k,i.0:lanes values=coded")
        for distinct in (lanes - 1, 2 * lanes - 1, 99):
            few = sparse.with_values((np.arange(sparse.nnz) % distinct + 1).astype(dtype))
            operands = operands_of(problem, dense.shape)
            yield problem, few, [coded], operands, dense_answer(problem, few.to_scipy().toarray(), operands)


def check(target, dtype):
    dense, sparse = sparse_of(np.eye(3), dtype)
    problem = Problem.create("C[i,j] = relu(A[i,k] * B[k,j])", 2, dtype, 19)
    (B,) = operands_of(problem, dense.shape)
    B[1, ::2] = np.nan
    call = build(sparse, problem, read("levels=i:U,k:C loops=i,k,j:lanes"), target).call
    assert_close(call(B), np.maximum(dense.diagonal()[:, None] * B, 0))
    ones, problem = (
        Sparse.from_scipy(scipy.sparse.csr_array(np.ones((1, 3), dtype))),
        Problem.parse("spmm:19", dtype),
    )
    for reduce in ("max", "min"):
        call = build(ones, problem.reduced(reduce), read("levels=i:U,k:C loops=i,k,j:lanes"), target).call
        assert_close(call(B)[0], getattr(B, reduce)(0))

    for problem, sparse, schedules, operands, expected in cases(target, dtype):
        for schedule in precompiled(schedules, problem, sparse.shape, target):
            call = build(sparse, problem, schedule, target).call
            assert_close(call(*operands), expected, schedule)
            for shift in (16, problem.dtype.itemsize):  # A streaming store has a path for each alignment.
                raw = np.zeros(expected.size * problem.dtype.itemsize + 128, np.uint8)
                out = (
                    raw[-raw.ctypes.data % 64 + shift :][: raw.size - 128].view(dtype).reshape(expected.shape)
                )
                assert_close(call(*operands, out=out), expected, schedule)


def check_bank(target, dtype):
    posed = list(cases(target, dtype, BANKED))
    parts = [nests(schedule, problem, sparse.shape) for problem, sparse, (schedule,), *_ in posed]
    texts = building.sources(
        [(nest, MANY_WIDTHS) for each in parts for nest in each], target.unit, dtype, files=1
    )
    bank = Bank(build_library("\n".join(texts), target.compiler, target.flags).handle, target.unit)
    for own, (_, sparse, (schedule,), operands, expected) in zip(parts, posed, strict=True):
        code, packed = Code(bank.entry, *bank.link(own), True), pack(own, sparse, schedule.threads(2))
        call = bind(code, schedule, own, packed, target).call
        for side in ("start", "end"):
            assert_close(call(*(against_guard(each, side) for each in operands)), expected, schedule)


@dtypes
@pytest.mark.parametrize("unit", ["avx2", "portable"])
def test_a_narrower_unit_by_compiler_flag(unit, dtype):
    native = Target.detect(2)
    if unit == "avx2" and not native.unit.name.startswith("avx"):
        pytest.skip("needs AVX2")
    check(replace(native, unit=UNITS[unit]), dtype)


@needs("clang")
@dtypes
def test_clang(dtype):
    check(target := Target.detect(2, "clang"), dtype)
    check_bank(target, dtype)


@x86
@needs("gcc")
@dtypes
def test_avx512_with_its_intrinsics_modelled(dtype):
    flags = ("-mavx", "-Wno-psabi", "-include", str(SUPPORT / "avx512_model.h"))
    check(target := Target(replace(UNITS["avx512"], flags=flags), Compiler.find("gcc"), 2), dtype)
    check_bank(target, dtype)


@x86
@dtypes
@pytest.mark.parametrize("compiler", [pytest.param(name, marks=needs(name)) for name in ("gcc", "clang")])
def test_avx512_compiles_to_its_instructions(compiler, dtype, tmp_path):
    target = Target(UNITS["avx512"], Compiler.find(compiler), 2)
    assembly = ""
    for problem, sparse, schedules, _, _ in cases(target, dtype):
        for schedule in schedules[::3] + schedules[5:6]:
            (tmp_path / "kernel.c").write_text(generate(schedule, problem, sparse.shape, target.unit).text)
            assembly += target.compiler.run("-S", "-o", "-", str(tmp_path / "kernel.c"), *target.flags)
    wide = [line for line in assembly.splitlines() if "%zmm" in line]
    for instruction in ("vfmadd", "vgather", "vexpand", "vperm", "vmovnt"):
        assert any(instruction in line for line in wide), instruction


@x86
@needs(ARM_COMPILER, "qemu-aarch64")
@dtypes
def test_neon_under_qemu(dtype, tmp_path):
    target = Target(UNITS["neon"], Compiler.find(ARM_COMPILER), 2)
    target.compiler.run(str(SUPPORT / "run_foreign.c"), "-o", str(tmp_path / "run"), "-ldl")

    def run(name, general, problem, sparse, schedule, operands, expected):
        parts = nests(schedule, problem, sparse.shape)
        source = render(lower(parts, target.unit.bytes, general), target.unit.name)
        (code := tmp_path / f"{problem.name}{name}.c").write_text(source.text)
        target.compiler.run("-shared", "-fPIC", str(code), "-o", f"{code}.so", *target.flags)
        threads = schedule.threads(2)
        arguments, scratch = bind_arguments(source, parts, pack(parts, sparse, threads), threads)
        arrays = [*operands, np.full(expected.shape, np.nan, dtype), np.zeros(scratch, np.uint8)]
        words, image = [source.phases, len(arguments), len(arrays)], bytearray(4096)
        for each in (*arguments, *arrays):
            words += [len(image), 1] if isinstance(each, np.ndarray) else [each, 0]
            if isinstance(each, np.ndarray):
                image += each.tobytes() + bytes(512 + -each.nbytes % 64)
        image[: 8 * len(words)] = np.array(words, "<i8").tobytes()
        command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", tmp_path / "run", f"{code}.so"]
        after = subprocess.run(command, input=bytes(image), stdout=subprocess.PIPE, check=True).stdout
        assert_close(
            np.frombuffer(after, dtype, expected.size, words[-4]).reshape(expected.shape), expected, schedule
        )

    with ThreadPoolExecutor(2) as pool:
        jobs = [
            pool.submit(run, f"{case}-{general.width}-{number}", general, problem, sparse, schedule, *rest)
            for general, choices in ((SPECIFIC, CHOICES), (MANY_WIDTHS, BANKED))
            for case, (problem, sparse, schedules, *rest) in enumerate(cases(target, dtype, choices))
            for number, schedule in enumerate(schedules)
        ]
        for job in jobs:
            job.result()
