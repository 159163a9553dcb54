"""The API reference and the hosts' stubs are those of today's source."""

import runpy
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_reference_is_current():
    pages = runpy.run_path(str(ROOT / "tools" / "public_api.py"))["pages"]()
    assert set(pages) == set(ROOT.glob("docs/api/*"))
    for path, text in pages.items():
        assert path.read_text() == text, "run tools/public_api.py"


def test_the_table_of_pygs_names_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "pyg_names.py"))
    assert tool["PAGE"].read_text() == tool["page"](), "run tools/pyg_names.py"


def test_the_stubs_are_current_and_type_check(tmp_path):
    tool = runpy.run_path(str(ROOT / "tools" / "write_stubs.py"))
    for name in tool["host_names"]():
        assert tool["path_of"](name).read_text() == tool["stub"](name), "run tools/write_stubs.py"

    (tmp_path / "use.py").write_text(
        "from xgnn.torch import GINConv, PNAConv\nGINConv(abs, train_eps=True)\nPNAConv(4, '8')\n"
    )
    (tmp_path / "xgnn" / "torch").mkdir(parents=True)
    (tmp_path / "xgnn" / "torch" / "__init__.pyi").symlink_to(tool["path_of"]("torch"))
    (tmp_path / "xgnn" / "__init__.py").touch()
    mypy = [sys.executable, "-m", "mypy", "--no-site-packages", "--follow-imports=silent", "use.py"]
    report = subprocess.run(mypy, cwd=tmp_path, capture_output=True, text=True).stdout
    assert 'use.py:3: error: Argument 2 to "PNAConv" has incompatible type "str"' in report
    assert "use.py:2" not in report
