"""The library's binary interface has only gained since each past release."""

import re
import runpy
from pathlib import Path
from xml.etree import ElementTree

import pytest
from releases import RELEASES, SOURCE, sh

describe = runpy.run_path(SOURCE / "tests/install/abi.py")["describe"]


class Interface:
    """The symbols and public structs that libabigail finds in a library's debug information."""

    def __init__(self, release):
        root = ElementTree.fromstring(sh('abidw "$1"', release.library))
        self._types = {node.get("id"): node for node in root.iter() if node.get("id")}
        self.symbols = {node.get("name"): node.get("version") for node in root.iter("elf-symbol")}
        public = {
            node.get("name"): node
            for node in root.iter("class-decl")
            if Path(node.get("filepath", "")).match("include/gpuring*.h") and len(node)
        }
        assert "gpuring_frame" in public, f"{release.library} was built without -g"
        self.sizes = {name: int(node.get("size-in-bits")) // 8 for name, node in public.items()}
        self.fields = {name: set(self._fields(node)) for name, node in public.items()}

    def _fields(self, struct, start=0):
        """Gives each offset, name and type, and looks inside unions that have no name."""
        for member in struct.findall("data-member"):
            offset = start + int(member.get("layout-offset-in-bits", 0)) // 8
            field = member.find("var-decl")
            if field.get("name"):
                yield offset, field.get("name"), self._spell(field.get("type-id"))
            else:
                yield from self._fields(self._types[field.get("type-id")], offset)

    def _spell(self, type_id):
        node = self._types[type_id]
        if node.tag == "qualified-type-def":
            return self._spell(node.get("type-id"))
        if node.tag == "pointer-type-def":
            return self._spell(node.get("type-id")) + "*"
        if node.tag == "array-type-def":
            return f"{self._spell(node.get('type-id'))}[{node.find('subrange').get('length')}]"
        return node.get("name")

    def may_grow(self, struct):
        allocated_by_library = "gpuring_frame", "gpuring_batch", "gpuring_batch_row"
        return struct in allocated_by_library or min(self.fields[struct])[1] == "struct_size"


@pytest.fixture(scope="session")
def before(old_release):
    return Interface(old_release)


@pytest.fixture(scope="session")
def after(new_release):
    return Interface(new_release)


def test_symbols_keep_their_version_and_new_ones_have_a_newer(before, after):
    def number(node):
        return tuple(map(int, node.removeprefix("GPURING_").split(".")))

    assert {name: after.symbols.get(name) for name in before.symbols} == before.symbols
    newest = max(map(number, before.symbols.values()))
    added = after.symbols.keys() - before.symbols.keys()
    assert [name for name in added if number(after.symbols[name]) <= newest] == []


def test_fields_keep_their_place_and_type(before, after):
    """A field named reserved may be given a use."""
    for struct, fields in before.fields.items():
        changed = {field for field in fields - after.fields[struct] if field[1] != "reserved"}
        assert not changed, struct


def test_structs_grow_only_where_old_programs_allow_for_it(before, after):
    """Old programs leave padding unset, so a new field is in reserved space or past the end."""
    for struct, fields in before.fields.items():
        size = before.sizes[struct]
        assert after.sizes[struct] == size or before.may_grow(struct), struct
        assert after.sizes[struct] >= size, struct
        for offset, name, _ in after.fields[struct] - fields:
            _, covered, _ = max(field for field in fields if field[0] <= offset)
            in_union = sum(field[0] == offset for field in fields) > 1
            assert offset >= size or covered == "reserved" or in_union, f"{struct}.{name}"


def test_constants_keep_their_values(old_release, new_release):
    """Those that are listed as changed still exist, and test_binaries.py tries their old values."""
    old, new = (
        dict(re.findall(r"(\w+) = (.*)", describe(release.source / "include")))
        for release in (old_release, new_release)
    )
    changed = {name for name, value in old.items() if new[name] != value}
    assert changed == set(RELEASES[old_release.name]["changed"])


def test_abidiff_finds_only_additions(old_release, new_release, before, after, tmp_path):
    """abidiff calls any new field a change, so structs that have one are left to the tests above."""
    extended = [name for name in before.fields if after.fields[name] != before.fields[name]]
    rules = tmp_path / "suppressions"
    rules.write_text("".join(f"[suppress_type]\nname = {name}\n" for name in extended))
    script = """abidiff --no-added-syms --no-default-suppression --leaf-changes-only \
        --suppressions "$1" --hd1 "$2/include" --hd2 "$3/include" "$4" "$5" """
    sources = old_release.source, new_release.source
    sh(script, rules, *sources, old_release.library, new_release.library)
