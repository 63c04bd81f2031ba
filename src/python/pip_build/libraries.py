"""Looks for the tool's optional libraries, by the questions that configure asks in m4/."""

import os
import re
import shlex
import subprocess
from pathlib import Path

PARTS = ("cli", "recording", "serve", "bridge")


def _macros() -> str:
    return "".join(Path(f"m4/{part}.m4").read_text("utf-8") for part in PARTS)


def _packages() -> dict[str, str]:
    return dict(re.findall(r"PKG_CHECK_MODULES\(\[(\w+)\], \[(.*?)\]", _macros()))


def _flags(name: str, kind: str, modules: str) -> str | None:
    """As with configure, a variable such as FFMPEG_LIBS takes the place of pkg-config."""
    if given := os.environ.get(f"{name}_{kind}"):
        return given
    command = [*shlex.split(os.environ.get("PKG_CONFIG", "pkg-config")), f"--{kind.lower()}"]
    try:
        return subprocess.check_output([*command, modules], text=True, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return None


def _has_vulkan(compiler: list[str], flags: str) -> bool:
    pattern = r"AC_LANG_PROGRAM\(\[\[([^]]*vulkan[^]]*)\]\],\s*\[\[(.*?)\]\]"
    ((head, body),) = re.findall(pattern, _macros(), re.DOTALL)
    command = [*compiler, *flags.split(), "-fsyntax-only", "-xc", "-"]
    program = f"{head}\nint main(void) {{ {body} }}\n".encode()
    return subprocess.run(command, input=program, capture_output=True, check=False).returncode == 0


def none() -> dict[str, str]:
    """Gives the findings on a machine that has no library."""
    return {f"HAVE_{name}": "0" for name in (*_packages(), "BRIDGE", "VULKAN", "GSTREAMER")}


def find(compiler: list[str]) -> dict[str, str]:
    """Gives HAVE_NAME, NAME_CFLAGS and NAME_LIBS. $GPURING_WITHOUT names libraries to leave out."""
    found = none()
    unwanted = os.environ.get("GPURING_WITHOUT", "").upper().replace(",", " ").split()
    for name, modules in _packages().items():
        cflags, libs = _flags(name, "CFLAGS", modules), _flags(name, "LIBS", modules)
        if name not in unwanted and cflags is not None and libs is not None:
            found |= {f"HAVE_{name}": "1", f"{name}_CFLAGS": cflags, f"{name}_LIBS": libs}
    found["HAVE_BRIDGE"] = found["HAVE_OPENSSL"]
    if found["HAVE_FFMPEG"] == "1" and _has_vulkan(compiler, found["FFMPEG_CFLAGS"]):
        found["HAVE_VULKAN"] = "1"
    return found
