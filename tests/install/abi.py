"""Prints the size, offset or value of everything in the public headers, on a 64-bit machine.

After adding to a header: python3 tests/install/abi.py > tests/install/abi.txt
Once released, no line may change, except that a struct with struct_size may grow.
"""

import re
import subprocess
import tempfile
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"


def headers(folder):
    return sorted(folder.glob("gpuring*.h"))


def code(folder):
    text = "".join(header.read_text() for header in headers(folder))
    return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)


def calls(folder):
    return set(re.findall(r"\b(gpuring_\w+)\(", code(folder)))


def describe(folder):
    text = code(folder)
    lines = []
    for name, body in re.findall(r"^struct (\w+) \{(.*?)^\};", text, re.DOTALL | re.MULTILINE):
        lines.append(f'printf("struct {name}: %zu bytes\\n", sizeof(struct {name}));')
        for field in re.findall(r"(\w+)(?:\[\w+\])?[,;]", body):
            place = f"sizeof(((struct {name} *)0)->{field}), offsetof(struct {name}, {field})"
            lines.append(f'printf("  {field}: %zu at %zu\\n", {place});')
    for name in dict.fromkeys(re.findall(r"\bGPURING_(?!(?:\w+_)?H\b|VERSION)\w+\b(?!\()", text)):
        lines.append(f'printf("{name} = %lld\\n", (long long){name});')

    includes = "".join(f'#include "{header}"\n' for header in headers(folder))
    source = f"{includes}#include <stdio.h>\nint main(void) {{ {''.join(lines)} }}"
    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory, "abi")
        subprocess.run(["cc", "-x", "c", "-", "-o", program], input=source, text=True, check=True)
        return subprocess.check_output([program], text=True)


if __name__ == "__main__":
    print(describe(INCLUDE), end="")
