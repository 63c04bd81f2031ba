ACLOCAL_AMFLAGS = -I m4

SUBDIRS = src/lib

include_HEADERS = include/gpuring.h
