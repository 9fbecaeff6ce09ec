import hashlib
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from waco_kernels.errors import InputError
from waco_kernels.tensor.sparse import Sparse
from waco_suite.corpus import generators
from waco_suite.corpus.augment import augment
from waco_suite.store import samples as store
from waco_suite.store.samples import Origin, Samples, Setting, Trial, merge_parts, read_samples, write_part

ORIGIN = Origin("naïve, 1", "meshes", None, False, "a" * 64, 2**55 + 1, "b" * 64)


def some(op, *values):
    samples = Samples(machines={"m": {"cpu": "any"}})
    trials = [
        Trial((("family", "rows"), ("chunk", value)), f"rows {value}", "random", 3, 1e-5) for value in values
    ]
    failed = Trial((("family", "broken"),), "broken", "shortlist", 3, None, "wrong result")
    samples.add(ORIGIN, Setting("m", op, "float32", 2, 64), [*trials, failed])
    return samples


def test_parts_merge_into_one_file_for_each_operation(tmp_path):
    for part in (some("spmv", "1"), some("spmm:8", "2"), some("spmm:16", "3")):
        write_part(tmp_path, part)
    unmerged = read_samples([tmp_path])
    merge_parts(tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["spmm.parquet", "spmv.parquet"]
    assert read_samples([tmp_path]) == unmerged
    assert read_samples([tmp_path / "spmv.parquet"]) == some("spmv", "1")


def test_a_merge_that_was_cut_short_doubles_nothing(tmp_path):
    write_part(tmp_path / "out", some("spmv", "1"))
    shutil.copytree(tmp_path / "out", tmp_path / "before")
    merge_parts(tmp_path / "out")
    shutil.copytree(tmp_path / "before", tmp_path / "out", dirs_exist_ok=True)
    write_part(tmp_path / "out", some("spmv", "2"))
    merge_parts(tmp_path / "out")
    assert pq.read_table(tmp_path / "out" / "spmv.parquet").num_rows == 3


def test_two_collections_of_one_pattern_are_brought_to_one_scale(tmp_path):
    setting = Setting("m", "spmv", "float32", 2, 64)
    for name, times in (("quiet", {"a": 1.0, "b": 2.0}), ("busy", {"b": 4.0, "c": 3.0})):
        samples = Samples(machines={"m": {}})
        samples.add(ORIGIN, setting, [Trial((("family", key),), key, "", 0, times[key]) for key in times])
        write_part(tmp_path / name, samples)
    joined = read_samples([tmp_path / "quiet", tmp_path / "busy"]).trials[ORIGIN, setting]
    assert {trial.schedule: trial.seconds for trial in joined.values()} == {"a": 1, "b": 2, "c": 1.5}


def test_newer_damaged_and_foreign_files_are_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store, "VERSION", store.VERSION + 1)
        write_part(tmp_path, some("spmv", "1"))
    with pytest.raises(InputError, match="newer"):
        read_samples([tmp_path])
    [file] = tmp_path.rglob("*.parquet")
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged"):
        read_samples([tmp_path])
    pq.write_table(pa.table({"seconds": [1.0]}), file)
    with pytest.raises(InputError, match="does not hold samples"):
        read_samples([file])
    with pytest.raises(InputError, match="no such file"):
        read_samples([tmp_path / "absent"])


@pytest.mark.parametrize(
    "source",
    [
        generators.mesh((20, 20)),
        generators.uniform((1, 1), 1, seed=0),
        generators.uniform((3, 400_000), 5_000, seed=0),
        generators.uniform((30, 9, 50), 2_000, seed=0),
    ],
    ids=["mesh", "single", "wide", "tensor"],
)
def test_variants_are_canonical_seeded_and_bounded(source):
    variants = [augment(source, seed) for seed in range(8)]
    for variant in variants:
        assert variant.order == source.order
        assert 0 < variant.nnz < 1_300_000
        assert max(variant.shape) <= 131_072
        rebuilt = Sparse.from_scipy(variant.to_scipy())
        np.testing.assert_array_equal(rebuilt.coordinates, variant.coordinates)
    assert len({variant.pattern_hash for variant in variants}) > 4
    assert augment(source, 5).pattern_hash == variants[5].pattern_hash


def test_a_small_pattern_grows_into_the_same_variants_as_ever():
    variants = [augment(generators.mesh((20, 20)), seed) for seed in range(8)]
    assert all(variant.nnz > 50_000 for variant in variants)
    # Stored samples name a variant by its seed, so a change here would orphan them.
    hashes = "".join(variant.pattern_hash for variant in variants)
    assert hashlib.sha256(hashes.encode()).hexdigest()[:16] == "117ce34b902c72ad"
