"""What is public is promised: its names and signatures, its reference, and the order of imports."""

import ast
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def tool():
    return runpy.run_path(str(ROOT / "tools" / "public_api.py"))


def test_the_signatures_are_those_of_the_snapshot(tool):
    promised, found = set(tool["SNAPSHOT"].read_text().splitlines()), set(tool["snapshot"]())
    assert not promised - found, "released programs may use these; each may only gain defaults"
    assert not found - promised, "to make these a promise, run tools/public_api.py"


def test_the_reference_is_current(tool):
    pages = tool["pages"]()
    assert set(pages) == set(ROOT.glob("docs/api/*"))
    for path, text in pages.items():
        assert path.read_text() == text, "run tools/public_api.py"


ORDER = [
    {"torch", "flax", "linen"},
    {"layers"},
    {"spec"},
    {"ops"},
    {"xla_ffi", "torch_bridge"},
    {"primitives"},
    {"kernels"},
]
FRAMEWORKS = {"torch", "jax", "jaxlib", "flax"}


def imports(folder):
    """Each module that a file of the folder imports, at the top or inside a function."""
    files = [*ROOT.glob(f"xgnn/{folder}/**/*.py"), *ROOT.glob(f"{folder}/*.py")]
    assert files
    for path in files:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path.name, f"{start}{alias.name}") for alias in node.names)


@pytest.mark.parametrize("folder", sorted(set().union(*ORDER)))
def test_imports_go_one_way(folder):
    place = next(i for i, level in enumerate(ORDER) if folder in level)
    barred = tuple(f"xgnn.{name}." for name in set().union(*ORDER[: place + 1]) - {folder})
    if folder in ("layers", "ops", "primitives", "kernels"):
        barred += tuple(f"{name}." for name in FRAMEWORKS)
    found = {(file, name) for file, name in imports(folder) if f"{name}.".startswith(barred)}
    converters = {("frameworks.py", "torch"), ("frameworks.py", "jax")}  # to_torch and to_jax
    assert found == (converters if folder == "ops" else set())
