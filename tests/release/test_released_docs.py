"""The programs in the release's docs still run.

A page whose programs are still those of today's docs is left to tests/programs/test_docs.py.
"""

import re

import pytest
from release.source import ROOT, released


def snippets(page):
    text = page.read_text(encoding="utf-8") if page.exists() else ""
    return re.findall(r"```python\n(.*?)```", text, re.S)


@pytest.mark.slow
def test_snippets_of_the_release(shared_data, tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(shared_data)  # so that nothing is downloaded
    monkeypatch.chdir(tmp_path)
    pages = [released() / "README.md", *(released() / "docs").iterdir()]
    programs = {page.at: snippets(page) for page in pages if page.is_file()}
    assert programs["README.md"]
    for name, program in programs.items():
        if program != snippets(ROOT / name)[: len(program)]:
            scope = {"__name__": "docs"}
            for snippet in program:
                exec(compile(snippet, f"{name} of the release", "exec"), scope)
