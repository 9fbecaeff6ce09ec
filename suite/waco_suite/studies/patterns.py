"""The patterns that a study may use."""

from collections.abc import Sequence

from waco_kernels.errors import InputError
from waco_suite.corpus.sources import Source, resolve


def matrices(arguments: Sequence[str]) -> list[Source]:
    """Studies guide the tuner's design, so the test split is closed to them."""
    sources = resolve(list(arguments))
    if held_out := [source.name for source in sources if source.split == "test"]:
        raise InputError(f"{held_out[0]} is in the test split, which only the quality study may use")
    if tensors := [source.name for source in sources if source.order != 2]:
        raise InputError(f"{tensors[0]} is a tensor, and this study is of SpMM")
    return sources
