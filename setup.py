"""Builds the Python package, with the library compiled in. The rest is in pyproject.toml."""

import re
import sys
import sysconfig
from glob import glob
from pathlib import Path

from setuptools import Extension, setup

header = Path("include/gpuring.h").read_text()
version = ".".join(re.findall(r"#define GPURING_VERSION_[A-Z]+ (\d+)", header))
directories = ["src/python/native", *glob("src/lib/*/")]
header_directories = [*directories, "include", "include/private"]
# As native/base.h decides. One wheel serves 3.11 and later, and any other Python needs its own.
is_abi3 = sys.version_info >= (3, 11) and not sysconfig.get_config_var("Py_GIL_DISABLED")

native = Extension(
    "gpuring._native",
    sources=sorted(path for directory in directories for path in glob(f"{directory}/*.c")),
    depends=[path for directory in header_directories for path in glob(f"{directory}/*.h")],
    include_dirs=["include", "src/lib"],
    define_macros=[("_GNU_SOURCE", "1")],
    extra_compile_args=["-std=c11", "-pthread", "-fvisibility=hidden"],
    # Export only the entry point, so that a libgpuring.so in the same process stays separate.
    extra_link_args=["-pthread", "-Wl,--version-script=src/python/native/exports.map"],
    libraries=["dl", "rt"],
    py_limited_api=is_abi3,
)

wheel = {"py_limited_api": "cp311"} if is_abi3 else {}
setup(version=version, ext_modules=[native], options={"bdist_wheel": wheel})
