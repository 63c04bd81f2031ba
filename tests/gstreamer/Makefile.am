AM_CPPFLAGS = $(GPURING_CPPFLAGS)
AM_CFLAGS = $(GPURING_CFLAGS) $(GST_CFLAGS) $(CHECK_CFLAGS)
AM_LDFLAGS = -no-install
LDADD = $(top_builddir)/src/lib/libgpuring.la $(GST_LIBS) $(CHECK_LIBS)

if HAVE_GSTREAMER
if HAVE_CHECK
check_PROGRAMS = elements
endif
endif
elements_SOURCES = main.c pipeline.c pipeline.h test-sink.c test-src.c test-states.c

TESTS = elements.sh pipelines.sh
AM_TESTS_ENVIRONMENT = export PYTHON='$(PYTHON)' \
	GST_PLUGIN_PATH='$(abs_top_builddir)/src/gstreamer/.libs' \
	GST_REGISTRY='$(abs_builddir)/registry.bin' \
	GPURING_TOOL='$(abs_top_builddir)/src/cli/gpuring' \
	GPURING_TEST_DRIVER='$(abs_top_builddir)/tests/fake-cuda/.libs';

EXTRA_DIST = $(TESTS) preload.sh test_pipelines.py
CLEANFILES = registry.bin
