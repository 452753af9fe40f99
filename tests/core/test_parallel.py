import os
import subprocess
import sys
from operator import neg

import pytest

from timbrel.support import parallel
from timbrel.support.errors import CorpusError, TimbrelError
from timbrel.support.parallel import in_processes


def test_processes_keep_the_order_and_pass_on_an_error():
    assert list(in_processes(neg, range(100))) == list(range(0, -100, -1))

    def refuse(name):
        raise CorpusError(f"{name} is damaged.")

    with pytest.raises(CorpusError, match="a is damaged"):
        list(in_processes(refuse, "a"))


def test_a_killed_worker_gives_a_remedy():
    with pytest.raises(TimbrelError, match="LOKY_MAX_CPU_COUNT"):
        list(in_processes(os._exit, [1]))


def test_a_cluster_address_with_a_mistyped_port_gives_a_remedy(monkeypatch):
    pytest.importorskip("ray")
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:63o9")
    with pytest.raises(TimbrelError, match="Write it as HOST:PORT"):
        parallel.worker_count()


def test_a_limit_on_the_cores_reaches_pytorch():
    """loky reads a container's limit and this variable alike."""
    code = "import timbrel.support.cores as p; p.respect_cpu_limit(); import torch as t; "
    code += "print(p.core_count(), t.get_num_threads())"
    variables = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    limited = variables | {"LOKY_MAX_CPU_COUNT": "1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=limited).split() == [b"1", b"1"]


def test_batches_keep_the_order_and_a_last_short_one():
    assert list(in_processes(neg, range(1003), count=1003)) == list(range(0, -1003, -1))
