import ast
import importlib

import pytest
from workspace import CHECKOUT


@pytest.mark.parametrize("script", sorted(CHECKOUT.glob("benchmarks/*.py")), ids=lambda path: path.name)
def test_a_benchmark_imports_only_names_that_exist(script):
    """Most need a corpus and many minutes, so nothing else notices a rename."""
    for node in ast.walk(ast.parse(script.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("timbrel"):
            names = [alias.name for alias in node.names]
            module = importlib.__import__(node.module, fromlist=names)
            assert [name for name in names if not hasattr(module, name)] == []
