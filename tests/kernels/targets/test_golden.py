"""The C of a few dozen schedules, so that a change to the compiler shows in a diff.

To renew the files in `golden/`: python tests/kernels/targets/test_golden.py
"""

from pathlib import Path

import pytest

from waco_kernels.lowering.generality import MANY_WIDTHS, SPECIFIC
from waco_kernels.lowering.program import lower
from waco_kernels.notation.problem import Problem
from waco_kernels.schedule.nest import nests
from waco_kernels.schedule.value import CODED, MIRRORED, REPEATED, SHARED
from waco_kernels.space.choices import choices_of
from waco_kernels.space.families.variants import pooled, prefetching, sharing
from waco_kernels.targets.c.source import render
from waco_kernels.targets.units import UNITS

GOLDEN = Path(__file__).parent / "golden"
SIDE = 1000

# A file's name says the family. Each case is an operation, a dtype, a vector unit and the family's settings.
CASES = {
    "spmv-plain": ("spmv", "float32", "portable", ""),
    "spmv-plain-dynamic": ("spmv", "float64", "avx2", "threads=dynamic"),
    "spmv-slices": ("spmv", "float32", "avx2", ""),
    "spmv-slices-gathered": ("spmv", "float64", "avx512", "across=1v gather=yes long=32 bits=32"),
    "spmv-slices-shared": ("spmv", "float64", "neon", "across=4 long=shared"),
    "spmv-bundles": ("spmv", "float32", "avx2", "sizes=2 long=none"),
    "spmv-windows": ("spmv", "float32", "avx512", "span=2 unroll=2"),
    "spmv-diagonals": ("spmv", "float32", "neon", "vectors=2"),
    "spmv-diagonals-masked": ("spmv", "float64", "avx2", "masked=yes"),
    "spmv-columns": ("spmv", "float32", "avx2", "vectors=0.5 order=near:8"),
    "spmv-runs": ("spmv", "float64", "avx2", "height=2"),
    "spmv-mixed": ("spmv", "float32", "avx2", "across=1v"),
    "spmv-rows": ("spmv", "float32", "portable", "along=1v threads=one"),
    "spmv-fixed-coo": ("spmv", "float32", "avx2", "layout=coo"),
    "spmv-fixed-ell": ("spmv", "float64", "portable", "layout=ell"),
    "spmv-fixed-two-of-four": ("spmv", "float32", "avx512", "layout=n:4"),
    "spmv-paper": ("spmv", "float32", "avx2", "split0=4 split1=128 loop0.0=2 loop1.1=1 loop1.0=3"),
    "spmv-paper-searched": ("spmv", "float64", "neon", "levels=own level0.1=1 format0.1=C format1.1=U"),
    "spmm-plain": ("spmm:32", "float32", "avx2", ""),
    "spmm-rows": ("spmm:32", "float32", "avx512", "stream=yes prefetch=8"),
    "spmm-rows-odd": ("spmm:19", "float32", "avx2", "order=near:8"),
    "spmm-rows-narrow": ("spmm:3", "float32", "avx2", "unroll=2"),
    "spmm-rows-split": ("spmm:77", "float32", "avx2", "registers=1/4"),
    "spmm-rows-shared": ("spmm:4", "float64", "neon", "long=shared"),
    "spmm-tiles": ("spmm:16", "float32", "avx2", "height=2"),
    "spmm-tiles-full": ("spmm:32", "float32", "avx2", "height=3 registers=3/4"),
    "spmm-slices": ("spmm:8", "float32", "avx2", "long=128"),
    "spmm-columns": ("spmm:4", "float64", "neon", "height=2 filled=70"),
    "spmm-pieces": ("spmm:20", "float32", "avx2", "unroll=1"),
    "spmm-rows-fresh": ("spmm:32", "float32", "avx2", "prefetch=fresh"),
    "spmm-panels": ("spmm:256", "float32", "avx2", "registers=1/4 stream=yes"),
    "spmm-blocks": ("spmm:64", "float64", "avx2", "registers=1/4"),
    "sddmm-plain": ("sddmm:32", "float32", "portable", "threads=one"),
    "sddmm-rows": ("sddmm:19", "float32", "avx2", "unroll=2"),
    "sddmm-rows-split": ("sddmm:77", "float64", "avx2", "registers=1/4 prefetch=3"),
    "sddmm-tiles": ("sddmm:16", "float32", "avx512", "height=2"),
    "sddmm-bands": ("sddmm:8", "float32", "neon", "order=near:8"),
    "sddmm-paper": ("sddmm:8", "float32", "avx2", "split2=4 loop0.1=1 loop1.1=2 loop2.0=3"),
    "sddmm-microtiles": ("sddmm:32", "float32", "avx512", "height=2 columns=2 lines=1 prefetch=3"),
    "mttkrp-lists": ("mttkrp:8", "float32", "avx2", ""),
    "mttkrp-segments": ("mttkrp:16", "float32", "avx2", ""),
    "mttkrp-plain": ("mttkrp:16", "float64", "avx2", ""),
    "mttkrp-rows-flat": ("mttkrp:16", "float32", "avx512", "order=length:256 prefetch=8"),
    "mttkrp-rows-hoisted": ("mttkrp:7", "float32", "neon", "fibres=hoisted"),
    "epilogue-rows": ("C[i,j] = relu(A[i,k] * B[k,j] + b[j]):16", "float32", "avx2", ""),
    "transposed-slices": ("y[k] = gelu(A[i,k] * x[i] / d[k])", "float32", "avx2", "across=1v"),
    "repeated-slices": ("spmv", "float32", "avx2", ""),
    "repeated-runs": ("spmv", "float64", "avx512", "height=2"),
    "coded-columns": ("spmv", "float32", "avx2", "vectors=0.5"),
    "shared-plain": ("spmv", "float32", "avx2", ""),
    "ahead-slices": ("spmv", "float64", "avx2", "across=4v"),
    "mirrored-diagonals": ("spmv", "float64", "neon", "vectors=2"),
    # As the bank has them, for many widths and any threads.
    "general-plain": ("spmm:32", "float32", "avx2", ""),
    "general-rows": ("spmm:77", "float32", "avx2", "registers=1/4 prefetch=8"),
    "general-bands": ("sddmm:19", "float32", "avx2", ""),
}


def generated(name):
    label, dtype, unit, settings = CASES[name]
    operation, _, width = label.partition(":")
    order = 3 if operation == "mttkrp" else 2
    problem = Problem.create(operation, order, dtype, int(width) if width else None)
    choice = (("family", name.split("-")[1]), *(tuple(word.split("=")) for word in settings.split()))
    schedule = choices_of(problem, UNITS[unit]).build(choice)
    if (way := name.split("-")[0]) in (REPEATED, MIRRORED, CODED):
        schedule = pooled(schedule, way)
    if way == SHARED:
        schedule = sharing(choices_of(problem, UNITS[unit]).frame, parallel=True, vectors=2)
    schedule = prefetching(schedule) if way in ("ahead", MIRRORED) else schedule
    general = MANY_WIDTHS if name.startswith("general") else SPECIFIC
    code = render(
        lower(nests(schedule, problem, (SIDE,) * order), UNITS[unit].bytes, general), unit
    ).functions
    return f"/* {label}, {dtype}, {unit}\n   {schedule} */\n\n{code}"


@pytest.mark.parametrize("name", CASES)
def test_generated_code(name):
    assert generated(name) == (GOLDEN / f"{name}.c").read_text()


if __name__ == "__main__":
    for stale in GOLDEN.glob("*.c"):
        stale.unlink()
    for name in CASES:
        (GOLDEN / f"{name}.c").write_text(generated(name))
