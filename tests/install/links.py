"""Follows the relative links of Markdown pages. `python links.py FOLDER` lists the broken ones."""

import collections
import re
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
CODE_SPAN = re.compile(r"(`+).+?\1", re.DOTALL)
LINK = re.compile(r'\]\(<?([^)>\s]+)|^\[[^]^]+\]: +(\S+)|\b(?:href|src)="([^"]+)', re.MULTILINE)


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    found, seen = set(re.findall(r'<a (?:id|name)="([^"]+)', prose(page))), collections.Counter()
    for heading in re.findall(r"^#+ +(.*?) *$", prose(page), re.MULTILINE):
        words = re.sub(r"\]\([^)]*\)", "", heading).lower()
        anchor = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        found.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
        seen[anchor] += 1
    return found


def links(page):
    found = (urlsplit("".join(link)) for link in LINK.findall(CODE_SPAN.sub("code", prose(page))))
    return [link for link in found if not link.scheme and not link.netloc]


def works(link, page, root):
    target = (page.parent / unquote(link.path)).resolve() if link.path else page
    if not target.exists() or not target.is_relative_to(root):
        return False
    return not link.fragment or target.suffix == ".md" and unquote(link.fragment) in anchors(target)


def pages(root):
    return [*root.glob("*.md"), *sorted(root.glob("doc/**/*.md"))]


def broken_links(root):
    root = root.resolve()
    return [
        f"{page.relative_to(root)}: {link.geturl()}"
        for page in pages(root)
        for link in links(page)
        if not works(link, page, root)
    ]


if __name__ == "__main__":
    sys.exit("\n".join(broken_links(Path(sys.argv[1]))) or None)
