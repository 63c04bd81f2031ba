AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/bench/kit -I$(top_srcdir)/src/lib
AM_CFLAGS = $(GPURING_CFLAGS)

# -rpath makes libtool build a shared library, although it is never installed.
noinst_LTLIBRARIES = libcuda.la
libcuda_la_SOURCES = api.h calls.c context.c converter.c copy.c internal.h kernel.c linger.c \
	delivery.c graph.c memory.c order.c ranges.c stream.c test-driver.h
# The prototypes are cuda.h's.
libcuda_la_CFLAGS = $(AM_CFLAGS) -Wno-missing-prototypes
libcuda_la_LIBADD = $(top_builddir)/bench/kit/libkit.la
libcuda_la_LDFLAGS = -rpath /nonexistent -version-info 1 -Wl,-z,nodelete \
	-export-symbols-regex '^(cu[A-Z]|test_driver_)'

AM_TESTS_ENVIRONMENT = export CC="$(CC)" top_srcdir="$(top_srcdir)";
TESTS = declarations.sh
if HAVE_CHECK
check_PROGRAMS = test-driver
test_driver_SOURCES = suites.h test-behaviour.c test-knobs.c test-main.c
test_driver_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS) -Wno-strict-prototypes
test_driver_LDADD = $(top_builddir)/bench/kit/libkit.la $(CHECK_LIBS)
TESTS += on-test-driver.sh on-gpu.sh
endif

EXTRA_DIST = against-cuda-h.c declarations.sh on-gpu.sh on-test-driver.sh
