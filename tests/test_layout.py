"""The project's own shape."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {"rank": {"rank"}, "hwgen": {"hwgen"}, "sim": {"sim", "hwgen"}}


def our_imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_go_one_way(folder):
    names = {name for path in (ROOT / folder).rglob("*.py") for name in our_imports(path)}
    used = {f"{name}.".split(".")[1] for name in names if name.split(".")[0] == "treegate"}
    assert used == MAY_IMPORT[folder]
