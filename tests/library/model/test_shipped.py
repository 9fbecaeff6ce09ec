"""The shipped models, and the samples that they were trained on, must never have seen the test split."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from waco.model.sites import Sites
from waco.model.storage import SHIPPED, read_model
from waco.training.descent import repeatable
from waco.training.fitting import fit
from waco.training.network import Network
from waco_suite.corpus.sources import resolve
from waco_suite.store.samples import read_samples

SAMPLES = Path(__file__).parents[3] / "results" / "samples"
_HELD_OUT = """
    AG-Monien/networks AMD Averous Bai/dwg Bai/mhda Bai/odep Bai/qc DIMACS10/census DIMACS10/delaunay
    DIMACS10/vsp DRIVCAV FIDAP GHS_indef/aug GHS_indef/blow GHS_indef/brat GHS_indef/tuma GHS_psdef/cvxb
    HB/arc HB/ash HB/lund HB/mcfe HB/nnc HB/well Hamm JGD_CAG JGD_Franz JGD_Homology JGD_SL6 JGD_SPG LAW
    Luong MathWorks Meszaros NYPA Nasa Oberwolfach PARSEC Pajek/erdo Pajek/worl Sandia TKK citation
    dbpedia50 dlmc-transformer fb15k-237 musae-social wn18rr
"""
TEST_FAMILIES = {*_HELD_OUT.split(), *(source.family for source in resolve(["tensors-test"]))}


def families(provenance):
    """Those that taught a model or chose its epoch, and those of the models that it was fine-tuned from."""
    inherited = families(provenance["fine_tuned_from"]) if "fine_tuned_from" in provenance else set()
    return {*provenance["families"], *provenance["validation_families"], *inherited}


@pytest.mark.parametrize("file", sorted(SHIPPED.glob("*.safetensors")), ids=lambda file: file.stem)
def test_no_shipped_model_saw_a_test_family(file):
    seen = families(read_model(file).provenance)
    assert seen
    assert not seen & TEST_FAMILIES


@pytest.mark.parametrize("file", sorted(SAMPLES.rglob("*.parquet")), ids=lambda file: file.stem)
def test_no_stored_sample_is_of_a_test_family(file):
    origins = {origin for origin, _ in read_samples([file]).trials}
    assert not {origin.family for origin in origins} & TEST_FAMILIES
    assert {origin.split for origin in origins} <= {"train", "validation"}


def test_the_shipped_models_are_small():
    assert sum(file.stat().st_size for file in SHIPPED.glob("*.safetensors")) < 15e6


def likeness_to_the_start(model):
    """The cosine between WACONet's kernels, or else the first layer, and what its seed starts them as."""
    with repeatable(model.provenance["seed"]):
        start = Network(model.architecture, len(model.inputs), len(model.vocabulary.settings)).export()
    names = [name for name in start if name.startswith("waconet.")] or ["from_inputs.weight"]
    ours, theirs = (np.concatenate([each[name].ravel() for name in names]) for each in (model.weights, start))
    return ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs)


@pytest.mark.parametrize("file", sorted(SHIPPED.glob("*.safetensors")), ids=lambda file: file.stem)
def test_no_shipped_network_is_near_its_random_start(file):
    assert likeness_to_the_start(read_model(file)) < 0.95


@pytest.mark.parametrize("layers", [0, 4])
def test_a_network_that_has_barely_trained_is_found_out(examples, layers):
    architecture, made = examples
    made = made[:3] if layers else [replace(one, sites=Sites((), 0)) for one in made[:3]]
    assert (
        likeness_to_the_start(fit("spmm", replace(architecture, layers=layers), made, made, epochs=1)) > 0.99
    )
