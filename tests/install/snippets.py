"""The code blocks of a Markdown page."""

import re


def snippets(page, language):
    text = page.read_text()
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert found
    return found


def is_excerpt(snippet, program):
    remaining = (line.strip() for line in program.read_text().splitlines())
    lines = (line.strip() for line in snippet.splitlines())
    return all(line in remaining for line in lines if line not in ("", "..."))
