"""Connect to a Dask scheduler, or say why that fails."""

import logging
import socket
import ssl
import warnings
from collections.abc import Iterator
from typing import Any

from sslmc_cli.errors import InputError, RunError, require_extra

CONNECT_SECONDS = 10
TLS_SETTINGS = (
    "DASK_DISTRIBUTED__COMM__TLS__CA_FILE, DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT and "
    "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY"
)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _security(address: str) -> Any:
    """Dask's own settings, once they are seen to go with the address."""
    from distributed import Security

    try:
        security = Security()
        context = security.get_connection_args("client")["ssl_context"]
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"the TLS files cannot be used ({error}); check {TLS_SETTINGS}") from None
    if address.startswith("tls://") and context is None:
        raise InputError(f"--scheduler {address}: TLS needs {TLS_SETTINGS}")
    if security.require_encryption and address.startswith("tcp://"):
        raise InputError(f"--scheduler {address}: Dask is set to require TLS; write tls://")
    return security


def _is_listening(address: str) -> bool:
    from distributed.comm import get_address_host_port

    try:
        socket.create_connection(get_address_host_port(address), CONNECT_SECONDS / 5).close()
    except (OSError, ValueError):
        return False
    return True


def _why_not(address: str, error: OSError) -> str:
    if tls := next((cause for cause in _causes(error) if isinstance(cause, ssl.SSLError)), None):
        reason = getattr(tls, "verify_message", None) or tls.reason or tls
        return f"TLS with {address} failed ({reason}); check its address, and {TLS_SETTINGS}"
    if not _is_listening(address):
        return f"no Dask scheduler answered at {address} in {CONNECT_SECONDS} s"
    if address.startswith("tls://"):
        return (
            f"{address} is listening, but TLS with it failed: either it does not use TLS, or it "
            f"refuses this client's certificate; check {TLS_SETTINGS}"
        )
    return (
        f"{address} is listening, but does not answer as a Dask scheduler; "
        f"if it uses TLS, write tls:// and set {TLS_SETTINGS}"
    )


def connect(address: str) -> Any:
    require_extra("cluster", "distributed")
    from distributed import Client
    from distributed.versions import VersionMismatchWarning

    # They log, with tracebacks, what is reported here. Dask gives its client a level of its own.
    for logger in ("distributed", "distributed.client", "tornado"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    security = _security(address)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", VersionMismatchWarning)  # tasks name those that matter
            return Client(address, timeout=CONNECT_SECONDS, security=security, set_as_default=False)
    except OSError as error:
        raise RunError(_why_not(address, error)) from None
    except (ValueError, TypeError) as error:
        raise InputError(f"--scheduler {address}: {error}; write tcp://HOST:PORT") from None
