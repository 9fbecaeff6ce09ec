"""Packed arrays, read back by NumPy with no kernel, against the entries that went in."""

import random

import numpy as np
import pytest
import scipy.sparse
from arbitrary import legal_schedule
from cases import masks, sparse_of

from waco_kernels.errors import InputError
from waco_kernels.ir.arguments import Argument, Field
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.arena import Arena
from waco_kernels.packing.packed import layout_key, measure, pack
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.nest import nests
from waco_kernels.schedule.text import read
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse

SPMV = Problem.parse("spmv", "float32")
VALUES, ROWS = Argument(Field.VALUES), Argument(Field.ROWS)
CSR = "levels=i:U,k:C16 loops=i:parallel,k"
SLICES = "order=length:64 split=i:8 levels=i.1:U,k.slot:R,i.0:U,k:S16 loops=i.1:parallel,k.slot,i.0:lanes"
ELL = "levels=i:U,k.slot:U,k:S loops=i,k.slot"


def varied():
    """Scattered rows, a band and long rows, with enough nonzeros to wake the threads."""
    generator = np.random.default_rng(0)
    pieces = [
        scipy.sparse.random_array((900, 1500), density=0.008, rng=generator),
        scipy.sparse.diags_array([1.0] * 5, offsets=range(5), shape=(1001, 1500)),
        scipy.sparse.random_array((6, 1500), density=0.6, rng=generator),
    ]
    sparse = Sparse.from_scipy(scipy.sparse.vstack(pieces))
    return sparse.with_values(generator.uniform(1, 2, sparse.nnz).astype(np.float32))


VARIED = varied()


def parts_of(text, sparse=VARIED):
    return nests(read(text), SPMV, sparse.shape)


def walked_axes(nest, part):
    """Each stored value's coordinate on each axis."""
    found, size = {}, 1
    for number, (level, extent) in enumerate(zip(nest.part.levels, part.extents, strict=True)):
        pointers, coordinates, bits = (
            part.arguments.get(Argument(Field.LEVEL, number, name))
            for name in ("pointers", "coordinates", "masks")
        )
        if coordinates is not None and nest.part.bundle:
            lanes = nest.splits[nest.row] // nest.part.bundle
            coordinates = np.tile(coordinates.reshape(-1, lanes), nest.part.bundle).ravel()
        lengths = np.full(size, extent if level.kind == "U" else 1) if pointers is None else np.diff(pointers)
        parents = np.repeat(np.arange(size), lengths)
        if bits is not None:
            coordinates = np.nonzero(bits[:, None].astype(int) >> np.arange(extent) & 1)[1]
        elif coordinates is None:
            coordinates = np.arange(len(parents)) - (np.cumsum(lengths) - lengths)[parents]
        coordinates, size = coordinates.astype(int), len(parents)
        if level.kind == "C":
            assert np.all((np.diff(coordinates) > 0) | (np.diff(parents) > 0))
        found = {axis: each[parents] for axis, each in found.items()} | {str(level.axis): coordinates}
        assert size == part.sizes[number] == len(coordinates)
    return found


def read_back(parts, packed):
    """The coordinates and values of what isn't padding, in row-major order."""
    entries = []
    for nest, part in zip(parts, packed.parts, strict=True):
        values = part.arguments[VALUES]
        axes = {axis: each[values != 0] for axis, each in walked_axes(nest, part).items()}
        modes = []
        for index in nest.expression.sparse.indices:
            if f"{index}.diagonal" in axes:
                mode = axes[f"{index}.diagonal"] + axes[f"{nest.row}.0"] + 1 - nest.splits[nest.row]
            elif f"{index}.window" in axes:
                mode = axes[f"{index}.window"] + axes[f"{index}.0"]
            else:
                mode = (
                    axes[index]
                    if index in axes
                    else axes[f"{index}.1"] * nest.splits[index] + axes[f"{index}.0"]
                )
            if index == nest.row and nest.in_pieces:
                mode = part.arguments[ROWS][axes[str(nest.part.levels[0].axis)] * part.rows + mode]
            elif index == nest.row and nest.row_granule:
                mode = part.arguments[ROWS][mode // nest.row_granule] + mode % nest.row_granule
            modes.append(mode)
        entries.append([*modes, values[values != 0]])
        cuts = part.arguments[Argument(Field.CUTS)]
        assert cuts[0] == 0 and cuts[-1] == part.sizes[0] and np.all(np.diff(cuts) >= 0)
    entries = np.hstack(entries)
    return entries[:, np.lexsort(entries[-2::-1])]


def assert_holds(parts, packed, sparse):
    expected = np.vstack([*sparse.coordinates, sparse.values])
    np.testing.assert_array_equal(read_back(parts, packed), expected, str([each.part for each in parts]))


@pytest.mark.parametrize(
    "problem",
    [
        SPMV,
        Problem.parse("spmm:20", "float64"),
        Problem.parse("sddmm:8", "float32"),
        Problem.parse("mttkrp:4", "float32"),
        Problem.create("y[k] = A[i,k] * x[i]", 2, "float64", None),
        Problem.create("D[l,j] = A[i,k,l] * B[k,j] * C[i,j]", 3, "float32", 4),
    ],
    ids=["spmv", "spmm", "sddmm", "mttkrp", "transposed", "last mode"],
)
def test_every_layout_holds_the_entries_and_takes_new_values(problem):
    patterns = [sparse_of(mask, problem.dtype)[1] for mask in masks(problem.order).values()]
    space, arena, generator = Space(patterns[0], problem, Target.detect(2)), Arena(), random.Random(0)
    schedules = [*map(space.build, space.shortlist()), *space.sample(12)]
    schedules += [legal_schedule(problem, patterns[0].shape, generator) for _ in range(8)]
    checked = 0
    for schedule in schedules:
        for sparse in [patterns[0], *generator.sample(patterns[1:], 2), *[VARIED] * (problem.order == 2)]:
            parts, shares = nests(schedule, problem, sparse.shape), generator.randint(1, 5)
            arena.reset()
            try:
                packed = pack(parts, sparse, shares, arena=arena)
            except InputError:
                continue
            other = sparse.with_values(np.arange(1.0, sparse.nnz + 1))
            assert_holds(parts, packed.with_values(other.values), other)
            assert_holds(parts, packed, sparse)
            sizes, size = measure(parts, sparse, shares)
            assert size == packed.bytes and [each.sizes for each in sizes] == [
                each.sizes for each in packed.parts
            ]
            checked += 1
    assert checked > 2 * len(schedules)


def test_slices_too_long_to_hash():
    sparse = Sparse.from_scipy(scipy.sparse.random_array((9, 30_000), density=0.4, dtype="f4", rng=0))
    for axis in ("k", "k.diagonal"):
        parts = parts_of(f"split=i:8 levels=i.1:U,{axis}:C,i.0:M loops=i.1,{axis},i.0:lanes", sparse)
        assert_holds(parts, pack(parts, sparse, 1), sparse)


def test_rows_go_to_the_first_part_that_they_suit():
    filled = "rows=filled:90 split=i:4 levels=i.1:U,k.diagonal:C,i.0:U loops=i.1,k.diagonal,i.0:lanes"
    band, long, rest = pack(parts_of(f"{filled} | rows=long:500 {CSR} | {SLICES}"), VARIED, 1).parts
    np.testing.assert_array_equal(band.arguments[ROWS][: band.rows // 4], np.arange(900, 1900, 4))
    np.testing.assert_array_equal(long.arguments[ROWS][: long.rows], np.arange(1901, 1907))
    lengths = np.diff(VARIED.pointers)[rest.arguments[ROWS][:896]].reshape(-1, 64)
    assert rest.rows == 901 and np.all(np.diff(lengths) <= 0)


def test_values_in_their_own_order_are_not_copied():
    own = Sparse.from_scipy(VARIED.to_scipy())
    packed = pack(parts_of(CSR), own, 2)
    assert packed.parts[0].arguments[VALUES] is own.values
    # Nothing vouches for what follows any other array.
    assert not np.shares_memory(packed.with_values(VARIED.values).parts[0].arguments[VALUES], VARIED.values)
    with pytest.raises(InputError, match="values"):
        packed.with_values(VARIED.values[1:])
    with pytest.raises(InputError, match="values"):
        pack(parts_of(CSR), VARIED.with_values(VARIED.values[1:]), 2)


def test_an_arena_reuses_only_memory_that_nothing_holds():
    arena, parts = Arena(), parts_of(SLICES)

    def address(packed):
        return packed.parts[0].arguments[VALUES].ctypes.data

    first = address(pack(parts, VARIED, 2, arena=arena))
    arena.reset()
    kept = pack(parts, VARIED, 2, arena=arena)
    arena.reset()
    later = pack(parts_of(CSR), VARIED, 2, arena=arena)
    assert address(kept) == first != address(later)
    assert_holds(parts, kept, VARIED)


def test_the_key_ignores_loops_and_nothing_that_is_stored():
    def key(text, shares=2):
        return layout_key(parts_of(text), shares)

    assert key(CSR) == key("levels=i:U,k:C16 loops=i:parallel,k:lanes8 chunk=32 prefetch=4 gather")
    changes = [("S16", "S"), ("i:8", "i:4"), (":64", ":32"), (":R", ":U"), (":parallel", "")]
    assert len({key(SLICES), key(SLICES, 3), *(key(SLICES.replace(*each)) for each in changes)}) == 7


def test_a_swollen_format_is_refused():
    with pytest.raises(InputError, match="this format needs over"):
        pack(parts_of(ELL), VARIED, 1)
    size = pack(parts_of(ELL), VARIED, 1, most_bytes=1e8).bytes
    assert size == 8 * 1907 * np.diff(VARIED.pointers).max()
    with pytest.raises(InputError, match=f"the limit is {size - 1:,}"):
        pack(parts_of(ELL), VARIED, 1, most_bytes=size - 1)
    wide = Sparse.from_scipy(scipy.sparse.csr_array((9, 2 * 10**9)))
    with pytest.raises(InputError, match="level k would have 18,000,000,000 positions"):
        pack(parts_of("levels=i:U,k:U loops=i,k", wide), wide, 2)


@pytest.mark.parametrize("shares", [1, 3])
@pytest.mark.parametrize("reach", [100, 6000])
def test_near_rows_share_their_columns(reach, shares):
    """Sets of four equal rows are dealt out, within a short or a long reach, on a very long side."""
    generator = np.random.default_rng(0)
    sets = np.hstack([generator.permutation(reach) + start for start in range(0, 6000, reach)]) // 4
    columns = generator.integers(0, 10**9, (1500, 6))[sets]
    matrix = scipy.sparse.csr_array((np.ones(36_000), columns.ravel(), 6 * np.arange(6001)), (6000, 10**9))
    sparse = Sparse.from_scipy(matrix)
    order = pack(parts_of(f"order=near:8 {CSR}", sparse), sparse, shares).parts[0].arguments[ROWS][:6000]
    assert sorted(order) == list(range(6000))
    assert np.mean(np.diff(sets[order]) == 0) > 0.7  # At best 0.75.


@pytest.mark.parametrize(("kept", "listed"), [(3, [0, 1, 2, 3, 0, 1]), (4, [0, 1, 2, 3])])
def test_a_column_is_fresh_again_once_enough_others_were(kept, listed):
    mask = np.zeros((5, 4), bool)
    mask[[0, 0, 1, 1, 3, 3, 4, 4], [0, 1, 1, 2, 2, 3, 0, 1]] = True
    sparse = sparse_of(mask, "float32")[1]
    schedule = read(f"levels=i:U,k:C loops=i,k,j:lanes fresh={kept}")
    (part,) = pack(nests(schedule, Problem.parse("spmm:8"), sparse.shape), sparse, 1).parts
    assert list(part.arguments[Argument(Field.FRESH, 0, "coordinates")]) == listed
    assert list(part.arguments[Argument(Field.FRESH, 0, "pointers")]) == [0, 2, 3, 3, 4, len(listed)]


def test_clusters_are_the_near_order_sorted_by_length():
    near, clusters = (
        pack(parts_of(f"order={name}:16 {CSR}"), VARIED, 2).parts[0].arguments[ROWS][:1888].reshape(-1, 32)
        for name in ("near", "clusters")
    )
    np.testing.assert_array_equal(np.sort(near), np.sort(clusters))
    assert np.all(np.diff(np.diff(VARIED.pointers)[clusters]) <= 0)
