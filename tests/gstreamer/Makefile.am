AM_CPPFLAGS = $(GPURING_CPPFLAGS)
AM_CFLAGS = $(GPURING_CFLAGS) $(GST_CFLAGS) $(GST_CUDA_CFLAGS) $(CHECK_CFLAGS)
AM_LDFLAGS = -no-install
LDADD = $(top_builddir)/src/lib/libgpuring.la $(GST_LIBS) $(GST_CUDA_LIBS) $(CHECK_LIBS)

if HAVE_GSTREAMER
if HAVE_CHECK
check_PROGRAMS = elements
if HAVE_GST_CUDA
check_PROGRAMS += cuda/bench cuda/elements
endif
endif
endif
shared = pipeline.c pipeline.h test-lending.c test-relay.c
elements_SOURCES = $(shared) main.c test-annotations.c test-live.c test-sink.c test-src.c \
	test-states.c

# cuda/run runs these, once cuda/pack has packed them.
cuda_bench_SOURCES = cuda/bench.c cuda/upstream.c cuda/upstream.h
cuda_elements_SOURCES = $(shared) cuda/gate.c cuda/main.c cuda/test-sink.c cuda/test-src.c \
	cuda/tests.h cuda/upstream.c cuda/upstream.h

TESTS = elements.sh pipelines.sh
AM_TESTS_ENVIRONMENT = export PYTHON='$(PYTHON)' \
	GST_PLUGIN_PATH='$(abs_top_builddir)/src/gstreamer/.libs' \
	GST_REGISTRY='$(abs_builddir)/registry.bin' \
	GPURING_TOOL='$(abs_top_builddir)/src/cli/gpuring' \
	GPURING_TEST_DRIVER='$(abs_top_builddir)/tests/fake-cuda/.libs';

EXTRA_DIST = $(TESTS) preload.sh test_pipelines.py cuda/.clang-tidy cuda/driver-extras.c \
	cuda/driver-refusals.c cuda/driver-trace.c cuda/fake-nvcuvid.c cuda/pack cuda/pipelines.py \
	cuda/run
CLEANFILES = registry.bin
