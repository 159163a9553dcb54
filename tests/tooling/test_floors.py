"""The lower bounds that `make oldest-check` installs."""

import ast
import importlib
import importlib.metadata
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def floors(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return importlib.import_module("floors")


def imported(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_library_has_a_lower_bound(floors):
    bounded = {
        floors.name_of(x) for x in floors.requirements() + floors.BUILD if floors.floor_of(x)
    }
    folders = "xgnn", "xla_ffi", "torch_bridge"
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]
    modules = {name for file in files for name in imported(file)} - sys.stdlib_module_names
    assert {"numpy", "orbax"} < modules
    providers = importlib.metadata.packages_distributions()
    for module in modules - {"xgnn"}:
        assert bounded & set(map(floors.name_of, providers.get(module, [module]))), module


def test_a_bound_is_met_only_by_that_very_version(floors):
    bounds = ["numpy>=1.26", "torch>=2.10", "ml_dtypes>=0.5", "jax>=0.8.2,!=0.12.2", "tqdm>=4.66"]
    one = {"numpy": "2.0.0", "torch": "2.10.0+cpu", "ml-dtypes": "0.5.1", "jax": "0.8.2"}
    assert floors.unmet(bounds, one, {"numpy": "1.26.0"}) == ["ml_dtypes>=0.5", "tqdm>=4.66"]
    with pytest.raises(ValueError, match="'scipy<2' has no lower bound"):
        floors.unmet(["scipy<2"], one)
