"""A graph of near neighbours, which follows classes that are curved or in several pieces."""

import numpy as np
from scipy.linalg import eigh, solve
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from sslmc_cli.models.arrays import Array, Indices

MAX_NODES = 2000  # every other row stands at its nearest node, so the cost is linear in rows
NEIGHBOURS = 10
ONWARD = 0.9  # the share of a label that moves on at each step


class Graph:
    def __init__(self, nodes: Array) -> None:
        self.index = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(nodes) - 1)).fit(nodes)

    def node_of(self, Z: Array) -> Indices:
        return self.index.kneighbors(Z, 1, return_distance=False)[:, 0]

    def affinity(self, background: float) -> Array:
        """Normalised by degree. A faint link between all nodes joins the graph's islands."""
        links = self.index.kneighbors_graph().toarray()
        links = (links + links.T) / 2 + background * NEIGHBOURS / len(links)
        root = np.sqrt(links.sum(axis=1))
        return links / np.outer(root, root)

    def embedding(self, K: int) -> Array:
        """[node, K]: coordinates in which each well connected part is a tight cluster."""
        affinity = self.affinity(1e-2).astype(np.float32)
        _, vectors = eigh(affinity, subset_by_index=(len(affinity) - K, len(affinity) - 1))
        return normalize(vectors.astype(float))


class Spreading:
    """Label spreading (Zhou et al., 2004), solved once for labels at any of the given nodes."""

    def __init__(self, graph: Graph, at: Indices) -> None:
        system = -ONWARD * graph.affinity(1e-4)
        system[np.diag_indices_from(system)] += 1
        self.sources = np.unique(at)
        impulses = (np.arange(len(system))[:, None] == self.sources).astype(float)
        self.influence = solve(system, impulses, assume_a="pos")

    def __call__(self, at: Indices, labels: Indices, K: int) -> tuple[Array, Array]:
        """[node, class] probabilities, and each label's probability given the other labels."""
        source_of = np.searchsorted(self.sources, at)
        counts = np.zeros((len(self.sources), K))
        np.add.at(counts, (source_of, labels), 1)
        mass = self.influence @ counts + 1e-12
        own, total = self.influence[at, source_of], mass.sum(axis=1)
        held_out = (mass[at, labels] - own) / (total[at] - own)
        return mass / total[:, None], held_out.clip(0, 1)
