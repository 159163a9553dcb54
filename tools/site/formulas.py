"""A mkdocs hook that turns each formula into MathML, so that a browser needs no script or font."""

import html
import re

from latex2mathml.converter import convert
from mkdocs.plugins import get_plugin_logger
from mkdocs.structure.pages import Page

log = get_plugin_logger("formulas")
# What pymdownx.arithmatex leaves: a span for an inline formula, and a div for a displayed one.
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.S)
VERBATIM = re.compile(r"<(code|math)\b.*?</\1>", re.S)


def mathml(latex: str, display: str) -> str:
    """Raises a ValueError for what latex2mathml would pass through as plain text."""
    braces = re.sub(r"\\.", "", latex)
    if braces.count("{") != braces.count("}"):
        raise ValueError("its braces do not match")
    # latex2mathml lacks `aligned`, and has `split` with the same columns. The empty group keeps it
    # from reading a first bracket as an option.
    latex = latex.replace(r"\begin{aligned}", r"\begin{split}{}").replace("{aligned}", "{split}")
    result = convert(latex, display=display)
    if unknown := re.search(r"\\\w+|<mi>&</mi>", result):
        raise ValueError(f"{unknown[0]} is not known")
    result = result.replace("<mi>&#x02032;", '<mi class="prime">&#x02032;')  # for site.css
    # A browser would space `softmax` and a slash as widely as an equals sign, and `log` not at all.
    thin = r'<mo lspace="0.08em" rspace="0.08em">\1</mo>'
    return re.sub(r"<m[io]>(\w\w+|&#x0002F;)</m[io]>", thin, result)


def on_page_content(content: str, *, page: Page, **_: object) -> str:
    def rendered(found: re.Match[str]) -> str:
        tag, latex = found[1], html.unescape(found[2]).strip()
        try:
            formula = mathml(latex, "block" if tag == "div" else "inline")
        except Exception as error:  # latex2mathml's errors have no base class of their own
            log.warning("%s has a bad formula, %s: %r", page.file.src_uri, latex, error)
            return found[0]
        return f'<{tag} class="formula" data-search-exclude>{formula}</{tag}>'

    for line in re.findall(r".*\$.*", VERBATIM.sub("", content)):
        log.warning("%s has a $ that opens no formula: %s", page.file.src_uri, line)
    return FORMULA.sub(rendered, content)
