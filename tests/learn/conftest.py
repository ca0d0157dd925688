import pytest


@pytest.fixture
def few_clusterings(monkeypatch):
    """The default's own code with a fifth of its clusterings, for tests that need no more."""
    monkeypatch.setattr("sslmc_cli.learn.ensemble.SEEDS", 1)
    monkeypatch.setattr("sslmc_cli.learn.ensemble.COVARIANCES", ("tied",))
