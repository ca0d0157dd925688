"""Algorithm 2 on real tables (the [learn] extra)."""

from typing import TYPE_CHECKING, Any

from sslmc_cli.errors import require_extra

if TYPE_CHECKING:
    from sslmc_cli.learn.classifier import PCSSLClassifier

__all__ = ["PCSSLClassifier"]


def __getattr__(name: str) -> Any:
    """On first use, since naming the user's own clusters needs no scikit-learn."""
    if name != "PCSSLClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_extra("learn", "sklearn", "pandas")
    from sslmc_cli.learn.classifier import PCSSLClassifier

    return PCSSLClassifier
