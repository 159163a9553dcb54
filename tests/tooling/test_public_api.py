"""The API reference is that of today's docstrings."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_reference_is_current():
    pages = runpy.run_path(str(ROOT / "tools" / "public_api.py"))["pages"]()
    assert set(pages) == set(ROOT.glob("docs/api/*"))
    for path, text in pages.items():
        assert path.read_text() == text, "run tools/public_api.py"
