"""A graph of near neighbours, which follows classes that are curved or in several pieces."""

import numpy as np
from scipy.linalg import eigh, solve
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from sslmc_cli.arrays import Array, Indices

MAX_NODES = 2000  # every other row stands at its nearest node, so the cost is linear in rows
NEIGHBOURS = 10
REACH = 0.9  # the share of a label that moves on at each step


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

    def spread(self, at: Indices, labels: Indices, K: int) -> tuple[Array, Array]:
        """Label spreading (Zhou et al., 2004), from labels at the given nodes.

        Returns [node, class] probabilities, and each label's probability given the other labels.
        """
        system = -REACH * self.affinity(1e-4)
        system[np.diag_indices_from(system)] += 1
        sources, source_of = np.unique(at, return_inverse=True)
        impulses = (np.arange(len(system))[:, None] == sources).astype(float)
        influence = solve(system, impulses, assume_a="pos")
        counts = np.zeros((len(sources), K))
        np.add.at(counts, (source_of, labels), 1)
        mass = influence @ counts + 1e-12
        own = influence[at, source_of]
        held_out = (mass[at, labels] - own) / (mass[at].sum(axis=1) - own)
        return mass / mass.sum(axis=1, keepdims=True), held_out.clip(0, 1)
