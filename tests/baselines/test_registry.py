from importlib import metadata

import pytest

from waco_baselines import registry
from waco_kernels.errors import InputError


@pytest.fixture
def no_vendors(monkeypatch):
    def files(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "files", files)
    monkeypatch.delenv("AOCL_ROOT", raising=False)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match=r"unknown method 'mlk'.*fixed-csr, mkl"):
        registry.load("mlk")


def test_the_defaults_are_waco_and_the_installed_peers(no_vendors):
    assert registry.default_names() == ["waco", "fixed-csr", "scipy"]


@pytest.mark.parametrize(("name", "advice"), [("mkl", "pip install|x86-64"), ("aocl-naive", "set AOCL_ROOT")])
def test_a_missing_library_says_how_to_get_it(name, advice, no_vendors):
    assert name in registry.names()
    with pytest.raises(InputError, match=advice):
        registry.load(name)


def test_a_wrong_aocl_root_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("AOCL_ROOT", str(tmp_path))
    assert "holds no lib/libaoclsparse.so" in registry.unavailable("aocl")


def test_options_reach_the_tuners(tmp_path):
    tuner = registry.load("waco", model=str(tmp_path), seed=3)
    assert (tuner.model, tuner.seed) == (tmp_path, 3)
    assert [registry.load("waco-survey", trials=trials).trials for trials in (None, 7)] == [100, 7]
    with pytest.raises(InputError, match="trials"):
        registry.load("waco-survey", trials=0)
