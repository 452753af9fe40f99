"""Telling a live process's running runs from those that a dead one left behind."""

import os
import socket
import time
from collections.abc import Mapping

import psutil

OWNER, HEARTBEAT = "timbrel.owner", "timbrel.heartbeat"
SECONDS_BETWEEN_HEARTBEATS = 60
SILENCE_THAT_MEANS_DEATH = 600


def owner_tags() -> dict[str, str]:
    return {OWNER: f"{socket.gethostname()} {os.getpid()} {psutil.Process().create_time():.0f}"} | heartbeat()


def heartbeat() -> dict[str, str]:
    return {HEARTBEAT: f"{time.time():.0f}"}


def is_abandoned(tags: Mapping[str, str]) -> bool:
    """A process on this machine is looked up; one on another is judged by its heartbeat."""
    if OWNER not in tags:
        return False
    host, pid, created = tags[OWNER].rsplit(" ", 2)
    if host != socket.gethostname():
        return time.time() - float(tags[HEARTBEAT]) > SILENCE_THAT_MEANS_DEATH
    try:
        process = psutil.Process(int(pid))
        return process.status() == psutil.STATUS_ZOMBIE or abs(process.create_time() - float(created)) > 2
    except psutil.NoSuchProcess:
        return True
