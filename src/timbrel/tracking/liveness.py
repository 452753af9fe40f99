"""Whether a run that MLflow shows as running still has a live process."""

import os
import socket
import time
from collections.abc import Mapping

import psutil

OWNER, HEARTBEAT = "timbrel.owner", "timbrel.heartbeat"
SECONDS_BETWEEN_HEARTBEATS = 60
HEARTBEAT_TIMEOUT_SECONDS = 600


def owner_tags() -> dict[str, str]:
    return {OWNER: f"{socket.gethostname()} {os.getpid()} {psutil.Process().create_time():.0f}"} | heartbeat()


def heartbeat() -> dict[str, str]:
    return {HEARTBEAT: f"{time.time():.0f}"}


def is_abandoned(tags: Mapping[str, str]) -> bool:
    """A process on this machine is looked up. One on another machine is judged by its last heartbeat."""
    if OWNER not in tags:
        return False
    host, pid, created = tags[OWNER].rsplit(" ", 2)
    if host != socket.gethostname():
        return time.time() - float(tags[HEARTBEAT]) > HEARTBEAT_TIMEOUT_SECONDS
    try:
        process = psutil.Process(int(pid))
        return process.status() == psutil.STATUS_ZOMBIE or abs(process.create_time() - float(created)) > 2
    except psutil.NoSuchProcess:
        return True
