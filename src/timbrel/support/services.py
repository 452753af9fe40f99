"""The address of a team's MLflow store, errors that hide credentials, and a check for a free port."""

import errno
import os
import re
import socket
from urllib.parse import urlsplit

from timbrel.support.errors import ServiceError

TRACKING_VARIABLE = "MLFLOW_TRACKING_URI"
UI_PORT = 5000


def shared_uri() -> str | None:
    """The address of the MLflow store that a team shares, if there is one."""
    return os.environ.get(TRACKING_VARIABLE) or None


def ui_address() -> str:
    """The address of MLflow's UI: the team's server without credentials, or else that of `timbrel ui`."""
    address = urlsplit(shared_uri() or "")
    if address.scheme not in ("http", "https"):
        return f"http://127.0.0.1:{UI_PORT}"
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path.rstrip('/')}"


def unavailable(
    service: str, variable: str, address: str, problem: str = "does not answer", remedy: str = ""
) -> ServiceError:
    # The host is shown only for an address of the form scheme://[user:password@]host[:port][/path]. In any
    # other, part of a password could be mistaken for it.
    plain = re.fullmatch(r"[\w+]+://(?:[^@/?]*@)?([\w.-]+(?::\d+)?)(?:/[^@]*)?", address)
    where = f" at {plain[1]}" if plain else ""
    sentences = (
        f"{service}{where} ({variable}) {problem}.",
        remedy,
        "Finished work is kept; run the command again.",
    )
    return ServiceError(" ".join(filter(None, sentences)))


def require_free_port(host: str, port: int) -> None:
    """Fail at once if a server cannot listen here, rather than after the seconds that it takes to start."""
    try:
        family, *_, address = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except (OSError, UnicodeError) as error:
        if problem := {errno.EADDRINUSE: "is in use", errno.EACCES: "is not open to this user"}.get(
            getattr(error, "errno", 0)
        ):
            raise ServiceError(f"Port {port} {problem}. Choose another with --port.") from None
        raise ServiceError(f"{host!r} is not an address of this machine. Correct --host.") from None
