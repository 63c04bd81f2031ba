"""The code blocks of a Markdown page."""

import re
from pathlib import Path


def snippets(page, language):
    text = page.read_text()
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert found
    return found


def snippet_with(page, language, text):
    (found,) = (snippet for snippet in snippets(page, language) if text in snippet)
    return found


def save_programs(page, language):
    """Saves each snippet under the name in its first line's comment."""
    for snippet in snippets(page, language):
        Path(snippet.split()[1]).write_text(snippet)


def is_excerpt(snippet, program):
    remaining = (line.strip() for line in program.read_text().splitlines())
    lines = (line.strip() for line in snippet.splitlines())
    return all(line in remaining for line in lines if line not in ("", "..."))
