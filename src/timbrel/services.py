"""Naming a shared service in a message, without its credentials."""

import re

from timbrel.errors import ServiceError


def unavailable(service: str, variable: str, address: str, problem: str = "does not answer") -> ServiceError:
    # Only an address that is plainly scheme://[user:password@]host[:port][/path] shows its host.
    plain = re.fullmatch(r"[\w+]+://(?:[^@/?]*@)?([\w.-]+(?::\d+)?)(?:/[^@]*)?", address)
    where = f" at {plain[1]}" if plain else ""
    return ServiceError(
        f"{service}{where} ({variable}) {problem}. Finished work is kept; run the command again."
    )
