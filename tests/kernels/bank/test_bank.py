"""The kernels that the package carries: their answers, their reach, and how they are built and found."""

import itertools
import os
import random

import numpy as np
import pytest
from cases import assert_close, dense_answer, masks, operands_of, posed, sparse_of
from guarded import against_guard

from waco_kernels.bank import building, library
from waco_kernels.bank.catalogue import DTYPES, EVERY_WIDTH, Entry, entries, thread_variants, variants_of
from waco_kernels.bank.keys import part_key
from waco_kernels.kernel import at_hand, banked_choices, build, load
from waco_kernels.lowering.generality import MANY_WIDTHS
from waco_kernels.lowering.program import lower
from waco_kernels.notation.problem import OPERATIONS, Problem
from waco_kernels.runtime.target import UNITS, Target
from waco_kernels.runtime.toolchain import Compiler
from waco_kernels.schedule.nest import nests
from waco_kernels.space.choices import as_choice, choices_of
from waco_kernels.space.space import Space

TARGET = Target.detect(threads=3)
built = pytest.mark.skipif(
    not (library.FOLDER / library.file_name(TARGET.unit.name, "float32")).exists()
    and not os.environ.get("WACO_TEST_ALL"),
    reason="built with WACO_BANK=none",
)


@pytest.fixture
def no_compiler(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")


def at_width(operation, dtype, width):
    return Problem.parse(operation if width is None else f"{operation}:{width}", dtype)


def each_kernel(operation, dtype):
    """By width, schedules that between them run every banked part, and each kind of threads."""
    vector, found, seen = TARGET.unit.bytes // np.dtype(dtype).itemsize, {}, set()
    turns = itertools.count()
    for entry in entries(operation, TARGET.unit.name):
        for width, general in entry.widths_in(vector):
            # Code for many widths is tried at one that fills no vector, where it serves that too.
            for tried in (width - 1, width) if general.width and width else (width,):
                problem = at_width(operation, dtype, tried)
                space = choices_of(problem, TARGET.unit)
                family, settings = space.read(entry.choice)
                for bits in (settings.get("bits"), "32"):
                    variants = thread_variants(as_choice(family, settings | {"bits": bits}))
                    schedules = list(map(space.build, (variants[next(turns) % len(variants)], *variants)))
                    for schedule in (*schedules, *variants_of(schedules[0])):
                        parts = nests(schedule, problem, shape := (99,) * problem.order)
                        keys = {part_key(nest, TARGET.unit.bytes, general) for nest in parts}
                        if not keys <= seen and at_hand(schedule, problem, shape, TARGET):
                            seen |= keys
                            found.setdefault(problem, []).append(schedule)
    return found


@built
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operation", OPERATIONS)
def test_every_banked_kernel_between_guard_pages(no_compiler, operation, dtype):
    names = {"spmv": ["67x53", "banded", "one full row", "7x13"], "mttkrp": ["19x7x23"]}.get(
        operation, ["67x53"]
    )
    kernels = each_kernel(operation, dtype)
    assert sum(map(len, kernels.values())) >= len(entries(operation, TARGET.unit.name)) // 2
    for name in names:
        dense, sparse = sparse_of(masks(OPERATIONS[operation][1])[name], dtype)
        for problem, schedules in kernels.items():
            operands = operands_of(problem, dense.shape)
            expected, space = dense_answer(problem, dense, operands), Space(sparse, problem, TARGET)
            placed = [
                [against_guard(a, side) for a in (*operands, np.empty(expected.shape, dtype))]
                for side in ("start", "end")
            ]
            for schedule in filter(space.admits, schedules):
                call = build(sparse, problem, schedule, TARGET).call
                for *inputs, out in placed:
                    out[...] = np.nan
                    assert_close(call(*inputs, out=out), expected, (problem.label, schedule))


@built
@pytest.mark.parametrize("width", [3, 7, 19, 45, 100])
def test_lanes_that_overlap_keep_an_infinity(no_compiler, width):
    problem, dense, sparse = posed(f"sddmm:{width}", "float32")
    B, C = operands_of(problem, dense.shape)
    C[np.arange(len(C)), -1 - np.arange(len(C)) % width] = np.inf
    rows, columns = np.nonzero(dense)
    expected = dense[rows, columns] * (B[rows] * C[columns]).sum(axis=1)
    assert np.isinf(expected).all()
    for schedule in map(Space(sparse, problem, TARGET).build, banked_choices(problem, TARGET)):
        np.testing.assert_array_equal(build(sparse, problem, schedule, TARGET).call(B, C), expected)


@built
@pytest.mark.parametrize(
    ("operation", "width"), [("spmv", None), ("spmm", 19), ("sddmm", 256), ("mttkrp", 16)]
)
def test_banked_choices_are_at_hand_for_any_shape(no_compiler, operation, width):
    problem = at_width(operation, "float64", width)
    shapes = [(5,) * problem.order, (10**6,) * problem.order, (5, 10**6, 5)[: problem.order]]
    for target in (TARGET, Target.detect(threads=1)):
        choices = banked_choices(problem, target)
        assert {dict(choice)["family"] for choice in choices} > {"plain"}
        for schedule in map(choices_of(problem, target.unit, target.threads > 1).build, choices):
            assert all(at_hand(schedule, problem, shape, target) for shape in shapes), schedule


@pytest.mark.parametrize("unit", UNITS.values(), ids=UNITS)
@pytest.mark.parametrize("operation", ["spmm", "sddmm", "mttkrp"])
def test_every_width_has_plain_and_vector_code(operation, unit):
    generator = random.Random(0)
    everywhere = [entry for entry in entries(operation, unit.name) if EVERY_WIDTH in entry.widths]
    assert [entry.settings.split()[0] for entry in everywhere] == ["plain", "rows"]
    entry, dtype = everywhere[1], generator.choice(DTYPES)
    banked = {part_key(nest, unit.bytes, general) for nest, general in entry.parts(dtype, unit)}
    widths = [*range(40), *(int(2 ** generator.uniform(5, 20)) for _ in range(60))]
    asked = entry._replace(widths=" ".join(f"~{width}" for width in widths)).parts(dtype, unit)
    assert {part_key(nest, unit.bytes, general) for nest, general in asked} <= banked


@pytest.mark.parametrize("operation", OPERATIONS)
def test_equal_keys_mean_equal_code(operation):
    """A key that left out something which the code depends on would run the wrong kernel."""
    problem = Problem.parse(operation)
    generator, unit, code, compared = random.Random(0), UNITS["avx2"], {}, 0
    space = choices_of(problem, unit)
    for family in space.families.values():
        base = {knob.name: generator.choice(knob.values) for knob in family.knobs} | {"height": "2"}
        changes = [{knob.name: value} for knob in family.knobs[:10] for value in knob.values[:4]]
        widths = [problem.width and generator.randrange(150) for _ in range(12)]
        for change, width in [*((each, widths[0]) for each in changes), *(({}, each) for each in widths)]:
            posed_at = at_width(operation, "float32", width)
            schedule = choices_of(posed_at, unit).build(as_choice(family, base | change))
            for nest in nests(schedule, posed_at, (generator.choice([99, 10**6]),) * problem.order):
                functions = [step.function for step in lower([nest], unit.bytes, MANY_WIDTHS).steps]
                compared += (key := part_key(nest, unit.bytes, MANY_WIDTHS)) in code
                assert code.setdefault(key, functions) == functions, (schedule, width)
    assert compared > len(code) / 4


@built
def test_other_names_find_the_same_kernels(no_compiler):
    named, dense, sparse = posed("sddmm:19", "float32")
    renamed = Problem.create("out[r,c] = left[r,d] * S[r,c] * right[c,d]", 2, "float32", 19)
    choices, operands = banked_choices(renamed, TARGET), operands_of(named, dense.shape)
    assert choices == banked_choices(named, TARGET) != ()
    kernel = build(sparse, renamed, Space(sparse, renamed, TARGET).build(choices[-1]), TARGET)
    assert_close(kernel.call(*operands), dense_answer(named, dense, operands))
    assert not banked_choices(Problem.create("D[i,j] = A[i,j] * B[j,k] * C[i,k]", 2, "float32", 19), TARGET)


@built
def test_a_named_compiler_compiles():
    problem, target = Problem.parse("spmv"), Target.detect(2, "cc")
    schedule = choices_of(problem, target.unit).build((("family", "plain"),))
    assert not banked_choices(problem, target)
    assert load(schedule, problem, (9, 9), target).address != load(schedule, problem, (9, 9), TARGET).address
    assert at_hand(schedule, problem, (7, 7), target)


def test_only_a_change_is_built_and_a_stale_bank_is_not_used(monkeypatch, tmp_path):
    listed, runs, run = [Entry("spmv", "portable", "plain", "spare")], [], Compiler.run
    monkeypatch.setattr(building, "entries", lambda operation, _: listed if operation == "spmv" else [])
    monkeypatch.setattr(building, "DTYPES", ["float32"])
    monkeypatch.setattr(library, "FOLDER", tmp_path)
    compiler, unit, dtype = Compiler.find(), UNITS["portable"], np.dtype("float32")
    monkeypatch.setattr(Compiler, "run", lambda *words: runs.append(words) or run(*words))

    def compilations(generator):
        runs.clear()
        for module in (building, library):
            monkeypatch.setattr(module, "generator_hash", lambda: generator)
        building.build_banks(tmp_path, [unit.name], compiler, tmp_path / "work")
        return sum("-c" in words for words in runs)

    assert [compilations("first"), compilations("first"), compilations("second")] == [3, 0, 1]
    assert library.open_bank.__wrapped__(unit, dtype) is not None
    monkeypatch.setattr(library, "generator_hash", lambda: "third")
    with pytest.warns(RuntimeWarning, match="install waco-bench again"):
        assert library.open_bank.__wrapped__(unit, dtype) is None
