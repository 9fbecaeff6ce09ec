import hashlib
import pickle
from functools import reduce

import numpy as np
import pytest
import scipy.sparse

from waco_kernels.errors import InputError
from waco_suite.corpus import generators
from waco_suite.corpus.sources import resolve
from waco_suite.corpus.thumbnail import thumbnail


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_folders_are_searched_and_equal_stems_told_apart(tmp_path):
    touch(tmp_path, "HB/a.mtx", "Bai/a.mtx.gz", "Bai/b.mtx", "Bai/b.npz", "c.tns.gz", "._c.mtx", "notes.txt")
    sources = resolve([str(tmp_path), str(tmp_path / "c.tns.gz")])
    assert {source.name: (source.family, source.order) for source in sources} == {
        "Bai/a": ("Bai", 2),
        "HB/a": ("HB", 2),
        "b.mtx": ("Bai", 2),
        "b.npz": ("Bai", 2),
        "c": ("c", 3),
    }
    assert len(sources) == 5


def test_an_unpacked_archive_gives_its_matrix_once_in_its_groups_family(tmp_path, capsys):
    touch(
        tmp_path, "G/lp_a.tar.gz", "G/packed.tar.gz", "H/b/b.rb", "H/b/b_x.mtx", "H/b/b_M_1.rb", "H/b/c.mtx"
    )
    touch(tmp_path, *(f"G/lp_a/lp_a{field}.mtx.gz" for field in ("", "_b", "_coord", "_Zeros")))
    found = {source.name: source.family for source in resolve([str(tmp_path)])}
    assert found == {"lp_a": "G", "packed": "G", "b": "H", "c": "b"}
    assert "and 5 more" in capsys.readouterr().err
    sources = resolve([str(tmp_path / "G/lp_a"), str(tmp_path / "H/b/b_x.mtx")])
    assert [(source.name, source.family) for source in sources] == [("lp_a", "lp_a"), ("b_x", "b_x")]
    (tmp_path / "manifest.csv").write_text("file\nH/b/b_M_1.rb\n")
    assert {source.name for source in resolve([str(tmp_path / "H")])} == {"b", "b_M_1", "c"}


def test_among_other_matrices_a_companion_is_known_by_its_header(tmp_path):
    sparse, dense = (f"%%MatrixMarket matrix {layout} real general\n" for layout in ("coordinate", "array"))
    files = {"a": sparse, "a_fine": sparse, "a_b": dense, "alone_b": dense}
    files |= {"a_dual": sparse + "% name: G/a_dual\n", "a_x": sparse + "% name: G/a : x matrix\n"}
    for name, text in files.items():
        (tmp_path / f"{name}.mtx").write_text(text)
    assert {source.name for source in resolve([str(tmp_path)])} == {"a", "a_fine", "a_dual", "alone_b"}


def test_a_manifest_above_the_folder_gives_families(tmp_path):
    touch(tmp_path, "train/G/a.npz", "train/G/b.npz")
    (tmp_path / "manifest.csv").write_text("\ufefffamily,split,file\r\nmeshes,train,train/G/a.npz\r\n")
    sources = resolve([str(tmp_path / "train")])
    assert [(source.family, source.split) for source in sources] == [("meshes", "train"), ("G", None)]


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("gone.mtx", "no such file"),
        ("HB/bcsstk01/x", "no such file"),
        ("heldout/bcsstk01", "no member"),
        ("scale/7m", "no member"),
        (".", "holds no"),
    ],
)
def test_a_bad_source_is_refused(argument, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        resolve([argument])


def test_a_member_of_a_suite_can_be_chosen_alone():
    assert [source.name for source in resolve(["scale/10m"])] == ["mesh-10m"]
    assert resolve(["scale/1m"])[0].load().nnz == 1_000_000


@pytest.mark.parametrize("sides", [(1,), (3, 5), (4, 1, 3), (300, 250)])
def test_a_mesh_is_the_kronecker_product_of_paths(sides):
    paths = [scipy.sparse.dia_array((np.ones((3, side)), [-1, 0, 1]), shape=(side, side)) for side in sides]
    expected = reduce(scipy.sparse.kron, paths).tocsr().sorted_indices().nonzero()
    np.testing.assert_array_equal(generators.mesh(sides).coordinates, expected)


def test_generated_patterns_are_canonical_and_repeatable():
    for source in resolve([]) + resolve(["tensors-validation"])[:4]:
        sparse = source.load()
        assert sparse.order == source.order
        assert np.all(np.diff(np.ravel_multi_index(sparse.coordinates, sparse.shape)) > 0)
        assert pickle.loads(pickle.dumps(source)).load().pattern_hash == sparse.pattern_hash


def test_the_tensor_splits_share_no_family_shape_or_seed():
    splits = [resolve([f"tensors-{split}"]) for split in ("train", "validation", "test")]
    assert [len(split) for split in splits] == [30, 8, 9]
    for key in (lambda s: s.family, lambda s: s.load.args[0], lambda s: s.load.keywords["seed"]):
        used = [{key(source) for source in split} for split in splits]
        assert len(set.union(*used)) == sum(map(len, used))


def test_a_thumbnail_of_a_small_matrix_is_its_pattern():
    sparse = generators.uniform((7, 13), 30, seed=0)
    np.testing.assert_array_equal(thumbnail(sparse) > 0, sparse.to_scipy().toarray() > 0)


def test_the_varied_patterns_never_change():
    sources = resolve(["varied"])[:17] + resolve(["tensors-varied"])[:5]
    digest = hashlib.sha256("".join(source.load().pattern_hash for source in sources).encode())
    assert digest.hexdigest()[:12] == "d9b49dd71f2b"
