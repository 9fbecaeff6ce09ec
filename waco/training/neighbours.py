"""Build the HNSW graph over schedule embeddings, and copy its links out of hnswlib."""

import hnswlib
import numpy as np

from waco.model.graph import Graph, Links
from waco_kernels.errors import InputError

_LINKS = 32
_CONSTRUCTION_BREADTH = 200


def build_graph(tokens: np.ndarray, embeddings: np.ndarray, seed: int) -> Graph:
    # Copies of a vector fill each other's link lists, which cuts them off from the rest.
    distinct = np.sort(np.unique(embeddings, axis=0, return_index=True)[1])
    # Inserted family by family, the first would be the only one on the upper levels' long links.
    distinct = np.random.default_rng(seed).permutation(distinct)
    index = hnswlib.Index(space="l2", dim=embeddings.shape[1])
    index.init_index(len(distinct), M=_LINKS, ef_construction=_CONSTRUCTION_BREADTH, random_seed=seed)
    # With one thread the graph is repeatable, and hnswlib's own numbers are the rows' numbers.
    index.add_items(embeddings[distinct], num_threads=1)
    state = index.__getstate__()[0]
    if state["ser_version"] != 1:
        raise InputError("this hnswlib stores its graph in an unknown layout: pip install hnswlib==0.8.0")

    base = state["data_level0"].view(np.uint32).reshape(len(distinct), -1)
    upper = state["link_lists"].view(np.uint32).reshape(-1, state["size_links_per_element"] // 4)
    heights = state["element_levels"][: len(distinct)]
    firsts = np.cumsum(heights) - heights
    levels = [_links(base, np.arange(len(distinct)), len(distinct))]
    for level in range(1, state["max_level"] + 1):
        nodes = np.flatnonzero(heights >= level)
        levels.append(_links(upper[firsts[nodes] + level - 1], nodes, len(distinct)))
    return Graph(tokens[distinct], tuple(levels), int(state["enterpoint_node"]))


def _links(records: np.ndarray, nodes: np.ndarray, size: int) -> Links:
    """A record is a 16-bit count in a 32-bit word, then that many neighbours, then anything."""
    counts = np.zeros(size, np.int64)
    counts[nodes] = records[:, 0] & 0xFFFF
    used = np.arange(records.shape[1] - 1) < counts[nodes, None]
    return Links(np.concatenate([[0], np.cumsum(counts)]), records[:, 1:][used])
