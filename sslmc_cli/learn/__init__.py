"""Algorithm 2 on a user's table: the estimator `PCSSLClassifier`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sslmc_cli.learn.classifier import PCSSLClassifier

__all__ = ["PCSSLClassifier"]


def __getattr__(name: str) -> Any:
    """Import the estimator on first use, since `label --clusters` needs no scikit-learn."""
    if name != "PCSSLClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sslmc_cli.learn.classifier import PCSSLClassifier

    return PCSSLClassifier
