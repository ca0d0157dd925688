"""How many labels does it take to name K clusters, and how are they best used?

The names in `__all__`, and `sslmc_cli.learn.PCSSLClassifier`, are the public interface.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sslmc_cli.choosers.user_chooser import Pool
    from sslmc_cli.pipeline import run, split_rows
    from sslmc_cli.rules.matching import match_components, match_posterior
    from sslmc_cli.rules.user_classifier import Classifier
    from sslmc_cli.rules.user_rule import LabelledSets
    from sslmc_cli.theory.min_labels import min_labels

__version__ = "0.5.0"
__all__ = [
    "Classifier",
    "LabelledSets",
    "Pool",
    "match_components",
    "match_posterior",
    "min_labels",
    "run",
    "split_rows",
]

# Imported on first use, so that `sslmc --help` does not wait for NumPy.
_MODULE_OF = {
    "run": "pipeline",
    "split_rows": "pipeline",
    "Classifier": "rules.user_classifier",
    "LabelledSets": "rules.user_rule",
    "Pool": "choosers.user_chooser",
    "match_components": "rules.matching",
    "match_posterior": "rules.matching",
    "min_labels": "theory.min_labels",
}


def __getattr__(name: str) -> Any:
    """Import a public name when it is first used."""
    if name == "learn":
        return import_module("sslmc_cli.learn")
    if name in _MODULE_OF:
        globals()[name] = getattr(import_module(f"sslmc_cli.{_MODULE_OF[name]}"), name)
        return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
