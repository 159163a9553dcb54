"""A mkdocs hook that fills in the lists of the API pages, and checks those pages.

A line `<!-- entries conv -->` becomes the entries of the layers of that kind, and
`<!-- table conv -->` a table of them. `<!-- repeated xgnn.spec -->` links the names that the module
exports but another module describes.
"""

import re
from collections.abc import Iterator

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import get_plugin_logger
from mkdocs.structure.pages import Page

log = get_plugin_logger("reference")
ENTRY = "::: {}\n    options: {{show_root_members_full_path: false}}"


def public_tree(config: MkDocsConfig) -> griffe.Module:
    """The package as public_api.py describes it."""
    handler = config.plugins["mkdocstrings"].get_handler("python")
    return handler.collect("xgnn", handler.get_options({}))


def is_reference(page: Page) -> bool:
    return page.file.src_uri.startswith("api/")


def layers_of(tree: griffe.Module, kind: str) -> list[griffe.Object | griffe.Alias]:
    """The classes that `xgnn.layers` has from one of its packages; or its "functions"."""
    members = tree["layers"].members.values()
    if kind == "functions":
        return [x for x in members if x.is_function]
    return [x for x in members if x.is_class and x.name in tree["layers"][kind].members]


def link(member: griffe.Object | griffe.Alias) -> str:
    return f"[`{member.name}`][{member.canonical_path}]"


def summary(member: griffe.Object | griffe.Alias) -> str:
    return " ".join(member.docstring.value.split("\n\n")[0].split())


def on_page_markdown(markdown: str, *, page: Page, config: MkDocsConfig, **_: object) -> str:
    if is_reference(page):
        page.meta["search"] = {"boost": 2}  # a name's own entry comes before mentions of it

    def filled(marker: re.Match[str]) -> str:
        tree, (what, name) = public_tree(config), marker.groups()
        if what == "entries":
            return "\n\n".join(
                ENTRY.format(x.path) for x in layers_of(tree, name) if not x.is_alias
            )
        if what == "table":
            rows = [f"| {link(member)} | {summary(member)} |" for member in layers_of(tree, name)]
            return "\n".join(["| Name | What it is |", "|---|---|", *rows])
        repeated = [x for x in tree.modules_collection[name].members.values() if x.is_alias]
        return f"`{name}` also exports {', '.join(map(link, repeated))}."

    return re.sub(r"^<!-- (entries|table|repeated) (\S+) -->$", filled, markdown, flags=re.M)


def private_paths(tree: griffe.Module, text: str) -> Iterator[str]:
    """Each dotted path in the text that a user cannot import, or should not."""
    for path in sorted(set(re.findall(r"\bxgnn(?:\.\w+)+", text))):
        found = tree
        for name in path.split(".")[1:]:
            if found.is_module and (found := found.members.get(name)) is None:
                yield path
                break
    yield from re.findall(r"\bxgnn/[\w/]+\.pyi?\b", text)


def on_post_page(output: str, *, page: Page, config: MkDocsConfig) -> None:
    """The search index is made from the pages, so this checks it too."""
    if is_reference(page):
        # Highlighting puts each word of a path in an element of its own.
        for path in private_paths(public_tree(config), re.sub(r"</?span[^>]*>", "", output)):
            log.warning("%s shows %s, which is no public name", page.file.src_uri, path)


def on_post_build(*, config: MkDocsConfig) -> None:
    def check(module: griffe.Module) -> None:
        for member in module.members.values():
            if member.is_module:
                check(member)
            elif not member.is_alias and member.path not in inventory:
                log.warning("%s is public, but no page in docs/api shows it", member.path)

    inventory = config.plugins["mkdocstrings"].handlers.inventory
    check(public_tree(config))
