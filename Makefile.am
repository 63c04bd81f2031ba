ACLOCAL_AMFLAGS = -I m4

SUBDIRS = src/lib bench/kit tests/driver

include_HEADERS = include/gpuring.h
