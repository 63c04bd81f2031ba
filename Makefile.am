ACLOCAL_AMFLAGS = -I m4

SUBDIRS = src/lib bench/kit

include_HEADERS = include/gpuring.h
