ACLOCAL_AMFLAGS = -I m4

SUBDIRS = src/lib bench/kit tests/driver src/gstreamer
SUBDIRS += doc tests/gstreamer tests/shipping

include_HEADERS = include/gpuring.h

EXTRA_DIST = quickstart .ci/check .ci/lint .ci/packages .ci/run .clang-format .clang-tidy .gitignore
