"""Builds the Python package, with the library and the tool. The rest is in pyproject.toml."""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, "src/python")
from pip_build import libraries, prefix
from pip_build.targets import LIBRARY, Targets, user_flags

header = Path("include/gpuring.h").read_text()
version = ".".join(re.findall(r"#define GPURING_VERSION_[A-Z]+ (\d+)", header))
# As native/base.h decides. One wheel serves 3.11 and later, and any other Python needs its own.
is_abi3 = sys.version_info >= (3, 11) and not sysconfig.get_config_var("Py_GIL_DISABLED")

# Python's own flags are left out, since conda's would mix its headers with the system's libraries.
compiler = user_flags("CC") or sysconfig.get_config_var("CC").split()[:1]
compiler += ["-O2", *user_flags("CPPFLAGS", "CFLAGS")]

native = Extension(
    "gpuring._native",
    sources=[],
    include_dirs=["include", "src/lib"],
    define_macros=[("_GNU_SOURCE", "1")],
    extra_compile_args=["-std=c11", "-pthread", "-fvisibility=hidden"],
    # Export only the entry point, so that a libgpuring.so in the same process stays separate.
    extra_link_args=["-pthread", "-Wl,--version-script=src/python/native/exports.map"],
    libraries=["dl", "rt"],
    py_limited_api=is_abi3,
)


class BuildAll(build_ext):  # type: ignore[misc]
    def run(self) -> None:
        bare = self.targets(libraries.none())
        native.sources = list(map(str, bare.sources(Path("src/python/_native.la"))))
        native.extra_objects = native.depends = bare.objects(LIBRARY)
        super().run()

        package = Path(self.get_ext_fullpath(native.name)).parent
        for folder in prefix.FOLDERS:
            shutil.rmtree(package / folder, ignore_errors=True)
        library = prefix.install_library(bare, package, version)
        # The package works without the tool, so nothing about the tool may stop the install.
        attempts = {"with": self.targets(libraries.find(compiler)), "without": bare}
        for how, targets in attempts.items():
            try:
                prefix.install_tool(targets, package, library)
                return
            except subprocess.CalledProcessError:
                self.warn(f"the tool does not build {how} its optional libraries")
                shutil.rmtree(package / "bin", ignore_errors=True)

    def targets(self, found: dict[str, str]) -> Targets:
        return Targets(compiler, Path(self.build_temp), version, found)


wheel = {"py_limited_api": "cp311"} if is_abi3 else {}
setup(
    version=version,
    ext_modules=[native],
    cmdclass={"build_ext": BuildAll},
    options={"bdist_wheel": wheel},
)
