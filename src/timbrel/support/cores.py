"""How many cores there are, and how PyTorch uses them. It reads these settings once, when it loads."""

import os
from functools import cache
from pathlib import Path


@cache
def core_count() -> int:
    """The number of cores that this process may use, given its affinity and any container's CPU limit."""
    import loky

    return loky.cpu_count()


def respect_cpu_limit() -> None:
    """NumPy and PyTorch would count the machine's cores, rather than a container's share of them."""
    if core_count() < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(core_count()))


def spin_briefly() -> None:
    """By default, OpenMP's threads spin for milliseconds while they wait for each other.

    When other programs fill the cores, that keeps the awaited thread from running. Not spinning at all would
    slow an idle machine. How threads wait never changes a result.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def use_huge_pages() -> None:
    """With huge pages, which NumPy already asks for, a large tensor costs far fewer page faults."""
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
