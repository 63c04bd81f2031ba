"""What this process's members are called in the tools."""

import os
import sys

from . import _native


def label_process(label: str) -> None:
    """Labels the members that are made from now on, unless their label= or $GPURING_LABEL does.

    The default is the name of the script, or of the module that python -m runs.
    """
    _native.label_process(os.fsencode(label))


def _main_name() -> str:
    program = sys.argv[0] if sys.argv else ""
    module = getattr(getattr(sys.modules.get("__main__"), "__spec__", None), "name", "__main__")
    if program == "-m":  # its package is still being imported
        return sys.orig_argv[-len(sys.argv)].removeprefix("-m")
    if module != "__main__":
        return module.removesuffix(".__main__")
    return {"-c": "python -c", "-": "python -"}.get(program) or os.path.basename(
        program.rstrip("/")
    )


if _main_name():  # a program that embeds Python keeps its own
    label_process(_main_name())
