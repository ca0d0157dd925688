"""What a Dask worker runs: it checks itself, and only then loads its task.

This file travels as text, since a pickled function crashes another version of Python. So it must
run on any Python 3, and where sslmc is missing.
"""

import pickle
import sys
from typing import Any


def python_version() -> str:
    return f"{sys.version_info[0]}.{sys.version_info[1]}"


def _version_mismatch(wanted: "dict[str, str]") -> "str | None":
    """Say how this worker's Python, libraries or code differ from those wanted, or return None."""
    if python_version() != wanted["Python"]:
        return f"a worker runs Python {python_version()}, not {wanted['Python']}"
    from sslmc_cli.runner import blocks

    installed = dict(blocks.versions())
    if "scikit-learn" in wanted:
        import sklearn

        installed["scikit-learn"] = sklearn.__version__
    for package, version in installed.items():
        if version != wanted.get(package, version):
            return f"a worker has another version of {package}: {version}, not {wanted[package]}"
    if blocks.code_fingerprint() != wanted["code"]:
        return "a worker has another version of sslmc: the same number, but other code"
    return None


def run_checked(wanted: "dict[str, str]", task: bytes, arrays: "list[bytes]") -> Any:
    """Check this worker's versions, and then unpickle and run the task.

    Return the task's result, or else a text that says what is wrong with this worker.
    """
    try:
        if mismatch := _version_mismatch(wanted):
            return mismatch
        from sslmc_cli.warning_turns import sharing_warnings

        with sharing_warnings():
            result = pickle.loads(task, buffers=arrays)()
        if isinstance(result.error, ImportError):
            raise result.error
        return result
    except ImportError as error:
        package = (error.name or "a package").partition(".")[0].replace("sslmc_cli", "sslmc")
        return f"a worker cannot import {package} ({error})"
