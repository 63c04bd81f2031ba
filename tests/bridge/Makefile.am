AM_CPPFLAGS = $(GPURING_CPPFLAGS) -I$(top_srcdir)/src
AM_CFLAGS = $(GPURING_CFLAGS)

if HAVE_BRIDGE
check_PROGRAMS = numbers
numbers_LDADD = $(top_builddir)/src/lib/libgpuring.la

# The target needs clang's instrumentation, so it does not use $(CC) or any built object.
if HAVE_LIBFUZZER
check_DATA = fuzz-wire
endif
fuzzed = \
	$(top_srcdir)/src/bridge/wire.c $(addprefix $(top_srcdir)/src/carry/,bytes.c packet.c) \
	$(addprefix $(top_srcdir)/src/lib/,base/error.c base/struct_size.c base/utf8.c frame/desc.c \
	    frame/format.c)
fuzz-wire: fuzz_wire.c $(fuzzed)
	$(AM_V_GEN)$(FUZZ_CC) $(DEFS) $(AM_CPPFLAGS) -I$(top_srcdir)/src/lib $(GPURING_CFLAGS) -g -O1 \
	    -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	    -o $@ $(srcdir)/fuzz_wire.c $(fuzzed) $(LIBS)
CLEANFILES = fuzz-wire
endif

TESTS = run.sh
AM_TESTS_ENVIRONMENT = export PYTHON='$(PYTHON)' BUILD='$(abs_top_builddir)';

EXTRA_DIST = run.sh bridges.py conftest.py fuzz_wire.c machines.py test_loopback.py \
	test_outages.py test_privacy.py test_refusals.py test_video.py
