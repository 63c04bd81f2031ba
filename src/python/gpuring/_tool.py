"""The tool, the library and the headers, which pip installs inside the package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

PREFIX = Path(__file__).absolute().parent
TOOL = PREFIX / "bin/gpuring"


def main() -> NoReturn:
    """Becomes the tool, so that signals and the exit status are its own."""
    if sys.argv[1:] == ["--prefix"]:
        print(PREFIX)
        sys.exit()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execv(TOOL, [str(TOOL), *sys.argv[1:]])
    except FileNotFoundError:
        sys.exit("gpuring: the package was built without the tool; `pip install -v` shows why")
    except OSError as error:
        sys.exit(f"gpuring: cannot run {TOOL}: {error.strerror}")
