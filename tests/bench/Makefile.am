AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/bench -I$(top_srcdir)/tests/fake-cuda
AM_CFLAGS = $(GPURING_CFLAGS)

# -rpath makes libtool build a shared library, although it is never installed.
check_LTLIBRARIES = kernels.la
kernels_la_SOURCES = kernels.c
kernels_la_LDFLAGS = -module -avoid-version -rpath /nonexistent

AM_TESTS_ENVIRONMENT = export PYTHON='$(PYTHON)' BUILD='$(abs_top_builddir)';
TESTS = bench.sh
EXTRA_DIST = bench.sh test_bench.py test_decode.py
