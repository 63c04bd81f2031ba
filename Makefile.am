ACLOCAL_AMFLAGS = -I m4

SUBDIRS = src/lib bench/kit tests/driver src/gstreamer bench
SUBDIRS += doc tests/gstreamer tests/bench tests/shipping

include_HEADERS = include/gpuring.h

EXTRA_DIST = quickstart .ci/check .ci/lint .ci/packages .ci/run .clang-format .clang-tidy .gitignore
