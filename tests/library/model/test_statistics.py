"""The passes in C against a plain statement of each input, since the shipped models were trained on these."""

from collections import defaultdict

import numpy as np
import pytest

from waco.model.inputs import LANES, pattern_inputs
from waco_kernels.tensor.sparse import Sparse


def spread(numbers, end):
    return (np.array(numbers) * (5**0.5 - 1) / 2 % 1 * end).astype(int)


def of_lengths(sparse):
    lengths = np.unique(sparse.coordinates[0], return_counts=True)[1]
    mean, changes = lengths.mean(), abs(np.diff(lengths, prepend=lengths[0]))
    yield "empty_rows", 1 - len(lengths) / sparse.shape[0]
    yield "row_mean", np.log1p(mean)
    yield "row_median", np.log1p(np.median(lengths))
    yield "row_longest", np.log1p(lengths.max() / mean)
    yield "row_spread", np.log1p(lengths.std() / mean)
    yield "row_change", np.log1p(changes.mean() / mean)
    yield "rows_alike", np.mean(changes == 0)
    yield "longest_share", np.sqrt(lengths.max() / sparse.nnz)
    for least in (32, 128, 512):
        yield f"long_share_{least}", lengths[lengths >= least].sum() / sparse.nnz
    stretches = np.pad(lengths, (0, -len(lengths) % 4096)).reshape(-1, 4096)
    for name, rows in (("slice", stretches), ("sorted", np.sort(stretches))):
        for lanes in LANES:
            yield f"{name}_padding@{lanes}", np.log(lanes * rows.reshape(-1, lanes).max(1).sum() / sparse.nnz)


def of_locality(sparse):
    *outer, last = sparse.coordinates
    places = spread(range(8192), sparse.nnz - 1)
    same_fibre = np.all([axis[places] == axis[places + 1] for axis in outer], axis=0)
    gaps = np.diff(last)[places][same_fibre]
    yield "fibre_length", np.log(8192 / max(1, 8192 - len(gaps)))
    yield "gaps_of_one", np.sum(gaps == 1) / 8192
    yield "gaps_short", np.sum(gaps <= 16) / 8192
    yield "gap", np.log(gaps).mean() if len(gaps) else 0
    yield "off_diagonal", np.log1p(abs(last - outer[0] * (sparse.shape[-1] / sparse.shape[0]))[places]).mean()
    for mode, axis in (("last", last), ("middle", outer[-1])):
        for reach, most, runs in (("near", 512, 32), ("far", 8192, 6)):
            length = min(most, sparse.nnz)
            starts = spread(range(1, runs + 1), sparse.nnz - length)
            distinct = [len(np.unique(axis[start : start + length])) for start in starts]
            yield f"{mode}_misses_{reach}", np.log(np.mean(distinct) / length)
    counts = np.unique(last[spread(range(1, 16_385), sparse.nnz)], return_counts=True)[1]
    yield "hot_share", np.sort(counts)[-256:].sum() / 16_384


def windows(rows, width, most):
    """Each starts at the first unread column, and takes at most `most` entries of each row."""
    unread, count = [row[::-1] for row in rows if row], 0
    while unread := [row for row in unread if row]:
        end, count = min(row[-1] for row in unread) + width, count + 1
        for row in unread:
            del row[len(row) - sum(column < end for column in row[-most:]) :]
    return count


def columns(rows, shear=0):
    return len({column - shear * lane for lane, row in enumerate(rows) for column in row})


def of_fills(sparse, lanes):
    down, across = sparse.coordinates
    bands = []
    for place in spread(range(1, 49), sparse.nnz):
        if len(bands) >= 6 and sum(len(row) for band in bands for row in band) > 24_000:
            break
        inside = down // 48 == down[place] // 48
        if inside.sum() > 12_000:
            inside &= across <= np.sort(across[inside])[12_000]
        rows = defaultdict(list)
        for row, column in zip((down[inside] % 48).tolist(), across[inside].tolist(), strict=True):
            rows[row].append(column)
        bands.append([rows[row] for row in range(48)])

    def fill(height, stored_by):
        padding = share = 0
        for band in bands:
            weight = 1 / (len(bands) * sum(map(len, band)))
            for rows in (band[first : first + height] for first in range(0, 48, height)):
                if count := sum(map(len, rows)):
                    padding += weight * (stored := stored_by(rows))
                    share += weight * count * (stored / count * 0.6 <= 1)
        return np.log(padding), share

    for height in (2, 3, 4):
        yield f"tile_reuse_{height}", -fill(height, columns)[0]
    yield f"run_padding@{lanes}", fill(2, lambda rows: lanes * windows(rows, lanes // 2, lanes))[0]
    for name, stored_by in {
        "diagonal": lambda rows: lanes * columns(rows, shear=1),
        "column": lambda rows: lanes * columns(rows),
        "window": lambda rows: lanes * windows(rows, lanes, 1),
        "wide_window": lambda rows: lanes * windows(rows, 2 * lanes, 1),
    }.items():
        yield from zip(
            (f"{name}_padding@{lanes}", f"{name}_share@{lanes}"), fill(lanes, stored_by), strict=True
        )


def of_likeness(sparse):
    rows, shares = defaultdict(list), defaultdict(list)
    for row, column in zip(*(axis.tolist() for axis in sparse.coordinates), strict=True):
        rows[row].append(column)
    for seed in sparse.coordinates[0][spread(range(1, 49), sparse.nnz)]:
        own, links = rows[seed], min(len(rows[seed]), 12) * (sparse.shape[0] == sparse.shape[1])
        linked = [own[number * len(own) // links] for number in range(links)]
        for kind, partners in (("nearby", range(seed - 12, seed + 13)), ("linked", linked)):
            others = [rows[row][:96] for row in partners if row != seed and 0 <= row < sparse.shape[0]]
            found = [2 * len({*own[:96]} & {*other}) / (len(own[:96]) + len(other)) for other in others]
            for rank in (1, 2, 5):
                shares[f"{kind}_likeness_{rank}"].append(sorted([*found, *[0] * 5])[-rank])
    return {name: np.mean(found) for name, found in shares.items()}


def pattern(shape, count, place):
    generator = np.random.default_rng(count)
    drawn = np.array(place(*generator.random((len(shape), count))), int).T
    entries = np.unique(np.clip(drawn, 0, np.array(shape) - 1), axis=0)
    return Sparse.from_coordinates(shape, entries.T, np.ones(len(entries), np.float32))


WIDEST = 2**31 - 2**20
PATTERNS = {
    "two entries": ((1, 2), 9, lambda u, v: (u, 2 * v)),
    "small": ((50, 70), 300, lambda u, v: (50 * u, 70 * v)),
    "one column": ((5000, 1), 4000, lambda u, v: (5000 * u, v)),
    "banded": ((9001, 9001), 60_000, lambda u, v: (9001 * u, 9001 * u + 9 * v - 4)),
    "skewed": ((9000, 99_000), 22_000, lambda u, v: (9000 * u**6, 99_000 * v**3)),
    "long rows": ((40, 600), 30_000, lambda u, v: (40 * u**2, 600 * v)),
    "wide and empty": ((10**6, WIDEST), 2000, lambda u, v: (10**6 * u**9, 1.1 * WIDEST * v)),
    "tensor": ((300, 40, 70_000), 20_000, lambda u, v, w: (300 * u**3, 40 * v**2, 70_000 * w**8)),
}


@pytest.mark.parametrize(("number", "name"), list(enumerate(PATTERNS)))
def test_each_input_is_as_defined(number, name):
    sparse, lanes = pattern(*PATTERNS[name]), LANES[(number + 1) % 3]
    expected = dict([*of_lengths(sparse), *of_locality(sparse)])
    expected |= dict(of_fills(sparse, lanes)) | of_likeness(sparse) if sparse.order == 2 else {}
    found = pattern_inputs(sparse)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-11)
    for lanes in LANES:
        wanted = {name: value for name, value in found.items() if name.partition("@")[2] in ("", str(lanes))}
        assert pattern_inputs(sparse, [lanes]) == wanted


@pytest.mark.parametrize("count", [0, 1])
def test_a_pattern_too_empty_has_only_its_sizes(count):
    sparse = Sparse.from_coordinates((3, 5), np.ones((2, count), int), np.ones(count))
    sizes = {"rows": np.log(4), "columns": np.log(6)} | ({"nonzeros": np.log(2)} if count else {})
    assert {name: value for name, value in pattern_inputs(sparse).items() if value} == pytest.approx(sizes)
