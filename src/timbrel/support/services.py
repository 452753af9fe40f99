"""Services: whether a team shares one, naming it without its credentials, and a port for our own."""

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
    """Of MLflow's pages: the team's server without any login, or else where `timbrel ui` serves them."""
    address = urlsplit(shared_uri() or "")
    if address.scheme not in ("http", "https"):
        return f"http://127.0.0.1:{UI_PORT}"
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path.rstrip('/')}"


def unavailable(
    service: str, variable: str, address: str, problem: str = "does not answer", remedy: str = ""
) -> ServiceError:
    # Only an address that is plainly scheme://[user:password@]host[:port][/path] shows its host.
    plain = re.fullmatch(r"[\w+]+://(?:[^@/?]*@)?([\w.-]+(?::\d+)?)(?:/[^@]*)?", address)
    where = f" at {plain[1]}" if plain else ""
    sentences = (
        f"{service}{where} ({variable}) {problem}.",
        remedy,
        "Finished work is kept; run the command again.",
    )
    return ServiceError(" ".join(filter(None, sentences)))


def require_free_port(host: str, port: int) -> None:
    """Before a server spends its seconds on starting."""
    try:
        family, *_, address = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except (OSError, UnicodeError) as error:
        if problem := {errno.EADDRINUSE: "is in use", errno.EACCES: "is not open to this user"}.get(
            getattr(error, "errno", 0)
        ):
            raise ServiceError(f"Port {port} {problem}. Choose another with --port.") from None
        raise ServiceError(f"{host!r} is not an address of this machine. Correct --host.") from None
