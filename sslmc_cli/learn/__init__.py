"""Algorithm 2 on real tables (the [learn] extra)."""

from sslmc_cli.errors import require_extra

require_extra("learn", "sklearn", "pandas")

from sslmc_cli.learn.classifier import PCSSLClassifier  # noqa: E402

__all__ = ["PCSSLClassifier"]
