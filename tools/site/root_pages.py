"""A mkdocs hook that makes pages of the README and the other documents beside it."""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
# Each page, and the file that it shows.
SOURCES = {
    DOCS / "index.md": ROOT / "README.md",
    DOCS / "changelog.md": ROOT / "CHANGELOG.md",
    DOCS / "contributing.md": ROOT / "CONTRIBUTING.md",
    DOCS / "licence.md": ROOT / "LICENSE",
}
PAGES = {source: page for page, source in SOURCES.items()}
LINK = re.compile(r"\[([^\[\]]*)\]\(([^)#:\s]+)(#[^)]*)?\)")


def on_files(files: Files, *, config: MkDocsConfig) -> Files:
    for page, source in SOURCES.items():
        files.append(File.generated(config, page.name, abs_src_path=str(source)))
    return files


def on_page_markdown(markdown: str, *, page: Page, **_: object) -> str:
    """Links are written to work in the repository. This makes them work on the site."""
    here = DOCS / page.file.src_uri

    def moved(link: re.Match[str]) -> str:
        text, path, anchor = link.groups("")
        target = (SOURCES.get(here, here).parent / path).resolve()
        if not target.exists():
            return link[0]  # mkdocs reports it
        target = PAGES.get(target, target)
        if not target.is_relative_to(DOCS):
            return text  # the site has no source files
        return f"[{text}]({os.path.relpath(target, here.parent)}{anchor})"

    return LINK.sub(moved, markdown)
