"""The manual's links work, both in the source tree and where it is installed."""

from links import broken_links, pages


def test_in_the_source_tree(source):
    assert source / "doc/guide.md" in pages(source)
    assert broken_links(source) == []


def test_in_the_installed_manual(source, prefix):
    manual = prefix / "share/doc/gpuring"
    installed = {page.relative_to(manual) for page in manual.rglob("*.md")}
    assert installed == {page.relative_to(source) for page in pages(source)}
    assert broken_links(manual) == []


def test_broken_links_are_found(tmp_path):
    root = tmp_path / "manual"
    (root / "doc").mkdir(parents=True)
    (tmp_path / "outside").touch()
    (root / "README.md").write_text("# A `b_c`, d\n## Two\n## Two\n```sh\n# comment\n```\n")
    good = ["../README.md#a-b_c-d", "../README.md#two-1", "#own", "https://example.org/a"]
    bad = ["missing.md", "../README.md#comment", "../README.md#two-2", "#two", "../../outside"]
    text = "".join(f"[`a`\nlink]({link})\n" for link in good + bad)
    (root / "doc/a.md").write_text(f"# Own\n`calls[0](x)`\n{text}")
    assert broken_links(root) == [f"doc/a.md: {link}" for link in bad]
