"""How embeddings are recognised and scaled."""

import numpy as np
from scipy.stats import ortho_group
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize

from sslmc_cli.kernels.views import are_embeddings, scalings

NOISE = np.random.default_rng(0).normal(size=(150, 40))
TEXTS = normalize(NOISE + 4 * np.eye(40)[np.arange(150) % 3])


def test_neither_the_axes_nor_the_unit_of_embeddings_matters():
    turned = 1000 * TEXTS @ ortho_group.rvs(40, random_state=0)
    for view, turned_view in zip(scalings(TEXTS, True), scalings(turned, True), strict=True):
        Z, Z_turned = view(TEXTS), turned_view(turned)
        np.testing.assert_allclose(Z @ Z.T, Z_turned @ Z_turned.T, atol=1e-6)


def test_embeddings_are_recognised_by_rows_of_length_one():
    assert are_embeddings(TEXTS.round(3))
    assert not are_embeddings(TEXTS, declared=False)
    for others in (NOISE, normalize(NOISE[:, :3]), load_digits().data, TEXTS * np.nan):
        assert not are_embeddings(others)
