"""The manual's links lead somewhere."""

import functools
import re
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from tools.project import ROOT


@functools.cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub names them."""
    tokens = tokens_of(page)
    titles = [tokens[i + 1].content for i, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links_of(page):
    """Each relative link and image, as a file and an anchor."""
    for block in tokens_of(page):
        for token in block.children or []:
            url = urlsplit(token.attrs.get("href") or token.attrs.get("src") or "")
            if not url.scheme and (url.path or url.fragment):
                yield (page.parent / unquote(url.path or page.name)).resolve(), url.fragment


def test_every_relative_link_and_anchor_resolves():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    linked = {file for file, _ in links_of(ROOT / "README.md") if file.suffix == ".md"}
    assert linked == {ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")}


def test_every_path_in_the_tree_that_a_page_names_exists():
    named = {
        (page.name, token.content)
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for block in tokens_of(page)
        for token in block.children or []
        if token.type == "code_inline"
        and re.fullmatch(r"(src|tests|tools|bench|scripts)/[\w./*-]*", token.content)
    }
    assert named
    assert not [
        (page, path) for page, path in named if not any(ROOT.glob(path.replace("LIB", "*")))
    ]
